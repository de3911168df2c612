import { asPolicy, wiring } from '../../engine/base-policy.js';
import type { Work } from '../../engine/call.js';
import type { AcceptedOptions } from '../../engine/call-options.js';
import type { Description, Fields, Traits } from '../../engine/description.js';
import type { Hooks, OverflowEvent } from '../../engine/events.js';
import type { Frame } from '../../engine/frame.js';
import { disposable } from '../../engine/listeners.js';
import { check } from '../../engine/options.js';
import type { Result } from '../../engine/result.js';
import { callback, count, keyRule, optional } from '../../engine/rules.js';
import { RecentMap } from '../../engine/runtime/recent-map.js';
import { every } from '../../engine/runtime/ticker.js';
import { type Fit, SinglePolicy } from '../../engine/single-policy.js';
import { refuseIfWaits } from '../../engine/sync-call.js';
import type {
  AcceptsOf,
  AnyPolicy,
  CommonOptions,
  Policy,
  SubstituteOf,
  Unsubscribe,
  Updatable,
} from '../../engine/types.js';
import { type Metered, type Standing, standingsOf } from '../rate-limit/quota.js';
import { isDebtor, Ledger, SWEEP_MS } from './ledger.js';
import { Memberships } from './memberships.js';
import { buildFor, counted, routeOf, type Tenant } from './tenant.js';

export { partitionsBeingBuilt } from './tenant.js';

/** The options of `partitioned`. */
export interface PartitionedOptions extends CommonOptions, Hooks<OverflowEvent> {
  /** How many partitions may have their own limit at once. If it is not given, at most 10,000 idle ones are kept. */
  readonly max?: number | undefined;
}

/** The policy that `partitioned` returns. */
export interface PartitionedPolicy<Inner extends AnyPolicy = Policy>
  extends Policy<SubstituteOf<Inner>, AcceptsOf<Inner>>,
    Updatable<PartitionedOptions> {
  /** Partitions that have a limit of their own now. */
  readonly size: number;
  /** The policy that a call for this partition would get, to read or control it. Do not keep it: it can be evicted. */
  get(partition: string | number | undefined): Inner;
}

const fields = {
  max: optional(count(1), 1_000_000),
  onOverflow: callback,
} satisfies Fields<PartitionedOptions>;

export const partitionedDescription: Description<PartitionedOptions, typeof fields> = {
  kind: 'partitioned',
  fields,
  traits: () => ({ summary: 'what follows exists once for each partition' }),
};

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

export class Partitioned extends SinglePolicy<PartitionedOptions, typeof fields, Tenant> implements Metered {
  readonly #build: (partition: string | undefined) => AnyPolicy;
  readonly #tenants = new RecentMap<string, Tenant>();
  readonly #memberships = new Memberships();
  readonly #fits = new Map<object, Fit>();
  #ledger: Ledger | undefined;
  #overflow: Tenant | undefined;
  readonly #listening = new Set<Unsubscribe>();
  /** Set once the factory has built a policy that remembers something while idle, such as a breaker's counts. */
  #remembers = false;
  /** Set once it has built one that may take a shortcut. */
  #hasShortcuts = false;
  #newcomers = 0;
  #trimming: { cancel(): void } | undefined;

  constructor(build: (partition: string | undefined) => AnyPolicy, options?: PartitionedOptions) {
    super(partitionedDescription, options);
    check(this.name, 'the first argument', build, callback);
    this.#build = build;
  }

