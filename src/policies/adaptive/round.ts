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
  /** Whether most timed out, so that `ms` is only the least that they would have taken. */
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
  readonly total: Times = { ms: 0, answers: 0 };
  #timed = 0;
  #lastTimedAt = 0;
  #timedCalls = 0;
  #load = 0;
  #waited = 0;
  #cut = 0;
  #notBefore = 0;
  readonly #times: number[] = [];

  constructor(now: number, load: number) {
    this.openedAt = this.lastAt = now;
    this.firstLoad = load;
  }

  get full(): boolean {
    return this.#timedCalls === MOST_TIMED;
  }

  /** Says whether the call is timed. */
  add(now: number, load: number, waited: boolean): boolean {
    this.size++;
    this.running++;
    this.lastAt = now;
    if (this.full) return false;
    this.#timed++;
    this.#timedCalls++;
    this.#lastTimedAt = now;
    this.#load += load;
    if (waited) this.#waited++;
    return true;
  }

  /** A timed call has ended. A failure says nothing about how long an answer takes. */
  time(ms: number, how: Ending): void {
    if (how === 'answered' && !this.writtenOff) {
      this.total.ms += ms;
      this.total.answers++;
    }
    if (this.read) return;
    if (how === 'failed') this.#timed--;
    else this.#times.push(ms);
    if (how === 'cut short') this.#cut++;
    this.#notBefore = 0;
  }

  /** About the least that the reading can come to, while too few calls have ended for it. */
  leastMs(now: number): number {
    return this.#times.length > QUANTILE * this.#timed ? 0 : now - (this.openedAt + this.#lastTimedAt) / 2;
  }

  /** Gives the reading once no call that still runs can change it, or `null` if there will be none. */
  reading(now: number): Reading | null | undefined {
    const times = this.#times;
    const complete = this.writtenOff || times.length === this.#timed;
    const count = complete ? times.length : this.#timed;
    const rank = Math.floor(QUANTILE * count);
    if (!complete && (times.length <= rank || now < this.#notBefore)) return undefined;
    if (count < 3) return complete ? null : undefined;
    times.sort((a, b) => a - b);
    const [quickest, ms] = [Math.max(LEAST_MS, times[0] as number), Math.max(LEAST_MS, times[rank] as number)];
    this.#notBefore = this.#lastTimedAt + ms;
    if (!complete && now < this.#notBefore) return undefined;
    const cutShort = times.length - this.#cut <= rank;
    if (cutShort && this.writtenOff && this.running > 0) return null;
    return {
      at: this.openedAt,
      ms,
      load: this.#load / this.#timedCalls,
      calls: count,
      // The divisor is how many deviations lie between the two in a normal sample of that size.
      spread: Math.min(MOST_SPREAD, Math.log(ms / quickest) / Math.max(0.5, 0.53 * Math.log(count) - 0.1)),
      times: this.total,
      perSecond: (1_000 * (this.size - 1)) / Math.max(1, this.lastAt - this.openedAt),
      pressed: 2 * this.#waited > this.#timedCalls,
      cutShort,
    };
  }
}
