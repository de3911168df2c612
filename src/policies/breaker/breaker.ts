import type { Branch } from '../../engine/branch.js';
import { subjectOf } from '../../engine/errand.js';
import type { Frame } from '../../engine/frame.js';
import type { Failure, Result } from '../../engine/result.js';
import { continuation } from '../../engine/runtime/host.js';
import { List } from '../../engine/runtime/list.js';
import type { Policy, Updatable } from '../../engine/types.js';
import type { CircuitBreakerEvent, CircuitBreakerOptions } from './options.js';
import { type CircuitState, Pass, type Phase } from './phase.js';
import { Referee } from './referee.js';
import type { Vigil } from './vigil.js';

export type { CircuitState };

/** The policy that `circuitBreaker` returns. */
export interface CircuitBreakerPolicy<T = unknown>
  extends Policy<never, T, CircuitBreakerEvent<T>>,
    Updatable<CircuitBreakerOptions<T>> {
  /** The circuit's state. After a break it becomes half-open at the next call, or when this property is read. */
  readonly state: CircuitState;
  /** Refuses every call until `reset()`. */
  isolate(): void;
  /** Closes the circuit and forgets past calls. */
  reset(): void;
}

/** Which calls go through a circuit, at first and after a wait in a queue further in. */
export class CircuitBreaker extends Referee {
  enter(frame: Frame<Pass>, known?: number): void {
    const { phase } = this;
    // Not reading the clock gains 50% on a breaker with thresholds.
    if (phase.state === 'closed' && !this.vigil && !this.settings.slowCallMs) frame.state = new Pass(phase, Infinity);
    const refusal = frame.state ? undefined : this.#admit(frame, known);
    if (refusal) frame.outward(refusal);
    else frame.inward(this.#isQuiet(phase) && frame.state?.startedAt !== Infinity ? frame.state?.startedAt : undefined);
  }

  override exit(frame: Frame<Pass>, result: Result, _branch: Branch, known?: number): void {
    const { phase } = this;
    const pass = frame.state;
    const now = pass?.vigil ? (known ?? this.clock.now()) : known;
    const untimed = pass?.phase === phase && pass.startedAt === Infinity && !pass.wait;
    if (untimed && result.ok && !result.fault && !result.rest && !this.settings.handle) {
      // The common case can change no state. Going round the referee gains 17% on a breaker with thresholds.
      this.successes++;
      this.counted?.(false, false);
      this.tally.record(this.settings, this.clock, false, false);
    } else if (this.#collect(frame) && pass) {
      try {
        this.ended(frame, pass, result, now);
      } finally {
        if (pass.number) pass.vigil?.withdraw(pass);
        pass.call = undefined;
      }
    }
    frame.outward(result, this.#isQuiet(phase) && !this.settings.handle ? now : undefined);
  }

  cancel(frame: Frame<Pass>, reason: Failure): void {
    const pass = this.#collect(frame);
    if (!pass) return;
    if (reason.orphaned) pass.vigil?.withdraw(pass);
    else this.cancelled(frame, pass);
    pass.call = undefined;
  }

  flow({ state: pass }: Frame<Pass>): void {
    if (!pass || pass.firstItemAt !== undefined || pass.startedAt === Infinity) return;
    pass.firstItemAt = this.clock.now();
    if (pass.vigil && pass.phase.state !== 'half-open') this.began(pass);
  }

  callQueued(frame: Frame<Pass>, waiter: Frame): void {
    const pass = frame.state;
    if (!pass) return;
    this.waiting ??= new List();
    const place = this.waiting.add(
      continuation(() => {
        const refusal = place.list && waiter.current && this.#recheck(frame, pass);
        if (refusal) waiter.branch.dismiss(refusal);
      }),
    );
    pass.vigil?.withdraw(pass);
    pass.wait?.place.cancel();
    pass.wait = {
      place,
      since: pass.wait?.since ?? this.clock.now(),
      attempts: frame.call.attempts,
      successes: this.successes,
    };
  }

  callResumed(frame: Frame<Pass>): Failure | undefined {
    const pass = frame.state;
    if (!pass?.wait) return undefined;
    pass.wait.place.cancel();
    pass.wait.successes = this.successes;
    const refusal = this.#recheck(frame, pass);
    if (refusal) return refusal;
    pass.startedAt = this.clock.now();
    if (!pass.number) pass.vigil?.sent(pass, !frame.call.errand?.unhurried);
    return undefined;
  }

  /** For a breaker that shares its state with others. */
  protected mayProbe?(): boolean;

  /** Whether the circuit has stayed closed since that phase, so that no listener has run. */
  #isQuiet(phase: Phase): boolean {
    return this.phase === phase && phase.state === 'closed';
  }

  /** Gives the call a pass, or gives its refusal. */
  #admit(frame: Frame<Pass>, known: number | undefined): Failure | undefined {
    const { call } = frame;
    // Refusing after one reading of the clock gains 70% on an open circuit with a fallback.
    const breakLeftMs = this.probesByItself && this.phase.state === 'open' ? 0 : this.breakLeftMs;
    if (breakLeftMs > 0) return this.refusalOf(frame, breakLeftMs);
    const now = known ?? this.clock.now();
    const why = this.phase.state === 'closed' && this.vigil?.silence(now, this.clock.stalls);
    if (why) this.open({ reason: 'silence', why }, call);
    if (this.phase.state !== 'closed') {
      const refusal = this.#refuseUnlessProbe(frame, now);
      if (refusal) return refusal;
    }
    const { phase, vigil } = this;
    const pass = new Pass(phase, now, vigil, vigil && call);
    if (phase.state === 'half-open') phase.probes.add(pass);
    if (phase.state !== 'closed') call.probing = pass.probe = true;
    if (vigil) {
      this.clock.stalls?.watch();
      vigil.sent(pass, !call.errand?.unhurried);
    }
    frame.state = pass;
    return undefined;
  }

