import type { Baseline } from './baseline.js';
import type { Reading } from './round.js';

/** Below this slowdown, the dependency has room to spare. */
const EASY = 1.15;
const MOST_HASTE = 1.6;
/** Trials are at least this many calls' time apart. */
const TRIAL_REST = 24;
const [DIP, RISE] = [0.8, 1.8];
/** A rise lasts for this many calls, or this many readings. */
const RISE_LENGTH = { calls: 32, readings: 3 };

type Usual = Pick<Baseline, 'callMs' | 'spread'>;

/**
 * The limit while a dependency is overloaded. By Little's law it serves `load ÷ slowdown` calls at once, which is the
 * knee, and queues the rest. The limit stays a little above the knee, so that the dependency is never idle.
 *
 * That is only as right as the baseline, so two trials take turns. A dip below the knee shows the latency without a
 * queue, and a rise shows whether more calls would bring more answers.
 */
export class Knee {
  limit = Infinity;
  /** The trial under way, and the readings of the calls that it admitted. */
  trial: { readonly rise: boolean; readonly since: number; readonly readings: Reading[] } | undefined;
  /** Calls have not had to wait for a while, and are answered as quickly as ever. */
  idle = false;
  /** The latest readings', on average. */
  ms = 0;
  load = 0;
  #calls = 0;
  #spread = 0;
  #draining = true;
  #easySince = Infinity;
  #unpressedSince = Infinity;
  #beat = Infinity;

  /** Unless it is `sure` that there is a queue, no reading cuts the load by more than half. */
  follow({ at, ms, load, pressed, calls }: Reading, slowdown: number, { callMs, spread }: Usual, sure: boolean): void {
    this.#easySince = slowdown < EASY ? Math.min(this.#easySince, at) : Infinity;
    this.#unpressedSince = !pressed && slowdown < 1.5 ? Math.min(this.#unpressedSince, at) : Infinity;
    this.idle = at - this.#unpressedSince >= Math.max(500, 5 * callMs);
    const seen = load / slowdown;
    const noise = 1 + spread / Math.sqrt(calls);
    const far = seen > 1.2 * noise * this.#calls || seen < this.#calls / (1.3 * noise ** 2);
    // A light load that meets no queue says only that the knee lies higher.
    if (seen > this.#calls || slowdown >= 1.3 || load > this.#calls)
      this.#calls += (seen - this.#calls) * (far ? 1 : calls / (calls + 6 + 24 * spread));
    const share = this.#draining ? 1 : calls / (calls + 24);
    this.ms += (ms - this.ms) * share;
    this.load += (load - this.load) * share;
    this.#spread = spread;
    // The longer there has been room, the faster it is taken up.
    const haste = Math.min(MOST_HASTE, 1 + Math.max(0, (at - this.#easySince) / callMs - 1) / 4);
    const limit = Math.max(this.#aim * haste, sure ? 0 : load / 2);
    this.limit = slowdown < EASY && this.limit < Infinity ? Math.max(this.limit, limit) : limit;
    this.#draining = load > 1.5 * this.limit + 1;
  }

  /** The dependency is known to carry this load without a queue. */
  restart(load: number): void {
    this.#calls = load;
    this.#draining = true;
    this.limit = this.#aim;
  }

  /**
   * One process cannot move a queue that many keep full, so all make their trials at the same moments of the wall clock.
   * Says whether one begins. Only a rise is tried while it is not `sure` that there is a queue.
   */
  beginTrial(now: number, wallTime: number, callMs: number, sure: boolean): boolean {
    const periodMs = 2 ** Math.ceil(Math.log2(Math.max(500, TRIAL_REST * callMs)));
    const count = Math.floor(wallTime / periodMs);
    const beat = count * periodMs;
    const due = beat > this.#beat && wallTime - beat < periodMs / 8;
    this.#beat = this.#beat === Infinity ? beat : Math.max(this.#beat, beat);
    if (!due || this.trial || this.#draining || this.#easySince < Infinity) return false;
    const rise = !sure || count % 2 === 1;
    this.trial = { rise, since: now, readings: [] };
    this.limit = rise ? RISE * Math.max(this.limit, this.load) : Math.min(this.limit, DIP * this.#calls);
    return true;
  }

  /** Gives the trial's readings once it is over. */
  continueTrial(reading: Reading): readonly Reading[] | undefined {
    const { trial } = this;
    if (!trial || reading.at < trial.since) return undefined;
    const { rise, readings } = trial;
    // A rise shows only in the calls that come after it has filled.
    if (rise && reading.at === trial.since && reading.load < 1.4 * this.load) return undefined;
    readings.push(reading);
    const calls = readings.reduce((sum, each) => sum + each.calls, 0);
    if (rise && calls < RISE_LENGTH.calls && readings.length < RISE_LENGTH.readings) return undefined;
    this.trial = undefined;
    this.limit = this.#aim;
    return readings;
  }

  /** The root gives more room to a small limit, and so brings the shares of several processes together. */
  get #aim(): number {
    return 1.25 * this.#calls + (0.6 + this.#spread / 2) * Math.sqrt(this.#calls);
  }
}
