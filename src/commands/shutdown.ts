import { unwanted } from '../core/result.js';
import type { Hub } from './hub.js';

export interface ShutdownOptions {
  /** How long running calls may go on. Default: 10,000. */
  readonly graceMs?: number | undefined;
}

export interface ShutdownResult {
  /** Calls that were still running at the end of the grace time. */
  readonly cancelled: number;
}

export async function shutDown(hub: Hub, graceMs: number): Promise<ShutdownResult> {
  const { calls, clock, closers, events } = hub;
  hub.closed = true;
  events.emit({ type: 'shutdown' });
  if (calls.size > 0 && graceMs > 0) {
    await new Promise<void>((resolve) => {
      const timer = clock.setTimer(graceMs, resolve);
      hub.onIdle = () => {
        timer.cancel();
        resolve();
      };
    });
  }
  const cancelled = calls.size;
  for (let place = calls.first; place; place = calls.first) {
    place.cancel();
    place.value.abort(unwanted('The registry has shut down'));
  }
  await Promise.allSettled(Array.from(closers, async (close) => close()));
  return { cancelled };
}
