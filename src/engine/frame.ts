import type { Branch, Wait } from './branch.js';
import type { Call } from './call.js';
import type { Layer, Route } from './layer.js';
import { decide } from './options.js';
import { type Result, toOutcome } from './result.js';
import type { Handle } from './types.js';

/** One call's visit to one layer. Its fields are declared and then assigned, as those of a `Call` are. */
export class Frame<State = unknown> {
  declare readonly branch: Branch;
  declare readonly route: Route;
  /** The frame outside this one, in the same branch. */
  declare readonly outer: Frame | undefined;
  /** The layer's own notes on this visit. */
  declare state: State | undefined;

  constructor(branch: Branch, route: Route, outer: Frame | undefined) {
    this.branch = branch;
    this.route = route;
    this.outer = outer;
    this.state = undefined;
  }

  get call(): Call {
    return this.branch.call;
  }

  get layer(): Layer {
    return this.route.layer;
  }

  /** The frame outside this one, in whichever branch. */
  get around(): Frame | undefined {
    return this.outer ?? this.branch.owner;
  }

  /** Whether the call is at this frame: neither further in, nor gone outward. */
  get current(): boolean {
    return this.branch.tip === this;
  }

  /** Runs the layers inside and the work. Their result comes to the layer's `exit`. */
  inward(now?: number): void {
    this.branch.enter(this.route.next, now, this.route.clock);
  }

  /** Hands the result to the layer outside, or to the caller. Only the first result counts. */
  outward(result: Result, now?: number): void {
    if (!this.current) return;
    this.branch.tip = this.outer;
    this.branch.receive(result, now, this.route.clock);
  }

  /**
   * Keeps the call here until the layer moves it. If the call is cancelled first, `wait` is cancelled and the frame
   * goes outward with the reason.
   */
  waitFor(wait?: Wait): void {
    this.branch.whenCancelled(wait, this);
  }

  /** As `waitFor`, in a queue in front of the dependency. The layers outside are told, and `resume` ends the wait. */
  queueFor(wait?: Wait): void {
    this.waitFor(wait);
    if (!this.current) return;
    for (let frame = this.around; frame; frame = frame.around) frame.layer.callQueued?.(frame, this);
  }

  /** Tells the layers outside of a fault that this one will not hand to them. */
  absorb(fault: Result): void {
    for (let frame = this.around; frame; frame = frame.around) frame.layer.faultAbsorbed?.(frame, fault);
  }

  /** Goes inward, unless a layer outside would no longer let the call pass. */
  resume(): void {
    for (let frame = this.around; frame; frame = frame.around) {
      const refusal = frame.layer.callResumed?.(frame);
      if (refusal) {
        this.branch.receive(refusal);
        return;
      }
    }
    this.inward();
  }

  /**
   * Whether the layer should act on a result: by `handle` if the user gave one, else for any error that is not
   * `exempt`. Whatever ends after a cancellation is no fault, and a stream has no value to judge.
   */
  isFault(result: Result, handle: Handle | undefined, exempt?: (result: Result) => boolean): boolean {
    if (this.branch.cancelled || (result.ok ? this.call.streaming : result.final)) return false;
    if (handle) return decide(this.layer.name, 'handle', handle, toOutcome(result));
    return (!result.ok || result.fault === true) && !exempt?.(result);
  }
}
