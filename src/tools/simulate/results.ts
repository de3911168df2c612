import { sum } from '../../commands/stats/activity.js';
import { addDuration, addHistogram, type Histogram, newHistogram, percentile } from '../../commands/stats/histogram.js';
import type { Finding } from '../../policies/explain/findings.js';
import type { Scenario } from './types.js';

/** One value for each step of time. Calls count in the step in which they were made. */
export interface Timeline {
  readonly timeMs: readonly number[];
  readonly successRate: readonly (number | null)[];
  readonly p99Ms: readonly (number | null)[];
  readonly callsPerSecond: readonly number[];
  readonly sentPerSecond: readonly number[];
  /** Requests at the dependency, being served or waiting. */
  readonly backlog: readonly number[];
}

/** How one variant of the settings did in a simulation. */
export interface VariantResult {
  readonly calls: number;
  /** The share of calls that the dependency answered within the deadline. */
  readonly successRate: number;
  /** Requests sent to the dependency per call. */
  readonly amplification: number;
  /** The most requests that were sent to the dependency in a second. */
  readonly peakSentPerSecond: number;
  /** The most requests that were at the dependency at once, being served or waiting. */
  readonly peakBacklog: number;
  /** How long callers waited, for any ending; within 5%. */
  readonly p50Ms: number;
  readonly p99Ms: number;
  /**
   * From the end of the last incident until calls succeed again, at 90% of the share they did before the first.
   * 0 without incidents, and `null` if the run ends first.
   */
  readonly recoveryMs: number | null;
  /** In a chain: the requests per call at each service, by name. */
  readonly services?: Readonly<Record<string, { readonly amplification: number }>>;
  /** In a chain: the share of the dependency's working time that went to answers for callers who had left. */
  readonly wastedShare?: number;
  /** What `explain` finds wrong with its settings. */
  readonly findings: readonly Finding[];
  readonly timeline: Timeline;
}

/** Whether there is a time after the incidents, in which to recover. */
export const canRecover = ({ incidents = [], durationMs }: Scenario): boolean =>
  incidents.length > 0 && incidents.every(({ toMs }) => toMs < durationMs);

/** What a run with services has counted besides. */
export interface ChainCounts {
  readonly received: readonly (readonly [service: string, requests: number])[];
  readonly workMs: number;
  readonly wastedMs: number;
}

export interface Slice {
  calls: number;
  successes: number;
  sent: number;
  backlog: number;
  readonly histogram: Histogram;
}

const MAX_SLICES = 3_000;
const CHART_POINTS = 120;
const RECOVERED = 0.9;
/** Fewer calls than this say little about a share. */
const MIN_SAMPLE = 50;

const successRateOf = (slices: readonly Slice[]): number | null => {
  const calls = sum(slices, (slice) => slice.calls);
  return calls > 0 ? sum(slices, (slice) => slice.successes) / calls : null;
};
const latencyOf = (slices: readonly Slice[]): Histogram =>
  slices.reduce((all, { histogram }) => addHistogram(all, histogram), newHistogram());
const round = (value: number, digits: number): number => Number(value.toFixed(digits));
/** A difference of two times is inexact, which must not decide a call that ends just at the deadline. */
const exact = (ms: number): number => Math.round(ms * 1e4) / 1e4;

/** What happened in one run, by when it began. */
export class Ledger {
  readonly sliceMs: number;
  readonly slices: readonly Slice[];
  readonly #scenario: Scenario;

  constructor(scenario: Scenario) {
    this.#scenario = scenario;
    this.sliceMs = Math.max(Math.min(100, scenario.durationMs / 100), scenario.durationMs / MAX_SLICES);
    const length = Math.ceil(scenario.durationMs / this.sliceMs - 1e-9);
    this.slices = Array.from({ length }, () => ({
      calls: 0,
      successes: 0,
      sent: 0,
      backlog: 0,
      histogram: newHistogram(),
    }));
  }

  isInTime(elapsedMs: number): boolean {
    return exact(elapsedMs) <= this.#scenario.traffic.deadlineMs;
  }

