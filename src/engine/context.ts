import type { Branch } from './branch.js';
import type { Frame } from './frame.js';
import { check } from './options.js';
import { type Failure, unwanted } from './result.js';
import { finiteNonNegative } from './rules.js';
import type { Context } from './types.js';

export const chargeWith =
  (book: (cost: number) => void) =>
  (cost: number): void => {
    check('charge', 'the cost', cost, finiteNonNegative);
    book(cost);
  };

/** The getters live on the prototype: own ones make a call through a retry 9 times as slow. */
export class WorkContext implements Context {
  readonly #branch: Branch;
  /** The innermost frame of this attempt. The branch forgets it when the attempt ends. */
  readonly #frame: Frame | undefined;
  declare readonly attempt: number;
  declare readonly data: unknown;

  constructor(branch: Branch) {
    this.#branch = branch;
    this.#frame = branch.tip;
    this.attempt = branch.call.attempts;
    this.data = branch.call.options.data;
  }

  /** Tells the library's own work of a cancellation, without the cost of making a signal. A shortcut has none. */
  static whenCancelled(context: Context, interrupt: (reason: Failure) => void): void {
    if (#branch in context) context.#branch.whenCancelled({ cancel: interrupt });
  }

  /** Takes the work's ending for its caller's leaving, and so for no fault. */
  static excuse(context: Context): void {
    if (#branch in context) context.#branch.call.abort(unwanted('The caller is out of time'));
  }

  get signal(): AbortSignal {
    return this.#branch.signal;
  }

  get remainingMs(): number {
    return this.#branch.remainingMs;
  }

  get charge(): (cost: number) => void {
    return chargeWith((cost) => {
      for (let frame = this.#frame ?? this.#branch.owner; frame; frame = frame.around)
        frame.layer.charge?.(frame, cost);
    });
  }
}
