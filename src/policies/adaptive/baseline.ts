import type { Reading, Times } from './round.js';

/** Delays below this are the event loop's and the network's noise. */
const LEAST_CALL_MS = 5;
/** It rests on this many calls, and on this many calls' time, so that a queue which builds slowly does not become it. */
const MEMORY_CALLS = 300;
const MEMORY_LATENCIES = 100;
/** After a change it counts as resting on this many. */
const FRESH_CALLS = 40;
const ROUNDS_KEPT = 32;
const PRIOR_CALLS = 3;
const NO_PRIOR = { ms: 0, skew: 1, spread: 0.5 };
const MOST_SPREAD = 1.2;

/** How long calls take when the dependency has no queue. */
export class Baseline {
  /** What a reading is then; `NaN` until the first. */
  ms = Number.NaN;
  /** The mean time of a call; 0 until the first answer. */
  callMs = 0;
  /** How much the times of calls vary, as in a reading. */
  spread = 0.5;
  /** The calls in flight. */
  load = 0;
  #perSecond = 0;
  /** The mean over the reading. */
  #skew = 1;
  /** The latest readings with little queue. Their slower calls end later, and add to the mean then. */
  readonly #recent: { readonly ms: number; readonly ownMs: number; readonly times: Times }[] = [];
  /** What is assumed until answers say otherwise. `ms` is its weight, as a sum of times. */
  #prior = NO_PRIOR;
  #weight = 0;
  #lastAt = 0;
  #quickOnes = 0;

  /** How many times as long as usual a call took on average, taking the whole of the difference for a wait. */
  slowdownOf(ms: number): number {
    return 1 + (ms - this.ms) / Math.max(LEAST_CALL_MS, this.callMs) || 1;
  }

  /** Until there is a reading, any answer is better than nothing. */
  answered(ms: number): void {
    if (Number.isNaN(this.ms)) this.callMs = Math.max(LEAST_CALL_MS, this.callMs, ms);
  }

  /** Whether calls came much faster than they do when there is no queue. */
  isSurge({ perSecond, calls }: Reading): boolean {
    return perSecond > (1.3 + 4 / Math.sqrt(calls)) * this.#perSecond;
  }

  /** A short queue adds the same to every call, so it does not hide how far the mean lies above a reading. */
  learnSpread({ ms, times }: Reading): void {
    if (this.#recent.push({ ms, ownMs: Math.min(ms, this.ms) || ms, times }) > ROUNDS_KEPT) this.#recent.shift();
    let [above, own] = [this.#prior.ms * (this.#prior.skew - 1), this.#prior.ms];
    let [deviations, freedom] = [PRIOR_CALLS * this.#prior.spread ** 2, PRIOR_CALLS];
    for (const each of this.#recent) {
      const { ms: total, answers, logs, squares } = each.times;
      if (answers === 0) continue;
      above += total - answers * each.ms;
      own += answers * each.ownMs;
      deviations += (squares - (logs * logs) / answers) * (each.ms / each.ownMs);
      freedom += answers - 1;
    }
    this.#skew = own > 0 ? Math.max(1, 1 + above / own) : 1;
    this.spread = Math.min(MOST_SPREAD, Math.sqrt(Math.max(0, deviations) / freedom));
    if (this.ms > 0) this.#set(this.ms);
  }

  /** A reading that shows no queue. */
  follow({ at, ms, calls, perSecond, load }: Reading): void {
    if (this.#weight === 0) [this.ms, this.#perSecond] = [ms, perSecond];
    this.#quickOnes = ms < this.ms / 1.6 ? this.#quickOnes + calls : 0;
    this.#weight += calls;
    const byTime = (at - this.#lastAt) / (MEMORY_LATENCIES * this.callMs) || 0;
    const share = Math.max(calls / this.#weight, Math.min(calls / MEMORY_CALLS, byTime));
    this.#perSecond += (perSecond - this.#perSecond) * share;
    this.load += (load - this.load) * share;
    this.#lastAt = at;
    if (this.#quickOnes >= 24) this.#moveTo(Math.sqrt(ms * this.ms));
    else this.#set(this.ms + (ms - this.ms) * share);
  }

  /** A reading taken while the load was lowered on purpose, to empty the dependency's queue. */
  correct({ ms, calls }: Reading, dipped: boolean): void {
    const change = Math.log(ms / this.ms);
    const beyondNoise = Math.abs(change) > 0.3 + (4 * this.spread) / Math.sqrt(calls);
    let trust = beyondNoise && (change < 0 || calls >= 8) ? 0.8 : calls / (calls + (change < 0 ? 14 : 24));
    // Without a real dip, only a latency that no sharing of a queue explains is the dependency's own.
    if (!dipped && change > 0) trust = this.slowdownOf(ms) > 6 ? 0.4 : 0;
    this.#moveTo(this.ms * (ms / this.ms) ** trust || ms);
  }

  /** The same dependency, had it become that much slower. */
  movedTo(ms: number): Baseline {
    const moved = Object.assign(new Baseline(), { spread: this.spread, load: (this.load * ms) / this.ms });
    moved.#skew = this.#skew;
    moved.#perSecond = this.#perSecond;
    moved.#prior = { ms: FRESH_CALLS * ms, skew: this.#skew, spread: this.spread };
    moved.#moveTo(ms);
    return moved;
  }

  #moveTo(ms: number): void {
    this.#set(ms);
    this.#weight = FRESH_CALLS;
    this.#quickOnes = 0;
  }

  #set(ms: number): void {
    this.ms = ms;
    this.callMs = Math.max(LEAST_CALL_MS, ms * this.#skew);
  }
}
