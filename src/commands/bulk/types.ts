import type { Clock } from '../../engine/runtime/clock.js';

/** One item and what became of it. `index` is its place in the source, from 0. */
export type MapResult<Item, Value> = { readonly item: Item; readonly index: number } & (
  | { readonly ok: true; readonly value: Value; readonly error?: undefined }
  | { readonly ok: false; readonly error: unknown; readonly value?: undefined }
);

/** The work's second argument. It can serve as the options of a call, or of a fetch. */
export interface MapContext {
  /** Aborts when the job is aborted, or you leave its loop. */
  readonly signal: AbortSignal;
}

/** How far a job of `map` has come. */
export interface Progress {
  /** Items that have ended, the failed ones included. */
  readonly done: number;
  /** Items that have ended with an error. */
  readonly failed: number;
  /** Items that were read and have not ended, those that wait included. */
  readonly running: number;
  /** Calls that were refused, and wait to be tried again. */
  readonly waiting: number;
  /** How many items may run at once now. */
  readonly concurrency: number;
  /** Known for an array, a `Set` or a `Map`, from the option, or once the source has ended. */
  readonly total: number | undefined;
  /** Items a second, over about the last ten seconds. */
  readonly perSecond: number;
  readonly elapsedMs: number;
  /** An estimate, if the total is known and items are ending. */
  readonly remainingMs: number | undefined;
  /** What is delaying the job, in words, if anything does. */
  readonly why: string | undefined;
  /** Set on the last report. */
  readonly finished: boolean;
}

/** The options of `map`. */
export interface MapOptions {
  /** Items that may run at once. Default: found from their latency, and at most 1,000. */
  readonly concurrency?: number | undefined;
  /** Gives the results in the order of the source. Default: as they end. */
  readonly ordered?: boolean | undefined;
  /** Ends the job. The items that were read are still returned, and then the loop throws the signal's reason. */
  readonly signal?: AbortSignal | undefined;
  /** Called four times a second, and at the end. */
  readonly onProgress?: ((progress: Progress) => unknown) | undefined;
  /** How long to wait for a dependency that accepts nothing. Default: five minutes, or a wait that it announces. */
  readonly giveUpMs?: number | undefined;
  /** Says that a 429 means that nothing was done, so that any work may be repeated after one. Default: false. */
  readonly repeatThrottled?: boolean | undefined;
  /** The number of items, for `onProgress`, where the source does not show it. */
  readonly total?: number | undefined;
  /** Default: the system clock. */
  readonly clock?: Clock | undefined;
}
