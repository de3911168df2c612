import type { Meter } from './meter.js';
import { amountOf, type Limit } from './options.js';
import { TokenBucket } from './token-bucket.js';
import { Window } from './window.js';

/** How one limit stands for the next caller. */
export interface Standing {
  readonly limit: Limit;
  readonly tokens: number;
  /** Until there is a whole token more. */
  readonly moreInMs: number;
}

/** A policy that can tell how the limits of a partition stand. */
export interface Metered {
  standings(partition: string | undefined): readonly Standing[];
}

export function standingsOf(members: readonly object[], partition: string | undefined): readonly Standing[] {
  let all: readonly Standing[] = [];
  for (const member of members) {
    const own = (member as Partial<Metered>).standings?.(partition);
    if (own) all = all.length > 0 ? all.concat(own) : own;
  }
  return all;
}

/** Keeps what has been spent of `earlier`. */
function meterFor({ rate, perMs, burst }: Limit, earlier: Meter | undefined, now: number): Meter {
  if (burst && earlier instanceof TokenBucket) earlier.resize(rate / perMs, burst, now);
  else if (!burst && earlier instanceof Window) earlier.resize(rate, perMs, now);
  else {
    const meter = burst ? new TokenBucket(rate / perMs, burst) : new Window(rate, perMs);
    if (earlier) meter.overdraw(Math.min(meter.size, earlier.size - earlier.tokens(now) || 0), now);
    return meter;
  }
  return earlier;
}

/** Limits that are taken together. */
export class Quota {
  readonly limits: readonly Limit[];
  /** One for each limit. */
  readonly #meters: readonly Meter[];
  /** Among thousands of partitions, each step from one object to the next is a miss in the processor's cache. */
  readonly #first: Meter;

  /** It takes over the state of the limits of `earlier` that have the same names. */
  constructor(limits: readonly Limit[], earlier?: Quota, now = 0) {
    this.limits = limits;
    this.#meters = limits.map((limit) => meterFor(limit, earlier?.meterOf(limit.name), now));
    this.#first = this.#meters[0] as Meter;
  }

  tokens(now: number, index = 0): number {
    return Math.max(0, this.#meter(index).tokens(now));
  }

  busy(now: number): boolean {
    return this.#meters.some((meter) => meter.waitMs(meter.size, now) > 0);
  }

  fullAt(now: number): number {
    return this.#meters.reduce((latest, meter) => Math.max(latest, meter.fullAt(now)), -Infinity);
  }

  waitMs(cost: number, now: number): number {
    let longest = 0;
    for (let index = 0; index < this.limits.length; index++) {
      const amount = this.#amount(index, cost);
      if (amount > 0) longest = Math.max(longest, this.#meter(index).waitMs(amount, now));
    }
    return longest;
  }

  /** The limit that a call would wait for longest. */
  slowest(cost: number, now: number): Limit {
    const waits = this.#meters.map((meter, index) => meter.waitMs(this.#amount(index, cost), now));
    return this.limits[waits.indexOf(Math.max(...waits))] as Limit;
  }

  take(cost: number, now: number): void {
    for (let index = 0; index < this.limits.length; index++) this.#meter(index).take(this.#amount(index, cost), now);
  }

  /** Adds to what was taken at `takenAt`, or with amounts below 0 gives some of it back. */
  correct(cost: number, calls: number, takenAt: number, now: number): void {
    for (const [index, limit] of this.limits.entries()) {
      const meter = this.#meter(index);
      const amount = limit.countsCalls ? calls : cost;
      meter.tokens(now);
      if (amount > 0) meter.overdraw(amount, now);
      else if (amount < 0) meter.giveBack(-amount, takenAt);
    }
  }

  /** Notes calls that were admitted elsewhere. A bucket is emptied at most, since its debt would have no end. */
  spend(cost: number, calls: number, now: number): void {
    for (const [index, limit] of this.limits.entries()) {
      const meter = this.#meter(index);
      const amount = limit.countsCalls ? calls : cost;
      meter.overdraw(limit.burst ? Math.max(0, Math.min(amount, meter.tokens(now))) : amount, now);
    }
  }

  /** For each limit. */
  debts(now: number, parts = Infinity): number[][] {
    return this.#meters.map((meter) => meter.debts(now, parts));
  }

  owe(debts: readonly (readonly number[])[]): this {
    for (const [index, meter] of this.#meters.entries()) {
      const pairs = debts[index] ?? [];
      for (let at = 0; at < pairs.length; at += 2) meter.owe(pairs[at + 1] as number, pairs[at] as number);
    }
    return this;
  }

  standings(now: number): Standing[] {
    return this.limits.map((limit, index) => {
      const meter = this.#meter(index);
      // A whole call fits into an unused rate under 1.
      const tokens = meter.waitMs(1, now) > 0 ? 0 : Math.max(1, Math.floor(meter.tokens(now) + 1e-9));
      return { limit, tokens, moreInMs: meter.waitMs(Math.min(tokens + 1, meter.size), now) };
    });
  }

  #meter(index: number): Meter {
    return index === 0 ? this.#first : (this.#meters[index] as Meter);
  }

  private meterOf(name: string | undefined): Meter | undefined {
    return this.#meters[this.limits.findIndex((limit) => limit.name === name)];
  }

  #amount(index: number, cost: number): number {
    return amountOf(this.limits[index] as Limit, cost);
  }
}
