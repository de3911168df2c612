import { OverloadError } from '../../core/errors.js';
import type { Hooks } from '../../core/events.js';
import type { Frame } from '../../core/frame.js';
import { count } from '../../core/options.js';
import type { Result } from '../../core/result.js';
import type { Spec } from '../../core/single-policy.js';
import type { CommonOptions, Policy, Updatable } from '../../core/types.js';
import {
  type BulkheadEvent,
  type BulkheadOptions,
  bulkheadSpec,
  queueWaitMs,
  type SlotCounts,
  SlotPolicy,
} from '../bulkhead/bulkhead.js';
import type { QueuedCall } from '../bulkhead/queued-call.js';
import type { Permit, Slots } from '../bulkhead/slots.js';
import { type Ending, Estimator, INITIAL_LIMIT } from './estimator.js';
import type { Sample } from './round.js';

export interface AdaptiveLimitOptions
  extends CommonOptions,
    Hooks<BulkheadEvent>,
    Pick<BulkheadOptions, 'queueTimeoutMs' | 'reclaimMs'> {
  /** The limit never falls below this. Default: 1. */
  readonly min?: number | undefined;
  /** The limit never rises above this. Default: 10,000. */
  readonly max?: number | undefined;
  /** A cap on the queue, which otherwise holds 100 calls and four more for each slot. */
  readonly maxQueue?: number | undefined;
}

export interface AdaptiveLimitPolicy
  extends Policy<never, unknown, BulkheadEvent>,
    Updatable<AdaptiveLimitOptions>,
    SlotCounts {
  /** How many calls may run at once now. */
  readonly limit: number;
}

const defaults = { min: 1, max: 10_000, maxQueue: Infinity, queueTimeoutMs: Infinity, reclaimMs: 60_000 };

function spec(): Spec<AdaptiveLimitOptions, typeof defaults> {
  const { maxConcurrent: _, ...shared } = bulkheadSpec.rules;
  return {
    kind: 'adaptiveLimit',
    defaults,
    rules: { min: count(1), max: count(1), ...shared },
    conflict: ({ min = defaults.min, max = defaults.max }) => min > max && `min (${min}) must be at most max (${max})`,
  };
}

/** A waiter is given up on after this long, or after ten calls' time if that is longer. */
const PATIENCE_MS = 2_000;

interface SampledPermit extends Permit {
  sample?: Sample | undefined;
}

function endingOf(result: Result): Ending {
  // A cache's answer shows no more of the dependency than a failure does.
  if (result.ok) return result.fault || result.cached ? 'failed' : 'answered';
  return (result.error as Error | undefined)?.name === 'TimeoutError' ? 'cut short' : 'failed';
}

export class AdaptiveLimit extends SlotPolicy<AdaptiveLimitOptions, typeof defaults> {
  readonly waits = true;
  readonly #estimator = new Estimator();

  constructor(options?: AdaptiveLimitOptions, slots?: Slots<QueuedCall>) {
    super(spec(), options, slots);
    this.slots.newestFirst = true;
    this.updated();
  }

  get limit(): number {
    return this.#estimator.limit;
  }

  enter(frame: Frame<SampledPermit>): void {
    this.#review();
    frame.state = this.slots.take();
    if (frame.state) this.#start(frame, frame.state, false);
    else this.#queueOrRefuse(frame);
  }

  override exit(frame: Frame<SampledPermit>, result: Result): void {
    this.#measure(frame, endingOf(result));
    super.exit(frame, result);
  }

  override cancel(frame: Frame<SampledPermit>): void {
    this.#measure(frame, 'cut short');
    super.cancel(frame);
  }

  /** A stream's latency is the wait for its first item. */
  flow(frame: Frame<SampledPermit>): void {
    this.#measure(frame, 'answered');
  }

  protected override updated(): void {
    this.#estimator.bound(this.settings.min, this.settings.max);
    this.slots.resize(this.limit, this.settings.reclaimMs);
  }

  #start(frame: Frame<SampledPermit>, permit: SampledPermit, queued: boolean): void {
    permit.sample = this.#estimator.admit(this.clock.now(), this.slots.running, queued);
    frame.inward();
  }

  #measure({ state: permit }: Frame<SampledPermit>, how: Ending): void {
    if (!permit?.sample) return;
    this.#estimator.end(permit.sample, this.clock.now(), how, this.slots.running);
    permit.sample = undefined;
    this.#review();
  }

  #review(): void {
    this.#estimator.review(this.clock.now(), this.slots.running);
    // After a pool has changed to a fixed size, this policy's last calls must not resize the slots it handed on.
    if (this.slots.holder === this && this.slots.limit !== this.limit) this.slots.resize(this.limit);
  }

  #queueOrRefuse(frame: Frame<SampledPermit>): void {
    this.#estimator.heldBack();
    const { latencyMs, expectedMs, usualLimit } = this.#estimator;
    const { maxQueue, queueTimeoutMs } = this.settings;
    const waitMs = Math.min(
      Math.max(PATIENCE_MS, 10 * latencyMs),
      frame.branch.remainingMs - expectedMs,
      queueWaitMs(this.name, queueTimeoutMs, frame),
    );
    if (waitMs <= 0 || maxQueue === 0) {
      this.#shed(frame);
      return;
    }
    this.enqueue(frame, waitMs, (permit) => (permit ? this.#start(frame, permit, true) : this.#shed(frame)));
    if (this.queued > Math.min(maxQueue, INITIAL_LIMIT + 4 * usualLimit)) this.slots.leastWanted?.turnAway();
  }

  #shed(frame: Frame): void {
    const { limit } = this;
    this.refuse(frame, OverloadError, () => `shed the call: the dependency is saturated at ${limit} calls at once`);
  }
}

/**
 * A bulkhead that finds its own limit from latency, and so keeps an overloaded dependency answering in time.
 * Calls beyond the limit wait briefly, the most important and the newest first; the rest are shed.
 * @throws {OverloadError} From a call that is shed.
 * @example
 * await adaptiveLimit().execute(({ signal }) => fetch(url, { signal }), { priority: 'high' });
 */
export function adaptiveLimit(options?: AdaptiveLimitOptions): AdaptiveLimitPolicy {
  return new AdaptiveLimit(options);
}
