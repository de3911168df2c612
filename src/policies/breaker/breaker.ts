import { CircuitOpenError } from '../../core/errors.js';
import type { BreakEvent } from '../../core/events.js';
import type { Frame } from '../../core/frame.js';
import { causeOf, isRefusal, type Result, toOutcome } from '../../core/result.js';
import { SinglePolicy } from '../../core/single-policy.js';
import type { Policy, Updatable } from '../../core/types.js';
import { type BackoffDefaults, backoffMs } from '../backoff.js';
import {
  type BreakerSettings,
  type breakerDefaults,
  breakerSpec,
  type CircuitBreakerEvent,
  type CircuitBreakerOptions,
} from './options.js';
import { type CircuitState, type Pass, phaseOf } from './phase.js';
import { Tally } from './tally.js';

export type { CircuitState };

export interface CircuitBreakerPolicy<T = unknown>
  extends Policy<never, T, CircuitBreakerEvent<T>>,
    Updatable<CircuitBreakerOptions<T>> {
  /** No timer is involved: a break that is over turns half-open at the next call, or at the next read of this. */
  readonly state: CircuitState;
  /** Refuses every call until `reset()`. */
  isolate(): void;
  /** Closes the circuit and forgets past calls. */
  reset(): void;
}

const BREAK_BACKOFF: BackoffDefaults = { baseMs: 5_000, maxMs: 300_000, jitter: 'none' };

export class CircuitBreaker extends SinglePolicy<CircuitBreakerOptions, typeof breakerDefaults, Pass> {
  #phase = phaseOf('closed');
  #tally = new Tally();
  /** Breaks since the circuit was last closed. */
  #breaks = 0;
  #openedAt = 0;
  #breakMs = 0;
  #fault: Result | undefined;

  constructor(options?: CircuitBreakerOptions) {
    super(breakerSpec, options);
  }

  get state(): CircuitState {
    if (this.#phase.state === 'open' && !this.busy) {
      this.#phase = phaseOf('half-open');
      this.emit?.({ type: 'halfOpen' });
    }
    return this.#phase.state;
  }

  get busy(): boolean {
    return this.#breakLeftMs > 0;
  }

