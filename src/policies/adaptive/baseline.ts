import type { Reading } from './round.js';

/** Delays below this are the event loop's and the network's noise. */
const LEAST_CALL_MS = 5;
/** It rests on this many calls, and on this many calls' time, so that a queue which builds slowly does not become it. */
const MEMORY_CALLS = 300;
const MEMORY_LATENCIES = 100;

/** How long calls take when the dependency has no queue. */
export class Baseline {
  /** What a reading is then; `NaN` until the first. */
  ms = Number.NaN;
  perSecond = 0;
  #meanMs = 0;
  #answers = 0;
  #weight = 0;
  #lastAt = 0;
  #quickOnes = 0;

  /** The mean time of a call; 0 until the first answer. */
  get callMs(): number {
    return this.#answers === 0 ? 0 : Math.max(LEAST_CALL_MS, this.#meanMs, this.ms || 0);
  }

  /** How many times as long as usual a call took on average, taking the whole of the difference for a wait. */
  slowdownOf(ms: number): number {
    return 1 + (ms - this.ms) / Math.max(LEAST_CALL_MS, this.callMs) || 1;
  }

  /** An answer that met no queue. */
  answered(ms: number): void {
    this.#meanMs += (ms - this.#meanMs) / Math.min(++this.#answers, MEMORY_CALLS);
  }

  /** A reading that shows no queue. */
  follow({ at, ms, calls, perSecond }: Reading): void {
    if (this.#weight === 0) [this.ms, this.perSecond] = [ms, perSecond];
    this.#quickOnes = ms < this.ms / 1.6 ? this.#quickOnes + calls : 0;
    this.#weight += calls;
    const byTime = (at - this.#lastAt) / (MEMORY_LATENCIES * this.callMs);
    const share = Math.max(calls / this.#weight, Math.min(calls / MEMORY_CALLS, byTime));
    this.ms += (ms - this.ms) * share;
    this.perSecond += (perSecond - this.perSecond) * share;
    this.#lastAt = at;
    if (this.#quickOnes >= 24) this.moveTo(ms);
  }

  /** A reading taken while the load was lowered on purpose, to empty the dependency's queue. */
  correct({ ms, calls }: Reading): void {
    if (Number.isNaN(this.ms)) this.moveTo(ms);
    else this.moveTo(this.ms * (ms / this.ms || 1) ** (calls / (calls + 12)));
  }

  /** The dependency has changed. */
  moveTo(ms: number): void {
    this.#meanMs = this.ms > 0 ? (this.#meanMs * ms) / this.ms : ms;
    this.ms = ms;
    this.#answers = Math.min(this.#answers, 30);
    this.#weight = 24;
    this.#quickOnes = 0;
  }
}
