import type { AsyncContext } from './async-context.js';
import { captureContext } from './host.js';
import type { Place } from './list.js';

/** A callback that waits in a list for a timer or signal shared with other callers. */
export interface Waiter {
  readonly callback: () => void;
  readonly context: AsyncContext;
}

export const waiter = (callback: () => void): Waiter => ({ callback, context: captureContext() });

/** Takes it off its list, and calls back in the async context of whoever began to wait. */
export function wake(place: Place<Waiter>): void {
  place.cancel();
  place.value.context.runInAsyncScope(place.value.callback);
}
