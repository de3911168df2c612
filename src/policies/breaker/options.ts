import type { Description, Fields } from '../../engine/description.js';
import type { BreakEvent, HalfOpenEvent, Hooks, RejectEvent, ResetEvent } from '../../engine/events.js';
import type { Resolved } from '../../engine/options.js';
import { count, either, fraction, hooks, optional, predicate, span, wait } from '../../engine/rules.js';
import type { CommonOptions, Handle } from '../../engine/types.js';
import { duration } from '../../engine/words.js';
import { type Backoff, type BackoffDefaults, backoffRule } from '../backoff.js';

export type CircuitBreakerEvent<T = unknown> = BreakEvent<T> | HalfOpenEvent | ResetEvent | RejectEvent;

/**
 * The options of `circuitBreaker`. With none of the thresholds, the circuit opens on a run of faults that chance cannot
 * explain, or on silence. With no `breakMs` or `probes` either, it then probes often and closes at the first answer.
 * The defaults of the numbers apply only once you give one of them.
 */
export interface CircuitBreakerOptions<T = unknown> extends CommonOptions, Hooks<CircuitBreakerEvent<T>> {
  /** Open after this many faults in a row. It cannot be combined with `failureRate`. */
  readonly consecutiveFailures?: number | undefined;
  /** Open when at least this share of the window's calls are faults. */
  readonly failureRate?: number | undefined;
  /**
   * A rate can open the circuit only when the window contains this many calls. @default 20, or `windowCalls` if smaller
   */
  readonly minimumCalls?: number | undefined;
  /** Rates are measured over the calls that ended within this time. */
  readonly windowMs?: number | undefined;
  /** Measure rates over this many recent calls instead. It cannot be combined with `windowMs`. */
  readonly windowCalls?: number | undefined;
  /** A call that takes this long is slow, even if it is then cancelled. A stream is timed to its first item. */
  readonly slowCallMs?: number | undefined;
  /** Open when at least this share of the window's calls are slow. Needs `slowCallMs`. */
  readonly slowCallRate?: number | undefined;
  /**
   * How long the circuit stays open. A [backoff](docs/policies/retry.md#options) makes it longer after each failed
   * probe. The backoff's defaults here are `baseMs` 5,000, `maxMs` 300,000 and no jitter.
   */
  readonly breakMs?: number | Backoff | undefined;
  /** Trial calls that must all succeed to close the circuit. */
  readonly probes?: number | undefined;
  /**
   * What counts as a fault. In a command, the default goes by the [kind of fault](docs/defaults.md#kinds-of-fault).
   * @default Any error but a [refusal](docs/calls.md#errors)
   */
  readonly handle?: Handle<T> | undefined;
}

const THRESHOLDS = [
  'consecutiveFailures',
  'failureRate',
  'minimumCalls',
  'windowMs',
  'windowCalls',
  'slowCallMs',
  'slowCallRate',
] as const;

/** With no threshold given, the breaker tells an outage by itself. */
export const opensByItself = (given: CircuitBreakerOptions): boolean =>
  THRESHOLDS.every((name) => given[name] === undefined);

/** With no length of a break given either, it probes by itself. */
export const probesByItself = (given: CircuitBreakerOptions): boolean =>
  opensByItself(given) && given.breakMs === undefined && given.probes === undefined;

export const BREAK_BACKOFF: BackoffDefaults = { baseMs: 5_000, maxMs: 300_000, jitter: 'none' };

const fields = {
  consecutiveFailures: count(1),
  failureRate: optional(fraction, 0.5),
  minimumCalls: optional(count(1), 20),
  windowMs: optional(span, 10_000),
  windowCalls: count(1, 1e6),
  slowCallMs: span,
  slowCallRate: optional(fraction, 0.5),
  breakMs: optional(either(wait, backoffRule), BREAK_BACKOFF.baseMs),
  probes: optional(count(1, 1e6), 1),
  handle: predicate,
  ...hooks('onBreak', 'onHalfOpen', 'onReset', 'onReject'),
} satisfies Fields<CircuitBreakerOptions>;

export type BreakerSettings = Resolved<CircuitBreakerOptions, typeof fields>;

function summaryOf(settings: BreakerSettings, given: CircuitBreakerOptions): string {
  const { consecutiveFailures, failureRate, minimumCalls, windowCalls, windowMs, slowCallMs, breakMs } = settings;
  const window = windowCalls
    ? `the last ${windowCalls} calls`
    : `at least ${minimumCalls} calls in ${duration(windowMs)}`;
  const when = consecutiveFailures
    ? `after ${consecutiveFailures} faults in a row`
    : `at ${Math.round(failureRate * 100)}% faults of ${window}`;
  const slow = slowCallMs ? `, or on calls slower than ${duration(slowCallMs)}` : '';
  const length = probesByItself(given)
    ? 'until a probe is answered'
    : `for ${typeof breakMs === 'number' ? duration(breakMs) : 'a growing time'}`;
  return `opens ${opensByItself(given) ? 'on a run of faults or on silence' : when}${slow}, ${length}`;
}

export const breakerDescription: Description<CircuitBreakerOptions, typeof fields> = {
  kind: 'circuitBreaker',
  fields,
  exclusive: [
    ['consecutiveFailures', 'failureRate'],
    ['windowMs', 'windowCalls'],
  ],
  conflict: ({ minimumCalls = 0, windowCalls = Infinity, slowCallMs, slowCallRate }) =>
    minimumCalls > windowCalls
      ? `minimumCalls (${minimumCalls}) must be at most windowCalls (${windowCalls})`
      : !!slowCallRate && !slowCallMs && `slowCallRate (${slowCallRate}) needs slowCallMs`,
  implied(given, { failureRate, minimumCalls, windowMs, slowCallRate, ...breaks }) {
    if (opensByItself(given)) return probesByItself(given) ? {} : breaks;
    const counts = !given.consecutiveFailures || given.slowCallMs;
    const window = counts && {
      minimumCalls: Math.min(minimumCalls as number, given.windowCalls ?? Infinity),
      windowMs,
    };
    return { failureRate, ...window, ...(given.slowCallMs && { slowCallRate }), ...breaks };
  },
  traits: (settings, given) => ({
    summary: summaryOf(settings, given),
    judges: { handle: settings.handle, hearsSilence: opensByItself(given), slowCallMs: settings.slowCallMs },
  }),
};
