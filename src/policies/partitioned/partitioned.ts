import { wiring } from '../../engine/base-policy.js';
import type { Work } from '../../engine/call.js';
import type { AcceptedOptions } from '../../engine/call-options.js';
import type { Description, Fields, Traits } from '../../engine/description.js';
import type { Hooks, OverflowEvent } from '../../engine/events.js';
import type { Frame } from '../../engine/frame.js';
import { disposable } from '../../engine/listeners.js';
import { check } from '../../engine/options.js';
import type { Result } from '../../engine/result.js';
import { callback, count, optional } from '../../engine/rules.js';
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
import { House } from './house.js';
import { counted, routeOf, type Tenant } from './tenant.js';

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

export class Partitioned extends SinglePolicy<PartitionedOptions, typeof fields, Tenant> implements Metered {
  readonly #house: House;
  readonly #listening = new Set<Unsubscribe>();

  constructor(build: (partition: string | undefined) => AnyPolicy, options?: PartitionedOptions) {
    super(partitionedDescription, options);
    check(this.name, 'the first argument', build, callback);
    this.#house = new House(this, build, () => this.given.max);
  }

  override get traits(): Traits {
    return { ...super.traits, contains: () => this.#house.tenantOf(undefined).members };
  }

  get size(): number {
    return this.#house.size;
  }

  get onlyAdmits(): boolean {
    return true;
  }

  get busy(): boolean {
    return this.#house.busy;
  }

  get(partition: string | number | undefined): AnyPolicy {
    return this.#house.tenantOf(partition ?? undefined).policy as AnyPolicy;
  }

  /** Builds nothing, and tells a partition nothing of the overflow that it shares with others. */
  standings(partition: string | undefined): readonly Standing[] {
    return standingsOf(this.#house.peek(partition)?.active ?? [], partition);
  }

  fitWith(owner: object, fit: Fit | undefined): void {
    this.#house.fitWith(owner, fit);
  }

  override on(listener: (event: never) => unknown): Unsubscribe {
    const stop = super.on(listener);
    if (this.#listening.add(stop).size === 1) this.#house.memberships.relayTo((event) => this.emit?.(event));
    return disposable(() => {
      stop();
      if (this.#listening.delete(stop) && this.#listening.size === 0) this.#house.memberships.relayTo(undefined);
    });
  }

  shortcut(work: Work, options: AcceptedOptions): Promise<unknown> | undefined {
    const tenant = this.#house.forShortcut(options.partition as string);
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
    const tenant = this.#house.tenantOf(partition, true);
    if (tenant.wiring !== wiring) this.#house.fit(tenant);
    const route = routeOf(tenant, frame.route.next);
    if (frame.call.sync) refuseIfWaits(route);
    if (partition !== undefined && tenant === this.#house.overflow)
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
    this.#house.resized();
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
