import { onWorkerd } from './host.js';
import { MAX_TIMER_MS, sharedTimer } from './shared-timers.js';
import { onAbort } from './signals.js';
import { stalledMs, watchForStalls } from './stalls.js';
import { type Waiter, waiter } from './waiter.js';

/** A timer that a `Clock` has set. */
export interface Timer {
  /** When it fires, on its clock's `now()`. */
  readonly dueAt: number;
  cancel(): void;
}

/** A policy's only source of time, timers and randomness. */
export interface Clock {
  /** Monotonic milliseconds from an arbitrary start. Every duration is measured with it. */
  now(): number;
  /** Milliseconds since 1970, for dates that come from outside or leave the process. */
  wallTime(): number;
  /** From 0 up to but not including 1. */
  random(): number;
  /**
   * Calls back once after `ms`, in the async context of this call; never, if `ms` is `Infinity`.
   * A `background` timer does not keep the process alive.
   */
  setTimer(ms: number, callback: () => void, background?: boolean): Timer;
  /** Calls back once timers and I/O have had their turn. Default: on the real event loop. */
  nextTurn?(callback: () => void): void;
  /** Tells the times in which this process did not run, for which no dependency is blamed. Default: none. */
  readonly stalls?: {
    /** Called as a call begins. */
    watch(): void;
    /** How much of the time since that moment of `now()` was lost. */
    since(time: number): number;
  };
}

function ownTimer(ms: number, callback: () => void, background?: boolean): Timer {
  // Fake timers may come or go before this one is cancelled, so the pair is taken together.
  const [set, clear] = [setTimeout, clearTimeout];
  let handle: ReturnType<typeof setTimeout> | undefined;
  const arm = (left: number): void => {
    handle = left > MAX_TIMER_MS ? set(() => arm(left - MAX_TIMER_MS), MAX_TIMER_MS) : set(callback, Math.ceil(left));
    if (background) handle.unref?.();
  };
  if (ms < Infinity) arm(ms);
  return { dueAt: performance.now() + ms, cancel: () => clear(handle) };
}

let latest = 0;

/** Each request has a time of its own, that of its last I/O, so it may be behind one that ran before it. */
function latestTime(): number {
  latest = Math.max(latest, performance.now());
  return latest;
}

/** Only the request that set a timer can clear it. For any other, `clearTimeout` does nothing or throws. */
function requestTimer(ms: number, callback: () => void): Timer {
  let cancelled = false;
  const timer = ownTimer(ms, () => cancelled || callback());
  const cancel = (): void => {
    cancelled = true;
    try {
      timer.cancel();
    } catch {}
  };
  return { dueAt: latestTime() + ms, cancel };
}

/** Looks the globals up on every use, so fake timers work whenever they are installed. */
export const systemClock: Clock = {
  now: onWorkerd ? latestTime : () => performance.now(),
  wallTime: () => Date.now(),
  random: () => Math.random(),
  setTimer: onWorkerd
    ? requestTimer
    : (ms, callback, background) =>
        (!background && sharedTimer(ms, waiter(callback))) || ownTimer(ms, callback, background),
  stalls: { watch: watchForStalls, since: stalledMs },
};

/** As `clock.setTimer`, for a waiter that may have waited before, and for whoever may have just read the clock. */
export const timerFor = (waiter: Waiter, clock: Clock, ms: number, now?: number): Timer =>
  (clock === systemClock && sharedTimer(ms, waiter, now)) || clock.setTimer(ms, waiter.callback);

/** Lets timers and I/O run before the callback, without waiting for time to pass. */
export function nextTurn(callback: () => void): void {
  (globalThis.setImmediate ?? setTimeout)(callback);
}

export const afterTurn = (clock: Clock, callback: () => void): void =>
  (clock.nextTurn ?? nextTurn).call(clock, callback);

/** Resolves after `ms`, or rejects with the signal's reason if it aborts first. */
export function sleep(clock: Clock, ms: number, signal?: AbortSignal): Promise<void> {
  return new Promise((resolve, reject) => {
    signal?.throwIfAborted();
    const timer = clock.setTimer(ms, () => {
      watch?.cancel();
      resolve();
    });
    const watch =
      signal &&
      onAbort(signal, () => {
        timer.cancel();
        reject(signal.reason);
      });
  });
}
