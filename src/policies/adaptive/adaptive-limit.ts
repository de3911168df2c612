import type { Branch } from '../../engine/branch.js';
import { OverloadError } from '../../engine/errors.js';
import type { Frame } from '../../engine/frame.js';
import { type Failure, fieldOf, type Result } from '../../engine/result.js';
import type { List, Place } from '../../engine/runtime/list.js';
import type { Policy, Updatable } from '../../engine/types.js';
import { roughly } from '../../engine/words.js';
import { Backlog, type Holdup, turnedAway } from '../backlog/backlog.js';
import { queueWaitMs } from '../bulkhead/bulkhead.js';
import type { Decided, QueuedCall } from '../bulkhead/queued-call.js';
import { type SlotCounts, SlotPolicy } from '../bulkhead/slot-policy.js';
import type { Permit, Slots } from '../bulkhead/slots.js';
import { Gauge, type Outcome } from './gauge.js';
import { type AdaptiveLimitEvent, type AdaptiveLimitOptions, adaptiveDescription } from './options.js';
import type { Sample } from './rounds.js';

export type { AdaptiveLimitOptions };

/** The policy that `adaptiveLimit` returns. */
export interface AdaptiveLimitPolicy
  extends Policy<never, unknown, AdaptiveLimitEvent>,
    Updatable<AdaptiveLimitOptions>,
    SlotCounts {
  /** How many calls may run at once now. */
  readonly limit: number;
}

/** After this long without a call that had to wait, nothing is being held back. */
const LULL_MS = 3_000;

interface SampledPermit extends Permit {
  sample?: Sample | undefined;
  /** Set for a call that waited. */
  queuedAt?: number;
  /** A stream that has begun. */
  flowing?: true;
}

function endingOf(result: Result): Outcome {
  // A cache's answer shows no more of the dependency than a failure does.
  if (result.ok) return result.cached ? 'failed' : result.fault ? 'errored' : 'answered';
  return fieldOf(result.error, 'name') === 'TimeoutError' ? 'cut short' : 'errored';
}

