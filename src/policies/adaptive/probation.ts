import type { Baseline } from './baseline.js';
import type { Reading } from './round.js';

/** How long it lasts, in calls' times. */
const LENGTH = 20;
const STRIKES = 2;

/**
 * The time after a higher latency was taken for the dependency's own. Other processes can keep a queue steady, and if
 * the latency rises again as the load is let in, that is what it was.
 */
export class Probation {
  /** The baseline to return to then. */
  readonly earlier: Baseline;
  readonly until: number;
  readonly #ms: number;
  #strikes = 0;

  constructor(earlier: Baseline, ms: number, now: number) {
    this.earlier = earlier;
    this.until = now + LENGTH * ms;
    this.#ms = ms;
  }

  /** Says whether it has failed. While `holding`, the limit keeps a short queue on purpose. */
  fails({ ms, calls, spread }: Reading, holding: boolean): boolean {
    const usual = this.earlier.spread;
    const rose = ms > (holding ? 2 : 1.3) * (1 + (2 * usual) / Math.sqrt(calls)) * this.#ms;
    const likeQueue = spread < 0.7 * usual || usual < 0.3;
    this.#strikes = rose && likeQueue ? this.#strikes + 1 : 0;
    return this.#strikes >= STRIKES;
  }
}
