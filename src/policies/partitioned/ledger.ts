import type { Clock, Timer } from '../../engine/runtime/clock.js';
import { commonTimer } from '../../engine/runtime/common-timers.js';
import type { Member } from '../../engine/single-policy.js';

/** For each of a policy's limits, a few numbers. */
export type Debts = readonly (readonly number[])[];

/** A policy whose whole state at rest is what it has spent. */
export interface Debtor {
  /** When it will be as good as new, on its own clock. Unset while it holds more than its debts. */
  clearAt(now: number): number | undefined;
  debts(now: number): Debts;
  /** Takes on such debts, unless it has some of its own. */
  owe(debts: Debts): void;
  /** Set once it has been dropped: finds the policy in its place, to which a late `charge` must go. */
  heir: (() => unknown) | undefined;
}

export const isDebtor = (member: Member): member is Member & Debtor => 'owe' in member;

const double = new Float64Array(1);
const quarters = new Uint16Array(double.buffer);

/** Four characters for each number. An array would take 32 bytes more. */
function pack(numbers: readonly number[]): string {
  const all: number[] = [];
  for (const number of numbers) {
    double[0] = number;
    for (let index = 0; index < 4; index++) all.push(quarters[index] as number);
  }
  return String.fromCharCode(...all);
}

function numberAt(packed: string, position: number): number {
  for (let index = 0; index < 4; index++) quarters[index] = packed.charCodeAt(4 * position + index);
  return double[0] as number;
}

/** A debtor's place and the length of its debts, which is below this, share a number. */
const BASE = 2 ** 16;

export const SWEEP_MS = 1_000;
/** Entries that one sweep examines, which takes a few milliseconds. */
const SWEEP_ENTRIES = 50_000;
const MULTIPLIERS = [0x9e3779b1, 0x85ebca6b, 0xc2b2ae35, 0x27d4eb2f];

/** What is still owed by partitions whose policies were dropped. An entry goes once its debts have been cleared. */
export class Ledger {
  /** Packed: when all is cleared, and then the debts of each limit behind a number that says whose they are. */
  readonly #entries = new Map<string, string>();
  readonly #seeds = MULTIPLIERS.map(() => Math.random() * 2 ** 32);
  /** The debtors' clock, which in a test need not be the family's. */
  #clock: Clock | undefined;
  /** Set during a pass over the entries. */
  #cursor: Iterator<[string, string]> | undefined;
  /** No pass need begin before this. */
  #earliest = Infinity;
  #timer: Timer | undefined;
  #timerAt = Infinity;

  get size(): number {
    return this.#entries.size;
  }

  has(partition: string): boolean {
    return this.size > 0 && this.#entries.has(this.#keyOf(partition));
  }

  /** Notes the debts of the `holding` members, if that is all that they hold. */
  note(partition: string, members: readonly Member[], holding: readonly Member[]): boolean {
    if (this.size === 0) this.#clock = holding[0]?.clock;
    const clock = this.#clock as Clock;
    const now = clock.now();
    const numbers = [-Infinity];
    let clearAt = -Infinity;
    let debtor = 0;
    for (const member of members) {
      if (holding.includes(member)) {
        const ownAt = isDebtor(member) && member.clock === clock ? member.clearAt(now) : undefined;
        if (ownAt === undefined) return false;
        clearAt = Math.max(clearAt, ownAt);
        for (const debts of (member as Member & Debtor).debts(now))
          numbers.push(debtor * BASE + debts.length, ...debts);
      }
      if (isDebtor(member)) debtor++;
    }
    numbers[0] = clearAt;
    this.#entries.set(this.#keyOf(partition), pack(numbers));
    this.#earliest = Math.min(this.#earliest, clearAt);
    // So that sweeping keeps up however fast entries come.
    this.#sweepAt(clock, now, 2);
    return true;
  }

  /** Hands a partition's debts to the members that were built for it anew. */
  restore(partition: string, members: readonly Member[]): void {
    const key = this.#keyOf(partition);
    const packed = this.#entries.get(key) ?? '';
    this.#entries.delete(key);
    const owed: number[][][] = [];
    for (let position = 1; 4 * position < packed.length; ) {
      const whose = numberAt(packed, position++);
      const debts = Array.from({ length: whose % BASE }, () => numberAt(packed, position++));
      const debtor = Math.floor(whose / BASE);
      owed[debtor] = [...(owed[debtor] ?? []), debts];
    }
    for (const [debtor, member] of members.filter(isDebtor).entries()) member.owe(owed[debtor] ?? []);
  }

  /** Examines the next `count` entries, and drops those that are cleared. */
  sweep(count: number): void {
    if (this.#clock) this.#sweepAt(this.#clock, this.#clock.now(), count);
  }

  #sweepAt(clock: Clock, now: number, count: number): void {
    for (let left = count; left > 0 && (this.#cursor || this.#earliest <= now); left--) {
      if (!this.#cursor) this.#earliest = Infinity;
      this.#cursor ??= this.#entries.entries();
      const { done, value } = this.#cursor.next();
      if (done) this.#cursor = undefined;
      else this.#examine(value[0], value[1], now);
    }
    const dueAt = Math.max(now + SWEEP_MS, this.#cursor ? now : this.#earliest);
    if (dueAt < this.#timerAt) this.#schedule(clock, now, dueAt);
  }

  #examine(key: string, packed: string, now: number): void {
    const clearAt = numberAt(packed, 0);
    if (clearAt <= now) this.#entries.delete(key);
    else this.#earliest = Math.min(this.#earliest, clearAt);
  }

  #schedule(clock: Clock, now: number, dueAt: number): void {
    const due = (): void => {
      this.#timerAt = Infinity;
      this.sweep(SWEEP_ENTRIES);
    };
    this.#timer?.cancel();
    this.#timerAt = dueAt;
    this.#timer = commonTimer(clock, dueAt - now, due, true);
  }

  /** 128 seeded bits in eight characters. Clients choose the names, and a million long ones would fill the heap. */
  #keyOf(partition: string): string {
    const a = this.#hash(partition, 0);
    const b = this.#hash(partition, 1);
    const c = this.#hash(partition, 2);
    const d = this.#hash(partition, 3);
    return String.fromCharCode(a, a >>> 16, b, b >>> 16, c, c >>> 16, d, d >>> 16);
  }

  #hash(partition: string, lane: number): number {
    const multiplier = MULTIPLIERS[lane] as number;
    let hash = (this.#seeds[lane] as number) ^ partition.length;
    for (let index = 0; index < partition.length; index++) {
      hash = Math.imul(hash ^ partition.charCodeAt(index), multiplier);
      hash ^= hash >>> 15;
    }
    return hash;
  }
}
