/** One call that hangs is bad luck. */
export const WITNESSES = 3;
const LEAST_SILENCE_MS = 2_000;
/** Before the first answer, a caller who left sooner than this is taken to have changed their mind. */
const LEAST_PATIENCE_MS = 50;
const MEMORY = 300;

/**
 * Tells that a dependency has stopped answering, without waiting for any timeout. The first few calls after each answer
 * are witnesses, and there is silence once all have gone unanswered for far longer than answers take.
 */
export class Silence {
  /** `NaN` until the first answer. */
  meanMs = Number.NaN;
  /** When the last of the witnesses was sent; `Infinity` while there are too few. */
  since = Infinity;
  #slowestMs = 0;
  #answers = 0;
  /** Goes up with each sign of life, which dismisses the witnesses. */
  #term = 1;
  #witnesses = 0;
  #gaveUp = 0;

  /** How long the witnesses must go unanswered. Until there has been an answer, only callers who gave up can tell. */
  get limitMs(): number {
    if (this.#answers === 0) return this.deserted ? LEAST_SILENCE_MS : Infinity;
    return Math.max(LEAST_SILENCE_MS, 8 * this.meanMs, 1.5 * this.#slowestMs);
  }

  get witnesses(): number {
    return this.#witnesses;
  }

  /** Whether as many callers as there are witnesses have waited in vain and left. */
  get deserted(): boolean {
    return this.#gaveUp >= WITNESSES;
  }

  /** Gives the call's term: positive if it is a witness, and negative if not. */
  sent(now: number, mayWitness: boolean): number {
    return mayWitness && this.#enlist(now) ? this.#term : -this.#term;
  }

  answered(ms: number): void {
    this.meanMs = this.#answers++ === 0 ? ms : this.meanMs + (ms - this.meanMs) / Math.min(this.#answers, MEMORY);
    this.#slowestMs = Math.max(ms, 0.995 * this.#slowestMs);
    this.heard();
  }

  /** Any sign of life. */
  heard(): void {
    this.#term++;
    this.#witnesses = this.#gaveUp = 0;
    this.since = Infinity;
  }

  /** The call was cut short after `ms`. Says whether it is a witness now: not if that was too soon for an answer. */
  gaveUp(term: number, sentAt: number, ms: number): boolean {
    if (Math.abs(term) !== this.#term) return false;
    const waited = ms >= (this.#answers > 0 ? 3 * this.meanMs : LEAST_PATIENCE_MS);
    if (!waited) this.withdraw(term);
    else {
      this.#gaveUp++;
      if (term < 0) this.#enlist(sentAt);
    }
    return waited;
  }

  withdraw(term: number): void {
    if (term !== this.#term) return;
    this.#witnesses--;
    this.since = Infinity;
  }

  #enlist(sentAt: number): boolean {
    if (this.#witnesses === WITNESSES) return false;
    if (++this.#witnesses === WITNESSES) this.since = sentAt;
    return true;
  }
}
