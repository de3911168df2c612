import { CIRCUIT_OPEN, TIMEOUT } from '../../engine/errors.js';
import type { GiveUpEvent, RetryEvent } from '../../engine/events.js';
import { isLostAnswer } from '../../engine/fault.js';
import type { Frame } from '../../engine/frame.js';
import { check } from '../../engine/options.js';
import { codeOf, type Failure, finalFailure, isCallersFault, type Result, toOutcome } from '../../engine/result.js';
import { nonNegative } from '../../engine/rules.js';
import { afterTurn } from '../../engine/runtime/clock.js';
import { SinglePolicy } from '../../engine/single-policy.js';
import type { Policy, Updatable } from '../../engine/types.js';
import { type Backoff, backoffMs } from '../backoff.js';
import { earn } from './budget.js';
import {
  type FailedAttempt,
  fixedDelayMs,
  RETRY_BACKOFF,
  type RetryOptions,
  retriesOf,
  retryDescription,
} from './options.js';

/** The policy that `retry` returns. */
export interface RetryPolicy<T = unknown>
  extends Policy<never, T, RetryEvent<T> | GiveUpEvent<T>>,
    Updatable<RetryOptions<T>> {}

/** A call with no deadline does not wait longer than this because the dependency asks it to. */
const LONGEST_ASKED_MS = 30_000;
/** Retries without a wait let the event loop turn once in this many. */
const RETRIES_PER_TURN = 256;

const isHopeless = (result: Result): boolean => isCallersFault(result) || codeOf(result) === CIRCUIT_OPEN;

/** The last failed attempt and the wait after it. A call that succeeds at once never has one. */
interface Progress {
  readonly attempt: number;
  readonly delayMs: number;
  /** The first error after which the work may have been done all the same. */
  readonly lost: Failure | undefined;
}

const isLost = (result: Result): result is Failure =>
  !result.ok && (isLostAnswer(result.judged) || result.code === TIMEOUT);

export class Retry extends SinglePolicy<RetryOptions, typeof retryDescription.fields, Progress> {
  static readonly description = retryDescription;
  readonly skips = { success: false, entry: false };

  constructor(options?: RetryOptions) {
    super(retryDescription, options);
    this.updated();
  }

  get retries(): number {
    return retriesOf(this.settings);
  }

  get waits(): boolean {
    const { delay, beforeRetry } = this.settings;
    return this.retries > 0 && (!!beforeRetry || [delay].flat().some(Boolean));
  }

  enter(frame: Frame<Progress>): void {
    earn(this.settings.budget, frame.call);
    frame.inward();
  }

  override exit(frame: Frame<Progress>, result: Result): void {
    const { flowing, errand } = frame.call;
    const lost = frame.state?.lost;
    if (!flowing && frame.isFault(result, this.settings.handle, isHopeless)) this.#decide(frame, result);
    else if (lost && frame.call.attempts > 1 && errand?.mayEcho?.(result)) {
      this.discard(result);
      frame.outward(lost);
    } else {
      // A retry above could only meet the same circuit.
      if (codeOf(result) === CIRCUIT_OPEN && this.retries > 0) frame.call.spent = true;
      // Its retries were for other faults than this one.
      else if (frame.state && !result.spent && !frame.branch.cancelled) frame.call.spent = false;
      frame.outward(result);
    }
  }

  protected override updated(): void {
    this.skips.success = !this.settings.handle;
    this.skips.entry = !this.settings.budget;
  }

  #decide(frame: Frame<Progress>, result: Result): void {
    const { budget, fitDeadline, beforeRetry, handle } = this.settings;
    const attempt = (frame.state?.attempt ?? 0) + 1;
    const failed = (): FailedAttempt => ({ attempt, outcome: toOutcome(result), data: frame.call.options.data });

    const again = frame.call.errand?.after(result);
    const askedMs = again?.waitMs ?? 0;
    if (attempt > 1 && !again?.free) budget?.wasted?.();
    let reason: GiveUpEvent['reason'] | undefined = attempt > this.retries ? 'retries' : undefined;
    if (askedMs === Infinity) reason = result.judged?.retryAfterMs === Infinity ? 'overload' : 'unsafe';
    if (result.spent && again && !handle) reason = 'spent';
    const delayMs = reason ? 0 : Math.max(askedMs, this.#delayMs(attempt, frame.state?.delayMs ?? 0, failed));
    const { remainingMs } = frame.branch;
    if (!reason && (fitDeadline || askedMs > 0) && delayMs >= remainingMs) reason = 'deadline';
    if (!reason && remainingMs === Infinity && askedMs > LONGEST_ASKED_MS) reason = 'deadline';
    if (!reason && !again?.free && budget?.withdraw() === false) reason = 'budget';
    if (reason) {
      // A retry above would only get round these.
      if (reason === 'budget' || reason === 'overload') frame.call.spent = true;
      if (attempt <= this.retries && (reason === 'budget' || reason === 'deadline')) frame.call.cutShort = true;
      this.emit?.({ type: 'giveUp', ...failed(), reason }, frame.call);
      frame.outward(result);
      return;
    }

    frame.call.repeatsAfter(result);
    frame.absorb(result);
    frame.state = { attempt, delayMs, lost: frame.state?.lost ?? (isLost(result) ? result : undefined) };
    this.emit?.({ type: 'retry', ...failed(), delayMs }, frame.call);
    const proceed = (problem?: Failure): void => {
      this.discard(result);
      if (problem) frame.outward(problem);
      else if (frame.current) this.#retryAfter(frame, attempt, delayMs);
    };
    if (!beforeRetry || frame.branch.cancelled || frame.call.sync) proceed();
    else {
      frame.waitFor();
      (async () => beforeRetry({ ...failed(), delayMs, signal: frame.branch.signal }))().then(
        () => proceed(),
        (error) => proceed(finalFailure(error)),
      );
    }
  }

  #delayMs(attempt: number, lastMs: number, failed: () => FailedAttempt): number {
    const { delay } = this.settings;
    if (typeof delay !== 'function')
      return fixedDelayMs(delay, attempt) ?? backoffMs(delay as Backoff, RETRY_BACKOFF, attempt, lastMs, this.clock);
    const ms = delay(failed());
    check(this.name, 'the result of delay', ms, nonNegative);
    return ms;
  }

  #retryAfter(frame: Frame<Progress>, attempt: number, delayMs: number): void {
    const again = (): void => frame.inward();
    if (frame.call.sync) frame.call.defer(again);
    else if (delayMs > 0) frame.waitFor(this.clock.setTimer(delayMs, again));
    else if (attempt % RETRIES_PER_TURN === 0) afterTurn(this.clock, again);
    else frame.call.defer(again);
  }
}

/**
 * Runs the work again after a fault. When the retries run out the last outcome stands, so a handled value is
 * returned and an error is thrown as it is. Use it only for work that is safe to repeat.
 * @example
 * await retry({ retries: 2, delay: { baseMs: 200 } }).execute(({ signal }) => fetch(url, { signal }));
 */
export function retry<T = unknown>(options?: RetryOptions<T>): RetryPolicy<T> {
  return new Retry(options as RetryOptions);
}
