import type { Call } from '../../engine/call.js';
import type { Fields } from '../../engine/description.js';
import { checkOptions, withDefaults } from '../../engine/options.js';
import { clockRule, finiteSpan, nonNegative, number, optional, type Rule, rule } from '../../engine/rules.js';
import { type Clock, systemClock } from '../../engine/runtime/clock.js';
import { RollingCounts } from '../../engine/runtime/rolling-counts.js';

/** The options of `retryBudget`. */
export interface RetryBudgetOptions {
  /** Extra attempts earned by each call. */
  readonly ratio?: number | undefined;
  /**
   * Extra attempts allowed each second on top of `ratio`, however low the traffic. The allowance of a whole window can
   * be used at once.
   */
  readonly minPerSecond?: number | undefined;
  /** How long attempts are remembered. */
  readonly windowMs?: number | undefined;
  readonly clock?: Clock | undefined;
}

/** Caps retries and hedges at a share of all calls. `retryBudget` makes one. */
export interface RetryBudget {
  readonly ratio: number;
  /** Extra attempts that may start now. */
  readonly available: number;
  /** Counts a first attempt. */
  deposit(): void;
  /** Takes one extra attempt, if there is one. */
  withdraw(): boolean;
  /** Called when a retry has failed too. */
  wasted?(): void;
}

export const budgetRule: Rule = /* @__PURE__ */ rule('a retryBudget()', (value) => !!Object(value).withdraw);

/** A call earns once, even if a retry and a hedge in its stack share the budget. */
export function earn(budget: RetryBudget | undefined, call: Call): void {
  if (!budget || call.countedBy?.includes(budget)) return;
  call.countedBy = call.countedBy ? [...call.countedBy, budget] : [budget];
  budget.deposit();
}

export const budgetFields = /* @__PURE__ */ (() =>
  ({
    ratio: optional(number({ min: 0, finite: true }, 'share'), 0.1),
    minPerSecond: optional(nonNegative, 10),
    windowMs: optional(finiteSpan, 10_000),
  }) satisfies Fields<RetryBudgetOptions>)();

const FIRST = 0;
const EXTRA = 1;

/**
 * Caps retries and hedges as a share of traffic, so that an outage does not multiply the load that caused it.
 * Give one budget to every policy that calls the same dependency.
 * @example
 * const budget = retryBudget();
 * wrap(retry({ budget }), hedge({ delayMs: 50, budget }));
 */
export function retryBudget(options: RetryBudgetOptions = {}): RetryBudget {
  checkOptions('retryBudget', options, { ...budgetFields, clock: clockRule });
  const { ratio, minPerSecond, windowMs, clock = systemClock } = withDefaults(budgetFields, options);
  const attempts = new RollingCounts(windowMs, 2);

  function available(): number {
    attempts.advance(clock.now());
    const earned = ratio * attempts.total(FIRST) + (minPerSecond * windowMs) / 1000;
    // The nudge keeps 0.29 × 100 from rounding down to 28.
    return Math.max(0, Math.floor(earned + 1e-9) - attempts.total(EXTRA));
  }

  return {
    ratio,
    get available() {
      return available();
    },
    deposit() {
      attempts.advance(clock.now());
      attempts.add(FIRST);
    },
    withdraw() {
      if (available() < 1) return false;
      attempts.add(EXTRA);
      return true;
    },
  };
}
