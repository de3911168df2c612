import type { Fields, Traits } from '../../engine/description.js';
import { identify, SeawallError } from '../../engine/errors.js';
import type { Hooks, InjectEvent } from '../../engine/events.js';
import type { Frame } from '../../engine/frame.js';
import { failure } from '../../engine/result.js';
import {
  anything,
  callback,
  dateRule,
  either,
  finiteWait,
  flag,
  integer,
  optional,
  type Rules,
  required,
  rule,
  share,
} from '../../engine/rules.js';
import type { Clock } from '../../engine/runtime/clock.js';
import { seededRandom } from '../../engine/runtime/random.js';
import { SinglePolicy } from '../../engine/single-policy.js';
import type { CommonOptions, Policy, Updatable } from '../../engine/types.js';

/** What `injectError` throws by default. It is not a refusal, so policies treat it like an error of the dependency. */
export class ChaosError extends SeawallError {
  declare readonly name: 'ChaosError';
  declare readonly code: 'SEAWALL_CHAOS';
  static {
    identify(ChaosError, 'ChaosError', 'SEAWALL_CHAOS');
  }
}

/** The options that all three policies for fault injection take. */
export interface ChaosOptions extends CommonOptions, Hooks<InjectEvent> {
  /** The share of calls affected, from 0 to 1. */
  readonly rate: number;
  /** Switch it with `update({ enabled })`. */
  readonly enabled?: boolean | undefined;
  /** The same seed affects the same calls. Default: the clock's randomness. */
  readonly seed?: number | undefined;
  /** When it stops by itself: a date, or milliseconds since 1970. Default: never. */
  readonly expiresAt?: Date | number | undefined;
}

/** The options of `injectError`. */
export interface InjectErrorOptions extends ChaosOptions {
  /** The error, or a function that makes it. Default: a `ChaosError`. */
  readonly error?: Error | (() => unknown) | undefined;
}

/** The options of `injectDelay`. */
export interface InjectDelayOptions extends ChaosOptions {
  /** How long a call waits before it goes on. */
  readonly ms: number;
}

/** The options of `injectResult`. */
export interface InjectResultOptions<Value = unknown> extends ChaosOptions {
  /** Returned in place of running the work. */
  readonly value: Value;
}

/** The policy that `injectError`, `injectDelay` or `injectResult` returns. */
export interface ChaosPolicy<Options extends ChaosOptions, Substitute = never>
  extends Policy<Substitute, unknown, InjectEvent>,
    Updatable<Options> {}

export const injectionFields = {
  rate: required(share),
  enabled: optional(flag, true),
  seed: integer,
  expiresAt: dateRule,
  onInject: callback,
} satisfies Fields<ChaosOptions>;

const isActive = ({ enabled, expiresAt = Infinity }: ChaosOptions, clock: Clock): boolean =>
  !!enabled && clock.wallTime() < Number(expiresAt);

function traits(settings: ChaosOptions & { readonly ms?: number }, _: unknown, clock: Clock): Traits {
  const { rate, ms = 0 } = settings;
  return rate && isActive(settings, clock)
    ? { summary: `on ${Math.round(rate * 1_000) / 10}% of calls`, waitMs: ms }
    : { summary: 'off' };
}

abstract class Injection<Options extends ChaosOptions> extends SinglePolicy<Options, typeof injectionFields> {
  #seed: number | undefined;
  #random = (): number => this.clock.random();

  constructor(kind: string, own: Rules, options: Options) {
    super({ kind, fields: { ...injectionFields, ...own }, traits }, options);
    this.updated();
  }

  enter(frame: Frame): void {
    if (isActive(this.settings, this.clock) && this.#random() < this.settings.rate) {
      this.emit?.({ type: 'inject' }, frame.call);
      this.inject(frame);
    } else frame.inward();
  }

  protected abstract inject(frame: Frame): void;

  protected override updated(): void {
    const { seed } = this.settings;
    if (seed !== this.#seed) this.#random = seed === undefined ? () => this.clock.random() : seededRandom(seed);
    this.#seed = seed;
  }
}

export class InjectError extends Injection<InjectErrorOptions> {
  constructor(options: InjectErrorOptions) {
    const error = either(
      rule('an Error', (value) => value instanceof Error),
      callback,
    );
    super('injectError', { error }, options);
  }

  protected inject(frame: Frame): void {
    const { error = () => new ChaosError(`"${this.name}" failed this call on purpose`) } = this.settings;
    frame.outward(failure(typeof error === 'function' ? error() : error));
  }
}

export class InjectDelay extends Injection<InjectDelayOptions> {
  readonly waits = true;

  constructor(options: InjectDelayOptions) {
    super('injectDelay', { ms: required(finiteWait) }, options);
  }

  protected inject(frame: Frame): void {
    frame.waitFor(this.clock.setTimer(this.settings.ms, () => frame.inward()));
  }
}

export class InjectResult extends Injection<InjectResultOptions> {
  constructor(options: InjectResultOptions) {
    super('injectResult', { value: anything }, options);
  }

  protected inject(frame: Frame): void {
    // Run as a fallback's value is, so that it suits a stream too.
    frame.call.run(frame.branch, () => this.settings.value, undefined);
  }
}

/**
 * Fails a share of the calls without running the work. Put it innermost, where the dependency would fail.
 * @example
 * wrap(retry(), injectError({ rate: 0.2, seed: 1 }));
 */
export function injectError(options: InjectErrorOptions): ChaosPolicy<InjectErrorOptions> {
  return new InjectError(options);
}

/** Delays a share of the calls before the work runs. Cancellation ends the wait. */
export function injectDelay(options: InjectDelayOptions): ChaosPolicy<InjectDelayOptions> {
  return new InjectDelay(options);
}

/** Answers a share of the calls with `value`, without running the work. */
export function injectResult<Value>(
  options: InjectResultOptions<Value>,
): ChaosPolicy<InjectResultOptions<Value>, Awaited<Value>> {
  return new InjectResult(options);
}