  #refuseUnlessProbe(frame: Frame, now: number): Failure | undefined {
    if (this.probesByItself && this.phase.state === 'open') {
      const vigil = this.vigil as Vigil;
      return vigil.admits(now, subjectOf(frame.call)) ? undefined : this.refusalOf(frame, vigil.probeInMs(now));
    }
    if (this.state === 'half-open') this.#expireProbes();
    const { state, probes, passed } = this.phase;
    const hasRoom = state === 'half-open' && (probes.size === 0 || probes.size + passed < this.settings.probes);
    if (state === 'closed' || (hasRoom && this.mayProbe?.() !== false)) return undefined;
    const [oldest] = probes;
    return this.refusalOf(frame, oldest ? oldest.startedAt + this.breakMs - now : this.breakLeftMs);
  }

  /** A call that has waited goes on only if the circuit is closed, or is as it was when it let the call in. */
  #recheck(frame: Frame, pass: Pass): Failure | undefined {
    if (pass.phase !== this.phase && this.phase.state !== 'closed') return this.refusalOf(frame, this.breakLeftMs);
    pass.phase = this.phase;
    return undefined;
  }

  /** Takes the pass back, once, and frees its place among the probes. */
  #collect(frame: Frame<Pass>): Pass | undefined {
    const pass = frame.state;
    frame.state = undefined;
    pass?.wait?.place.cancel();
    // Its retry is an ordinary call, unless it is let in as a probe again.
    if (pass?.probe) frame.call.probing = false;
    if (pass?.phase.state === 'half-open') pass.phase.probes.delete(pass);
    return pass;
  }

  /** A probe that hangs must not block the next for ever. One that is a flowing stream has shown enough. */
  #expireProbes(): void {
    const { probes } = this.phase;
    for (const pass of probes) {
      if (this.clock.now() - pass.startedAt < this.breakMs) return;
      probes.delete(pass);
      if (pass.firstItemAt === undefined) continue;
      this.record(pass, false);
      pass.passed = true;
    }
  }
}

/**
 * Stops calling a dependency that keeps failing or has gone silent, and lets probes through to see when it is back.
 * Make one per dependency and share it: a breaker made per call never opens.
 * @throws {CircuitOpenError} From a call, while the circuit is open or isolated, or the probes are taken.
 * @example
 * const breaker = circuitBreaker();
 * await breaker.execute(({ signal }) => fetch(url, { signal }));
 */
export function circuitBreaker<T = unknown>(options?: CircuitBreakerOptions<T>): CircuitBreakerPolicy<T> {
  return new CircuitBreaker(options as CircuitBreakerOptions);
}
