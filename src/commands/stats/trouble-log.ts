import type { Clock } from '../../engine/runtime/clock.js';
import { ErrorLog } from './error-log.js';
import { FALLBACK_RESULT, type Meter, OUTCOME } from './meter.js';
import type { Trouble } from './trouble.js';

const WORKED = [OUTCOME.success];
const ANSWERED = [OUTCOME.success, OUTCOME.cached, FALLBACK_RESULT.success, FALLBACK_RESULT.stale];

/** A run of bad calls. It goes on through a pause, however long, unless a call ended well in that time. */
class Spell {
  readonly #meter: Meter;
  /** The counters of the calls that ended well. */
  readonly #good: readonly number[];
  #firstAt: number | undefined;
  #lastAt = -Infinity;

  constructor(meter: Meter, good: readonly number[]) {
    this.#meter = meter;
    this.#good = good;
  }

  add(now: number): void {
    if (!this.#lasts(now) && this.#meter.countedSince(this.#good, this.#lastAt)) this.#firstAt = now;
    this.#firstAt ??= now;
    this.#lastAt = now;
  }

  /** When it began, in milliseconds since 1970, if it still lasts. */
  since(clock: Clock): number | undefined {
    const now = clock.now();
    return this.#lasts(now) ? Math.round(clock.wallTime() - now + (this.#firstAt as number)) : undefined;
  }

  #lasts(now: number): boolean {
    return now - this.#lastAt < this.#meter.windowMs;
  }
}

/** What has gone wrong with one command. It is made at the first fault, so a healthy command pays nothing for it. */
export class TroubleLog {
  readonly errors: ErrorLog;
  /** Of the calls that ended in a fault or a refusal. */
  readonly faults: Spell;
  /** Of those that nothing answered. */
  readonly userErrors: Spell;
  readonly #clock: Clock;

  constructor(clock: Clock, meter: Meter) {
    this.#clock = clock;
    this.errors = new ErrorLog(clock);
    this.faults = new Spell(meter, WORKED);
    this.userErrors = new Spell(meter, ANSWERED);
  }

  get trouble(): Trouble {
    const errors = this.errors.groups;
    const troubleSince = this.faults.since(this.#clock);
    const userErrorsSince = this.userErrors.since(this.#clock);
    return {
      ...(errors.length > 0 && { errors }),
      ...(troubleSince !== undefined && { troubleSince }),
      ...(userErrorsSince !== undefined && { userErrorsSince }),
    };
  }
}
