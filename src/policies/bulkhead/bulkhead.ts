import type { Description, Fields, Traits } from '../../engine/description.js';
import { BulkheadFullError } from '../../engine/errors.js';
import type { Hooks, QueueEvent, ReclaimEvent, RejectEvent } from '../../engine/events.js';
import type { Frame } from '../../engine/frame.js';
import { check } from '../../engine/options.js';
import { callback, count, either, hooks, nonNegative, optional, required, span, wait } from '../../engine/rules.js';
import type { CommonOptions, Policy, Updatable } from '../../engine/types.js';
import type { Decided, QueuedCall } from './queued-call.js';
import { type SlotCounts, SlotPolicy } from './slot-policy.js';
import { type Permit, RECLAIM_MS, type Slots } from './slots.js';

export type BulkheadEvent = RejectEvent | QueueEvent | ReclaimEvent;

/** The options of `bulkhead`. */
export interface BulkheadOptions extends CommonOptions, Hooks<BulkheadEvent> {
  /** How many calls may run at once. Lowering it with `update` does not stop running calls. */
  readonly maxConcurrent: number;
  /** How many calls may wait for a slot. */
  readonly maxQueue?: number | undefined;
  /** How long a call may wait before it gets `BulkheadFullError`: a number, or `(remainingMs) => ms`. */
  readonly queueTimeoutMs?: number | ((remainingMs: number) => number) | undefined;
  /** How long cancelled work keeps its slot if it does not stop. */
  readonly reclaimMs?: number | undefined;
}

/** The policy that `bulkhead` returns. */
export interface BulkheadPolicy extends Policy<never, unknown, BulkheadEvent>, Updatable<BulkheadOptions>, SlotCounts {}

export const slotTraits = ({
  maxQueue,
  queueTimeoutMs,
}: Pick<BulkheadOptions, 'maxQueue' | 'queueTimeoutMs'>): Traits => ({
  holdsSlots: true,
  waitMs: maxQueue ? (typeof queueTimeoutMs === 'number' ? queueTimeoutMs : Infinity) : 0,
});

const fields = {
  maxConcurrent: required(count(1)),
  maxQueue: optional(count(0), 0),
  queueTimeoutMs: optional(either(wait, callback), Infinity),
  reclaimMs: optional(span, RECLAIM_MS),
  ...hooks('onReject', 'onQueue', 'onReclaim'),
} satisfies Fields<BulkheadOptions>;

export const bulkheadDescription: Description<BulkheadOptions, typeof fields> = {
  kind: 'bulkhead',
  fields,
  traits: (settings) => ({
    ...slotTraits(settings),
    // Without a limit it only counts.
    summary:
      settings.maxConcurrent < Infinity
        ? `${settings.maxConcurrent} at once, ${settings.maxQueue ? `${settings.maxQueue} more may wait` : 'no queue'}`
        : undefined,
  }),
  forgets: true,
};

/** How long this call may wait for a slot. */
export function queueWaitMs(
  owner: string,
  option: NonNullable<BulkheadOptions['queueTimeoutMs']>,
  frame: Frame,
): number {
  if (typeof option === 'number') return option;
  const waitMs = option(frame.branch.remainingMs);
  check(owner, 'the result of queueTimeoutMs', waitMs, nonNegative);
  return waitMs;
}

export class Bulkhead extends SlotPolicy<BulkheadOptions, typeof fields> {
  /** One for all the calls that wait, made for the first. */
  #decided: Decided | undefined;

  constructor(options: BulkheadOptions, slots?: Slots<QueuedCall>) {
    super(bulkheadDescription, options, slots);
    this.updated();
  }

  get waits(): boolean {
    return this.settings.maxQueue > 0;
  }

  enter(frame: Frame<Permit>, now?: number): void {
    const { mayReclaim } = this.slots;
    frame.state = this.slots.take();
    if (!frame.state && this.slots.queued >= this.settings.maxQueue) {
      this.freeUnread();
      frame.state = this.slots.take();
    }
    if (frame.state) frame.inward(mayReclaim ? undefined : now);
    else this.#queueOrRefuse(frame);
  }

  protected override get countsRest(): boolean {
    return this.settings.maxConcurrent < Infinity;
  }

  protected override updated(): void {
    this.slots.resize(this.settings.maxConcurrent, this.settings.reclaimMs);
  }

  protected queueWaitMs(frame: Frame): number {
    return queueWaitMs(this.name, this.settings.queueTimeoutMs, frame);
  }

  protected resume(frame: Frame<Permit>): void {
    frame.resume();
  }

  #queueOrRefuse(frame: Frame<Permit>): void {
    const { maxConcurrent, maxQueue } = this.settings;
    if (this.slots.queued >= maxQueue) {
      const why = (): string => `is full, with maxConcurrent ${maxConcurrent} and maxQueue ${maxQueue}`;
      this.refuse(frame, BulkheadFullError, why);
      return;
    }
    this.#decided ??= (permit, _shed, { frame: waiter, waitMs }) => {
      if (permit) this.resume(waiter);
      else this.refuse(waiter, BulkheadFullError, () => `had no free slot for ${Math.round(waitMs)} ms`);
    };
    this.enqueue(frame, this.queueWaitMs(frame), this.#decided);
  }
}

/**
 * Caps how many calls run at once, so that one slow dependency cannot tie up the process.
 * A slot is freed when the work ends, even if its caller gave up earlier.
 * @throws {BulkheadFullError} From a call, if the queue is full or no slot opens within `queueTimeoutMs`.
 * @example
 * await bulkhead({ maxConcurrent: 8, maxQueue: 100 }).execute(({ signal }) => fetch(url, { signal }));
 */
export function bulkhead(options: BulkheadOptions): BulkheadPolicy {
  return new Bulkhead(options);
}
