import { OverloadError } from '../../core/errors.js';
import type { HoldEvent, Hooks, ReleaseEvent } from '../../core/events.js';
import type { Frame } from '../../core/frame.js';
import { callback, count } from '../../core/options.js';
import { type Failure, fieldOf, type Result, timeOf } from '../../core/result.js';
import type { Spec } from '../../core/single-policy.js';
import type { CommonOptions, Policy, Updatable } from '../../core/types.js';
import { roughly } from '../../core/words.js';
import type { List, Place } from '../../runtime/list.js';
import { Backlog, type Holdup, LONGEST_QUEUE, turnedAway } from '../backlog/backlog.js';
import {
  type BulkheadEvent,
  type BulkheadOptions,
  bulkheadSpec,
  queueWaitMs,
  type SlotCounts,
  SlotPolicy,
} from '../bulkhead/bulkhead.js';
import type { Decided, QueuedCall } from '../bulkhead/queued-call.js';
import type { Permit, Slots } from '../bulkhead/slots.js';
import { Estimator } from './estimator.js';
import type { Ending } from './round.js';
import { Rounds, type Sample } from './rounds.js';

export type AdaptiveLimitEvent = BulkheadEvent | HoldEvent | ReleaseEvent;

export interface AdaptiveLimitOptions
  extends CommonOptions,
    Hooks<AdaptiveLimitEvent>,
    Pick<BulkheadOptions, 'queueTimeoutMs' | 'reclaimMs'> {
  /** The limit never falls below this. Default: 1. */
  readonly min?: number | undefined;
  /** The limit never rises above this. Default: no bound. */
  readonly max?: number | undefined;
  /** Calls that may wait. Default: 100,000. */
  readonly maxQueue?: number | undefined;
}

export interface AdaptiveLimitPolicy
  extends Policy<never, unknown, AdaptiveLimitEvent>,
    Updatable<AdaptiveLimitOptions>,
    SlotCounts {
  /** How many calls may run at once now. */
  readonly limit: number;
}

const defaults = { min: 1, max: Infinity, maxQueue: LONGEST_QUEUE, queueTimeoutMs: Infinity, reclaimMs: 60_000 };

/** Made on first use, so that a bundler can drop it. */
let spec: Spec<AdaptiveLimitOptions, typeof defaults> | undefined;

function newSpec(): Spec<AdaptiveLimitOptions, typeof defaults> {
  const { maxConcurrent: _, ...shared } = bulkheadSpec.rules;
  return {
    kind: 'adaptiveLimit',
    defaults,
    rules: { min: count(1), max: count(1), ...shared, onHold: callback, onRelease: callback },
    conflict: ({ min = defaults.min, max = defaults.max }) => min > max && `min (${min}) must be at most max (${max})`,
  };
}

/** While calls wait and nothing speaks against sending more, the limit doubles this often. */
const WIDEN_MS = 300;
/** After this long without a call that had to wait, nothing is being held back. */
const LULL_MS = 3_000;
/** A spell without an answer is this many calls' time. */
const QUIET = 3;
const LEAST_QUIET_MS = 50;

interface SampledPermit extends Permit {
  sample?: Sample | undefined;
  /** Set for a call that waited. */
  queuedAt?: number;
  /** A stream that has begun. */
  flowing?: true;
}

function endingOf(result: Result): Ending {
  // A cache's answer shows no more of the dependency than a failure does.
  if (result.ok) return result.fault || result.cached ? 'failed' : 'answered';
  return fieldOf(result.error, 'name') === 'TimeoutError' ? 'cut short' : 'failed';
}

export class AdaptiveLimit extends SlotPolicy<AdaptiveLimitOptions, typeof defaults> implements Holdup {
  readonly waits = true;
  readonly batch = 0;
  readonly #estimator = new Estimator();
  readonly #rounds = new Rounds();
  /** Made when the first call has to wait. */
  #backlog: Backlog | undefined;
  #streams = 0;
  #widenedAt = 0;
  #sparedAt = -Infinity;
  #announced = false;
  #heldBackAt = -Infinity;

