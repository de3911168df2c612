import { Round, type Sample } from './round.js';

/** High enough that a burst at a cold start does not have to wait. */
export const INITIAL_LIMIT = 100;
/** A small, slow dependency takes too long over 100 calls, so the first answer cuts the limit to this much work. */
const OPENING_WORK_MS = 8_000;
const LEAST_OPENING_LIMIT = 16;
/** A dependency that keeps up earns the initial limit back: room for its load to triple, and as much again. */
const HEADROOM = 6;
/** A probe costs throughput, so the next is due only after this many times its length. */
const PROBE_REST = 30;
/** Once a round's calls are this many times the baseline old, waiting for their end would only prolong the harm. */
const OVERDUE = 3;
/** The spread above which a few calls say little about the mean. */
const WIDE = 0.5;

export type Ending = 'answered' | 'failed' | 'cut short';

/** A probe under way, and what it saw before its last cut. */
interface Probe {
  /** `Infinity` if the calls timed out or were overdue. */
  readonly latencyMs: number;
  readonly concurrency: number;
  readonly since: number;
  readonly limitBefore: number;
}

/**
 * Finds a concurrency limit from latency. By Little's law, the dependency serves `concurrency × baseline / latency`
 * calls at once and queues the rest. That is the knee, and the limit aims at twice it. Latency that rose for another
 * reason looks the same, so now and then a probe cuts the limit until throughput falls, and takes the baseline there.
 */
export class Estimator {
  limit = INITIAL_LIMIT;
  /** The mean of the last round. */
  latencyMs = 0;
  #min = 1;
  #max = Infinity;
  #round = new Round(INITIAL_LIMIT, 0, true);
  #spread = 0;
  #firstAnswerMs: number | undefined;
  /** One round's mean, never a minimum: noise would drive that, and the limit with it, ever lower. */
  #baselineMs: number | undefined;
  /** Whether the baseline rests on the first round's few calls. */
  #rough = true;
  /** The last round's mean, if the limit was not what held its calls back. */
  #unpressedMs = 0;
  /** After an outage the limit resumes at a quarter of this, since the climb from 1 is long. */
  #lastTarget = 0;
  #probe: Probe | undefined;
  #probeDueAt = -Infinity;
  #probedLimit = INITIAL_LIMIT;

  /** The limit, were it not for a probe. */
  get usualLimit(): number {
    return this.#probe?.limitBefore ?? this.limit;
  }

