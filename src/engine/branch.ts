import type { Call } from './call.js';
import { type Caller, endless, mark, retire, timed } from './caller.js';
import { Frame } from './frame.js';
import type { Route } from './layer.js';
import { type Failure, finalFailure, type Result } from './result.js';
import type { Clock, Timer } from './runtime/clock.js';
import { onWorkerd } from './runtime/host.js';
import { abortWith, mayUse } from './runtime/late-abort.js';
import type { Priority } from './types.js';

/** An import is read anew at each use, and a constant of this module is compiled away. */
const TETHERS = onWorkerd;

/** A wait that can be cut short. */
export interface Wait {
  cancel(reason: Failure): void;
}

/** Outermost first, because the innermost may end the wait and unwind the others. */
function announce(frame: Frame | undefined, reason: Failure): void {
  if (!frame) return;
  announce(frame.outer, reason);
  frame.layer.cancel?.(frame, reason);
}

/**
 * A stack of frames that is cancelled as one. A call starts with a single branch. A layer forks another to run what
 * is inside it apart from itself: a timeout to walk away from it, a hedge to race it, a cache to share it.
 */
export class Branch implements Caller {
  declare readonly call: Call;
  /** The frame that forked it, whose layer gets its result. */
  declare readonly owner: Frame | undefined;
  /** The innermost frame. */
  declare tip: Frame | undefined;
  declare cancelled: Failure | undefined;
  /** The owner's timer, if it will cancel this branch. */
  declare deadline: Timer | undefined;
  /** The serial of the newest call when the work last began here. */
  declare since: number;
  declare private wait: Wait | undefined;
  /** The frame that goes outward if the wait is cut short. */
  declare private waiter: Frame | undefined;
  declare private controller: AbortController | undefined;

  constructor(call: Call, owner?: Frame) {
    this.call = call;
    this.owner = owner;
    this.cancelled = owner?.branch.cancelled;
    this.since = 0;
    this.tip = this.deadline = this.wait = this.waiter = this.controller = undefined;
  }

  /** Made on first use, which makes a stack whose work does not read it 10 times as fast. */
  get signal(): AbortSignal {
    const { call } = this;
    if (!this.owner && call.signal && call.signalSaysAll) return call.signal;
    // What the work returned asks for it only now, when nothing but the caller is left to end it.
    if (call.result && !this.controller && !this.cancelled && call.signal && !this.shared) return call.signal;
    if (!this.controller) {
      this.controller = new AbortController();
      const { signal } = this.controller;
      // Any other call matters only while its timer runs, and a mark would keep all of it for as long as its signal.
      if (call.streaming || call.signal || call.deadline || call.options.priority) mark(signal, this);
      else if (!this.cancelled && this.remainingMs < Infinity) timed.set(signal, this);
      else if (call.errand) mark(signal, this);
      else endless.add(signal);
      if (call.result && !this.cancelled) retire(this.controller);
    }
    if (this.cancelled) this.controller.abort(this.cancelled.error);
    return this.controller.signal;
  }

  get priority(): Priority | undefined {
    return this.call.options.priority;
  }

  get remainingMs(): number {
    return this.leftMs(true);
  }

  /** What other callers share is bound by no `personal` deadline of the first: they may have more time. */
  leftMs(personal: boolean): number {
    if (this.cancelled) return 0;
    const { owner, deadline, call } = this;
    if (!owner) return personal ? call.remainingMs : Infinity;
    if (!owner.current) return Infinity;
    const { layer } = owner;
    const binds = deadline && !(layer.givesGrace && call.errand?.patient);
    const own = binds ? Math.max(0, deadline.dueAt - layer.clock.now()) : Infinity;
    return Math.min(own, owner.branch.leftMs(personal && !layer.shares));
  }

  /** Goes through the layers of `route`, and at its end runs the work. `now` has just been read on `clock`. */
  enter(route: Route | undefined, now?: number, clock?: Clock): void {
    this.wait = this.waiter = undefined;
    if (this.cancelled) {
      this.receive(this.cancelled);
      return;
    }
    this.call.tether?.add(this);
    for (let step = route; step; step = step.next) {
      const frame = new Frame(this, step, this.tip);
      this.tip = frame;
      if (!step.enter || step.skips.entry) continue;
      try {
        step.enter.call(step.layer, frame, step.clock === clock ? now : undefined);
      } catch (error) {
        frame.outward(finalFailure(error));
      }
      return;
    }
    this.call.attempt(this);
  }

  /** Gives a result to the innermost frame; with none left, to the owner; with no owner, to the caller. */
  receive(result: Result, now?: number, clock?: Clock): void {
    this.wait = this.waiter = undefined;
    if (result.ok && !result.fault) {
      while (this.tip?.route.skips.success && this.tip.state === undefined) this.tip = this.tip.outer;
    }
    if ((this.controller || TETHERS) && !this.passes(result)) return;
    const frame = this.tip ?? this.owner;
    try {
      if (frame)
        frame.route.exit.call(frame.route.layer, frame, result, this, frame.route.clock === clock ? now : undefined);
      else this.call.settle(result);
    } catch (error) {
      frame?.layer.discard?.(result);
      frame?.outward(finalFailure(error));
    }
  }

  /** Sets how the current wait is cut short. It is forgotten at the branch's next move. */
  whenCancelled(wait: Wait | undefined, waiter?: Frame): void {
    this.wait = wait;
    this.waiter = waiter;
    if (this.cancelled) this.dismiss(this.cancelled);
  }

  /** Ends the current wait with a failure, and leaves the branch free to go on. */
  dismiss(reason: Failure): void {
    const { wait, waiter } = this;
    wait?.cancel(reason);
    waiter?.outward(reason);
  }

  /** The wait is over, though the branch has not moved. */
  stopWaiting(): void {
    this.wait = this.waiter = undefined;
  }

  /** Ends a wait at once. Running work is only told through its signal, and its frames stay until it ends. */
  cancel(reason: Failure): void {
    if (this.cancelled) return;
    this.cancelled = reason;
    announce(this.tip, reason);
    if (this.controller) this.abort(this.controller, reason);
    this.dismiss(reason);
  }

  /** Whether other callers may get its result. */
  get shared(): boolean {
    return !!this.owner && (!!this.owner.layer.shares || this.owner.branch.shared);
  }

  /** Keeping this out of `receive` gains 3% on a retry. */
  private passes(result: Result): boolean {
    if (this.controller && !this.tip && !this.cancelled) this.outlast(this.controller, result);
    return this.call.tether?.passes(this) !== false;
  }

  private abort(controller: AbortController, reason: Failure): void {
    const { tether } = this.call;
    timed.delete(controller.signal);
    if (tether) tether.defer(() => controller.abort(reason.error));
    else controller.abort(reason.error);
  }

  /** What the work gave may still be using its signal, and the caller can end that just as without a policy. */
  private outlast(controller: AbortController, result: Result): void {
    retire(controller);
    const { signal } = this.call;
    const given = signal && (result.ok ? result.value : !result.code && result.error);
    if (!signal || !given || typeof given !== 'object' || !mayUse(given, controller.signal)) return;
    if (!this.shared) abortWith(signal, controller, given);
  }
}
