import type { Frame } from '../../engine/frame.js';
import type { Timer } from '../../engine/runtime/clock.js';
import { type Bookmark, bookmark, resumeAt } from '../../engine/runtime/host.js';
import type { Place } from '../../engine/runtime/list.js';
import type { Applicant, Permit, Slots } from './slots.js';

/** Runs in the call's own context: with the permit or, if the wait ended without one, with whether it was shed. */
export type Decided = (permit: Permit | undefined, shed: boolean, call: QueuedCall) => void;

/** A call that waits for a slot. Once granted, the permit is the state of its frame. */
export class QueuedCall implements Applicant {
  readonly frame: Frame<Permit>;
  readonly waitMs: number;
  readonly #slots: Slots<QueuedCall>;
  readonly #decided: Decided;
  readonly #place: Place<QueuedCall>;
  readonly #timer: Timer | undefined;
  /** Unset once the wait has ended. */
  #mark: Bookmark | undefined = bookmark();

  constructor(frame: Frame<Permit>, slots: Slots<QueuedCall>, waitMs: number, decided: Decided, joinedAt?: number) {
    this.frame = frame;
    this.waitMs = waitMs;
    this.#slots = slots;
    this.#decided = decided;
    this.#place = slots.enqueue(this, frame.call.options.priority, joinedAt);
    this.#timer = waitMs < Infinity ? frame.layer.clock.setTimer(waitMs, () => this.turnAway()) : undefined;
    frame.queueFor(this);
  }

  grant(permit: Permit): void {
    this.#timer?.cancel();
    this.frame.state = permit;
    this.#resume(false);
  }

  turnAway(shed = false): void {
    this.cancel();
    this.#resume(shed);
  }

  cancel(): void {
    this.#timer?.cancel();
    this.#slots.leaveQueue(this.#place);
    this.#slots.release(this.frame.state);
  }

  #resume(shed: boolean): void {
    const { frame } = this;
    // A call can be cancelled just after it was handed a slot, and then it is no longer here.
    if (this.#mark) resumeAt(this.#mark, () => frame.current && this.#decided(frame.state, shed, this));
    this.#mark = undefined;
  }
}
