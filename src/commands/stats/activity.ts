import { addHistogram, type Histogram, newHistogram, percentile } from './histogram.js';

/** How a call can end, before any fallback. */
export const OUTCOMES = [
  'success',
  'cached',
  'ignored',
  'cancelled',
  'failure',
  'timeout',
  'shortCircuited',
  'poolRejected',
  'semaphoreRejected',
  'rateLimited',
  'shed',
] as const;
/** How a call ended before any fallback, as the statistics name it. */
export type OutcomeName = (typeof OUTCOMES)[number];
/** Faults and refusals: the outcomes that call for a fallback. */
export const ERRORS: readonly OutcomeName[] = OUTCOMES.slice(OUTCOMES.indexOf('failure'));

/** What became of a call that needed a fallback. `stale` is an expired cache entry in its place. */
export const FALLBACK_RESULTS = ['success', 'stale', 'failure', 'rejected', 'missing'] as const;
/** What happened when a call needed a fallback. */
export type FallbackResult = (typeof FALLBACK_RESULTS)[number];

/** How many calls ended in each way, with their extra attempts and their latencies. */
export interface Counts {
  readonly outcomes: Readonly<Record<OutcomeName, number>>;
  readonly fallbacks: Readonly<Record<FallbackResult, number>>;
  readonly retries: number;
  readonly hedges: number;
  /** Of the calls that succeeded, failed or timed out: until the last attempt ended, or a stream's first item. */
  readonly histogram: Histogram;
}

export interface Gauges {
  /** Slots in use, the abandoned ones included. */
  readonly running: number;
  readonly queued: number;
  /** Work that was cancelled or timed out, and has not ended. */
  readonly abandoned: number;
}

/** How many calls went wrong, and what their callers got. Each is from 0 to 1. */
export interface Shares {
  /** Faults and refusals, as a share of the calls that were neither cancelled nor ignored. */
  readonly errorRate: number;
  /** The share of those calls that went to a fallback or a stale value, whether or not the fallback worked. */
  readonly fallbackRate: number;
  /** The part of `errorRate` that a fallback or a stale value answered. */
  readonly rescueRate: number;
  /** The part of `errorRate` that reached the caller: there was no fallback, or it failed or was refused. */
  readonly userErrorRate: number;
}

/** The recent past of a command, or of several together. */
export interface Activity extends Counts, Gauges, Shares {
  readonly calls: number;
  readonly ratePerSecond: number;
  /** Within 5%, and 0 without any calls. */
  readonly latency: Readonly<Record<'meanMs' | 'p50Ms' | 'p90Ms' | 'p99Ms' | 'maxMs', number>>;
}

export const sum = <T>(items: Iterable<T>, pick: (item: T) => number): number => {
  let total = 0;
  for (const item of items) total += pick(item);
  return total;
};

export function tabulate<Name extends string>(
  names: readonly Name[],
  count: (name: Name, index: number) => number,
): Record<Name, number> {
  const table = {} as Record<Name, number>;
  for (const [index, name] of names.entries()) table[name] = count(name, index);
  return table;
}

export function sharesOf({ outcomes, fallbacks }: Counts): Shares {
  const errors = sum(ERRORS, (name) => outcomes[name]);
  const judged = Math.max(1, errors + outcomes.success + outcomes.cached);
  const answered = fallbacks.success + fallbacks.stale;
  const failed = fallbacks.failure + fallbacks.rejected;
  // A slow fallback can end in a later window than the fault it answers, and a caller's mistake goes to it too.
  const unanswered = Math.min(errors, failed + fallbacks.missing);
  return {
    errorRate: errors / judged,
    fallbackRate: Math.min(errors, answered + failed) / judged,
    rescueRate: Math.min(errors - unanswered, answered) / judged,
    userErrorRate: unanswered / judged,
  };
}

export function activityOf(
  counts: Counts,
  { running, queued, abandoned }: Gauges,
  rateOf: (calls: number) => number,
): Activity {
  const { outcomes, histogram } = counts;
  const calls = sum(OUTCOMES, (name) => outcomes[name]);
  return {
    calls,
    ratePerSecond: rateOf(calls),
    ...sharesOf(counts),
    latency: {
      meanMs: histogram.sumMs / Math.max(1, histogram.count),
      p50Ms: percentile(histogram, 0.5),
      p90Ms: percentile(histogram, 0.9),
      p99Ms: percentile(histogram, 0.99),
      maxMs: histogram.maxMs,
    },
    running,
    queued,
    abandoned,
    ...counts,
  };
}

/** `for…in` reads a table several times faster than looking up each name, and most counts are 0. */
function addTable<Name extends string>(total: Record<Name, number>, part: Readonly<Record<Name, number>>): void {
  for (const name in part) if (part[name] > 0 && name in total) total[name] += part[name];
}

/** In one pass, since a fleet adds up every command of every process each second. */
export function addCounts(all: readonly Counts[]): Counts {
  const [outcomes, fallbacks] = [tabulate(OUTCOMES, () => 0), tabulate(FALLBACK_RESULTS, () => 0)];
  const total = { outcomes, fallbacks, retries: 0, hedges: 0, histogram: newHistogram() };
  for (const part of all) {
    addTable(outcomes, part.outcomes);
    addTable(fallbacks, part.fallbacks);
    total.retries += part.retries;
    total.hedges += part.hedges;
    addHistogram(total.histogram, part.histogram);
  }
  return total;
}

export const addGauges = (all: readonly Gauges[]): Gauges =>
  tabulate(['running', 'queued', 'abandoned'], (name) => sum(all, (gauges) => gauges[name]));

/** Percentiles come from the merged histograms, never from other percentiles. */
export function addActivities(all: readonly Activity[], gauges: Gauges = addGauges(all)): Activity {
  return activityOf(addCounts(all), gauges, () => sum(all, ({ ratePerSecond }) => ratePerSecond));
}