  constructor(options?: AdaptiveLimitOptions, slots?: Slots<QueuedCall>) {
    spec ??= newSpec();
    super(spec, options, slots);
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

  get heldBack(): string | undefined {
    return this.#announced && this.#holdsAt(this.clock.now()) ? this.#describe() : undefined;
  }

  enter(frame: Frame<SampledPermit>): void {
    const now = this.clock.now();
    if (this.#rounds.load > 0) {
      this.#review(now);
      this.#fit();
    }
    frame.state = this.slots.take(frame.call.probing ? this.settings.max : undefined);
    if (frame.state) this.#start(frame, frame.state, now, false);
    else this.#queueOrRefuse(frame, now);
  }

  override exit(frame: Frame<SampledPermit>, result: Result): void {
    const permit = frame.state;
    if (permit) {
      const now = timeOf(result, this.clock);
      this.#measure(permit, now, endingOf(result));
      if (permit.flowing && !permit.abandoned) this.#streams--;
      this.#fit(permit.held && permit.abandoned ? -1 : 0);
    }
    super.exit(frame, result);
  }

  override cancel(frame: Frame<SampledPermit>, reason?: Failure): void {
    const permit = frame.state;
    super.cancel(frame);
    if (!permit?.sample && !permit?.flowing) return;
    if (permit.flowing) this.#streams--;
    // A hedge's loser is late only by the measure of the hedge, and its call was answered.
    this.#measure(permit, this.clock.now(), reason?.code === 'ABORT_ERR' ? 'failed' : 'cut short');
    this.#fit();
  }

  /** A stream's latency is the wait for its first item, and from then on it is no load. */
  flow({ state: permit }: Frame<SampledPermit>): void {
    if (!permit?.sample) return;
    permit.flowing = true;
    this.#streams++;
    this.#measure(permit, this.clock.now(), 'answered');
    this.#fit();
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
    const estimator = this.#estimator;
    this.#review(now);
    // If all the calls in flight hang, only a further one can show that.
    const quietMs = this.#rounds.quietMs(now);
    const spellMs = Math.max(LEAST_QUIET_MS, QUIET * estimator.baseline.callMs, quietMs / 4);
    if (Math.min(quietMs, now - this.#sparedAt) > spellMs) {
      this.#sparedAt = now;
      this.slots.resize(Math.min(this.settings.max, this.slots.running + 1));
    }
    if (this.saturated) this.#widenedAt = now;
    else if (now - this.#widenedAt >= WIDEN_MS) {
      this.#widenedAt = now;
      estimator.widen();
    }
    this.#fit();
  }

  protected override updated(): void {
    this.slots.resize(this.#slotLimit(0), this.settings.reclaimMs);
  }

  #start(frame: Frame<SampledPermit>, permit: SampledPermit, now: number, waited: boolean): void {
    permit.sample = this.#rounds.admit(now, waited, this.#estimator.baseline.callMs);
    if (waited) frame.resume();
    else frame.inward();
  }

  #measure(permit: SampledPermit, now: number, how: Ending): void {
    const { sample } = permit;
    if (!sample) return;
    permit.sample = undefined;
    const estimator = this.#estimator;
    const ms = now - sample.startedAt;
    // A change of mind says nothing about how long an answer takes.
    const early = how === 'cut short' && now - (permit.queuedAt ?? sample.startedAt) < 2 * estimator.baseline.callMs;
    if (how === 'answered' && !sample.round.writtenOff) estimator.answered(ms, now);
    this.#rounds.end(sample, now, early ? 'failed' : how, estimator.latencyMs);
    this.#review(now);
  }

  #review(now: number): void {
    const [estimator, rounds] = [this.#estimator, this.#rounds];
    for (let reading = rounds.next(now); reading; reading = rounds.next(now)) estimator.read(reading, now, rounds.load);
    estimator.watch(rounds.overdueMs(now), rounds.load);
    if (estimator.holding && estimator.beginTrial(now, this.clock.wallTime())) rounds.close();
    if (!this.#announced || this.#holdsAt(now)) return;
    this.#announced = false;
    this.emit?.({ type: 'release' });
  }

  #holdsAt(now: number): boolean {
    return this.#estimator.holding && (this.queued > 0 || now - this.#heldBackAt < LULL_MS);
  }

  /** Calls that hang, were abandoned or are flowing streams keep their slots, but are no load on the dependency. */
  #slotLimit(change: number): number {
    return Math.min(
      this.settings.max,
      this.limit + this.#rounds.hanging + this.#streams + this.slots.abandoned + change,
    );
  }

  #fit(change = 0): void {
    // After a pool has changed to a fixed size, this policy's last calls must not resize the slots it handed on.
    if (this.slots.holder !== this) return;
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
      Math.min(remainingMs / 5, 10 * latencyMs || 1_000),
    );
    const waitMs = Math.min(remainingMs - workMs, queueWaitMs(this.name, queueTimeoutMs, frame));
    this.#heldBackAt = now;
    if (holding && !this.#announced) {
      this.#announced = true;
      this.emit?.({ type: 'hold', reason: 'overload', why: this.#describe() });
    }
    if (waitMs <= 0 || maxQueue === 0) {
      this.#turnAway(frame, true);
      return;
    }
    if (this.queued === 0) this.#widenedAt = now;
    this.#backlog ??= new Backlog(this.clock, this.slots, this);
    const decided: Decided = (permit, shed) =>
      permit
        ? this.#start(frame, Object.assign(permit, { queuedAt: now }), this.clock.now(), true)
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
