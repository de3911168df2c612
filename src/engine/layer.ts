import type { Branch } from './branch.js';
import type { Work } from './call.js';
import type { AcceptedOptions } from './call-options.js';
import type { Frame } from './frame.js';
import type { Failure, Result } from './result.js';
import { type Clock, systemClock } from './runtime/clock.js';

/**
 * A policy as a call meets it. Each call gets a {@link Frame} per layer, and the layer must, now or later, move it
 * `outward` exactly once. If `enter` or `exit` throws, the call fails with that error, so they take resources only
 * after running user code. User code can cancel the call from inside any hook.
 *
 * A reading of the clock costs as much as a whole layer. So `enter` and `exit` may be given `now`, which a neighbour
 * has just read on the same clock. A layer hands it on only if it has neither waited nor run user code since.
 */
export interface Layer<State = unknown> {
  readonly name: string;
  readonly clock: Clock;
  /** Whether it may wait or interrupt, which rules out `executeSync`. */
  readonly waits?: boolean;
  /** Whether it holds something (a slot, a break, spent tokens) that would be lost if it were dropped. */
  readonly busy?: boolean;
  /** Whether it has no use for the end of the work that it admits, so that a guard need not follow the response. */
  readonly onlyAdmits?: boolean;
  /** Whether other callers get what its branches give, so that none of them may end it. */
  readonly shares?: boolean;
  /** Whether, among the outermost layers, it gets the timeout of a call's own deadline instead of being cancelled. */
  readonly outlastsDeadline?: boolean;
  /** Whether its time limit gives way while the errand asks for grace. */
  readonly givesGrace?: boolean;

  /** Leaving out a step that would do nothing gains 9% on a stack of five policies. */
  readonly skips?: Skips;

  /**
   * Gives the promise of a plain call (see `shortcut.ts`) that has no other layer, just as `enter` would have led to. If
   * the case is not the simplest, it gives nothing and has changed nothing that `enter` would not.
   */
  shortcut?(work: Work, options: AcceptedOptions): Promise<unknown> | undefined;
  /** Without it the call goes straight inward. */
  enter?(frame: Frame<State>, now?: number): void;
  /** What the frame sent inward, ran or forked has ended. `branch` is where it ran. */
  exit(frame: Frame<State>, result: Result, branch: Branch, now?: number): void;
  /** Nobody will get this result, so what it holds should be released. */
  discard?(result: Result): void;
  /** The frame's branch was cancelled. Work that ignores its signal may reach `exit` much later, or never. */
  cancel?(frame: Frame<State>, reason: Failure): void;
  /** A stream in `branch` has given its first item. To hear of every item, a layer gives a function. */
  // biome-ignore lint/suspicious/noConfusingVoidType: most layers give nothing.
  flow?(frame: Frame<State>, branch: Branch): Pulse | void;
  /** A layer further in has dealt with a fault, as by a retry, so that it will not come outward. */
  faultAbsorbed?(frame: Frame<State>, fault: Result): void;
  /** The call has joined a queue of the layer at `waiter`, further in. */
  callQueued?(frame: Frame<State>, waiter: Frame): void;
  /** The call's turn has come in such a queue. If this gives a failure, it goes outward with that instead. */
  callResumed?(frame: Frame<State>): Failure | undefined;
  /** Work that ran inside this frame says what it really cost. The frame may have gone outward long ago. */
  charge?(frame: Frame<State>, cost: number): void;
}

/** A stream has given an item, the first included (`waiting` is false), or its reader has asked for another. */
export type Pulse = (waiting: boolean) => void;

/** A layer may change this when its settings change. */
export interface Skips {
  /** `exit`, for a value that is no fault, if the frame has no state. */
  success: boolean;
  /** `enter`, so that the call goes straight inward. */
  entry: boolean;
}

const NO_SKIPS: Skips = { success: false, entry: false };

/** The layers still ahead of a call, outermost first. Routes never change, so a call keeps the one it began on. */
export interface Route {
  readonly layer: Layer;
  readonly next: Route | undefined;
  /** The layer's own methods. Not looking them up on a dozen classes at every step gains 10% on a command. */
  readonly enter: Layer['enter'];
  readonly exit: Layer['exit'];
  /** Unset if another layer follows. */
  readonly shortcut: Layer['shortcut'];
  readonly skips: Skips;
  readonly clock: Clock;
  /** It only admits, and holds nothing for a call that it would have to give back. */
  readonly letsGo: boolean;
}

export function layersOf(route: Route | undefined): Layer[] {
  const layers: Layer[] = [];
  for (let step = route; step; step = step.next) layers.push(step.layer);
  return layers;
}

/** A test may give its clock only to those policies that need one. */
export const clockOf = (layers: readonly Layer[]): Clock =>
  layers.find(({ clock }) => clock !== systemClock)?.clock ?? systemClock;

function stepBefore(next: Route | undefined, layer: Layer): Route {
  const { enter, exit, skips = NO_SKIPS, clock } = layer;
  const shortcut = next ? undefined : layer.shortcut;
  return { layer, next, enter, exit, shortcut, skips, clock, letsGo: !!layer.onlyAdmits && !layer.cancel };
}

export function routeThrough(layers: readonly Layer[], rest?: Route): Route | undefined {
  return layers.reduceRight<Route | undefined>(stepBefore, rest);
}
