import type { Clock } from '../../../engine/runtime/clock.js';
import type { CountInput, Report, TripRule } from './count-script.js';

/** A process reports once in each turn, unless it has faults that could open the circuit. */
const TURN_MS = 960;
/** When more processes than this have calls, each reports only in some turns, so that about this many do. */
export const SAMPLE = 50;
const MAX_WEIGHT = 60;
/** After so many times the usual wait for its turn, a process no longer trusts that the crowd is there. */
const TRUSTED_WAITS = 3;

const none = (streak = 0): Report => ({ calls: 0, faults: 0, slow: 0, streak, succeeded: false });

/** The outcomes that a process has yet to report, and when they are worth a report. */
export class Outcomes {
  /** This process reports in one turn of so many, and its outcomes count so many times. Unset until Redis has said. */
  weight: number | undefined;
  readonly #clock: Clock;
  #report: Report | undefined;
  /** Whether a call has succeeded since the last beat. */
  #succeeding = false;
  #turnEndsAt = -Infinity;
  /** 0 in a turn in which this process does not report. */
  #turnWeight = 0;
  #weighedAt = 0;

  constructor(clock: Clock) {
    this.#clock = clock;
  }

  get pending(): boolean {
    return this.#report !== undefined;
  }

  /** `fault` is unset for a slow call that was cancelled. */
  add(fault: boolean | undefined, slow: boolean): void {
    this.#report ??= none();
    const report = this.#report;
    report.calls++;
    if (slow) report.slow++;
    if (fault) {
      report.faults++;
      report.streak++;
    } else if (fault === false) {
      report.streak = 0;
      report.succeeded = this.#succeeding = true;
    }
  }

  /** For each beat, and when the local circuit has `opened`. Gives what should be reported now. */
  take(rule: TripRule, opened: boolean): Pick<CountInput, 'report' | 'standsFor' | 'stuck' | 'opened'> | undefined {
    const report = this.#report;
    const stuck = !this.#succeeding;
    this.#succeeding = false;
    if (!report) return undefined;
    const newTurn = this.#clock.now() >= this.#turnEndsAt;
    if (newTurn) this.#beginTurn();
    const weight = this.#turnWeight;
    if (!newTurn && !(weight > 0 && (opened || couldTrip(report, rule, stuck)))) return undefined;
    // Among successes, the run that a beat happens to end on is no sign of anything yet.
    const keepsRun = !stuck && !opened && report.streak > 0 && !!rule.consecutiveFailures;
    this.#report = keepsRun ? none(report.streak) : undefined;
    if (weight === 0) return undefined;
    const { calls, faults, slow, streak, succeeded } = report;
    return {
      report: {
        calls: weight * calls,
        faults: weight * faults,
        slow: weight * slow,
        streak: keepsRun ? 0 : streak,
        succeeded,
      },
      standsFor: newTurn ? weight : 0,
      stuck,
      opened,
    };
  }

  /** Takes the number of processes that have calls. */
  weigh(crowd: number): void {
    this.weight = Math.min(MAX_WEIGHT, Math.max(1, Math.round(crowd / SAMPLE)));
    this.#weighedAt = this.#clock.now();
  }

  /** The fleet's circuit has changed. The crowd is still there, though it had nothing to report during a break. */
  clear(): void {
    this.#report = undefined;
    this.#weighedAt = this.#clock.now();
  }

  #beginTurn(): void {
    const now = this.#clock.now();
    const { weight = 1 } = this;
    const trusted = now - this.#weighedAt < TRUSTED_WAITS * weight * TURN_MS;
    this.#turnEndsAt = now + TURN_MS;
    if (!trusted) this.#turnWeight = 1;
    else this.#turnWeight = this.#clock.random() * weight < 1 ? weight : 0;
  }
}

/** Outcomes under the thresholds cannot take a window over them, so they can wait. */
function couldTrip({ calls, faults, slow, streak }: Report, rule: TripRule, stuck: boolean): boolean {
  // That is not so for a window which the successes of one turn could outlast.
  const short = !!rule.windowCalls || rule.windowMs < 2 * TURN_MS;
  const reaches = (count: number, rate: number): boolean => count > 0 && (short || count / calls >= rate);
  if (rule.slowCallRate && reaches(slow, rule.slowCallRate)) return true;
  return rule.consecutiveFailures ? stuck && streak > 0 : reaches(faults, rule.failureRate);
}
