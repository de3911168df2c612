import type { Baseline } from './baseline.js';

/** The slowdown from which the load is kept from growing: as a rule, and when the load is far above the usual. */
const [SLOWDOWN, SURGE_SLOWDOWN] = [2.2, 1.7];
const LEAST_LOAD = 4;
/** How far beyond what has been read the load may go, so that the next reading shows whether the latency follows. */
const STEP = 1.7;

/**
 * Keeps the load from growing while calls are slower than usual and it is not yet known why. A reading comes only when
 * its calls have ended, and by then a queue could be long.
 */
export class Brake {
  limit: number;
  readonly #load: number;
  readonly #ms: number;
  #read = false;

  /** Gives a brake if calls that have taken `ms` so far, with `load` in flight, call for one. */
  static for(ms: number, load: number, usual: Pick<Baseline, 'slowdownOf' | 'load'>): Brake | undefined {
    const surge = load > 3 * usual.load + LEAST_LOAD;
    return usual.slowdownOf(ms) < (surge ? SURGE_SLOWDOWN : SLOWDOWN) ? undefined : new Brake(ms, load);
  }

  private constructor(ms: number, load: number) {
    this.limit = this.#load = Math.max(load, LEAST_LOAD);
    this.#ms = ms;
  }

  /** Until the first reading, the limit grows with the root of how late the calls are. */
  overdue(ms: number): void {
    if (!this.#read) this.limit = Math.max(this.limit, this.#load * Math.sqrt(ms / this.#ms));
  }

  /** Readings up to this load have not shown a queue. */
  read(load: number): void {
    this.#read = true;
    this.limit = STEP * load + 2;
  }
}
