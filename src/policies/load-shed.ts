import type { Description, Fields } from '../engine/description.js';
import { OverloadError } from '../engine/errors.js';
import type { Hooks, RejectEvent } from '../engine/events.js';
import type { Frame } from '../engine/frame.js';
import { callback, optional, span } from '../engine/rules.js';
import { systemClock } from '../engine/runtime/clock.js';
import { onWorkerd } from '../engine/runtime/host.js';
import { every } from '../engine/runtime/ticker.js';
import { SinglePolicy } from '../engine/single-policy.js';
import type { CommonOptions, Policy, Priority, Updatable } from '../engine/types.js';
import { duration } from '../engine/words.js';

/** The options of `loadShed`. */
export interface LoadShedOptions extends CommonOptions, Hooks<RejectEvent> {
  /** The event-loop delay at which `normal` calls are shed; `low` ones are at half of it, `high` ones at twice. */
  readonly maxDelayMs?: number | undefined;
}

/** The policy that `loadShed` returns. */
export interface LoadShedPolicy extends Policy<never, unknown, RejectEvent>, Updatable<LoadShedOptions> {
  /** The smoothed event-loop delay. It is measured only while calls come. */
  readonly delayMs: number;
}

const fields = {
  maxDelayMs: optional(span, 100),
  onReject: callback,
} satisfies Fields<LoadShedOptions>;

export const loadShedDescription: Description<LoadShedOptions, typeof fields> = {
  kind: 'loadShed',
  fields,
  traits: ({ maxDelayMs }) => ({ summary: `sheds as event-loop delay nears ${duration(maxDelayMs)}` }),
};

const TOLERANCE: Readonly<Record<Priority, number>> = { low: 0.5, normal: 1, high: 2, critical: Infinity };
const SAMPLE_MS = 20;
/** How much a sample counts, so that one pause to collect garbage sheds little. */
const WEIGHT = 0.4;
const IDLE_MS = 10_000;

export class LoadShed extends SinglePolicy<LoadShedOptions, typeof fields> {
  #ticker: { cancel(): void } | undefined;
  #smoothedMs = 0;
  #dueAt = 0;
  #usedAt = 0;

  constructor(options?: LoadShedOptions) {
    super(loadShedDescription, options);
    // From the start, so that the first calls already meet a measurement.
    this.#measure(this.clock.now());
  }

  get onlyAdmits(): boolean {
    return true;
  }

  get delayMs(): number {
    return this.#ticker ? this.#delayAt(this.clock.now()) : 0;
  }

  enter(frame: Frame): void {
    const now = this.clock.now();
    this.#measure(now);
    const { priority = 'normal' } = frame.call.options;
    const delayMs = this.#ticker ? this.#delayAt(now) : 0;
    if (delayMs < this.settings.maxDelayMs * TOLERANCE[priority]) frame.inward();
    else
      this.refuse(
        frame,
        OverloadError,
        () => `shed a call of priority ${priority}: the event loop is ${Math.round(delayMs)} ms behind`,
        1_000,
      );
  }

  /** A sample that is overdue counts already, or one long turn of the loop would admit everything in it. */
  #delayAt(now: number): number {
    return Math.max(this.#smoothedMs, this.#blend(now));
  }

  #blend(now: number): number {
    return this.#smoothedMs + WEIGHT * (Math.max(0, now - this.#dueAt) - this.#smoothedMs);
  }

  #measure(now: number): void {
    this.#usedAt = now;
    // There the clock stands still while code runs, and a timer is late only because no request was there to run it.
    if (this.#ticker || (onWorkerd && this.clock === systemClock)) return;
    this.#smoothedMs = 0;
    this.#dueAt = now + SAMPLE_MS;
    this.#ticker = every(this.clock, SAMPLE_MS, () => this.#sample(this.clock.now()));
  }

  #sample(now: number): void {
    this.#smoothedMs = this.#blend(now);
    this.#dueAt = now + SAMPLE_MS;
    if (now - this.#usedAt < IDLE_MS) return;
    this.#ticker?.cancel();
    this.#ticker = undefined;
  }
}

/**
 * Refuses calls while this process's event loop is behind, the least important first. `critical` ones always pass.
 * Use it in a `guard`, or give it to `registry.shedWith` so that commands go to their fallbacks.
 * @throws {OverloadError} From a call that is shed.
 * @example
 * app.use(guard(loadShed(), { priority: (req) => (req.url === '/checkout' ? 'critical' : 'normal') }));
 */
export function loadShed(options?: LoadShedOptions): LoadShedPolicy {
  return new LoadShed(options);
}
