import { Baseline } from './baseline.js';
import { Brake } from './brake.js';
import { absorbed, Evidence, meanMs, mostLoad } from './evidence.js';
import { Knee } from './knee.js';
import { Probation } from './probation.js';
import type { Reading } from './round.js';

const LEAST_ROOM = 100;
/** While nothing is wrong, the limit floats at this many times the load; at fewer while a new baseline is in doubt. */
const [ROOM, PROBATION_ROOM] = [4, 2.5];
/** From the first slowdown on a reading may be that of a queue, and from the second it is beyond noise. */
const [SLOW, CLEARLY_SLOW] = [1.5, 2];
/** Below this slowdown, holding back has helped. If it does not, calls are shed only after so long. */
const [RELIEF, UNRELIEVED_MS] = [2.5, 4_000];
/** For this many calls' time after a hold, a slowdown is taken for its return. */
const WARY = 50;
/** Latency that has been high for this many calls' time, with no sign of a queue, is the dependency's own. */
const SETTLED = 30;

/**
 * Finds a concurrency limit from readings of latency and load. It floats far above the load until calls slow down.
 * Then it brakes and gathers evidence, which either shows a queue, and it holds calls at the knee, or shows none, and
 * the new latency becomes the baseline.
 */
export class Estimator {
  baseline = new Baseline();
  /** The last reading's. */
  slowdown = 1;
  #room = LEAST_ROOM;
  #brake: Brake | undefined;
  /** Whether the slowdown began with a silence. */
  #hushed = false;
  #evidence: Evidence | undefined;
  /** Set while calls are held back. */
  #knee: Knee | undefined;
  /** Whether the latency was seen to follow the load, and whether it has come down since. */
  #sure = false;
  #relieved = false;
  /** The limit while calls time out. */
  #starved: number | undefined;
  #probation: Probation | undefined;
  /** Whether the last baseline on probation was given up. */
  #reverted = false;
  #heldSince = -Infinity;
  #heldAt = -Infinity;
  #answeredAt = -Infinity;

  get limit(): number {
    return this.#starved ?? this.#knee?.limit ?? Math.min(this.#room, this.#brake?.limit ?? Infinity);
  }

  get holding(): boolean {
    return !!this.#knee || this.#starved !== undefined;
  }

  /** Whether it is known that sending more would bring no more answers. */
  get saturated(): boolean {
    return this.#sure || this.#starved !== undefined;
  }

