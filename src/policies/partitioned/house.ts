import { asPolicy, wiring } from '../../engine/base-policy.js';
import { check } from '../../engine/options.js';
import { keyRule } from '../../engine/rules.js';
import type { Clock } from '../../engine/runtime/clock.js';
import { RecentMap } from '../../engine/runtime/recent-map.js';
import { every } from '../../engine/runtime/ticker.js';
import type { Fit } from '../../engine/single-policy.js';
import type { AnyPolicy } from '../../engine/types.js';
import { isDebtor, Ledger, SWEEP_MS } from './ledger.js';
import { Memberships } from './memberships.js';
import { buildFor, type Tenant } from './tenant.js';

/** How many partitions a newcomer examines for one to evict. The next goes on where it stopped. */
const EVICTION_TRIES = 128;
/** Beyond this many policies, the idle ones go, and those that only owe tokens become entries of a ledger. */
const KEPT = 10_000;
/** More than one, so that newcomers bring the number of policies back down. */
const TRIM_TRIES = 2;
/**
 * Where an eviction loses nothing, a newcomer to a full house is the next to go unless it comes again, so that a flood of
 * names leaves the regulars their policies. One in so many stays all the same, so that the house follows a change of them.
 */
const STAYING = 32;

interface Owner {
  readonly name: string;
  readonly clock: Clock;
  readonly settings: { readonly max: number };
}

/** Builds each partition's policy on first use, and decides which are kept, noted in the ledger or forgotten. */
export class House {
  readonly memberships = new Memberships();
  /** Shared by calls without a partition, and by those for whose partition there is no room. */
  overflow: Tenant | undefined;
  readonly #owner: Owner;
  readonly #build: (partition: string | undefined) => AnyPolicy;
  readonly #givenMax: () => number | undefined;
  readonly #tenants = new RecentMap<string, Tenant>();
  readonly #fits = new Map<object, Fit>();
  #ledger: Ledger | undefined;
  /** Set once the factory has built a policy that remembers something while idle, such as a breaker's counts. */
  #remembers = false;
  /** Set once it has built one that may take a shortcut. */
  #hasShortcuts = false;
  #newcomers = 0;
  #trimming: { cancel(): void } | undefined;

  constructor(owner: Owner, build: (partition: string | undefined) => AnyPolicy, givenMax: () => number | undefined) {
    this.#owner = owner;
    this.#build = build;
    this.#givenMax = givenMax;
  }

  get size(): number {
    return this.#tenants.size + (this.#ledger?.size ?? 0);
  }

  get busy(): boolean {
    return !!this.#ledger?.size || this.memberships.busy;
  }

  peek(partition: string | undefined): Tenant | undefined {
    return partition === undefined ? this.overflow : this.#tenants.peek(partition);
  }

  forShortcut(partition: string): Tenant | undefined {
    return this.#hasShortcuts ? this.#tenants.get(partition) : undefined;
  }

  tenantOf(given: string | number | undefined, calling = false): Tenant {
    if (given === undefined) return this.#shared();
    if (typeof given !== 'string') check(this.#owner.name, 'partition', given, keyRule);
    const partition = typeof given === 'string' ? given : String(given);
    return this.#tenants.get(partition) ?? this.#welcome(partition, calling) ?? this.#shared();
  }

  fit(tenant: Tenant): void {
    tenant.wiring = wiring;
    tenant.route = undefined;
    tenant.active = [...this.#fits.values()].reduce((members, each) => each(members), tenant.policy.members);
  }

  fitWith(owner: object, fit: Fit | undefined): void {
    if (fit) this.#fits.set(owner, fit);
    else this.#fits.delete(owner);
    if (this.overflow) this.fit(this.overflow);
    for (const [, tenant] of this.#tenants.entries()) this.fit(tenant);
  }

  /** Follows a change of `max`. */
  resized(): void {
    this.#shrinkTo(this.#owner.settings.max, Infinity);
    this.#trimTo(this.#kept, this.#tenants.size);
  }

  /** How many policies are kept whole although they could go. */
  get #kept(): number {
    return (this.#remembers && this.#givenMax()) || Math.min(this.#owner.settings.max, KEPT);
  }

  #shared(): Tenant {
    this.overflow ??= this.#admit(undefined);
    return this.overflow;
  }

  /** Gives nothing if there is no room. */
  #welcome(partition: string, calling: boolean): Tenant | undefined {
    const owes = this.#ledger?.has(partition);
    if (!owes && !this.#shrinkTo(this.#owner.settings.max - 1, EVICTION_TRIES)) return undefined;
    const tenant = this.#admit(partition);
    if (owes) this.#ledger?.restore(partition, tenant.members);
    this.#trimTo(this.#kept - 1, TRIM_TRIES);
    this.#tenants.set(partition, tenant);
    const passing = calling && !owes && !this.#remembers && this.#tenants.size >= KEPT;
    if (passing && ++this.#newcomers % STAYING !== 0) this.#tenants.demote(partition);
    return tenant;
  }

  #admit(partition: string | undefined): Tenant {
    const built = asPolicy(this.#owner.name, 'the result of its function', buildFor(partition, this.#build));
    const { members } = built;
    for (const member of members) {
      this.memberships.join(member, partition);
      if (isDebtor(member)) member.heir = undefined;
      this.#remembers ||= !member.forgets;
    }
    this.#hasShortcuts ||= members.length === 1 && !!members[0]?.shortcut;
    const tenant = { policy: built, members, active: members, wiring, route: undefined, rest: undefined, calls: 0 };
    if (this.#fits.size > 0) this.fit(tenant);
    return tenant;
  }

  /** Forgets idle partitions until at most `size` are left, and says whether that worked. */
  #shrinkTo(size: number, tries: number): boolean {
    if (this.size > size) this.#ledger?.sweep(Math.min(tries, 2 * this.size));
    for (let left = Math.min(tries, this.#tenants.size); left > 0 && this.size > size; left--) this.#evictOldest();
    return this.size <= size;
  }

  /** Drops policies until at most `count` are left, and notes what they owe. If busy ones stay, it tries again later. */
  #trimTo(count: number, tries: number): void {
    for (let left = tries; left > 0 && this.#tenants.size > count; left--) {
      this.#ledger ??= new Ledger();
      this.#evictOldest(this.#ledger);
    }
    if (this.#tenants.size > Math.max(count, KEPT)) {
      this.#trimming ??= every(this.#owner.clock, SWEEP_MS, () => this.#trimTo(this.#kept, KEPT));
    } else {
      this.#trimming?.cancel();
      this.#trimming = undefined;
    }
  }

  /** One that would lose something goes to the back instead. */
  #evictOldest(ledger?: Ledger): void {
    const { key: partition, value: tenant } = this.#tenants.oldest as { key: string; value: Tenant };
    const { calls, members } = tenant;
    const holding = members.filter((member) => this.memberships.holds(member));
    if (calls > 0 || (holding.length > 0 && !ledger?.note(partition, members, holding))) {
      this.#tenants.get(partition);
      return;
    }
    this.#tenants.delete(partition);
    members.forEach((member, index) => {
      if (this.memberships.leave(member) && isDebtor(member))
        member.heir = () => this.tenantOf(partition).members[index];
    });
  }
}