  override get traits(): Traits {
    return { ...super.traits, contains: () => this.#tenantOf(undefined).members };
  }

  get size(): number {
    return this.#tenants.size + (this.#ledger?.size ?? 0);
  }

  get onlyAdmits(): boolean {
    return true;
  }

  get busy(): boolean {
    return !!this.#ledger?.size || this.#memberships.busy;
  }

  get(partition: string | number | undefined): AnyPolicy {
    return this.#tenantOf(partition ?? undefined).policy as AnyPolicy;
  }

  /** Builds nothing, and tells a partition nothing of the overflow that it shares with others. */
  standings(partition: string | undefined): readonly Standing[] {
    const tenant = partition === undefined ? this.#overflow : this.#tenants.peek(partition);
    return standingsOf(tenant?.active ?? [], partition);
  }

  fitWith(owner: object, fit: Fit | undefined): void {
    if (fit) this.#fits.set(owner, fit);
    else this.#fits.delete(owner);
    if (this.#overflow) this.#fit(this.#overflow);
    for (const [, tenant] of this.#tenants.entries()) this.#fit(tenant);
  }

  override on(listener: (event: never) => unknown): Unsubscribe {
    const stop = super.on(listener);
    if (this.#listening.add(stop).size === 1) this.#memberships.relayTo((event) => this.emit?.(event));
    return disposable(() => {
      stop();
      if (this.#listening.delete(stop) && this.#listening.size === 0) this.#memberships.relayTo(undefined);
    });
  }

  shortcut(work: Work, options: AcceptedOptions): Promise<unknown> | undefined {
    const tenant = this.#hasShortcuts && this.#tenants.get(options.partition as string);
    if (!tenant || tenant.wiring !== wiring || tenant.active.length > 1) return undefined;
    tenant.calls++;
    try {
      const answer = tenant.active[0]?.shortcut?.(work, options);
      return answer && counted(tenant, answer);
    } finally {
      tenant.calls--;
    }
  }

  enter(frame: Frame<Tenant>): void {
    const { partition } = frame.call.options;
    const tenant = this.#tenantOf(partition, true);
    if (tenant.wiring !== wiring) this.#fit(tenant);
    const route = routeOf(tenant, frame.route.next);
    if (frame.call.sync) refuseIfWaits(route);
    if (partition !== undefined && tenant === this.#overflow)
      this.emit?.({ type: 'overflow', partition: String(partition) }, frame.call);
    tenant.calls++;
    frame.state = tenant;
    frame.branch.enter(route);
  }

  override exit(frame: Frame<Tenant>, result: Result): void {
    this.cancel(frame);
    frame.outward(result);
  }

  /** Cancelled work may never end. If it holds a slot, its bulkhead says so. */
  cancel(frame: Frame<Tenant>): void {
    if (frame.state) frame.state.calls--;
    frame.state = undefined;
  }

  protected override updated(): void {
    this.#shrinkTo(this.settings.max, Infinity);
    this.#trimTo(this.#kept, this.#tenants.size);
  }

  /** How many policies are kept whole although they could go. */
  get #kept(): number {
    return this.#remembers && this.given.max ? this.given.max : Math.min(this.settings.max, KEPT);
  }

  #tenantOf(given: string | number | undefined, calling = false): Tenant {
    if (given === undefined) return this.#shared();
    if (typeof given !== 'string') check(this.name, 'partition', given, keyRule);
    const partition = typeof given === 'string' ? given : String(given);
    return this.#tenants.get(partition) ?? this.#welcome(partition, calling) ?? this.#shared();
  }

  #shared(): Tenant {
    this.#overflow ??= this.#admit(undefined);
    return this.#overflow;
  }

  /** Gives nothing if there is no room. */
  #welcome(partition: string, calling: boolean): Tenant | undefined {
    const owes = this.#ledger?.has(partition);
    if (!owes && !this.#shrinkTo(this.settings.max - 1, EVICTION_TRIES)) return undefined;
    const tenant = this.#admit(partition);
    if (owes) this.#ledger?.restore(partition, tenant.members);
    this.#trimTo(this.#kept - 1, TRIM_TRIES);
    this.#tenants.set(partition, tenant);
    const passing = calling && !owes && !this.#remembers && this.#tenants.size >= KEPT;
    if (passing && ++this.#newcomers % STAYING !== 0) this.#tenants.demote(partition);
    return tenant;
  }

  #admit(partition: string | undefined): Tenant {
    const built = asPolicy(this.name, 'the result of its function', buildFor(partition, this.#build));
    const { members } = built;
    for (const member of members) {
      this.#memberships.join(member, partition);
      if (isDebtor(member)) member.heir = undefined;
      this.#remembers ||= !member.forgets;
    }
    this.#hasShortcuts ||= members.length === 1 && !!members[0]?.shortcut;
    const tenant = { policy: built, members, active: members, wiring, route: undefined, rest: undefined, calls: 0 };
    if (this.#fits.size > 0) this.#fit(tenant);
    return tenant;
  }

  #fit(tenant: Tenant): void {
    tenant.wiring = wiring;
    tenant.route = undefined;
    tenant.active = [...this.#fits.values()].reduce((members, each) => each(members), tenant.policy.members);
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
      this.#trimming ??= every(this.clock, SWEEP_MS, () => this.#trimTo(this.#kept, KEPT));
    } else {
      this.#trimming?.cancel();
      this.#trimming = undefined;
    }
  }

  /** One that would lose something goes to the back instead. */
  #evictOldest(ledger?: Ledger): void {
    const { key: partition, value: tenant } = this.#tenants.oldest as { key: string; value: Tenant };
    const { calls, members } = tenant;
    const holding = members.filter((member) => this.#memberships.holds(member));
    if (calls > 0 || (holding.length > 0 && !ledger?.note(partition, members, holding))) {
      this.#tenants.get(partition);
      return;
    }
    this.#tenants.delete(partition);
    members.forEach((member, index) => {
      if (this.#memberships.leave(member) && isDebtor(member))
        member.heir = () => this.#tenantOf(partition).members[index];
    });
  }
}

/**
 * Gives each tenant or host a policy of its own, built on first use and chosen by the call's `partition`.
 * Calls in flight, an open circuit and spent tokens are never forgotten, so a flood of new names cannot reset a limit.
 * Calls without a partition, and newcomers beyond `max`, share the policy built for `undefined`.
 * @example
 * const perTenant = partitioned(() => rateLimit({ rate: 10 }));
 * await perTenant.execute(() => handleRequest(), { partition: tenantId });
 */
export function partitioned<Inner extends AnyPolicy>(
  build: (partition: string | undefined) => Inner,
  options?: PartitionedOptions,
): PartitionedPolicy<Inner> {
  return new Partitioned(build, options) as PartitionedPolicy<AnyPolicy> as PartitionedPolicy<Inner>;
}
