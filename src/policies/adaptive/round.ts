/** A queue delays every call, so the quicker ones show it soonest, and calls that hang do not move them. */
const QUANTILE = 0.35;
/** More calls would add little to a reading. */
const MOST_TIMED = 48;
const LEAST_MS = 0.01;
const MOST_SPREAD = 2;

export type Ending = 'answered' | 'cut short' | 'failed';

/** The sum and the number of some answers' times. */
export interface Times {
  ms: number;
  answers: number;
  /** The sums of their logarithms, and of the squares of those. */
  logs: number;
  squares: number;
}

/** What some calls that were admitted together showed. */
export interface Reading {
  /** When they were admitted. */
  readonly at: number;
  /** The latency of the quicker ones among them. */
  readonly ms: number;
  /** How many calls were in flight then. */
  readonly load: number;
  readonly calls: number;
  /** About the standard deviation of the logarithms of their times, as the quicker ones show it. */
  readonly spread: number;
  /** Where its calls' times are added up. It goes on until the last has ended. */
  readonly times: Times;
  readonly perSecond: number;
  /** Whether most had to wait for the limit. */
  readonly pressed: boolean;
  /** Whether so many timed out so that `ms` is only the least that they would have taken. */
  readonly cutShort: boolean;
}

/** Calls admitted one after another. The first few dozen are timed. */
export class Round {
  readonly openedAt: number;
  readonly firstLoad: number;
  /** Of the last call. */
  lastAt: number;
  size = 0;
  running = 0;
  /** Its running calls no longer count as load. */
  writtenOff = false;
  read = false;
  readonly total: Times = { ms: 0, answers: 0, logs: 0, squares: 0 };
  #timed = 0;
  #lastTimedAt = 0;
  #ended = 0;
  #load = 0;
  #waited = 0;
  #cut = 0;
  #notBefore = 0;
  /** In the order of admission: `Infinity` for a call that runs, and `NaN` for one that failed. */
  #times: number[] = [];

  constructor(now: number, load: number) {
    this.openedAt = this.lastAt = now;
    this.firstLoad = load;
  }

  get full(): boolean {
    return this.#times.length === MOST_TIMED;
  }

  /** Gives the call's place among the timed ones, or -1. */
  add(now: number, load: number, waited: boolean): number {
    this.size++;
    this.running++;
    this.lastAt = now;
    if (this.full) return -1;
    this.#timed++;
    this.#lastTimedAt = now;
    this.#load += load;
    if (waited) this.#waited++;
    // A push would make room for many, and an idle command keeps its last round.
    if (this.size === 1) this.#times = [Infinity];
    else this.#times.push(Infinity);
    return this.#times.length - 1;
  }

  /** A timed call has ended. A failure says nothing about how long an answer takes. */
  time(place: number, ms: number, how: Ending): void {
    if (how === 'answered' && !this.writtenOff) {
      this.total.ms += ms;
      this.total.answers++;
      const log = Math.log(Math.max(LEAST_MS, ms));
      this.total.logs += log;
      this.total.squares += log * log;
    }
    this.#times[place] = how === 'failed' ? Number.NaN : Math.max(LEAST_MS, ms);
    if (how === 'failed') this.#timed--;
    else this.#ended++;
    if (how === 'cut short') this.#cut++;
    this.#notBefore = 0;
  }

  /** About the least that the reading can come to, while too few calls have ended for it. */
  leastMs(now: number): number {
    return this.#ended > QUANTILE * this.#timed ? 0 : now - (this.openedAt + this.#lastTimedAt) / 2;
  }

  /** Gives the reading once no call that still runs can change it, or `null` if there will be none. */
  reading(now: number): Reading | null | undefined {
    const complete = this.writtenOff || this.#ended === this.#timed;
    const count = complete ? this.#ended : this.#timed;
    const rank = Math.floor(QUANTILE * count);
    if (!complete && (this.#ended <= rank || now < this.#notBefore)) return undefined;
    if (count < 3) return complete ? null : undefined;
    const times = this.#times.filter((ms) => ms > 0);
    const ms = new Float64Array(times).sort()[rank] as number;
    this.#notBefore = this.#lastTimedAt + ms;
    if (!complete && now < this.#notBefore) return undefined;
    const cutShort = this.#cut > rank;
    if (cutShort && this.writtenOff && this.running > 0) return null;
    return {
      at: this.openedAt,
      ms,
      load: this.#load / this.#times.length,
      calls: count,
      spread: spreadOf(times, ms),
      times: this.total,
      perSecond: (1_000 * (this.size - 1)) / Math.max(1, this.lastAt - this.openedAt),
      pressed: 2 * this.#waited > this.#times.length,
      cutShort,
    };
  }
}

/**
 * Estimates the standard deviation of the times' logarithms from the call that was quickest beside those before and
 * after it. A queue that grows or drains has no such call, and times above `mostMs` need not be known.
 */
export function spreadOf(times: readonly number[], mostMs: number): number {
  const peakAfter = times.slice();
  for (let index = times.length - 1, peak = 0; index >= 0; peak = Math.max(peak, times[index--] as number))
    peakAfter[index] = peak;
  let [deepest, peakBefore] = [1, 0];
  for (let index = 0; index < times.length; index++) {
    const ms = times[index] as number;
    deepest = Math.max(deepest, Math.min(mostMs, peakBefore, peakAfter[index] as number) / ms);
    peakBefore = Math.max(peakBefore, ms);
  }
  // The divisor is about how many deviations deep that call lies in a normal sample of this size.
  return Math.min(MOST_SPREAD, Math.log(deepest) / Math.max(0.35, Math.log(times.length - 2) / 2));
}
