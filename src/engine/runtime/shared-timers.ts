// Calls with the same duration fall due in the order they began, so one native timer serves them all.
// That makes a stack with a timeout 2.3 times as fast.

import { nativeTimeout, neutralContext } from './host.js';
import { List, type Place } from './list.js';
import { type Waiter, wake } from './waiter.js';

/** Native timers overflow beyond this. */
export const MAX_TIMER_MS = 2 ** 31 - 1;
const MAX_DURATIONS = 100;

const lanes = new Map<number, Lane>();

interface Lane {
  readonly waiters: List<Waiter>;
  timer?: NodeJS.Timeout;
}

function arm(lane: Lane, ms: number, now: number, dueAt: number): void {
  const fire = (): void => {
    // `dueAt` has come even if a test has frozen `performance.now` meanwhile.
    const time = Math.max(dueAt, performance.now());
    const { waiters } = lane;
    while (waiters.first && waiters.first.dueAt <= time) wake(waiters.first);
    if (waiters.first) arm(lane, ms, Math.max(time, performance.now()), waiters.first.dueAt);
    else lanes.delete(ms);
  };
  // Native timers count whole milliseconds and can fire up to one early.
  lane.timer = neutralContext.runInAsyncScope(() => nativeTimeout?.(fire, Math.max(0, Math.ceil(dueAt - now)) + 1));
}

function openLane(ms: number, now: number): Lane | undefined {
  if (lanes.size >= MAX_DURATIONS) return undefined;
  const lane: Lane = { waiters: new List(() => lane.timer?.unref()) };
  lanes.set(ms, lane);
  arm(lane, ms, now, now + ms);
  return lane;
}

/** Returns nothing where a timer cannot be shared: under fake timers, or for a one-off (fractional) duration. */
export function sharedTimer(ms: number, waiter: Waiter, known?: number): Place<Waiter> | undefined {
  if (setTimeout !== nativeTimeout || !Number.isInteger(ms) || ms >= MAX_TIMER_MS - 1) return undefined;
  const now = known ?? performance.now();
  const lane = lanes.get(ms) ?? openLane(ms, now);
  if (!lane) return undefined;
  if (lane.waiters.size === 0) lane.timer?.ref();
  return lane.waiters.add(waiter, now + ms);
}
