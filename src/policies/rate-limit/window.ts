import type { Meter } from './meter.js';

/** Calls less than this part of a period apart share an entry. That bounds the log, and costs at most 0.5% of the rate. */
export const SLOTS = 200;

// An entry is the amount that was taken between two moments. All of it counts until a period after the second. It is
// three numbers in a row: an object would take four times the room, in each of many partitions.
const FROM = 0;
const LAST = 1;
const AMOUNT = 2;
const ENTRY = 3;

/** The arithmetic of a strict quota: what is taken counts for one period, and then comes back. */
export class Window implements Meter {
  size: number;
  #spanMs: number;
  #log: number[] = [];
  /** Where the oldest entry that has not expired begins. */
  #first = 0;
  #used = 0;
  #seenAt = -Infinity;

  constructor(size: number, spanMs: number) {
    this.size = size;
    this.#spanMs = spanMs;
  }

  tokens(now: number): number {
    if (now < this.#seenAt) this.#rewind(this.#seenAt - now);
    this.#seenAt = now;
    while (this.#first < this.#log.length && this.#endOf(this.#first) <= now) this.#expireOldest();
    return this.size - this.#used;
  }

  /** An amount above the size needs all of it. */
  waitMs(amount: number, now: number): number {
    // Without the margin, ten costs of 0.1 might not fit into 1.
    let missing = Math.min(amount, this.size) - this.tokens(now) - this.size * 1e-12;
    if (!(missing > 0)) return 0;
    for (let entry = this.#first; entry < this.#log.length; entry += ENTRY) {
      missing -= this.#at(entry + AMOUNT);
      if (missing <= 0) return this.#endOf(entry) - now;
    }
    return this.fullAt(now) - now;
  }

  fullAt(now: number): number {
    return this.#log.length > 0 ? Math.max(now, this.#endOf(this.#log.length - ENTRY)) : now;
  }

  /** An amount above the size, as a call is at a rate under 1, counts for as many periods as it is worth. */
  take(amount: number, now: number): void {
    if (now !== this.#seenAt) this.tokens(now);
    this.#book(amount, now, amount > this.size ? now + (amount / this.size - 1) * this.#spanMs : now);
  }

  overdraw(amount: number, now: number): void {
    this.tokens(now);
    this.#book(amount, now, now);
  }

  /** Only into the entry that it was taken in. Once that has expired, a refund would be counted twice. */
  giveBack(amount: number, takenAt: number): void {
    let entry = this.#log.length - ENTRY;
    while (entry >= this.#first && this.#at(entry + FROM) > takenAt) entry -= ENTRY;
    if (entry < this.#first || this.#at(entry + LAST) < takenAt) return;
    this.#add(entry, -amount);
    if (this.#at(entry + AMOUNT) > 0) return;
    this.#log.splice(entry, ENTRY);
    this.#tidy();
  }

  debts(now: number, parts: number): number[] {
    this.tokens(now);
    const debts: number[] = [];
    let previous: number | undefined;
    for (let entry = this.#first; entry < this.#log.length; entry += ENTRY) {
      const last = this.#at(entry + LAST);
      // On a fixed grid, so that a debt moves no further however often it is noted and taken on again.
      const part = parts < Infinity ? Math.floor((last * parts) / this.#spanMs) : last;
      const merged = part === previous ? (debts.splice(-2)[1] as number) : 0;
      debts.push(last, this.#at(entry + AMOUNT) + merged);
      previous = part;
    }
    return debts;
  }

  owe(amount: number, takenAt: number): void {
    this.#open(takenAt, takenAt, amount);
  }

  resize(size: number, spanMs: number, now: number): void {
    this.tokens(now);
    this.size = size;
    this.#spanMs = spanMs;
  }

  #at(index: number): number {
    return this.#log[index] as number;
  }

  #endOf(entry: number): number {
    return this.#at(entry + LAST) + this.#spanMs;
  }

  #book(amount: number, now: number, last: number): void {
    if (amount === 0 || this.size === Infinity) return;
    const newest = this.#log.length - ENTRY;
    if (newest >= 0 && (now <= this.#at(newest + LAST) || now - this.#at(newest + FROM) < this.#spanMs / SLOTS)) {
      this.#add(newest, amount);
      if (last > this.#at(newest + LAST)) this.#log[newest + LAST] = last;
    } else this.#open(now, last, amount);
  }

  #open(from: number, last: number, amount: number): void {
    this.#used += amount;
    if (this.#log.length > 0) this.#log.push(from, last, amount);
    // A push would leave room for sixteen more.
    else this.#log = [from, last, amount];
  }

  #add(entry: number, amount: number): void {
    this.#log[entry + AMOUNT] = this.#at(entry + AMOUNT) + amount;
    this.#used += amount;
  }

  #expireOldest(): void {
    const amount = this.#at(this.#first + AMOUNT);
    const exact = Number.isSafeInteger(amount) && Number.isSafeInteger(this.#used);
    this.#first += ENTRY;
    if (exact && 4 * this.#first < this.#log.length) this.#used -= amount;
    else this.#tidy();
  }

  /** Drops what has expired, and adds up anew, so that no rounding error outlives its entry. */
  #tidy(): void {
    const log = this.#log;
    let used = 0;
    log.splice(0, this.#first);
    for (let entry = 0; entry < log.length; entry += ENTRY) used += this.#at(entry + AMOUNT);
    this.#first = 0;
    this.#used = used;
  }

  /** Time runs backwards only when a test swaps its clock. */
  #rewind(ms: number): void {
    this.#log = this.#log.map((number, index) => (index % ENTRY === AMOUNT ? number : number - ms));
  }
}
