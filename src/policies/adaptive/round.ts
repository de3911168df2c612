/** Enough calls for their mean to be trusted however much they vary. */
const FULL_SIZE = 100;
const LEAST_SIZE = 8;
/** A round that has not filled in this time makes do with fewer calls, if they vary little. */
const FILL_MS = 500;
/** The slowest tenth is not waited for. */
const ENOUGH_ENDED = 0.9;
/** Calls that are this many times older than the rest took, and than a second, hang. */
const STALL = 10;

export interface Sample {
  readonly round: Round;
  readonly startedAt: number;
  readonly load: number;
}

/** Some calls admitted one after another, and so under one limit, measured together. */
export class Round {
  readonly #limit: number;
  readonly #size: number;
  readonly #leastSize: number;
  #firstStartedAt: number | undefined;
  #lastStartedAt = 0;
  #started = 0;
  #ended = 0;
  #timeouts = 0;
  /** The calls that the limit held back, less those that it let straight through. */
  #pressure = 0;
  /** Sums: of the concurrency at each admission, the start times of calls that still run, and the others' times. */
  #load = 0;
  #runningSince = 0;
  #ms = 0;
  #squaredMs = 0;

  /**
   * `spread` is that of earlier rounds, and sets a size that puts the mean within about a tenth of the truth. The
   * `first` round is short, so that it is over before a queue has had time to build.
   */
  constructor(limit: number, spread: number, first = false) {
    this.#limit = limit;
    this.#size = first ? LEAST_SIZE : Math.max(FULL_SIZE, limit);
    this.#leastSize = Math.min(FULL_SIZE, LEAST_SIZE * limit, Math.max(LEAST_SIZE, FULL_SIZE * spread));
  }

  get concurrency(): number {
    return this.#load / this.#started;
  }

  /** The variance of the calls' times, over their squared mean. */
  get spread(): number {
    return this.#ms > 0 ? (this.#ended * this.#squaredMs) / this.#ms ** 2 - 1 : 0;
  }

  /** Whether the limit is what held calls back. A few that waited show only that traffic is uneven. */
  get pressed(): boolean {
    return this.#pressure > 0;
  }

  /** Whether most calls time out. It is known early, since each timeout takes a whole deadline to see. */
  get timedOut(): boolean {
    const enough = this.#timeouts >= Math.min(this.#limit, Math.max(LEAST_SIZE, this.#started) / 2);
    return enough && this.#timeouts > this.#ended / 2;
  }

  /** Whether it has seen timeouts and nothing else. */
  get silent(): boolean {
    return this.#timeouts > 0 && this.#timeouts === this.#ended;
  }

  /** Calls that still run count at their age, so this only rises once the round is full. */
  latencyMs(now: number): number {
    const ages = (this.#started - this.#ended) * now - this.#runningSince;
    return Math.max(Number.EPSILON, (this.#ms + ages) / this.#started);
  }

  full(now: number): boolean {
    if (this.#started >= this.#size) return true;
    return this.#started >= this.#leastSize && now - (this.#firstStartedAt ?? now) >= FILL_MS;
  }

  /** Whether the mean is already above `ms`, with most calls still to end: a queue delays all, a tail only some. */
  slowerThan(ms: number, now: number): boolean {
    return this.#ended <= this.#started / 2 && this.latencyMs(now) > ms;
  }

  complete(now: number): boolean {
    if (this.#ended === 0 || !this.full(now)) return false;
    const stalled = now - this.#lastStartedAt > STALL * Math.max(1_000, this.#ms / this.#ended);
    return stalled || this.#ended >= Math.floor(ENOUGH_ENDED * this.#started);
  }

  /** Gives nothing if the round has all the calls it needs. */
  start(now: number, load: number, queued: boolean): Sample | undefined {
    this.#pressure += queued ? 1 : -1;
    if (this.full(now)) return undefined;
    this.#firstStartedAt ??= now;
    this.#lastStartedAt = now;
    this.#started++;
    this.#load += load;
    this.#runningSince += now;
    return { round: this, startedAt: now, load };
  }

  heldBack(): void {
    this.#pressure++;
  }

  end({ startedAt }: Sample, now: number, timedOut: boolean): void {
    this.#ended++;
    this.#runningSince -= startedAt;
    this.#ms += now - startedAt;
    this.#squaredMs += (now - startedAt) ** 2;
    if (timedOut) this.#timeouts++;
  }

  /** As if the call had never been sampled. */
  forget({ startedAt, load }: Sample): void {
    this.#started--;
    this.#load -= load;
    this.#runningSince -= startedAt;
  }
}
