/** Smaller rounds chase noise. */
const ROUND_SIZE = 100;
export const INITIAL_LIMIT = 100;
/** A probe costs throughput, so the next is due only after this many times its length. */
const PROBE_REST = 30;
/** A full round that is this many times older than its calls should be is waiting for calls that hang. */
const STALL = 10;

/** The next so many admitted calls, measured together. */
interface Round {
  readonly size: number;
  started: number;
  ended: number;
  timeouts: number;
  /** The sum of the concurrency at each admission. */
  load: number;
  /** The sum of the end times less the sum of the start times. */
  ms: number;
  lastStartedAt: number;
  queued: boolean;
}

export interface Sample {
  readonly round: Round;
  readonly startedAt: number;
  readonly load: number;
}

interface Probe {
  readonly latencyMs: number;
  readonly concurrency: number;
  readonly since: number;
  readonly limitBefore: number;
}

function newRound(limit: number): Round {
  const size = Math.max(ROUND_SIZE, limit);
  return { size, started: 0, ended: 0, timeouts: 0, load: 0, ms: 0, lastStartedAt: 0, queued: false };
}

/**
 * Finds a concurrency limit from latency. By Little's law, the dependency serves `concurrency × baseline / latency`
 * calls at once and queues the rest. That is the knee, and the limit aims at twice it. Latency that rose for another
 * reason looks the same, so now and then a probe cuts the limit to see whether the latency follows.
 */
export class Estimator {
  limit = INITIAL_LIMIT;
  /** The mean of the last round. */
  latencyMs = 0;
  #min = 1;
  #max = Infinity;
  #round = newRound(INITIAL_LIMIT);
  /** A mean, never a minimum: noise would drive that, and the limit with it, ever lower. */
  #baselineMs: number | undefined;
  #probe: Probe | undefined;
  #probeDueAt = -Infinity;
  #probedLimit = INITIAL_LIMIT;

  /** The limit, were it not for a probe. */
  get usualLimit(): number {
    return this.#probe?.limitBefore ?? this.limit;
  }

  /** The least that a call can be expected to take. */
  get baselineMs(): number {
    return Math.min(this.#baselineMs ?? 0, this.latencyMs);
  }

  bound(min: number, max: number): void {
    this.#min = min;
    this.#max = max;
    this.#setLimit(this.limit);
  }

  /** `load` counts this call. Gives nothing if the round has all the samples it needs. */
  admit(now: number, load: number, queued: boolean): Sample | undefined {
    const full = this.#round.started >= this.#round.size;
    if (full && this.#round.ended > 0 && now - this.#round.lastStartedAt > STALL * this.#usualMs) this.#close(now);
    const round = this.#round;
    if (round.started >= round.size) return undefined;
    round.started++;
    round.load += load;
    round.ms -= now;
    round.lastStartedAt = now;
    round.queued ||= queued;
    return { round, startedAt: now, load };
  }

  /** A call was turned away without queueing, which shows just as well that the limit is what holds calls back. */
  refused(): void {
    this.#round.queued = true;
  }

  end({ round, startedAt, load }: Sample, now: number, how: 'answered' | 'failed' | 'cut short'): void {
    if (round !== this.#round) return;
    const usualMs = this.#baselineMs ?? (how === 'failed' ? Infinity : 0);
    if (how !== 'answered' && now - startedAt < usualMs) {
      // A quick error or a change of mind says nothing about how long an answer takes.
      round.started--;
      round.load -= load;
      round.ms += startedAt;
      return;
    }
    round.ms += now;
    if (how === 'cut short') round.timeouts++;
    if (++round.ended >= 0.9 * round.size) this.#close(now);
  }

  get #usualMs(): number {
    return Math.max(this.latencyMs, 1_000);
  }

  #close(now: number): void {
    const { started, ended, timeouts, load, ms, queued } = this.#round;
    const concurrency = load / started;
    // Stragglers count at their age.
    this.latencyMs = Math.max(Number.EPSILON, (ms + (started - ended) * now) / started);
    this.#baselineMs ??= this.latencyMs;
    // A timeout hides the latency.
    this.#setLimit(
      timeouts > ended / 2 ? concurrency / 2 : this.#nextLimit(concurrency, this.#baselineMs, queued, now),
    );
    this.#round = newRound(this.limit);
  }

  #nextLimit(concurrency: number, baselineMs: number, queued: boolean, now: number): number {
    const { latencyMs, limit } = this;
    const probe = this.#probe;
    if (probe && (latencyMs > 0.75 * probe.latencyMs || limit === this.#min)) {
      // The cut did not help, so this is the dependency's own latency.
      this.#baselineMs = latencyMs;
      this.#probe = undefined;
      this.#probeDueAt = now + PROBE_REST * (now - probe.since);
      this.#probedLimit = 2 * probe.concurrency;
      return this.#probedLimit;
    }
    const knee = concurrency * Math.min(1, baselineMs / latencyMs);
    const target = 2 * knee;
    const moved = target < Math.max(this.#probedLimit, limit) / 2 || target > this.#probedLimit * 2;
    if (probe || (queued && latencyMs > 1.5 * baselineMs && (moved || now >= this.#probeDueAt))) {
      this.#probe = { latencyMs, concurrency, since: probe?.since ?? now, limitBefore: this.usualLimit };
      return Math.max(concurrency / 4, Math.min(knee, concurrency / 2));
    }
    if (!queued) return limit;
    return latencyMs < 2 * baselineMs ? Math.max(limit, target) : target;
  }

  #setLimit(limit: number): void {
    this.limit = Math.min(this.#max, Math.max(this.#min, Math.round(limit)));
  }
}
