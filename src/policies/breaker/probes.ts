/** Probes are this many calls apart, as the calls have lately been coming. */
const CALLS_APART = 8;
const MAX_GAP_MS = 5_000;
/** Under heavy traffic they are a fiftieth of the outage's age apart, within these bounds. */
const LEAST_GAP_MS = 10;
const MAX_BUSY_GAP_MS = 1_000;

/** When an open circuit lets a call through. No probe waits for the one before it, which may hang. */
export class Probes {
  readonly openedAt: number;
  /** When the next is due. */
  dueAt: number;
  /** How many there have been. */
  count = 0;
  #gapMs: number;
  #lastCallAt: number;
  #allPassUntil = -Infinity;

  /** `gapMs` is the mean time between calls, and `lastCallAt` the time of the last. */
  constructor(now: number, gapMs: number, lastCallAt: number) {
    this.openedAt = now;
    this.#gapMs = gapMs;
    this.#lastCallAt = lastCallAt;
    this.dueAt = this.#nextAfter(lastCallAt);
  }

  get lastUsedAt(): number {
    return Math.max(this.openedAt, this.#lastCallAt);
  }

  /** Says whether this call may go. `answerMs` is time enough for an answer. */
  admit(now: number, answerMs: number): boolean {
    const idleMs = now - this.#lastCallAt;
    this.#lastCallAt = now;
    this.#gapMs = meanGap(this.#gapMs, idleMs);
    // After a pause nothing is known any more, and a burst should not be refused on old news.
    if (idleMs > 2 * MAX_GAP_MS) this.#allPassUntil = now + answerMs;
    if (now < this.dueAt) return now < this.#allPassUntil;
    this.dueAt = this.#nextAfter(now);
    this.count++;
    return true;
  }

  /** A call that was let through has failed. */
  failed(): void {
    this.#allPassUntil = -Infinity;
  }

  #nextAfter(time: number): number {
    const byAge = Math.min(MAX_BUSY_GAP_MS, (time - this.openedAt) / 50);
    return time + Math.min(MAX_GAP_MS, Math.max(LEAST_GAP_MS, byAge, (CALLS_APART - 1) * this.#gapMs));
  }
}

/** The running mean of the time between calls. One long pause does not make the traffic light. */
export const meanGap = (meanMs: number, gapMs: number): number =>
  meanMs + (Math.min(gapMs, 4 * meanMs + 250) - meanMs) / 8;
