import { asPolicy, type Listener } from '../core/base-policy.js';
import type { Hooks, OverflowEvent, PolicyEvent } from '../core/events.js';
import type { Frame } from '../core/frame.js';
import { routeThrough } from '../core/layer.js';
import { disposable } from '../core/listeners.js';
import { callback, check, count, keyRule } from '../core/options.js';
import type { Result } from '../core/result.js';
import { type Member, SinglePolicy, type Spec } from '../core/single-policy.js';
import { refuseIfWaits } from '../core/sync-call.js';
import type {
  AcceptsOf,
  AnyPolicy,
  CommonOptions,
  Policy,
  SubstituteOf,
  Unsubscribe,
  Updatable,
} from '../core/types.js';
import { List, type Place } from '../runtime/list.js';

export interface PartitionedOptions extends CommonOptions, Hooks<OverflowEvent> {
  /** Partitions that may have a policy of their own at once. Default: 10,000. */
  readonly max?: number | undefined;
}

export interface PartitionedPolicy<Inner extends AnyPolicy = Policy>
  extends Policy<SubstituteOf<Inner>, AcceptsOf<Inner>>,
    Updatable<PartitionedOptions> {
  /** Partitions that have a policy of their own now. */
  readonly size: number;
  /** The policy that a call for this partition would get, to read or control it. Do not keep it: it can be evicted. */
  get(partition: string | undefined): Inner;
}

const defaults = { max: 10_000 };
const spec: Spec<PartitionedOptions, typeof defaults> = {
  kind: 'partitioned',
  defaults,
  rules: { max: count(1), onOverflow: callback },
};

/** How many partitions a newcomer examines for one to evict. The next goes on where it stopped. */
const EVICTION_TRIES = 128;

/** The partitions whose policy is being built now, outermost first. State kept elsewhere needs them in its key. */
export const building: { path: readonly (string | undefined)[] } = { path: [] };

interface Tenant {
  readonly partition: string | undefined;
  readonly policy: AnyPolicy;
  readonly members: readonly Member[];
  calls: number;
}

/** The factory may put one shared policy into every partition, so members are counted. */
interface Membership {
  tenants: number;
  /** Unset once it has been in more than one. */
  partition: string | undefined;
  stop?: Unsubscribe | undefined;
}

export class Partitioned extends SinglePolicy<PartitionedOptions, typeof defaults, Tenant> {
  readonly #build: (partition: string | undefined) => AnyPolicy;
  readonly #places = new Map<string, Place<Tenant>>();
  readonly #leastRecentFirst = new List<Tenant>();
  readonly #memberships = new Map<Member, Membership>();
  #overflow: Tenant | undefined;
  /** Members are only listened to while someone listens here, because a listener makes them build events. */
  readonly #listening = new Set<Unsubscribe>();

  constructor(build: (partition: string | undefined) => AnyPolicy, options?: PartitionedOptions) {
    super(spec, options);
    check(this.name, 'the first argument', build, callback);
    this.#build = build;
  }

  get size(): number {
    return this.#places.size;
  }

  get busy(): boolean {
    return [...this.#memberships.keys()].some((member) => member.busy);
  }

  get(partition: string | undefined): AnyPolicy {
    return this.#tenantOf(partition).policy;
  }

  override on(listener: (event: never) => unknown): Unsubscribe {
    const stop = super.on(listener);
    this.#listening.add(stop);
    for (const [member, membership] of this.#memberships) this.#relay(member, membership);
    return disposable(() => {
      stop();
      if (!this.#listening.delete(stop) || this.#listening.size > 0) return;
      for (const membership of this.#memberships.values()) {
        membership.stop?.();
        membership.stop = undefined;
      }
    });
  }

  enter(frame: Frame<Tenant>): void {
    const { partition, data } = frame.call.options;
    const tenant = this.#tenantOf(partition);
    const route = routeThrough(tenant.members, frame.route.next);
    if (frame.call.sync) refuseIfWaits(route);
    if (partition !== undefined && tenant === this.#overflow) this.emit?.({ type: 'overflow', partition, data });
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
    this.#shrinkTo(this.settings.max, this.size);
  }

  #tenantOf(given: string | undefined): Tenant {
    if (given !== undefined) {
      check(this.name, 'partition', given, keyRule);
      const partition = String(given);
      const place = this.#places.get(partition);
      if (place) return this.#touch(place.value);
      if (this.#shrinkTo(this.settings.max - 1, Math.min(this.size, EVICTION_TRIES)))
        return this.#touch(this.#admit(partition));
    }
    this.#overflow ??= this.#admit(undefined);
    return this.#overflow;
  }

  #touch(tenant: Tenant): Tenant {
    const partition = tenant.partition as string;
    this.#places.get(partition)?.cancel();
    this.#places.set(partition, this.#leastRecentFirst.add(tenant));
    return tenant;
  }

  #admit(partition: string | undefined): Tenant {
    const outer = building.path;
    building.path = [...outer, partition];
    let policy: AnyPolicy;
    try {
      policy = this.#build(partition);
    } finally {
      building.path = outer;
    }
    const { members } = asPolicy(this.name, 'the result of its function', policy);
    for (const member of members) {
      const membership = this.#memberships.get(member) ?? { tenants: 0, partition };
      if (++membership.tenants > 1) membership.partition = undefined;
      this.#memberships.set(member, membership);
      if (this.#listening.size > 0) this.#relay(member, membership);
    }
    return { partition, policy, members, calls: 0 };
  }

  #relay(member: Member, membership: Membership): void {
    const relay: Listener = (event: PolicyEvent) =>
      this.emit?.(membership.partition === undefined ? event : { ...event, partition: membership.partition });
    membership.stop ??= member.on(relay);
  }

  /** Evicts idle partitions until at most `size` are left, and says whether that worked. */
  #shrinkTo(size: number, tries: number): boolean {
    for (let tried = 0; tried < tries && this.size > size; tried++) {
      const place = this.#leastRecentFirst.first as Place<Tenant>;
      const { calls, members } = place.value;
      const holds = (member: Member): boolean => this.#memberships.get(member)?.tenants === 1 && !!member.busy;
      if (calls > 0 || members.some(holds)) this.#touch(place.value);
      else this.#evict(place);
    }
    return this.size <= size;
  }

  #evict(place: Place<Tenant>): void {
    place.cancel();
    this.#places.delete(place.value.partition as string);
    for (const member of place.value.members) {
      const membership = this.#memberships.get(member) as Membership;
      if (--membership.tenants > 0) continue;
      membership.stop?.();
      this.#memberships.delete(member);
    }
  }
}

/**
 * Gives each tenant or host a policy of its own, built on first use and chosen by the call's `partition`.
 * A policy that is busy, open or still limiting is never evicted, so a flood of new names cannot reset a limit.
 * Calls without a partition, and newcomers that find no room, share the policy built for `undefined`.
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
