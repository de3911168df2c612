import { Branch } from '../engine/branch.js';
import type { AcceptedOptions } from '../engine/call-options.js';
import { WorkContext } from '../engine/context.js';
import { type Description, UNKNOWN } from '../engine/description.js';
import type { Frame } from '../engine/frame.js';
import { check, show } from '../engine/options.js';
import { type Failure, failure, finalFailure, type Result, toOutcome, unwanted } from '../engine/result.js';
import { callback, type Rules } from '../engine/rules.js';
import type { Clock } from '../engine/runtime/clock.js';
import { onAbort } from '../engine/runtime/signals.js';
import { SinglePolicy } from '../engine/single-policy.js';
import type { CommonOptions, Context, Outcome, Policy, Updatable } from '../engine/types.js';

/** What a custom policy is told about the call. */
export interface PolicyContext extends Context, Pick<AcceptedOptions, 'key' | 'partition' | 'cost' | 'priority'> {
  readonly clock: Clock;
}

/**
 * Runs what is inside the policy, in the async context that it is called in. It may be called any number of times, and
 * its `signal` cancels that one run. In a stream it settles when the stream ends. It rejects only to end a loop: when
 * it is called again and again although the call is cancelled, or its stream has begun.
 */
export type Next<T> = (options?: { readonly signal?: AbortSignal | undefined }) => Promise<Outcome<T>>;

/** The function behind a custom policy. It calls `next` to run the work, and returns an outcome. */
export type PolicyHandler<Substitute = never> = <T>(
  next: Next<T>,
  context: PolicyContext,
) => Outcome<T | Substitute> | PromiseLike<Outcome<T | Substitute>>;

/** The policy that `definePolicy` returns. */
export interface CustomPolicy<Substitute = never> extends Policy<Substitute>, Updatable<CommonOptions> {}

const description: Description<CommonOptions> = { kind: 'custom', fields: {}, traits: () => UNKNOWN };

interface Runs {
  readonly running: Map<Branch, (result: Result) => void>;
  /** The results behind the outcomes handed out, so that one passed along keeps what the layers know about it. */
  readonly results: WeakMap<Outcome, Result>;
  /** The outcome of the run that a stream flows from. No other may start, or the reader would get items twice. */
  sourceOutcome?: Promise<Outcome>;
  readonly outcomes: WeakMap<Branch, Promise<Outcome>>;
  /** Calls of `next` that could not start a run. */
  futile: number;
}

/** A bounded retry loop of the user's should end by itself. An endless one would freeze the process. */
const MAX_FUTILE = 100;

class Custom extends SinglePolicy<CommonOptions, Rules, Runs> {
  readonly waits = true;
  readonly #handler: PolicyHandler<unknown>;

  constructor(handler: PolicyHandler<unknown>, options?: CommonOptions) {
    super(description, options);
    check('definePolicy', 'the first argument', handler, callback);
    this.#handler = handler;
  }

  enter(frame: Frame<Runs>): void {
    const runs: Runs = { running: new Map(), results: new WeakMap(), outcomes: new WeakMap(), futile: 0 };
    frame.state = runs;
    const { key, partition, cost, priority } = frame.call.options;
    const details = { attempt: frame.call.attempts + 1, key, partition, cost, priority, clock: this.clock };
    const context = Object.assign(new WorkContext(frame.branch), details);
    (async () => this.#handler((options) => this.#next(frame, runs, options?.signal), context))()
      .then((outcome) => this.#answer(frame, runs, runs.results.get(outcome), outcome))
      .catch((error) => this.#answer(frame, runs, failure(error)));
  }

  override exit(frame: Frame<Runs>, result: Result, branch: Branch): void {
    if (branch === frame.branch) frame.outward(result);
    else frame.state?.running.get(branch)?.(result);
  }

  cancel(frame: Frame<Runs>, reason: Failure): void {
    this.#cancelAll(frame.state as Runs, reason);
  }

  flow(frame: Frame<Runs>, branch: Branch): void {
    const runs = frame.state as Runs;
    if (runs.sourceOutcome) return;
    runs.sourceOutcome = runs.outcomes.get(branch);
    this.#cancelAll(runs, unwanted('Another run answered first'), branch);
  }

  #next(frame: Frame<Runs>, runs: Runs, signal: AbortSignal | undefined): Promise<Outcome> {
    if ((runs.sourceOutcome || frame.branch.cancelled || !frame.current) && ++runs.futile > MAX_FUTILE) {
      return Promise.reject(new Error(`${this.name}: next was called in a loop, but the work can run no more`));
    }
    if (runs.sourceOutcome) return runs.sourceOutcome;
    const branch = new Branch(frame.call, frame);
    if (!frame.current) branch.cancel(unwanted('The policy has already answered'));
    if (signal?.aborted) branch.cancel(failure(signal.reason));
    const watch =
      signal && !branch.cancelled ? onAbort(signal, () => branch.cancel(failure(signal.reason))) : undefined;
    const ended = new Promise<Outcome>((resolve) => {
      runs.running.set(branch, (result) => {
        watch?.cancel();
        runs.running.delete(branch);
        const outcome = toOutcome(result);
        runs.results.set(outcome, result);
        resolve(outcome);
      });
    });
    runs.outcomes.set(branch, ended);
    branch.enter(frame.route.next);
    return ended;
  }

  /** `known` is a result as the layers made it; otherwise the outcome is the handler's own. */
  #answer(frame: Frame<Runs>, runs: Runs, known: Result | undefined, outcome?: Outcome): void {
    const { call, branch } = frame;
    const result = known ?? this.#accept(outcome);
    this.#cancelAll(runs, unwanted('The policy answered without this run'));
    if (!known && result.ok && call.streaming && !call.flowing) call.run(branch, () => result.value, undefined);
    else frame.outward(result);
  }

  #accept(outcome: Outcome | undefined): Result {
    if (typeof outcome?.ok === 'boolean') return toOutcome(outcome);
    const expected = '{ ok: true, value } or { ok: false, error }';
    return finalFailure(new TypeError(`${this.name}: a policy must return ${expected}; got ${show(outcome)}`));
  }

  #cancelAll(runs: Runs, reason: Failure, except?: Branch): void {
    for (const branch of runs.running.keys()) if (branch !== except) branch.cancel(reason);
  }
}

/**
 * Makes a policy from a function. Runs that it leaves unfinished are cancelled when it returns.
 * If it answers with values of its own, give their type as the type argument.
 * @example
 * const logged = definePolicy(async (next) => {
 *   const outcome = await next();
 *   if (!outcome.ok) console.error(outcome.error);
 *   return outcome;
 * });
 */
export function definePolicy<Substitute = never>(
  handler: PolicyHandler<NoInfer<Substitute>>,
  options?: CommonOptions,
): CustomPolicy<Substitute> {
  return new Custom(handler, options);
}
