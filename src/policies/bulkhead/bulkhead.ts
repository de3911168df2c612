import type { Branch } from '../../engine/branch.js';
import type { Description, Fields, Traits } from '../../engine/description.js';
import { BulkheadFullError } from '../../engine/errors.js';
import type { Hooks, QueueEvent, ReclaimEvent, RejectEvent } from '../../engine/events.js';
import type { Frame } from '../../engine/frame.js';
import { check } from '../../engine/options.js';
import type { Rest, Result } from '../../engine/result.js';
import {
  callback,
  count,
  either,
  hooks,
  nonNegative,
  optional,
  type Rules,
  required,
  span,
  wait,
} from '../../engine/rules.js';
import { nextTurn } from '../../engine/runtime/clock.js';
import { keepAlive } from '../../engine/runtime/keep-alive.js';
import { currentLease } from '../../engine/runtime/lease.js';
import { SinglePolicy } from '../../engine/single-policy.js';
import type { CommonOptions, Policy, Updatable } from '../../engine/types.js';
import { type Decided, QueuedCall } from './queued-call.js';
import { type Permit, RECLAIM_MS, Slots } from './slots.js';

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

export interface SlotCounts {
  /** Slots in use, the abandoned ones included. */
  readonly running: number;
  /** Calls that are waiting for a slot. */
  readonly queued: number;
  /** Slots held by work that was cancelled and has not ended. */
  readonly abandoned: number;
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

/** What the fixed and the adaptive limit share: a permit is held from admission until the work really ends. */
export abstract class SlotPolicy<Options extends CommonOptions, Own extends Rules>
  extends SinglePolicy<Options, Own, Permit>
  implements SlotCounts
{
  readonly slots: Slots<QueuedCall>;
  /** The slots that are kept for a moment, in case the rest of their answers is read at once. */
  #unread: Set<Permit> | undefined;

  /** Given another policy's `slots`, it takes over that policy's running and waiting calls. */
  constructor(description: Description<Options, Own>, options: Options | undefined, slots?: Slots<QueuedCall>) {
    super(description, options);
    this.slots = slots ?? new Slots(this.clock);
    this.slots.holder = this;
  }

  get running(): number {
    return this.slots.running;
  }

  get queued(): number {
    return this.slots.queued;
  }

  get abandoned(): number {
    return this.slots.abandoned;
  }

  get busy(): boolean {
    return this.slots.running > 0;
  }

  override exit(frame: Frame<Permit>, result: Result, _branch: Branch, now?: number): void {
    const permit = frame.state;
    const rest = result.ok && !frame.branch.cancelled ? result.rest : undefined;
    if (rest && permit?.held && this.countsRest) this.#holdWhileRead(permit, rest);
    else this.free(permit);
    frame.state = undefined;
    frame.outward(result, now);
  }

  cancel(frame: Frame<Permit>): void {
    this.slots.abandon(frame.state);
  }

  reclaimed(): void {
    this.emit?.({ type: 'reclaim' });
  }

  /** Whether the rest of an answer, such as a response's body, takes a slot while it is being read. */
  protected get countsRest(): boolean {
    return false;
  }

  protected free(permit: Permit | undefined): void {
    this.slots.release(permit);
  }

  /** Takes a slot whatever the limit. A reader that waited for one might hold up the very bodies that have them. */
  protected seize(): Permit | undefined {
    return this.slots.take(Infinity);
  }

  /** So that no call is refused for an answer that nobody has asked for. */
  protected freeUnread(): void {
    for (const permit of this.#unread ?? []) this.free(permit);
  }

  #holdWhileRead(first: Permit, rest: Rest): void {
    let permit: Permit | undefined = first;
    this.#unread ??= new Set();
    this.#unread.add(first);
    const watch = (read: boolean): void => {
      this.#unread?.delete(first);
      hold?.cancel();
      hold = read ? holdOn() : undefined;
      if (!read) this.free(permit);
      else if (!permit?.held) permit = this.seize();
    };
    // On workerd, the reader's request may end without a word.
    const holdOn = (): { cancel(): void } | undefined => currentLease()?.hold(() => watch(false));
    let hold = holdOn();
    rest.whileRead(watch);
    if (hold) keepAlive(new Promise<void>(nextTurn));
  }

  protected enqueue(frame: Frame<Permit>, waitMs: number, decided: Decided, joinedAt?: number): void {
    new QueuedCall(frame, this.slots, waitMs, decided, joinedAt);
    this.emit?.({ type: 'queue', queued: this.slots.queued }, frame.call);
  }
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