export class AdaptiveLimit
  extends SlotPolicy<AdaptiveLimitOptions, typeof adaptiveDescription.fields>
  implements Holdup
{
  readonly waits = true;
  readonly batch = 0;
  readonly #gauge = new Gauge(this.clock);
  readonly #estimator = this.#gauge.estimator;
  /** Made when the first call has to wait. */
  #backlog: Backlog | undefined;
  #streams = 0;
  #announced = false;
  #heldBackAt = -Infinity;

  constructor(options?: AdaptiveLimitOptions, slots?: Slots<QueuedCall>) {
    super(adaptiveDescription, options, slots);
    this.updated();
  }

  get limit(): number {
    const { min, max } = this.settings;
    return Math.min(max, Math.max(min, Math.round(this.#estimator.limit)));
  }

  get latencyMs(): number {
    return this.#estimator.latencyMs;
  }

  get saturated(): boolean {
    return !this.#estimator.calm || this.slots.limit >= this.settings.max;
  }

  get mayShed(): boolean {
    return this.#estimator.provenAt(this.clock.now()) || this.slots.limit >= this.settings.max;
  }

  /** After a pool has changed to a fixed size, this policy's last calls must leave alone the slots it handed on. */
  get inCharge(): boolean {
    return this.slots.holder === this;
  }

  get heldBack(): string | undefined {
    return this.#announced && this.#holdsAt(this.clock.now()) ? this.#describe() : undefined;
  }

  enter(frame: Frame<SampledPermit>, now = this.clock.now()): void {
    this.#gauge.arrive(now);
    this.#fit(now);
    const limit = frame.call.probing && this.inCharge ? this.settings.max : undefined;
    frame.state = this.slots.take(limit) as SampledPermit | undefined;
    if (frame.state) this.#start(frame, frame.state, now, false);
    else this.#queueOrRefuse(frame, now);
  }

  override exit(frame: Frame<SampledPermit>, result: Result, branch: Branch, now = this.clock.now()): void {
    const permit = frame.state;
    const mayEmit = this.#announced || this.slots.mayReclaim;
    if (permit?.flowing && !permit.abandoned && permit.held) this.#streams--;
    if (permit) this.#measure(permit, now, endingOf(result), true);
    super.exit(frame, result, branch, mayEmit ? undefined : now);
  }

  override cancel(frame: Frame<SampledPermit>, reason?: Failure): void {
    const permit = frame.state;
    if (permit?.abandoned) return;
    super.cancel(frame);
    if (!permit?.sample && !permit?.flowing) return;
    if (permit.flowing) this.#streams--;
    // A hedge's loser is late only by the measure of the hedge, and its call was answered.
    this.#measure(permit, this.clock.now(), reason?.code === 'ABORT_ERR' ? 'failed' : 'cut short');
  }

  /** A stream's latency is the wait for its first item, and from then on it is no load. */
  flow({ state: permit }: Frame<SampledPermit>): void {
    if (!permit?.sample) return;
    permit.flowing = true;
    this.#streams++;
    this.#measure(permit, this.clock.now(), 'answered');
  }

  override reclaimed(): void {
    super.reclaimed();
    this.slots.limit = this.#slotLimit(0);
  }

  next(queue: List<QueuedCall>): Place<QueuedCall> {
    return this.#backlog?.next(queue) ?? (queue.first as Place<QueuedCall>);
  }

  drained(): void {
    this.#backlog?.drained();
  }

  tick(now: number): void {
    const { max } = this.settings;
    if (this.#gauge.tick(now, this.slots.limit < max)) this.slots.resize(Math.min(max, this.slots.running + 1));
    this.#fit(now);
  }

  protected override updated(): void {
    this.slots.resize(this.#slotLimit(0), this.settings.reclaimMs);
  }

  #start(frame: Frame<SampledPermit>, permit: SampledPermit, now: number, waited: boolean): void {
    permit.sample = this.#gauge.admit(now, waited);
    if (waited) frame.resume();
    else frame.inward();
  }

  #measure(permit: SampledPermit, now: number, how: Outcome, ending = false): void {
    const { sample } = permit;
    permit.sample = undefined;
    if (sample && how === 'cut short' && permit.queuedAt !== undefined) this.#backlog?.tooLate();
    if (sample) this.#gauge.end(sample, now, how, permit.queuedAt);
    // The slot of an abandoned call is about to be freed, and with it the room that was made for it.
    this.#fit(now, ending && permit.held && permit.abandoned ? -1 : 0);
  }

  #holdsAt(now: number): boolean {
    return this.#estimator.holding && (this.queued > 0 || now - this.#heldBackAt < LULL_MS);
  }

  /** Calls that hang, were abandoned or are flowing streams keep their slots, but are no load on the dependency. */
  #slotLimit(change: number): number {
    return Math.min(
      this.settings.max,
      this.limit + this.#gauge.hanging + this.#streams + this.slots.abandoned + change,
    );
  }

  #fit(now: number, change = 0): void {
    if (this.#announced && !this.#holdsAt(now)) {
      this.#announced = false;
      this.emit?.({ type: 'release' });
    }
    if (!this.inCharge) return;
    const limit = this.#slotLimit(change);
    if (limit !== this.slots.limit) this.slots.resize(limit);
  }

  #queueOrRefuse(frame: Frame<SampledPermit>, now: number): void {
    const { maxQueue, queueTimeoutMs } = this.settings;
    const { holding, baseline, latencyMs } = this.#estimator;
    const { remainingMs } = frame.branch;
    // What is kept for the work: enough for a slow call, if there is that much time.
    const workMs = Math.max(
      Math.min(latencyMs, 2 * baseline.callMs),
      Math.min(remainingMs / 8, 10 * latencyMs || 1_000),
    );
    // Work that its caller times takes none of this time, however long it is.
    const keptMs = frame.call.errand?.timedByCaller ? Math.min(workMs, remainingMs / 8) : workMs;
    const waitMs = Math.min(remainingMs - keptMs, queueWaitMs(this.name, queueTimeoutMs, frame));
    this.#heldBackAt = now;
    if (holding && !this.#announced) {
      this.#announced = true;
      this.emit?.({ type: 'hold', reason: 'overload', why: this.#describe() });
    }
    if (waitMs <= 0 || maxQueue === 0) {
      this.#turnAway(frame, true);
      return;
    }
    if (this.queued === 0) this.#gauge.beginWait(now, remainingMs);
    this.#backlog ??= new Backlog(this.clock, this.slots, this);
    const decided: Decided = (permit, shed) =>
      permit
        ? this.#start(frame, Object.assign(permit as SampledPermit, { queuedAt: now }), this.clock.now(), true)
        : this.#turnAway(frame, shed);
    this.enqueue(frame, waitMs, decided, now);
    this.#backlog.joined(frame.call, now, maxQueue);
  }

  #turnAway(frame: Frame, shed: boolean): void {
    const { limit } = this;
    const refusal = this.refusal(
      frame,
      OverloadError,
      () => `shed the call: the dependency is saturated at ${limit} calls at once`,
    );
    if (!shed) this.#backlog?.expired(frame.call);
    refusal.judged = turnedAway(shed || !!this.#backlog?.shedding);
    frame.outward(refusal);
  }

  #describe(): string {
    const { callMs } = this.#estimator.baseline;
    const usually = callMs > 0 ? `, which keeps answers near their usual ${roughly(callMs)}` : '';
    return `the dependency is overloaded: more calls at once only made it slower, so ${this.limit} run at once${usually}`;
  }
}

/**
 * A bulkhead that finds its own limit from latency. It stays out of a healthy dependency's way, and keeps an overloaded
 * one answering in time. Calls beyond the limit wait, and are shed only from a queue that keeps growing.
 * @throws {OverloadError} From a call that is shed.
 * @example
 * await adaptiveLimit().execute(({ signal }) => fetch(url, { signal }), { priority: 'high' });
 */
export function adaptiveLimit(options?: AdaptiveLimitOptions): AdaptiveLimitPolicy {
  return new AdaptiveLimit(options);
}
