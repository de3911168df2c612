import type { Call } from '../../engine/call.js';
import { TIMEOUT } from '../../engine/errors.js';
import { showsLife } from '../../engine/fault.js';
import type { Frame } from '../../engine/frame.js';
import { type Failure, isRefusal, type Rest, type Result } from '../../engine/result.js';
import { Circuit } from './circuit.js';
import type { Pass } from './phase.js';
import { Tally } from './tally.js';
import type { Vigil } from './vigil.js';

/** For this long after an answer broke off, only whole ones count as successes. */
const DOUBT_MS = 10_000;

const saysNothingIll = (result: Result): boolean => showsLife(result.judged) || isRefusal(result);

/** Whether the work has not been started since the call joined a queue. */
const isWaiting = ({ call }: Frame, { wait }: Pass): boolean => wait?.attempts === call.attempts;

/** What the end of a call says about the dependency, and what that does to the circuit. */
export abstract class Referee extends Circuit {
  protected successes = 0;
  #doubtUntil = -Infinity;

  /** For a breaker that shares its state with others: told of each call that counts while the circuit is closed. */
  protected counted?(fault: boolean | undefined, slow: boolean): void;

  protected cancelled(frame: Frame, pass: Pass): void {
    if (pass.number) pass.vigil?.cancelled(pass, this.#hadMs(pass));
    else if (this.#isSlow(pass) && !isWaiting(frame, pass)) this.record(pass, undefined, undefined, frame);
  }

  protected ended(frame: Frame, pass: Pass, result: Result, now: number | undefined): void {
    if (frame.branch.cancelled) return;
    const fault = frame.isFault(result, this.settings.handle, saysNothingIll);
    if (fault && !result.ok && result.code === TIMEOUT && this.#excuses(frame, pass, result)) return;
    if (!fault && !(result.ok && !result.judged)) {
      // An error that is no fault says nothing either way, unless it is the dependency's own answer.
      if (pass.vigil && showsLife(result.judged) && !pass.passed) this.record(pass, false, result, frame, now);
    } else if (pass.vigil && pass.firstItemAt !== undefined) this.#finished(pass, fault, result);
    else if (result.ok && result.rest && !fault) this.#follow(pass, result.rest);
    else {
      if (fault) this.#doubtUntil = -Infinity;
      this.record(pass, fault, result, frame, now);
    }
  }

  /** Whether the time ran out here: in a stall, mostly in a queue, or partly so while the dependency answered other calls. */
  #excuses(frame: Frame, pass: Pass, timeout: Failure): boolean {
    const { wait, startedAt, firstItemAt } = pass;
    if (timeout.stalled || !wait || firstItemAt !== undefined) return !!timeout.stalled;
    if (isWaiting(frame, pass)) return true;
    // A wait that was over before the timeout began, or took next to none of it, left the dependency all its time.
    const hadMs = this.clock.now() - startedAt;
    const lostMs = Math.min(startedAt - wait.since, (timeout.allowedMs ?? Infinity) - hadMs);
    return lostMs > hadMs || (lostMs > hadMs / 20 && wait.successes !== this.successes);
  }

  #follow(pass: Pass, rest: Rest): void {
    if (this.settings.slowCallMs) pass.firstItemAt = this.clock.now();
    this.began(pass);
    if (!pass.passed) pass.kept = pass.subject;
    rest.whenOver((result) => this.#finished(pass, !result.ok, result));
  }

  /** The start of an answer is a success, unless answers have lately been breaking off. */
  protected began(pass: Pass): void {
    if (this.clock.now() < this.#doubtUntil) pass.vigil?.heard(pass);
    else {
      this.record(pass, false);
      pass.passed = true;
    }
  }

  #finished(pass: Pass, fault: boolean, result: Result): void {
    this.#doubtUntil = fault ? this.clock.now() + DOUBT_MS : -Infinity;
    if (pass.passed && (!fault || (pass.vigil && pass.phase.state !== 'half-open'))) return;
    this.record(pass, fault, result);
  }

  #hadMs({ startedAt }: Pass): number {
    return this.clock.now() - startedAt - (this.clock.stalls?.since(startedAt) ?? 0);
  }

  #isSlow({ startedAt, firstItemAt }: Pass): boolean {
    const { slowCallMs } = this.settings;
    if (!slowCallMs) return false;
    const ms = (firstItemAt ?? this.clock.now()) - startedAt;
    return ms >= slowCallMs && ms - (this.clock.stalls?.since(startedAt) ?? 0) >= slowCallMs;
  }

  /** `fault` is unset for a slow call that was cancelled. */
  protected record(pass: Pass, fault: boolean | undefined, result?: Result, frame?: Frame, now?: number): void {
    const { phase } = this;
    if (fault === false) this.successes++;
    if (pass.vigil && pass.phase.state !== 'half-open') {
      if (pass.vigil === this.vigil) this.#tell(pass.vigil, pass, !!fault, result, frame?.call, now);
      return;
    }
    if (pass.phase !== phase) return;
    const slow = this.#isSlow(pass);
    const closed = phase.state === 'closed';
    if (closed) this.counted?.(fault, slow);
    const reason = closed ? this.tally.record(this.settings, this.clock, fault, slow) : (fault || slow) && 'probe';
    if (reason) this.open({ reason, result, fault }, frame?.call);
    else if (!closed && !pass.passed && ++phase.passed >= this.settings.probes) {
      this.tally = new Tally();
      this.tally.record(this.settings, this.clock, false, false);
      this.close();
    }
  }

  #tell(vigil: Vigil, pass: Pass, fault: boolean, result?: Result, call?: Call, now = this.clock.now()): void {
    const { state } = this.phase;
    if (state === 'closed') this.counted?.(fault, false);
    // It was withdrawn when it went to wait or its answer began, and has shown something after all.
    if (!pass.number) pass.number = vigil.run.sent();
    if (fault) {
      const why = vigil.failed(pass, now, result?.ok === false && result.code === TIMEOUT);
      if (why && state === 'closed') this.open({ reason: 'faults', why, result, fault }, call);
      return;
    }
    const over = vigil.answered(pass, result?.judged ? undefined : (pass.firstItemAt ?? now) - pass.startedAt);
    if (over && state === 'open' && this.probesByItself) this.close();
  }
}
