import { Baseline } from './baseline.js';
import { absorbed, Evidence, meanMs, mostLoad } from './evidence.js';
import { Knee } from './knee.js';
import type { Reading } from './round.js';

export const LEAST_ROOM = 100;
/** While nothing is wrong, the limit floats at this many times the load. */
const ROOM = 4;
const PROBATION_ROOM = 2.5;
/** From this slowdown on, a reading may be that of a queue. */
const SLOW = 1.5;
const CLEARLY_SLOW = 2;
/** From this one on, the load is kept from growing until the cause is known. */
const BRAKE = 2.2;
/** The same, when the load is far above the usual. */
const SURGE_BRAKE = 1.7;
const LEAST_BRAKE = 4;
const UNPROVEN_MS = 4_000;

// These are in calls' times.
/** For this long after a hold, a slowdown is taken for its return. */
const WARY = 50;
/** For this long after the latency was accepted as the dependency's own, a queue shows that it was not. */
const PROBATION = 20;
/** Latency that has been high for this long, with nothing held back and no sign of a queue, is the dependency's own. */
const SETTLED = 30;

/** Finds a concurrency limit from readings of latency and load. */
export class Estimator {
  baseline = new Baseline();
  /** The last reading's. */
  slowdown = 1;
  #room = LEAST_ROOM;
  /** Set while calls are held back. */
  #knee: Knee | undefined;
  /** Whether the latency was seen to follow the load. */
  #sure = false;
  #evidence: Evidence | undefined;
  /** Set while calls are slower than usual and it is not yet known why. */
  #brake: { readonly load: number; readonly ms: number; limit: number } | undefined;
  /** Whether the last baseline on probation was given up. */
  #reverted = false;
  #relieved = false;
  #heldSince = -Infinity;
  #answeredAt = -Infinity;
  #heldAt = -Infinity;
  /** Set while a higher latency, `ms`, is taken for the baseline in place of an `earlier` one. */
  #probation: { readonly earlier: Baseline; readonly ms: number; readonly until: number; strikes: number } | undefined;
  /** The limit while most calls time out. */
  #starved: number | undefined;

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
    return this.saturated && (this.#relieved || now - this.#heldSince > Math.max(UNPROVEN_MS, 3 * this.latencyMs));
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
    if (ms <= 2 * this.baseline.callMs) this.#starved = undefined;
  }

  /**
   * A reading comes only when its calls have ended, and by then a queue can be long. So the load stops growing as soon
   * as calls are `overdueMs` late, and from then on grows only with the root of that.
   */
  watch(overdueMs: number, load: number): void {
    if (this.holding) return;
    const { baseline } = this;
    if (baseline.slowdownOf(overdueMs) < (load > 3 * baseline.load + LEAST_BRAKE ? SURGE_BRAKE : BRAKE)) return;
    this.#brake ??= { load: Math.max(load, LEAST_BRAKE), ms: overdueMs, limit: 0 };
    const brake = this.#brake;
    if (!this.#evidence || brake.limit === 0)
      brake.limit = Math.max(brake.limit, brake.load * Math.sqrt(overdueMs / brake.ms));
  }

  widen(): void {
    this.#room *= 2;
  }

  /** Says whether a trial begins. */
  beginTrial(now: number, wallTime: number): boolean {
    return this.#starved === undefined && !!this.#knee?.beginTrial(now, wallTime, this.baseline.callMs, this.#sure);
  }

  read(reading: Reading, now: number, load: number): void {
    const { baseline } = this;
    if (reading.cutShort) {
      // Answers that grew slower until they timed out were in a queue.
      const queued = !!this.#evidence && this.#answeredAt > reading.at + 0.6 * reading.ms;
      if (queued && !this.#knee) this.#hold(reading, now, true);
      this.#sure ||= queued;
      this.#starved = Math.min(this.limit, reading.load / (queued ? 8 : 4));
      if (!queued) this.#evidence = this.#brake = undefined;
      this.#heldAt = now;
      return;
    }
    if (this.#knee?.trial) {
      this.#whileTrying(this.#knee, reading, now);
      return;
    }
    // Calls are answered again, if slowly, and the limit can be found from here.
    if (this.#starved !== undefined && reading.load <= 2 * this.#starved + 1) {
      this.#starved = undefined;
      this.#knee ??= new Knee();
    }
    this.slowdown = Math.max(1, baseline.slowdownOf(reading.ms));
    if (this.slowdown < (this.#sure ? CLEARLY_SLOW : SLOW)) baseline.learnSpread(reading);
    if (this.slowdown >= SLOW) this.#evidence ??= new Evidence(baseline);
    this.#evidence?.add(reading);
    if (this.#failsProbation(reading)) {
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
      baseline.follow(reading);
      this.#float(reading.load);
      return;
    }
    const { readings } = evidence;
    const slowTwice = readings.length >= 2 && this.slowdown >= SLOW;
    const sure =
      (this.slowdown >= CLEARLY_SLOW && evidence.showsQueue) ||
      (slowTwice && now - this.#heldAt < WARY * baseline.callMs);
    const suspect =
      slowTwice && evidence.hint === 'queue' && (readings.length >= 3 || reading.ms > 1.1 * (before as Reading).ms);
    if (!sure && evidence.showsNone) this.#accept(readings, now);
    else if (sure || suspect) this.#hold(reading, now, sure);
    else if (evidence.spanMs > SETTLED * this.latencyMs) this.#accept(readings, now);
    else {
      this.#float(reading.load);
      this.watch(reading.ms, load);
      if (this.#brake) this.#brake.limit = 1.7 * mostLoad(readings) + 2;
    }
  }

  /** Other processes can keep a queue steady. If the latency rises as the load is let in, that is what it was. */
  #failsProbation({ at, ms, calls, spread }: Reading): boolean {
    if (this.#probation && at > this.#probation.until) this.#probation = undefined;
    const rise = (this.#knee ? 2 : 1.3) * (1 + (2 * this.baseline.spread) / Math.sqrt(calls));
    const probation = this.#probation;
    if (!probation) return false;
    const usual = probation.earlier.spread;
    probation.strikes = ms > rise * probation.ms && (spread < 0.7 * usual || usual < 0.3) ? probation.strikes + 1 : 0;
    return probation.strikes >= 2;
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
    this.#relieved ||= this.#sure && this.slowdown < 2.5 && !this.#probation;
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
    const room = this.#probation ? PROBATION_ROOM * load + LEAST_BRAKE : Math.max(LEAST_ROOM, ROOM * load);
    this.#room = room > this.#room ? room : this.#room + (room - this.#room) / 16;
  }

  /** The latency is the dependency's own. */
  #accept(readings: readonly Reading[], now: number): void {
    this.#tryBaseline(meanMs(readings.length > 2 ? readings.slice(1) : readings), now);
    this.#heldAt = -Infinity;
    this.#release();
    this.#room = 0;
    this.#float(mostLoad(readings));
  }

  #tryBaseline(ms: number, now: number): void {
    this.#probation = {
      earlier: this.#probation?.earlier ?? this.baseline,
      ms,
      until: now + PROBATION * ms,
      strikes: 0,
    };
    this.baseline = this.baseline.movedTo(ms);
    // Slower work can be too much for the dependency as well, and a queue then disproves nothing.
    if (this.#evidence?.provesSlowerWork(this.#reverted))
      this.#probation = { ...this.#probation, earlier: this.baseline };
    this.#reverted = false;
    this.#relieved = false;
    this.#heldSince = now;
    this.slowdown = 1;
  }

  #release(): void {
    this.#knee = this.#evidence = this.#brake = undefined;
    this.#sure = false;
  }
}
