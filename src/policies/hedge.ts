import { Branch } from '../engine/branch.js';
import type { Description, Fields } from '../engine/description.js';
import type { Errand } from '../engine/errand.js';
import type { HedgeEvent, Hooks } from '../engine/events.js';
import type { Frame } from '../engine/frame.js';
import { type Failure, finalFailure, isCallersFault, type Result, unwanted } from '../engine/result.js';
import { callback, count, optional, predicate, required, wait } from '../engine/rules.js';
import type { Timer } from '../engine/runtime/clock.js';
import { SinglePolicy } from '../engine/single-policy.js';
import type { CommonOptions, Handle, Policy, Updatable } from '../engine/types.js';
import { duration } from '../engine/words.js';
import { budgetRule, earn, type RetryBudget } from './retry/budget.js';

/** The options of `hedge`. */
export interface HedgeOptions<T = unknown> extends CommonOptions, Hooks<HedgeEvent> {
  /**
   * How long to wait before starting the next attempt. 0 starts all at once, and `Infinity` starts the next only after
   * a fault.
   */
  readonly delayMs: number;
  /** Attempts after the first. */
  readonly hedges?: number | undefined;
  /** Which outcomes are faults, and so do not win. @default Any error */
  readonly handle?: Handle<T> | undefined;
  /** A [`retryBudget`](docs/policies/retry.md#retrybudget). While it is used up, no extra attempt starts. */
  readonly budget?: RetryBudget | undefined;
  /** Receives each returned value that lost, so that you can release it. */
  readonly discard?: ((value: T) => unknown) | undefined;
}

/** The policy that `hedge` returns. */
export interface HedgePolicy<T = unknown> extends Policy<never, T, HedgeEvent>, Updatable<HedgeOptions<T>> {}

const fields = {
  delayMs: required(wait),
  hedges: optional(count(0, 100), 1),
  handle: predicate,
  budget: budgetRule,
  discard: callback,
  onHedge: callback,
} satisfies Fields<HedgeOptions>;

export const hedgeDescription: Description<HedgeOptions, typeof fields> = {
  kind: 'hedge',
  fields,
  traits: ({ delayMs, hedges, budget }) => ({
    summary: `up to ${hedges} more at once, ${delayMs === Infinity ? 'after a fault' : `${duration(delayMs)} apart`}${budget ? ', under a budget' : ''}`,
    repeats: { most: hedges, budget, overlapsAfterMs: delayMs },
    // A hedge that its budget refused on time can still start when the attempt before it fails.
    worstMs: (innerMs) => innerMs + (hedges && hedges * (budget ? innerMs : Math.min(delayMs, innerMs))),
  }),
};

interface Race {
  readonly running: Set<Branch>;
  started: number;
  timer?: Timer;
  primary?: Branch;
  /** The first attempt's fault, which stands if all the others end in one too. */
  primaryFault?: Result;
  winner?: Branch;
}

/** A hedge does not wait, so it is no answer to being told to slow down. */
const isReady = (errand: Errand, fault: Result): boolean =>
  !fault.spent && fault.judged?.kind !== 'throttled' && errand.after(fault).waitMs === 0;

export class Hedge extends SinglePolicy<HedgeOptions, typeof fields, Race> {
  readonly waits = true;

  static readonly description = hedgeDescription;

  constructor(options: HedgeOptions) {
    super(hedgeDescription, options);
  }

  enter(frame: Frame<Race>): void {
    earn(this.settings.budget, frame.call);
    frame.state = { running: new Set(), started: 0 };
    this.#launch(frame, frame.state);
  }

  override exit(frame: Frame<Race>, result: Result, branch: Branch): void {
    const race = frame.state as Race;
    race.running.delete(branch);
    if (race.winner === branch) {
      frame.outward(result);
      return;
    }
    if (race.winner) {
      this.discard(result);
      return;
    }
    try {
      if (!frame.isFault(result, this.settings.handle, isCallersFault)) {
        this.#finish(frame, race, branch, result);
        return;
      }
    } catch (error) {
      this.discard(result);
      this.#finish(frame, race, branch, finalFailure(error));
      return;
    }
    if (branch === race.primary) race.primaryFault = result;
    else this.#drop(frame, result);
    this.#launch(frame, race, result);
    if (!race.winner && race.running.size === 0) {
      const standing = race.primaryFault as Result;
      race.primaryFault = undefined;
      this.#finish(frame, race, branch, standing);
    }
  }

  cancel(frame: Frame<Race>, reason: Failure): void {
    const race = frame.state as Race;
    race.timer?.cancel();
    for (const branch of race.running) branch.cancel(reason);
  }

  flow(frame: Frame<Race>, branch: Branch): void {
    const race = frame.state as Race;
    if (!race.winner) this.#declareWinner(frame, race, branch);
  }

  #launch(frame: Frame<Race>, race: Race, fault?: Result): void {
    const { delayMs, hedges, budget } = this.settings;
    race.timer?.cancel();
    const extra = race.started > 0;
    const { errand } = frame.call;
    const over = race.winner || frame.branch.cancelled || race.started > hedges;
    const forbidden = errand && (!errand.overlaps || (fault && !isReady(errand, fault)));
    if (extra && (over || forbidden || budget?.withdraw() === false)) return;

    if (fault) frame.call.repeatsAfter(fault);
    const branch = new Branch(frame.call, frame);
    const attempt = ++race.started;
    race.primary ??= branch;
    race.running.add(branch);
    if (delayMs > 0 && attempt <= hedges) race.timer = this.clock.setTimer(delayMs, () => this.#launch(frame, race));
    if (extra) this.emit?.({ type: 'hedge', attempt }, frame.call);
    branch.enter(frame.route.next);
    if (delayMs === 0) this.#launch(frame, race);
  }

  #drop(frame: Frame<Race>, fault: Result): void {
    frame.absorb(fault);
    this.discard(fault);
  }

  #finish(frame: Frame<Race>, race: Race, branch: Branch, result: Result): void {
    this.#declareWinner(frame, race, branch);
    frame.outward(result);
  }

  #declareWinner(frame: Frame<Race>, race: Race, winner: Branch): void {
    race.winner = winner;
    race.timer?.cancel();
    if (race.primaryFault) this.#drop(frame, race.primaryFault);
    for (const branch of race.running) {
      if (branch !== winner) branch.cancel(frame.branch.cancelled ?? unwanted('Another attempt answered first'));
    }
  }
}

/**
 * Starts another attempt beside a slow one and takes the first good answer; the others are cancelled.
 * Use it only for work that is safe to run twice at once.
 * @example
 * await hedge({ delayMs: 50, budget: retryBudget() }).execute(({ signal }) => fetch(url, { signal }));
 */
export function hedge<T = unknown>(options: HedgeOptions<T>): HedgePolicy<T> {
  return new Hedge(options as HedgeOptions);
}
