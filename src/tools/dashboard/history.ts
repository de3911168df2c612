import type { CommandSnapshot, Snapshot } from '../../commands/stats/snapshot.js';
import { type Series, SPARK, type Spark } from './protocol.js';

/** Five minutes, at one a second. */
const LENGTH = 300;

const MEASURES = {
  rate: ({ ratePerSecond }) => ratePerSecond,
  errorRate: ({ errorRate }) => errorRate,
  p50Ms: ({ histogram, latency }) => (histogram.count > 0 ? latency.p50Ms : Number.NaN),
  p99Ms: ({ histogram, latency }) => (histogram.count > 0 ? latency.p99Ms : Number.NaN),
  running: ({ running }) => running,
} satisfies Record<keyof Series, (command: CommandSnapshot) => number>;
const NAMES = Object.keys(MEASURES) as (keyof Series)[];
const startOf = (name: keyof Series): number => NAMES.indexOf(name) * LENGTH;

/** To four digits. Most values are whole, and need no slow trip through text. */
export const rounded = (value: number): number =>
  Number.isInteger(value) && value < 10_000 ? value : Number(value.toPrecision(4));

/** The last minutes of each command. One that has never had a call takes no room. */
export class History {
  readonly times: number[] = [];
  /** For each time, where its values are in the rings. Unset if there was no reading. */
  readonly #places: (number | undefined)[] = [];
  readonly #rings = new Map<string, Float32Array>();
  #samples = 0;

  add({ time, commands }: Snapshot): void {
    const at = this.#samples++ % LENGTH;
    this.#append(time, at);
    for (const name of this.#rings.keys()) if (!commands[name]) this.#rings.delete(name);
    for (const command of Object.values(commands)) {
      if (command.calls + command.running === 0 && !this.#rings.has(command.name)) continue;
      const ring = this.#rings.get(command.name) ?? new Float32Array(NAMES.length * LENGTH).fill(Number.NaN);
      this.#rings.set(command.name, ring);
      for (const [row, name] of NAMES.entries()) ring[row * LENGTH + at] = MEASURES[name](command);
    }
  }

  /** Notes that nothing is known of this time, so that no line is drawn across it. */
  addGap(time: number): void {
    this.#append(time, undefined);
  }

  series(command: string): Series {
    const ring = this.#rings.get(command);
    const values = (name: keyof Series): (number | null)[] =>
      this.#places.map((place) => {
        if (place === undefined) return null;
        const value = ring?.[startOf(name) + place] ?? Number.NaN;
        if (!Number.isNaN(value)) return rounded(value);
        return name === 'p50Ms' || name === 'p99Ms' ? null : 0;
      });
    return Object.fromEntries(NAMES.map((name) => [name, values(name)])) as unknown as Series;
  }

  /** Gives the function that draws a command's last minute. */
  sparks(): (command: string) => Spark {
    const places = this.#lastMinute();
    const [rates, errorRates] = [startOf('rate'), startOf('errorRate')];
    const [calls, errors] = [Buffer.alloc(places.length), Buffer.alloc(places.length)];
    const [zero, gap] = [SPARK.zero.charCodeAt(0), SPARK.gap.charCodeAt(0)];
    return (command) => {
      const ring = this.#rings.get(command);
      const at = (start: number, place: number | undefined): number =>
        (place !== undefined && ring?.[start + place]) || 0;
      const top = places.reduce<number>((most, place) => Math.max(most, at(rates, place)), 1);
      let failed = false;
      places.forEach((place, index) => {
        const height = (SPARK.height * at(rates, place)) / top;
        const errorHeight = Math.round(height * at(errorRates, place));
        calls[index] = place === undefined ? gap : zero + Math.round(height);
        errors[index] = place === undefined ? gap : zero + errorHeight;
        failed ||= errorHeight > 0;
      });
      return failed ? [calls.toString('latin1'), errors.toString('latin1')] : [calls.toString('latin1')];
    };
  }

  /** A place for each second, since a large or slow source is not read in every one. */
  #lastMinute(): (number | undefined)[] {
    const now = this.times.at(-1) ?? 0;
    const places: (number | undefined)[] = [];
    let index = this.times.length - 1;
    for (let age = 0; age < SPARK.seconds; age++) {
      while (index >= 0 && now - Number(this.times[index]) < 1_000 * age - 500) index--;
      if (index >= 0) places.unshift(this.#places[index]);
    }
    return places;
  }

  #append(time: number, place: number | undefined): void {
    this.#places.push(place);
    if (this.times.push(time) <= LENGTH) return;
    this.times.shift();
    this.#places.shift();
  }
}