  get #breakLeftMs(): number {
    const { state } = this.#phase;
    if (state === 'open') return this.#openedAt + this.#breakMs - this.clock.now();
    return state === 'isolated' ? Infinity : 0;
  }

  isolate(): void {
    const refusing = this.busy;
    this.#phase = phaseOf('isolated');
    if (!refusing) this.emit?.({ type: 'break', reason: 'isolated', breakMs: Infinity });
  }

  reset(): void {
    this.#tally = new Tally();
    if (this.#phase.state !== 'closed') this.#close();
  }

  enter(frame: Frame<Pass>): void {
    const current = this.#phase;
    if (current.state === 'closed' && !this.settings.slowCallMs) {
      current.untimed ??= { phase: current, startedAt: Infinity };
      frame.state = current.untimed;
      frame.inward();
    } else this.#admit(frame);
  }

  #admit(frame: Frame<Pass>): void {
    // The outage path, kept to one reading of the clock.
    const breakLeftMs = this.#breakLeftMs;
    if (breakLeftMs > 0) {
      this.#refuse(frame, breakLeftMs);
      return;
    }
    if (this.state === 'half-open') this.#expireProbes();
    const phase = this.#phase;
    const { probes } = this.settings;
    const hasRoom =
      phase.state === 'half-open' && (phase.probes.size === 0 || phase.probes.size + phase.passed < probes);
    const probing = hasRoom && this.mayProbe?.() !== false;
    if (phase.state !== 'closed' && !probing) {
      const [oldest] = phase.probes;
      this.#refuse(frame, oldest ? oldest.startedAt + this.#breakMs - this.clock.now() : this.#breakLeftMs);
      return;
    }
    frame.state = { phase, startedAt: this.clock.now() };
    if (probing) phase.probes.add(frame.state);
    frame.inward();
  }

  override exit(frame: Frame<Pass>, result: Result): void {
    const { state: pass, branch } = frame;
    if (pass && pass === this.#phase.untimed && result.ok && !result.fault && !this.settings.handle) {
      // The common case, which can change no state.
      this.counted?.(false, false);
      this.#tally.record(this.settings, this.clock, false, false, result);
    } else if (this.#collect(frame) && pass && !branch.cancelled) {
      const fault = frame.isFault(result, this.settings.handle, isRefusal);
      // An error that is no fault says nothing about the dependency either way.
      if (fault || result.ok) this.#record(pass, fault, this.#isSlow(pass), result, frame);
    }
    frame.outward(result);
  }

  cancel(frame: Frame<Pass>): void {
    const pass = this.#collect(frame);
    if (pass && this.#isSlow(pass)) this.#record(pass, undefined, true, undefined, frame);
  }

  flow({ state: pass }: Frame<Pass>): void {
    if (pass) pass.firstItemAt ??= this.clock.now();
  }

  protected override updated(previous: BreakerSettings): void {
    const { windowMs, windowCalls, breakMs } = this.settings;
    if (windowMs !== previous.windowMs || windowCalls !== previous.windowCalls) this.#tally.dropWindow();
    if (typeof breakMs === 'number') this.#breakMs = breakMs;
  }

  // For a breaker that shares its state with others.

  /** Told of each call that counts while the circuit is closed. */
  protected counted?(fault: boolean | undefined, slow: boolean): void;
  protected mayProbe?(): boolean;

  protected get probing(): boolean {
    return this.#phase.probes.size > 0;
  }

  /** Opens for a time decided elsewhere. A break that is under way only takes the new length. */
  protected openFor(breakMs: number, leftMs: number): void {
    const refusing = this.busy;
    if (!refusing) this.#breaks++;
    this.#phase = phaseOf('open');
    this.#breakMs = breakMs;
    this.#openedAt = this.clock.now() + leftMs - breakMs;
    if (!refusing) this.emit?.({ type: 'break', reason: 'fleet', breakMs });
  }

  /** The length of the break after so many in a row. */
  protected breakMsAfter(breaks: number): number {
    const { breakMs } = this.settings;
    return typeof breakMs === 'number'
      ? breakMs
      : backoffMs(breakMs, BREAK_BACKOFF, breaks + 1, this.#breakMs, this.clock);
  }

  /** Takes the pass back, once, and frees its place among the probes. */
  #collect(frame: Frame<Pass>): Pass | undefined {
    const pass = frame.state;
    frame.state = undefined;
    if (pass?.phase.state === 'half-open') pass.phase.probes.delete(pass);
    return pass;
  }

  #isSlow({ startedAt, firstItemAt }: Pass): boolean {
    const { slowCallMs } = this.settings;
    return !!slowCallMs && (firstItemAt ?? this.clock.now()) - startedAt >= slowCallMs;
  }

  /** A probe that hangs must not block the next for ever. One that is a flowing stream has shown enough. */
  #expireProbes(): void {
    const { probes } = this.#phase;
    for (const pass of probes) {
      if (this.clock.now() - pass.startedAt < this.#breakMs) return;
      probes.delete(pass);
      if (pass.firstItemAt === undefined) continue;
      this.#record(pass, false, this.#isSlow(pass));
      pass.passed = true;
    }
  }

  #record({ phase, passed }: Pass, fault: boolean | undefined, slow: boolean, result?: Result, frame?: Frame): void {
    if (phase !== this.#phase) return;
    const closed = phase.state === 'closed';
    if (closed) this.counted?.(fault, slow);
    const reason = closed
      ? this.#tally.record(this.settings, this.clock, fault, slow, fault ? undefined : result)
      : (fault || slow) && 'probe';
    if (reason) this.#open(reason, result, fault, frame?.call.options.data);
    else if (!closed && !passed && ++phase.passed >= this.settings.probes) {
      this.#tally = new Tally();
      this.#tally.record(this.settings, this.clock, false, false);
      this.#close();
    }
  }

  #open(reason: BreakEvent['reason'], result: Result | undefined, fault: boolean | undefined, data: unknown): void {
    const breakMs = this.breakMsAfter(this.#breaks);
    this.#phase = phaseOf('open');
    this.#breaks++;
    this.#openedAt = this.clock.now();
    this.#breakMs = breakMs;
    this.#fault = fault ? result : undefined;
    this.emit?.({ type: 'break', reason, outcome: result && toOutcome(result), breakMs, data });
  }

  #close(): void {
    this.#phase = phaseOf('closed');
    this.#breaks = this.#breakMs = 0;
    this.#fault = undefined;
    this.emit?.({ type: 'reset' });
  }

  #refuse(frame: Frame, retryAfterMs: number): void {
    const { state } = this.#phase;
    const why = (): string => `refused the call: the circuit is ${state}`;
    this.refuse(frame, CircuitOpenError, why, retryAfterMs, this.#fault && causeOf(this.#fault));
  }
}

/**
 * Stops calling a dependency that keeps failing, then lets a probe through to see whether it is back.
 * Make one per dependency and share it: a breaker made per call never opens.
 * @throws {CircuitOpenError} From a call, while the circuit is open or isolated, or the probes are taken.
 * @example
 * const breaker = circuitBreaker({ consecutiveFailures: 5, breakMs: 10_000 });
 * await breaker.execute(({ signal }) => fetch(url, { signal }));
 */
export function circuitBreaker<T = unknown>(options?: CircuitBreakerOptions<T>): CircuitBreakerPolicy<T> {
  return new CircuitBreaker(options as CircuitBreakerOptions);
}
