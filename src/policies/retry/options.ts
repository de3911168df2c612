import type { Description, Fields } from '../../engine/description.js';
import type { GiveUpEvent, Hooks, RetryEvent } from '../../engine/events.js';
import { callback, count, either, flag, hooks, list, optional, predicate, wait } from '../../engine/rules.js';
import type { CommonOptions, Handle, Outcome } from '../../engine/types.js';
import { type Backoff, type BackoffDefaults, backoffRange, backoffRule } from '../backoff.js';
import { budgetRule, type RetryBudget } from './budget.js';

/** What a retry's `delay` function and `beforeRetry` are told about the attempt that failed. */
export interface FailedAttempt<T = unknown> {
  /** The number of the attempt, from 1. */
  readonly attempt: number;
  readonly outcome: Outcome<T>;
  readonly data: unknown;
}

/** The options of `retry`. */
export interface RetryOptions<T = unknown> extends CommonOptions, Hooks<RetryEvent<T> | GiveUpEvent<T>> {
  /** Attempts after the first. May be `Infinity`. @default 3, or the length of a `delay` list */
  readonly retries?: number | undefined;
  /**
   * The wait before each retry: a number, a list (its last entry repeats), a backoff, or `({ attempt, outcome, data })
   * => ms`.
   * @default A backoff
   */
  readonly delay?: number | readonly number[] | Backoff | ((failed: FailedAttempt<T>) => number) | undefined;
  /** Which outcomes to retry. @default Any error but `CircuitOpenError` */
  readonly handle?: Handle<T> | undefined;
  /** A [`retryBudget`](docs/policies/retry.md#retrybudget). */
  readonly budget?: RetryBudget | undefined;
  /** Give up with the last outcome, instead of starting a wait that would outlast an outer timeout. @default `false` */
  readonly fitDeadline?: boolean | undefined;
  /**
   * Runs and is awaited before each wait, for example to renew a token. It gets `{ attempt, outcome, data, delayMs,
   * signal }`. If it throws, the call ends with that error, and no outer policy handles it.
   */
  readonly beforeRetry?:
    | ((retry: FailedAttempt<T> & { readonly delayMs: number; readonly signal: AbortSignal }) => unknown)
    | undefined;
  /** Receives each returned value that a retry replaces, so that you can release it. */
  readonly discard?: ((value: T) => unknown) | undefined;
}

export const RETRY_BACKOFF: BackoffDefaults = { baseMs: 100, maxMs: 30_000, jitter: 'full' };
const RETRIES = 3;

const fields = {
  retries: count(0),
  delay: optional(either(wait, list(wait, 'a list of such'), backoffRule, callback), RETRY_BACKOFF),
  handle: predicate,
  budget: budgetRule,
  fitDeadline: flag,
  beforeRetry: callback,
  discard: callback,
  ...hooks('onRetry', 'onGiveUp'),
} satisfies Fields<RetryOptions>;

export const retriesOf = ({ retries, delay }: RetryOptions): number =>
  retries ?? (Array.isArray(delay) ? delay.length : RETRIES);

/** The wait before retry number `step`, where it is a number or in a list. */
export const fixedDelayMs = (delay: RetryOptions['delay'], step: number): number | undefined =>
  Array.isArray(delay) ? (delay[step - 1] ?? delay.at(-1) ?? 0) : typeof delay === 'number' ? delay : undefined;

export const retryDescription: Description<RetryOptions, typeof fields> = {
  kind: 'retry',
  fields,
  implied: (given, defaults) => ({ ...defaults, retries: retriesOf(given) }),
  traits(settings) {
    const { delay, budget, beforeRetry, handle } = settings;
    const most = retriesOf(settings);
    const waitMs = (step: number): readonly [number, number] => {
      const fixed = fixedDelayMs(delay, step);
      const [least, longest] =
        typeof delay === 'function'
          ? [0, Infinity]
          : fixed === undefined
            ? backoffRange(delay as Backoff, RETRY_BACKOFF, step)
            : [fixed, fixed];
      // Nothing but a timeout outside limits how long `beforeRetry` takes.
      return [least, beforeRetry ? Infinity : longest];
    };
    const times = most === Infinity ? 'for ever' : `up to ${most} more ${most === 1 ? 'attempt' : 'attempts'}`;
    return {
      summary: budget ? `${times}, under a budget` : times,
      repeats: { most, budget, waitMs },
      selective: !!handle,
    };
  },
};
