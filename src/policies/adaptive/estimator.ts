import { Baseline } from './baseline.js';
import type { Reading } from './round.js';
import { followsLoad, heaviest, ignoresLoad, meanMs, plateauOf } from './trend.js';

export const LEAST_ROOM = 100;
/** While nothing is wrong, the limit floats at this many times the load. */
const ROOM = 4;
/** From this slowdown on, a reading may be that of a queue. */
const SLOW = 1.5;
const REMEMBERED = 24;

/** The limit for a dependency that serves `knee` calls at once. The root gives small shares of it a larger part. */
const limitFor = (knee: number): number => 1.25 * knee + 0.7 * Math.sqrt(knee);

export class Estimator {
  limit = LEAST_ROOM;
  /** Whether it has found a queue at the dependency. */
  holding = false;
  /** The last reading's. */
  slowdown = 1;
  readonly baseline = new Baseline();
  #slow: Reading[] = [];
  #knee = 0;
  #easySince = Infinity;
  #unpressedSince = Infinity;
  #heldAt = -Infinity;
  #beat = 0;
  #dipAt: number | undefined;
  #limitBeforeSilence: number | undefined;

  get latencyMs(): number {
    return this.slowdown * this.baseline.callMs;
  }

  get calm(): boolean {
    return !this.holding && this.#slow.length === 0;
  }

  answered(ms: number): void {
    if (this.calm || this.baseline.callMs === 0) this.baseline.answered(ms);
    if (this.#limitBeforeSilence === undefined || ms > 2 * this.baseline.callMs) return;
    this.limit = Math.max(this.limit, this.#limitBeforeSilence);
    this.#limitBeforeSilence = undefined;
  }

  /** Calls have been waiting, and nothing speaks against sending more. */
  widen(): void {
    this.limit *= 2;
  }

  /** Says whether a dip begins. */
  dip(now: number, wallTime: number): boolean {
    const periodMs = 2 ** Math.ceil(Math.log2(Math.max(2_000, 48 * this.baseline.callMs)));
    const beat = Math.floor(wallTime / periodMs) * periodMs;
    const due = beat > this.#beat && wallTime - beat < periodMs / 16 && this.#limitBeforeSilence === undefined;
    this.#beat = Math.max(this.#beat, beat);
    if (!due || this.#dipAt !== undefined || this.#easySince < Infinity) return false;
    this.#dipAt = now;
    this.limit = Math.min(this.limit, 0.8 * this.#knee);
    return true;
  }

  read(reading: Reading, now: number): void {
    const { baseline } = this;
    if (reading.cutShort) {
      this.#timedOut(reading, now);
      return;
    }
    if (this.#dipAt !== undefined) {
      if (reading.at < this.#dipAt) return;
      this.#dipAt = undefined;
      baseline.correct(reading);
      this.limit = limitFor(this.#knee);
      this.#slow = [];
      return;
    }
    this.slowdown = Math.max(1, baseline.slowdownOf(reading.ms));
    if (this.slowdown < SLOW) this.#slow = [];
    else if (this.#slow.push(reading) > REMEMBERED) this.#slow.splice(2, 1);

    const plateau = plateauOf(this.#slow);
    if (ignoresLoad(plateau)) this.#accept(plateau);
    else if (this.holding) this.#hold(reading, now);
    else if (this.slowdown < SLOW) {
      baseline.follow(reading);
      this.#float(reading.load);
    } else if (this.#showsQueue(reading, now)) {
      this.holding = true;
      this.#knee = 0;
      this.#hold(reading, now);
    } else if (plateau.length >= 4 && reading.at - (plateau[0] as Reading).at > 20 * this.latencyMs)
      this.#accept(plateau);
    else if (!reading.pressed) this.#float(reading.load);
  }

  #showsQueue(reading: Reading, now: number): boolean {
    const slow = this.#slow;
    if (followsLoad(slow)) return true;
    if (slow.length >= 3 && reading.pressed) return true;
    if (slow.length < 2) return false;
    if (now - this.#heldAt < 50 * this.baseline.callMs) return true;
    const surge = 1.7 * this.baseline.perSecond;
    return slow.slice(-2).every(({ perSecond }) => perSecond > surge) && reading.ms > 1.2 * (slow.at(-2) as Reading).ms;
  }

  #float(load: number): void {
    const room = Math.max(LEAST_ROOM, ROOM * load);
    this.limit = room > this.limit ? room : this.limit + (room - this.limit) / 16;
  }

  #hold({ at, load, pressed, calls }: Reading, now: number): void {
    const { slowdown } = this;
    const { callMs } = this.baseline;
    this.#heldAt = now;
    this.#limitBeforeSilence = undefined;
    this.#easySince = slowdown < 1.15 ? Math.min(this.#easySince, at) : Infinity;
    this.#unpressedSince = !pressed && slowdown < SLOW ? Math.min(this.#unpressedSince, at) : Infinity;
    const knee = load / slowdown;
    const far = knee > 1.3 * this.#knee || knee < this.#knee / 1.5;
    this.#knee += (knee - this.#knee) * (far ? 1 : calls / (calls + 12));
    const haste = Math.min(2.5, 1 + Math.max(0, (at - this.#easySince) / callMs - 1) / 4);
    const limit = limitFor(this.#knee) * haste;
    this.limit = this.#easySince < Infinity ? Math.max(this.limit, limit) : limit;
    if (at - this.#unpressedSince < Math.max(500, 5 * callMs)) return;
    this.holding = false;
    this.#easySince = this.#unpressedSince = Infinity;
    this.#float(load);
  }

  #timedOut({ load }: Reading, now: number): void {
    this.#limitBeforeSilence ??= this.holding ? limitFor(this.#knee) : Math.min(this.limit, LEAST_ROOM);
    this.holding = true;
    this.#heldAt = now;
    this.#dipAt = undefined;
    this.#slow = [];
    this.#easySince = this.#unpressedSince = Infinity;
    this.limit = Math.min(this.limit, load / 4);
  }

  /** The latency is the dependency's own. */
  #accept(plateau: readonly Reading[]): void {
    this.baseline.moveTo(meanMs(plateau));
    this.holding = false;
    this.slowdown = 1;
    this.#slow = [];
    this.#heldAt = -Infinity;
    this.#easySince = this.#unpressedSince = Infinity;
    this.#float(heaviest(plateau).load);
  }
}
