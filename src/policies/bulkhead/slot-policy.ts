import type { Branch } from '../../engine/branch.js';
import type { Description } from '../../engine/description.js';
import type { Frame } from '../../engine/frame.js';
import type { Rest, Result } from '../../engine/result.js';
import type { Rules } from '../../engine/rules.js';
import { nextTurn } from '../../engine/runtime/clock.js';
import { keepAlive } from '../../engine/runtime/keep-alive.js';
import { currentLease } from '../../engine/runtime/lease.js';
import { SinglePolicy } from '../../engine/single-policy.js';
import type { CommonOptions } from '../../engine/types.js';
import { type Decided, QueuedCall } from './queued-call.js';
import { type Permit, Slots } from './slots.js';

export interface SlotCounts {
  /** Slots in use, the abandoned ones included. */
  readonly running: number;
  /** Calls that are waiting for a slot. */
  readonly queued: number;
  /** Slots held by work that was cancelled and has not ended. */
  readonly abandoned: number;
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