  record(startedAt: number, elapsedMs: number, answered: boolean): void {
    const slice = (this.slices[Math.floor(startedAt / this.sliceMs)] ?? this.slices.at(-1)) as Slice;
    slice.calls++;
    if (answered && this.isInTime(elapsedMs)) slice.successes++;
    addDuration(slice.histogram, exact(elapsedMs));
  }

  result(sent: number, findings: readonly Finding[], chain?: ChainCounts): VariantResult {
    const latency = latencyOf(this.slices);
    const perCall = (requests: number): number => round(requests / Math.max(1, latency.count), 4);
    return {
      calls: latency.count,
      successRate: round(successRateOf(this.slices) ?? 0, 6),
      amplification: perCall(sent),
      peakSentPerSecond: this.#peakSentPerSecond(),
      peakBacklog: Math.max(...this.slices.map(({ backlog }) => backlog)),
      p50Ms: round(percentile(latency, 0.5), 2),
      p99Ms: round(percentile(latency, 0.99), 2),
      recoveryMs: this.#recoveryMs(),
      ...(chain && {
        services: Object.fromEntries(chain.received.map(([name, count]) => [name, { amplification: perCall(count) }])),
        wastedShare: round(chain.wastedMs / (chain.workMs || 1), 6),
      }),
      findings,
      timeline: this.#timeline(),
    };
  }

  /** Over a whole second, since a shorter time would measure the luck of the arrivals. */
  #peakSentPerSecond(): number {
    const { slices, sliceMs } = this;
    const size = Math.min(slices.length, Math.ceil(1_000 / sliceMs - 1e-9));
    const sent = slices.map((_, start) => sum(slices.slice(start, start + size), (slice) => slice.sent));
    return round((1_000 * Math.max(...sent)) / (size * sliceMs), 1);
  }

  #recoveryMs(): number | null {
    const { incidents = [], dependency } = this.#scenario;
    const { slices, sliceMs } = this;
    if (incidents.length === 0) return 0;
    const endMs = Math.max(...incidents.map(({ toMs }) => toMs));
    const before = slices.slice(0, Math.floor(Math.min(...incidents.map(({ fromMs }) => fromMs)) / sliceMs));
    const enough = RECOVERED * (successRateOf(before) ?? 1 - (dependency.failureRate ?? 0));
    const holds = (some: readonly Slice[]): boolean =>
      (successRateOf(some) ?? -1) >= Math.max(enough, Number.MIN_VALUE);
    for (let start = Math.ceil(endMs / sliceMs - 1e-9); start < slices.length; start++) {
      let end = start;
      for (let calls = 0; end < slices.length && calls < MIN_SAMPLE; end++) calls += slices[end]?.calls ?? 0;
      // It must last: a probe that gets through, or a lull between two breaks, is no recovery.
      const soon = slices.slice(start, Math.max(end, start + 5_000 / sliceMs));
      if ([slices.slice(start, end), soon, slices.slice(start)].every(holds))
        return Math.round(start * sliceMs - endMs);
    }
    return null;
  }

  #timeline(): Timeline {
    const size = Math.ceil(this.slices.length / CHART_POINTS);
    const steps = Array.from({ length: Math.ceil(this.slices.length / size) }, (_, step) =>
      this.slices.slice(step * size, (step + 1) * size),
    );
    const perSecond = (field: 'calls' | 'sent'): number[] =>
      steps.map((step) => round((1_000 * sum(step, (slice) => slice[field])) / (step.length * this.sliceMs), 1));
    return {
      timeMs: steps.map((step, index) => (index * size + step.length / 2) * this.sliceMs),
      successRate: steps.map(successRateOf).map((rate) => rate && round(rate, 4)),
      p99Ms: steps.map(latencyOf).map((latency) => (latency.count > 0 ? round(percentile(latency, 0.99), 2) : null)),
      callsPerSecond: perSecond('calls'),
      sentPerSecond: perSecond('sent'),
      backlog: steps.map((step) => Math.max(...step.map((slice) => slice.backlog))),
    };
  }
}
