import type { Baseline } from './baseline.js';
import type { Reading } from './round.js';

/** Below this slowdown, the dependency has room to spare. */
const EASY = 1.15;
const MOST_HASTE = 1.6;
/** Dips are at least this many calls' time apart. */
const DIP_REST = 48;

/**
 * The limit while a dependency is overloaded. By Little's law it serves `load ÷ slowdown` calls at once, which is the
 * knee, and queues the rest. The limit stays a little above the knee, so that the dependency is never idle.
 */
export class Knee {
  limit = Infinity;
  /** When the dip that is under way began. */
  dipAt: number | undefined;
  /** Calls have not had to wait for a while, and are answered as quickly as ever. */
  idle = false;
  #calls = 0;
  #spread = 0;
  #load = 0;
  #draining = true;
  #easySince = Infinity;
  #unpressedSince = Infinity;
  #beat = Infinity;

  /** Unless it is `sure` that there is a queue, no reading cuts the load by more than half. */
  follow(
    { at, load, pressed, calls }: Reading,
    slowdown: number,
    { callMs, spread }: Pick<Baseline, 'callMs' | 'spread'>,
    sure: boolean,
  ): void {
    this.#easySince = slowdown < EASY ? Math.min(this.#easySince, at) : Infinity;
    this.#unpressedSince = !pressed && slowdown < 1.5 ? Math.min(this.#unpressedSince, at) : Infinity;
    this.idle = at - this.#unpressedSince >= Math.max(500, 5 * callMs);
    const seen = load / slowdown;
    const noise = 1 + spread / Math.sqrt(calls);
    const far = seen > 1.2 * noise * this.#calls || seen < this.#calls / (1.3 * noise ** 2);
    // A light load that meets no queue says only that the knee lies higher.
    if (seen > this.#calls || slowdown >= 1.3 || load > this.#calls)
      this.#calls += (seen - this.#calls) * (far ? 1 : calls / (calls + 6 + 24 * spread));
    this.#spread = spread;
    this.#load = load;
    this.#draining = load > 1.5 * this.#aim + 1;
    // The longer there has been room, the faster it is taken up.
    const haste = Math.min(MOST_HASTE, 1 + Math.max(0, (at - this.#easySince) / callMs - 1) / 4);
    const limit = Math.max(this.#aim * haste, sure ? 0 : load / 2);
    this.limit = slowdown < EASY && this.limit < Infinity ? Math.max(this.limit, limit) : limit;
  }

  /** The dependency is known to carry this load without a queue. */
  restart(load: number): void {
    this.#calls = load;
    this.limit = this.#aim;
  }

  /**
   * Now and then the limit dips below the knee, to see the latency without a queue. One process cannot empty a queue
   * that others keep full, so all dip at the same moments of the wall clock. Says whether a dip begins.
   */
  dip(now: number, wallTime: number, callMs: number): boolean {
    const periodMs = 2 ** Math.ceil(Math.log2(Math.max(2_000, DIP_REST * callMs)));
    const beat = Math.floor(wallTime / periodMs) * periodMs;
    const due = beat > this.#beat && wallTime - beat < periodMs / 16;
    this.#beat = this.#beat === Infinity ? beat : Math.max(this.#beat, beat);
    if (!due || this.dipAt !== undefined || this.#easySince < Infinity || this.#draining) return false;
    this.dipAt = now;
    this.limit = Math.min(this.limit, 0.8 * this.#calls);
    return true;
  }

  /** Whether a reading at this load was really taken in a dip. A limit of one has no room for any. */
  dippedTo(load: number): boolean {
    return load < 0.8 * this.#load;
  }

  endDip(): void {
    this.dipAt = undefined;
    this.limit = this.#aim;
  }

  /** The root gives more room to a small limit, and so brings the shares of several processes together. */
  get #aim(): number {
    return 1.25 * this.#calls + (0.6 + this.#spread / 2) * Math.sqrt(this.#calls);
  }
}
