/** A run is an outage once the usual share of faults would bring it about less often than this. */
const CHANCE = 1e-5;
/** Fewer faults than this are never an outage. A run that takes a second or more needs fewer, since calls are few. */
const LEAST_FAULTS = 8;
const LEAST_SLOW_FAULTS = 5;
const SLOW_MS = 1_000;
/** The usual share is that of about this many calls. */
const MEMORY = 24;
const MAX_SHARE = 0.95;

/**
 * Tells an outage from a dependency that fails some of its calls. Calls are numbered as they are sent, and the run is
 * the faults that came after the newest call to be answered. Faults come back sooner than answers, so calls among them
 * that are still under way count against it.
 */
export class FaultRun {
  length = 0;
  #share = 0;
  #shareBefore = 0;
  #sent = 0;
  #newestAnswered = 0;
  #first = 0;
  #last = 0;
  #withdrawn = 0;
  #since = 0;

  /** How many faults in quick succession chance cannot explain. */
  get needed(): number {
    return Math.max(LEAST_FAULTS, this.#beyondChance);
  }

  get #beyondChance(): number {
    const share = Math.min(MAX_SHARE, this.length > 0 ? this.#shareBefore : this.#share);
    return Math.ceil(Math.log(CHANCE) / Math.log(share));
  }

  /** Gives the call's number. */
  sent(): number {
    return ++this.#sent;
  }

  /** The call ended, or went to wait, without showing anything. */
  withdraw(call: number): void {
    if (call === this.#sent) this.#sent--;
    else if (this.length > 0 && call > this.#first) this.#withdrawn++;
  }

  /** Says whether there is no run after this. An answer to a call from before the run does not end it. */
  answered(call: number): boolean {
    this.#share -= this.#share / MEMORY;
    if (call > this.#newestAnswered) this.#newestAnswered = call;
    if (call > this.#first) this.length = 0;
    return this.length === 0;
  }

  /** Says whether the run is now an outage. */
  failed(call: number, now: number): boolean {
    const shareBefore = this.#share;
    this.#share += (1 - this.#share) / MEMORY;
    if (call < this.#newestAnswered) return false;
    if (this.length++ === 0) {
      this.#first = this.#last = call;
      this.#withdrawn = 0;
      this.#since = now;
      this.#shareBefore = shareBefore;
    }
    this.#first = Math.min(this.#first, call);
    this.#last = Math.max(this.#last, call);
    const span = this.#last - this.#first + 1;
    const underWay = span - this.length - this.#withdrawn;
    const needed = Math.max(this.#beyondChance, now - this.#since < SLOW_MS ? LEAST_FAULTS : LEAST_SLOW_FAULTS);
    return this.length >= needed && underWay <= (span * (1 - this.#shareBefore)) / 5;
  }

  /** The run was a real outage, and so says nothing about the usual share of faults. */
  unlearn(): void {
    this.#share = Math.min(this.#share, this.#shareBefore);
  }

  /** Calls that were sent before now no longer count. */
  restart(): void {
    this.length = 0;
    this.#newestAnswered = ++this.#sent;
  }
}