  /** Whether that is beyond doubt: holding back has helped, or has gone on for long. */
  provenAt(now: number): boolean {
    return this.saturated && (this.#relieved || now - this.#heldSince > Math.max(UNRELIEVED_MS, 3 * this.latencyMs));
  }

  /** Whether nothing speaks against sending more. */
  get calm(): boolean {
    return !this.holding && !this.#brake && !this.#probation;
  }

  get latencyMs(): number {
    return this.slowdown * this.baseline.callMs;
  }

  answered(ms: number, now: number): void {
    this.#answeredAt = now;
    this.baseline.answered(ms);
    // Any answer ends a hang, but only a prompt one a queue.
    if (!this.#sure || ms <= 2 * this.baseline.callMs) this.#starved = undefined;
  }

  /** The oldest calls that are not read yet have taken `overdueMs` so far. */
  watch(overdueMs: number, load: number): void {
    if (this.holding || this.#hushed) return;
    this.#brake ??= Brake.for(overdueMs, load, this.baseline);
    this.#brake?.overdue(overdueMs);
  }

  /** Nothing is being answered. A queue keeps answering, so this is a hang or much slower work, and no brake helps. */
  hush(): void {
    if (this.#evidence) return;
    this.#brake = undefined;
    this.#hushed = true;
  }

  /** Lets go of any hold, and keeps the baseline. */
  forget(): void {
    this.#release();
    this.#starved = this.#probation = undefined;
    this.#room = Math.max(this.#room, LEAST_ROOM);
    this.slowdown = 1;
  }

  widen(): void {
    this.#room *= 2;
  }

  /** Says whether a trial begins. */
  beginTrial(now: number, wallTime: number): boolean {
    return this.#starved === undefined && !!this.#knee?.beginTrial(now, wallTime, this.baseline.callMs, this.#sure);
  }

  read(reading: Reading, now: number, load: number): void {
    if (reading.cutShort) this.#timedOut(reading, now);
    else if (this.#knee?.trial) this.#whileTrying(this.#knee, reading, now);
    else this.#weigh(reading, now, load);
  }

  #timedOut(reading: Reading, now: number): void {
    // Answers that grew slower until they timed out were in a queue. Otherwise the dependency hangs.
    const queued = !!this.#evidence && this.#answeredAt > reading.at + 0.6 * reading.ms;
    if (queued && !this.#knee) this.#hold(reading, now, true);
    this.#sure ||= queued;
    this.#starved = Math.min(this.limit, reading.load / (queued ? 8 : 4));
    if (!queued) this.#evidence = this.#brake = undefined;
    this.#heldAt = now;
  }

  #weigh(reading: Reading, now: number, load: number): void {
    const { baseline } = this;
    // Calls are answered again, if slowly, and the limit can be found from here.
    if (this.#starved !== undefined && reading.load <= 2 * this.#starved + 1) {
      this.#starved = undefined;
      this.#knee ??= new Knee();
    }
    this.slowdown = Math.max(1, baseline.slowdownOf(reading.ms));
    if (this.slowdown < (this.#sure ? CLEARLY_SLOW : SLOW)) baseline.learnSpread(reading);
    if (this.slowdown >= SLOW) this.#evidence ??= new Evidence(baseline);
    this.#evidence?.add(reading);
    if (this.#probation && reading.at > this.#probation.until) this.#probation = undefined;
    if (this.#probation?.fails(reading, !!this.#knee)) {
      this.#evidence = undefined;
      this.#hold(reading, now, true);
    } else if (this.#knee) this.#whileHolding(this.#knee, reading, now);
    else this.#whileFloating(reading, now, load);
  }

  #whileFloating(reading: Reading, now: number, load: number): void {
    const { baseline } = this;
    const evidence = this.#evidence;
    const [before] = evidence?.readings.slice(-2) ?? [];
    if (!evidence || (this.slowdown < SLOW && baseline.slowdownOf(meanMs([before as Reading, reading])) < SLOW)) {
      this.#evidence = this.#brake = undefined;
      this.#hushed = false;
      baseline.follow(reading);
      this.#float(Math.max(reading.load, load / 2));
      return;
    }
    const { readings } = evidence;
    const slowTwice = readings.length >= 2 && this.slowdown >= SLOW;
    const sure =
      (this.slowdown >= CLEARLY_SLOW && evidence.showsQueue) ||
      (slowTwice && now - this.#heldAt < WARY * baseline.callMs);
    const rising = reading.ms > 1.1 * (before as Reading).ms && reading.ms > 1.25 * (readings[0] as Reading).ms;
    const suspect = slowTwice && evidence.hint === 'queue' && ((readings.length >= 3 && reading.pressed) || rising);
    if (!sure && evidence.showsNone) this.#accept(readings, now, load);
    else if (sure || suspect) this.#hold(reading, now, sure);
    else if (evidence.spanMs > SETTLED * this.latencyMs) this.#accept(readings, now, load);
    else {
      this.#float(reading.load);
      this.watch(reading.ms, load);
      this.#brake?.read(mostLoad(readings));
    }
  }

  #whileTrying(knee: Knee, reading: Reading, now: number): void {
    const rise = knee.trial?.rise;
    const readings = knee.continueTrial(reading);
    if (!readings) return;
    if (!rise) this.baseline.correct(reading, reading.load < 0.8 * knee.load);
    else if (absorbed(knee, readings, this.baseline)) this.#accept(readings, now);
  }

  #hold(reading: Reading, now: number, sure: boolean): void {
    if (sure) this.#confirm(reading);
    this.#relieved = false;
    this.#heldSince = now;
    this.#knee = new Knee();
    this.#brake = undefined;
    this.#whileHolding(this.#knee, reading, now);
  }

  #whileHolding(knee: Knee, reading: Reading, now: number): void {
    const evidence = this.#evidence;
    this.#heldAt = now;
    if (evidence && !this.#sure && evidence.showsQueue) this.#confirm(reading);
    else if (evidence && ((!this.#sure && evidence.showsNone) || evidence.showsSlowerWork)) {
      this.#accept(evidence.readings, now);
      return;
    }
    this.#relieved ||= this.#sure && this.slowdown < RELIEF && !this.#probation;
    const heavier = evidence?.unrelieved();
    if (heavier) {
      this.#tryBaseline(meanMs(heavier), now);
      knee.restart(mostLoad(heavier));
    } else knee.follow(reading, this.slowdown, this.baseline, this.#sure);
    if (heavier || (this.#sure && this.slowdown < SLOW)) this.#evidence = undefined;
    if (!knee.idle) return;
    this.#release();
    this.#float(reading.load);
  }

  /** There is a queue. If the latency was lately accepted as the dependency's own, that was a mistake. */
  #confirm({ ms }: Reading): void {
    this.#reverted ||= !!this.#probation;
    this.baseline = this.#probation?.earlier ?? this.baseline;
    this.#probation = undefined;
    this.#sure = true;
    this.slowdown = Math.max(1, this.baseline.slowdownOf(ms));
  }

  #float(load: number): void {
    const room = this.#probation ? PROBATION_ROOM * load + 4 : Math.max(LEAST_ROOM, ROOM * load);
    this.#room = room > this.#room ? room : this.#room + (room - this.#room) / 16;
  }

  /** The latency is the dependency's own. */
  #accept(readings: readonly Reading[], now: number, load = 0): void {
    this.#tryBaseline(meanMs(readings.length > 2 ? readings.slice(1) : readings), now);
    this.#heldAt = -Infinity;
    this.#release();
    this.#room = 0;
    this.#float(Math.max(load, mostLoad(readings)));
  }

  #tryBaseline(ms: number, now: number): void {
    const earlier = this.#probation?.earlier ?? this.baseline;
    this.baseline = this.baseline.movedTo(ms);
    // Slower work can be too much for the dependency as well, and a queue then disproves nothing.
    const final = this.#evidence?.provesSlowerWork(this.#reverted);
    this.#probation = new Probation(final ? this.baseline : earlier, ms, now);
    this.#reverted = false;
    this.#relieved = false;
    this.#heldSince = now;
    this.slowdown = 1;
  }

  #release(): void {
    this.#knee = this.#evidence = this.#brake = undefined;
    this.#sure = this.#hushed = false;
  }
}
