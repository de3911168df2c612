import type { Frame } from '../../engine/frame.js';
import type { Skips } from '../../engine/layer.js';
import { Observer } from '../../engine/observer.js';
import { decide } from '../../engine/options.js';
import {
  amended,
  causeOf,
  type Failure,
  isRefusal,
  type Result,
  type Success,
  toOutcome,
} from '../../engine/result.js';
import type { Clock } from '../../engine/runtime/clock.js';
import { isSpentUnder } from '../../engine/spent.js';
import type { Handle } from '../../engine/types.js';
import { type Classify, forbidsRetry, judgeByDefault, judgeByUser } from './classify.js';

/** What a command's code says about its outcomes. */
export interface Criteria {
  readonly ignore?: Handle | undefined;
  readonly failWhen?: ((value: never) => boolean) | undefined;
  readonly classify?: Classify | readonly Classify[] | undefined;
  /** For work that has judged its outcomes itself, in place of `classify`: gives the result with that judgement. */
  readonly reveal?: ((result: Result) => Result) | undefined;
}

const SEES_ALL: Skips = { success: false, entry: true };
const SEES_ERRORS: Skips = { success: true, entry: true };
const NONE: readonly Classify[] = [];
const judgeAlike: typeof judgeByDefault = () => ({ kind: 'failed' });

/** Notes whether the fault has had its retries already: in a call that the work made, or in the service behind it. */
function withSpent({ branch, call }: Frame, fault: Result): Result {
  const cause = causeOf(fault);
  if (!isSpentUnder(branch, cause) && !forbidsRetry(cause)) return fault;
  call.spent = true;
  return amended(fault, { spent: true });
}

/** Marks what the work gave, once and next to it, so that every policy outside agrees on what kind of fault it is. */
export class Judge extends Observer {
  readonly skips: Skips;
  readonly #criteria: Criteria;
  readonly #classifiers: readonly Classify[];
  readonly #judgeRest: typeof judgeByDefault;

  constructor(name: string, clock: Clock, criteria: Criteria, faultKinds: boolean) {
    super(name, clock);
    const { failWhen, classify, reveal } = criteria;
    this.skips = failWhen || classify || reveal ? SEES_ALL : SEES_ERRORS;
    this.#criteria = criteria;
    this.#classifiers = classify ? [classify].flat() : NONE;
    this.#judgeRest = faultKinds || reveal ? judgeByDefault : judgeAlike;
  }

  override exit(frame: Frame, given: Result): void {
    if (frame.branch.cancelled) frame.outward(given);
    else {
      const result = this.#criteria.reveal?.(given) ?? given;
      const judged = result.ok ? this.#judgeValue(frame, result) : this.#judgeError(result);
      frame.outward(judged.ok && !judged.fault ? judged : withSpent(frame, judged));
    }
  }

  #judgeValue(frame: Frame, result: Success): Result {
    const { failWhen, classify } = this.#criteria;
    if (frame.call.streaming || (!failWhen && !classify)) return result;
    const [outcome, wallTime] = [toOutcome(result), this.clock.wallTime()];
    const picked = (): boolean => !!failWhen && decide(this.name, 'failWhen', failWhen, result.value as never);
    const judged =
      judgeByUser(this.name, this.#classifiers, outcome, wallTime) ?? (picked() && this.#judgeRest(outcome, wallTime));
    return judged ? amended(result, { fault: true, judged }) : result;
  }

  #judgeError(result: Failure): Result {
    const { ignore } = this.#criteria;
    const { error } = result;
    const outcome = toOutcome(result);
    if (ignore && decide(this.name, 'ignore', ignore, outcome))
      return { ok: false, error, final: true, judged: { kind: 'caller' } };
    if (result.final || result.judged) return result;
    const wallTime = this.clock.wallTime();
    // What a nested command refused never reached a dependency, and so is of no kind.
    const judged =
      judgeByUser(this.name, this.#classifiers, outcome, wallTime) ??
      (isRefusal(result) ? undefined : this.#judgeRest(outcome, wallTime));
    return { ok: false, error, judged };
  }
}
