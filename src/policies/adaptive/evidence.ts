// Latency that rises and falls with the load is a queue. Latency that does not is the dependency's own.

import type { Baseline } from './baseline.js';
import type { Reading } from './round.js';

const REMEMBERED = 40;
/** Even many calls read no closer than this, as a share of their latency. */
const LEAST_ERROR = 0.07;

const LEAST_TELLING_SPREAD = 0.3;

type Usual = Pick<Baseline, 'ms' | 'spread' | 'isSurge'>;

/** The power of the load with which the latency grows: 1 for a queue, and 0 for none. */
export interface Slope {
  readonly value: number;
  readonly error: number;
}

/** The readings since the latency went up, the oldest first. */
export class Evidence {
  readonly readings: Reading[] = [];
  readonly #usual: Usual;
  /** Whether it began as calls came much faster than usual. */
  #surge = false;

  constructor(usual: Usual) {
    this.#usual = usual;
  }

  add(reading: Reading): void {
    // Calls that had to wait come all at once, whatever their callers do.
    if (this.readings.length < 3 && !reading.pressed) this.#surge ||= this.#usual.isSurge(reading);
    // Thinned in the middle, since the ends differ the most.
    if (this.readings.push(reading) > REMEMBERED) this.readings.splice(REMEMBERED / 4, 1);
  }

  /** From the first reading to the last. */
  get spanMs(): number {
    return (this.readings.at(-1)?.at ?? 0) - (this.readings[0]?.at ?? 0);
  }

  /**
   * What the way in which the calls' times vary suggests. A queue adds the same wait to every call, so they become more
   * alike; slower work leaves them as unlike as they were. A longer way to the dependency looks like a queue, though.
   */
  get hint(): 'queue' | 'own' | undefined {
    const { ms, spread } = this.#usual;
    const slow = this.readings.filter((reading) => reading.ms > 3 * ms).slice(-8);
    if (slow.length >= 2 && spread >= LEAST_TELLING_SPREAD) {
      const kept = slow.reduce((sum, reading) => sum + reading.spread, 0) / slow.length / spread;
      if (kept > 0.7) return 'own';
      if (kept < 0.4) return 'queue';
    }
    return this.#surge ? 'queue' : undefined;
  }

  /** Whether the latency has followed the load. A dependency that has become slower all at once moves only the first. */
  get showsQueue(): boolean {
    const { hint } = this;
    const trustsFirst = this.#surge && hint === 'queue' && this.readings.length >= 3;
    const { value, error } = this.slope(this.readings.slice(trustsFirst ? 0 : 1));
    return value > 0.45 && value > (hint === 'own' ? 4 : hint ? 2.5 : 3) * error;
  }

  /** Whether slower work explains the latest readings far better than a queue does. */
  get showsSlowerWork(): boolean {
    const latest = this.readings.slice(-4);
    const isSlow = ({ ms }: Reading): boolean => ms > 3 * this.#usual.ms;
    return latest.length === 4 && latest.every(isSlow) && this.hint === 'own' && !this.showsQueue;
  }

  /** Whether it has stayed the same while the load changed. */
  get showsNone(): boolean {
    const { readings } = this;
    const [mostSlope, mostError] = this.hint === 'queue' ? [0.35, 0.15] : [0.6, 0.35];
    const isFlat = ({ value, error }: Slope): boolean => value + 1.5 * error < mostSlope && error < mostError;
    return [readings, readings.slice(1)].some((some) => some.length >= 3 && isFlat(this.slope(some)));
  }

  /**
   * Gives the readings at a heavier load, if cutting it has long changed nothing. A queue that other processes share
   * takes a while to drain, whatever this one does.
   */
  unrelieved(): readonly Reading[] | undefined {
    const last = this.readings.at(-1) as Reading;
    const heavy = this.readings.filter(({ load }) => load > 1.8 * last.load + 2).slice(-4);
    const since = (heavy.at(-1)?.at ?? Infinity) + (this.hint === 'own' ? 1 : 2) * last.ms;
    const light = this.readings.filter(({ at }) => at > since);
    if (light.length < 2) return undefined;
    const { value, error } = this.slope([...heavy, ...light]);
    const [before, after] = [meanMs(heavy), meanMs(light)];
    if (this.hint === 'own') return value < 0.3 ? heavy : undefined;
    const steady = [after, last.ms].every((ms) => ms > 0.75 * before && ms < 1.33 * before);
    return steady && value + error < 0.3 ? heavy : undefined;
  }

  /** By least squares on the logarithms, with each reading weighed by how exact it is. */
  slope(readings: readonly Reading[]): Slope {
    const variance =
      readings.reduce((sum, { spread }) => sum + spread ** 2, this.#usual.spread ** 2) / (readings.length + 1);
    let [weights, x, y, xx, xy] = [0, 0, 0, 0, 0];
    for (const { load, ms, calls } of readings) {
      const weight = 1 / ((1.7 * variance) / calls + LEAST_ERROR ** 2);
      const [logLoad, logMs] = [Math.log(load), Math.log(ms)];
      weights += weight;
      x += weight * logLoad;
      y += weight * logMs;
      xx += weight * logLoad ** 2;
      xy += weight * logLoad * logMs;
    }
    const range = xx - x ** 2 / weights;
    return range > 1e-6
      ? { value: (xy - (x * y) / weights) / range, error: range ** -0.5 }
      : { value: 0, error: Infinity };
  }
}

export const meanMs = (readings: readonly Reading[]): number =>
  readings.reduce((sum, { ms, calls }) => sum + ms * calls, 0) / readings.reduce((sum, { calls }) => sum + calls, 0);

export const mostLoad = (readings: readonly Reading[]): number => Math.max(...readings.map(({ load }) => load));
