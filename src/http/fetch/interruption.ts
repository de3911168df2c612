import { WorkContext } from '../../engine/context.js';
import type { Context } from '../../engine/types.js';
import type { Stop } from './messages.js';

/** Stands in for an attempt's signal, at a small part of its cost. */
export class Interruption implements Stop {
  aborted = false;
  reason: unknown;
  onAbort: ((reason: unknown) => void) | undefined;

  constructor(context: Context) {
    WorkContext.whenCancelled(context, ({ error }) => {
      this.aborted = true;
      this.reason = error;
      this.onAbort?.(error);
    });
  }
}
