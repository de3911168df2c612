import { check, checkOptions } from '../options.js';
import { finiteNonNegative, integer, nonNegative } from '../rules.js';
import type { AsyncContext } from '../runtime/async-context.js';
import { type Clock, sleep, type Timer } from '../runtime/clock.js';
import { captureContext, host, onWorkerd } from '../runtime/host.js';
import { seededRandom } from '../runtime/random.js';
import { type Scheduled, TimerHeap } from './timer-heap.js';

/** The options of `VirtualClock`. */
export interface VirtualClockOptions {
  /** The same seed gives the same jitter. Default: 1. */
  readonly seed?: number | undefined;
  /** What `wallTime()` gives at the start, in milliseconds since 1970. Default: the start of 2000, UTC. */
  readonly wallTime?: number | undefined;
}

interface VirtualTimer extends Scheduled, Timer {
  readonly callback: () => void;
  readonly context: AsyncContext;
}

// Taken at load, so that a test framework's fake timers cannot stall the clock.
// workerd has no `MessageChannel` that waits for a turn.
const immediate: ((callback: () => void) => unknown) | undefined = onWorkerd
  ? setTimeout
  : host?.getBuiltinModule?.('timers').setImmediate;

/** Resolves once every promise that can settle without time passing has. */
function drain(): Promise<void> {
  return new Promise((resolve) => {
    if (immediate) immediate(resolve);
    else {
      const { port1, port2 } = new MessageChannel();
      port1.onmessage = () => resolve(port1.close());
      port2.postMessage(undefined);
    }
  });
}

/**
 * A clock whose time moves only when a test says so. Give it to each policy as `clock`.
 * @example
 * const clock = new VirtualClock();
 * const call = retry({ delay: 1_000, clock }).execute(work);
 * await clock.advance(1_000);
 */
export class VirtualClock implements Clock {
  readonly random: () => number;
  readonly #wallStart: number;
  readonly #timers = new TimerHeap<VirtualTimer>();
  #now = 0;
  #timersSet = 0;

  constructor(options: VirtualClockOptions = {}) {
    checkOptions('VirtualClock', options, {
      seed: integer,
      wallTime: finiteNonNegative,
    });
    this.random = seededRandom(options.seed ?? 1);
    this.#wallStart = options.wallTime ?? Date.UTC(2000, 0, 1);
  }

  /** Timers that have neither fired nor been cancelled. */
  get pendingTimers(): number {
    return this.#timers.size;
  }

  now(): number {
    return this.#now;
  }

  wallTime(): number {
    return this.#wallStart + this.#now;
  }

  setTimer(ms: number, callback: () => void): Timer {
    check('VirtualClock', 'ms', ms, nonNegative);
    const timer: VirtualTimer = {
      // A wait too short to show in the sum would otherwise never pass.
      dueAt: this.#now + (ms && Math.max(ms, this.#now * Number.EPSILON)),
      order: this.#timersSet++,
      index: -1,
      callback,
      context: captureContext(),
      cancel: () => this.#timers.remove(timer),
    };
    if (ms < Infinity) this.#timers.add(timer);
    return timer;
  }

  /** A turn takes a millisecond, so that time passes even during endless retries without a wait. */
  nextTurn(callback: () => void): void {
    this.setTimer(1, callback);
  }

  /** Resolves after `ms` of virtual time, or rejects with the signal's reason if it aborts first. */
  sleep(ms: number, signal?: AbortSignal): Promise<void> {
    return sleep(this, ms, signal);
  }

  /** Moves time on. Timers fire in order, and what each sets off runs before the next. */
  async advance(ms: number): Promise<void> {
    check('VirtualClock', 'ms', ms, finiteNonNegative);
    const end = this.#now + ms;
    await this.#fireUntil(end, Infinity);
    this.#now = Math.max(this.#now, end);
  }

  /**
   * Moves time on until no timer is left.
   * @throws {Error} After `maxTimers`, taken as a sign of something that never stops.
   */
  async runAll(maxTimers = 100_000): Promise<void> {
    await this.#fireUntil(Infinity, maxTimers);
  }

  protected settle(): Promise<void> {
    return drain();
  }

  async #fireUntil(end: number, maxTimers: number): Promise<void> {
    for (let fired = 0; ; fired++) {
      await this.settle();
      const timer = this.#timers.first;
      if (!timer || timer.dueAt > end) return;
      if (fired >= maxTimers) throw new Error(`VirtualClock: still busy after ${maxTimers} timers`);
      this.#timers.remove(timer);
      this.#now = Math.max(this.#now, timer.dueAt);
      timer.context.runInAsyncScope(timer.callback);
    }
  }
}
