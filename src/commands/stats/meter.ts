import {
  type Activity,
  activityOf,
  type Counts,
  FALLBACK_RESULTS,
  type Gauges,
  OUTCOMES,
  tabulate,
} from './activity.js';
import { addDuration, addHistogram, type Histogram, newHistogram } from './histogram.js';

const SLICES = 10;

/** Where each count stands in a period. Names would cost a lookup on every call. */
export const OUTCOME = tabulate(OUTCOMES, (_, index) => index);
export const FALLBACK_RESULT = tabulate(FALLBACK_RESULTS, (_, index) => OUTCOMES.length + index);
export const RETRIES = OUTCOMES.length + FALLBACK_RESULTS.length;
export const HEDGES = RETRIES + 1;
/** Answers that were counted as successes, and then broke off. */
export const BROKEN = HEDGES + 1;

interface Period {
  readonly slice: number;
  readonly counts: number[];
  readonly histogram: Histogram;
}

const newPeriod = (slice: number): Period => ({
  slice,
  counts: new Array(BROKEN + 1).fill(0),
  histogram: newHistogram(),
});

function addPeriod(total: Period, { counts, histogram }: Period): Period {
  for (let counter = 0; counter < counts.length; counter++)
    (total.counts[counter] as number) += counts[counter] as number;
  addHistogram(total.histogram, histogram);
  return total;
}

/** A broken answer is a failure. It is taken back as a success, but not from totals, which must never fall. */
function countsOf(periods: readonly Period[], amend = false): Counts {
  const { counts, histogram } = periods.reduce(addPeriod, newPeriod(0));
  const at = (counter: number): number => counts[counter] as number;
  counts[OUTCOME.failure] = at(OUTCOME.failure) + at(BROKEN);
  if (amend) counts[OUTCOME.success] = Math.max(0, at(OUTCOME.success) - at(BROKEN));
  return {
    outcomes: tabulate(OUTCOMES, (name) => at(OUTCOME[name])),
    fallbacks: tabulate(FALLBACK_RESULTS, (name) => at(FALLBACK_RESULT[name])),
    retries: at(RETRIES),
    hedges: at(HEDGES),
    histogram,
  };
}

/**
 * Counts and latencies over a rolling window, and since the start. A call adds to the newest slice only; slices are
 * made when first needed and folded into the totals when they expire, so it needs no timer.
 */
export class Meter {
  #sliceMs: number;
  /** Oldest first. */
  #recent: Period[] = [];
  #expired: Period | undefined;
  #startedAt: number | undefined;
  /** For each counter, the end of the last expired slice in which it rose. */
  #roseUntil: number[] | undefined;

  constructor(windowMs: number) {
    this.#sliceMs = windowMs / SLICES;
  }

  get windowMs(): number {
    return this.#sliceMs * SLICES;
  }

  /** A new length starts the window afresh. */
  resize(windowMs: number): void {
    if (windowMs / SLICES === this.#sliceMs) return;
    this.#expire(Infinity);
    this.#sliceMs = windowMs / SLICES;
    this.#startedAt = undefined;
  }

  add(now: number, counter: number, latencyMs?: number): void {
    const slice = Math.floor(now / this.#sliceMs);
    let period = this.#recent[this.#recent.length - 1];
    if (period?.slice !== slice) {
      this.#startedAt ??= now;
      this.#expire(slice);
      period = newPeriod(slice);
      this.#recent = this.#recent.concat(period);
    }
    (period.counts[counter] as number)++;
    if (latencyMs !== undefined) addDuration(period.histogram, latencyMs);
  }

  activity(now: number, gauges: Gauges): Activity {
    const slice = Math.floor(now / this.#sliceMs);
    this.#expire(slice);
    const coveredMs = now - Math.max((slice - SLICES + 1) * this.#sliceMs, this.#startedAt ?? now);
    const rateOf = (calls: number): number => (1_000 * calls) / Math.max(this.#sliceMs, coveredMs);
    return activityOf(countsOf(this.#recent, true), gauges, rateOf);
  }

  /** In the busier of the last two slices. */
  successesPerSecond(now: number): number {
    const lately = this.#recent.filter(({ slice }) => slice >= Math.floor(now / this.#sliceMs) - 1);
    return (1_000 * Math.max(0, ...lately.map(({ counts }) => counts[OUTCOME.success] as number))) / this.#sliceMs;
  }

  /** Whether any of the counters has risen since then, or in the same slice. */
  countedSince(counters: readonly number[], time: number): boolean {
    const lately = this.#recent.filter((period) => this.#endOf(period) > time);
    return counters.some(
      (counter) => (this.#roseUntil?.[counter] ?? -Infinity) > time || lately.some(({ counts }) => counts[counter]),
    );
  }

  get totals(): Counts {
    return countsOf(this.#expired ? [this.#expired, ...this.#recent] : this.#recent);
  }

  #endOf({ slice }: Period): number {
    return (slice + 1) * this.#sliceMs;
  }

  #expire(current: number): void {
    // Time runs backwards only when a test swaps its clock.
    const stale = ({ slice }: Period): boolean => slice <= current - SLICES || slice > current;
    while (this.#recent[0] && stale(this.#recent[0])) {
      const oldest = this.#recent.shift() as Period;
      const before = this.#roseUntil;
      this.#roseUntil = oldest.counts.map((count, at) => (count ? this.#endOf(oldest) : (before?.[at] ?? -Infinity)));
      this.#expired = this.#expired ? addPeriod(this.#expired, oldest) : oldest;
    }
  }
}