  /** How long a call that starts soon can be expected to take. */
  get expectedMs(): number {
    return Math.min(2 * (this.#baselineMs ?? 0), this.latencyMs);
  }

  bound(min: number, max: number): void {
    this.#min = min;
    this.#max = max;
    this.#setLimit(this.limit);
  }

  /** `load` counts this call. Gives nothing if the round has all the samples it needs. */
  admit(now: number, load: number, queued: boolean): Sample | undefined {
    return this.#round.start(now, load, queued);
  }

  /** A call found no free slot. */
  heldBack(): void {
    this.#round.heldBack();
  }

  /** `load` is how many calls run now. */
  end(sample: Sample, now: number, how: Ending, load: number): void {
    const ms = now - sample.startedAt;
    if (how === 'answered' && this.#firstAnswerMs === undefined) {
      this.#firstAnswerMs = ms;
      this.#setLimit(Math.min(this.limit, Math.max(LEAST_OPENING_LIMIT, OPENING_WORK_MS / ms, load)));
    }
    // The timeouts so far belong to an outage that has just ended.
    if (how === 'answered' && this.#probe && this.#round.silent) this.#round = new Round(this.limit, this.#spread);
    if (sample.round !== this.#round) return;
    // A quick error or a change of mind says nothing about how long an answer takes.
    const usualMs = this.#baselineMs ?? this.#firstAnswerMs ?? (how === 'failed' ? Infinity : 0);
    if (how !== 'answered' && ms <= usualMs / 2) this.#round.forget(sample);
    else this.#round.end(sample, now, how === 'cut short');
  }

  /** Moves the limit if the round has told all it will. Time alone can bring that about, when calls hang. */
  review(now: number, load: number): void {
    const round = this.#round;
    const { timedOut } = round;
    if (!timedOut && !round.full(now)) return;
    const latencyMs = round.latencyMs(now);
    const measured = !timedOut && round.complete(now);
    const overdueMs = OVERDUE * (this.#baselineMs ?? Infinity);
    const overdue = load >= this.limit && !this.#probe && round.slowerThan(overdueMs, now);
    if (!measured && !timedOut && !overdue) return;
    this.latencyMs = latencyMs;
    if (!measured) this.#setLimit(this.#cut(round.concurrency, Infinity, now));
    else {
      this.#spread = (this.#spread + round.spread) / 2;
      this.#setLimit(this.#probe ? this.#goOn(this.#probe, round, now) : this.#follow(round, now));
    }
    this.#unpressedMs = measured && !round.pressed ? latencyMs : 0;
    this.#round = new Round(this.limit, this.#spread);
  }

  #follow({ concurrency, pressed, spread }: Round, now: number): number {
    const { latencyMs, limit } = this;
    if (this.#rough && this.#baselineMs !== undefined && spread > WIDE) this.#rebase(latencyMs);
    this.#baselineMs ??= latencyMs;
    const slowdown = latencyMs / this.#baselineMs;
    const target = (2 * concurrency) / Math.max(1, slowdown);
    this.#lastTarget = target;
    if (!pressed) {
      if (latencyMs > this.#unpressedMs) return limit;
      // The dependency took all that came and got no slower, so no queue is building and the latency is its own.
      this.#baselineMs = this.#unpressedMs;
      // Once a probe has been needed, a load near the limit may be mild overload in a lull.
      const atEase = slowdown < 1.5 && (this.#probeDueAt === -Infinity || concurrency <= limit / 2);
      return atEase ? Math.max(limit, Math.min(INITIAL_LIMIT, HEADROOM * concurrency)) : limit;
    }
    const moved = target < Math.max(this.#probedLimit, limit) / 2 || target > this.#probedLimit * 2;
    if (slowdown > 1.5 && (moved || now >= this.#probeDueAt)) return this.#cut(concurrency, latencyMs, now);
    return slowdown < 2 ? Math.max(limit, target) : target;
  }

  /** Begins a probe, or takes its next step. */
  #cut(concurrency: number, latencyMs: number, now: number): number {
    this.#probe = { latencyMs, concurrency, since: this.#probe?.since ?? now, limitBefore: this.usualLimit };
    return Math.min(this.limit, concurrency) / (latencyMs === Infinity ? 4 : 2);
  }

  #goOn(before: Probe, { concurrency }: Round, now: number): number {
    const { latencyMs } = this;
    const throughputFell = concurrency / latencyMs < (0.8 * before.concurrency) / before.latencyMs;
    // If the latency rose as well, it was the dependency that changed, and the two rounds cannot be compared.
    const belowKnee = throughputFell && latencyMs < 1.5 * before.latencyMs;
    const recovered = before.latencyMs === Infinity && latencyMs < 1.25 * (this.#baselineMs ?? 0);
    if (!belowKnee && !recovered && this.limit > this.#min) return this.#cut(concurrency, latencyMs, now);

    const knee = before.concurrency * Math.min(1, latencyMs / before.latencyMs);
    this.#rebase(latencyMs);
    this.#probe = undefined;
    this.#probeDueAt = now + PROBE_REST * (now - before.since);
    this.#probedLimit = knee > 0 ? 2 * knee : Math.max(2 * this.limit, this.#lastTarget / 4);
    this.#lastTarget = this.#probedLimit;
    return this.#probedLimit;
  }

  #rebase(latencyMs: number): void {
    this.#baselineMs = latencyMs;
    this.#rough = false;
  }

  #setLimit(limit: number): void {
    this.limit = Math.min(this.#max, Math.max(this.#min, Math.round(limit)));
  }
}
