import { Branch } from './branch.js';
import type { Call } from './call.js';
import type { Frame } from './frame.js';
import { clockOf, type Layer, layersOf, type Route, routeThrough } from './layer.js';
import type { Failure, Result } from './result.js';
import { afterTurn, type Clock, type Timer } from './runtime/clock.js';

/** Real timers can be a millisecond early, so two for the same instant may be nearly this far apart. */
const SLACK_MS = 2;

export const isDue = (remainingMs: number): boolean => remainingMs < SLACK_MS;

/**
 * The time limit of one call: its `timeoutMs`, or its request's deadline. It stands outside everything but the
 * outermost fallbacks, so the policies take it for a caller who leaves. One caller's haste opens no circuit.
 */
export class Deadline implements Layer<Branch> {
  readonly name: string;
  readonly clock: Clock;
  readonly waits = true;
  /** The call's route, with this in it. */
  readonly route: Route | undefined;
  readonly #call: Call;
  /** By the call's own option, and by its request. */
  readonly #ownAt: number;
  #requestAt: number;
  #hurried = false;
  #expired = false;
  #timer: Timer | undefined;
  #frame: Frame<Branch> | undefined;

  constructor(call: Call, route: Route | undefined, requestMs: number) {
    const outside: Layer[] = [];
    let inside = route;
    for (; inside?.layer.outlastsDeadline; inside = inside.next) outside.push(inside.layer);
    this.name = route?.layer.name ?? 'wrap()';
    this.clock = clockOf(layersOf(route));
    this.route = routeThrough([...outside, this], inside);
    this.#call = call;
    const now = this.clock.now();
    this.#ownAt = now + (call.options.timeoutMs ?? Infinity);
    this.#requestAt = now + requestMs;
  }

  /** A stream has no limit once it has given an item, nor a request once its response has begun. */
  get remainingMs(): number {
    const { flowing, caller } = this.#call;
    if (!this.#frame || flowing) return Infinity;
    return Math.max(0, Math.min(this.#ownAt, caller?.answering ? Infinity : this.#requestAt) - this.clock.now());
  }

  enter(frame: Frame<Branch>): void {
    const branch = new Branch(frame.call, frame);
    frame.state = branch;
    this.#frame = frame;
    this.#arm();
    if (this.remainingMs > 0) branch.enter(frame.route.next);
    else this.check();
  }

  exit(frame: Frame<Branch>, result: Result): void {
    frame.outward(result);
  }

  cancel(frame: Frame<Branch>, reason: Failure): void {
    frame.state?.cancel(reason);
    frame.outward(reason);
  }

  /** Ends the call early enough for its request's client to hear that retries were spent, and so make none. */
  hurry(): void {
    const { answerMs } = this.#call.caller ?? {};
    if (!answerMs || this.#hurried || this.#expired) return;
    this.#hurried = true;
    this.#requestAt -= answerMs;
    this.#arm();
  }

  lift(): void {
    this.#timer?.cancel();
    this.#frame = undefined;
  }

  /** Ends the call if its time is up, and says whether it was. */
  check(): boolean {
    const frame = this.#frame;
    if (!frame || this.#expired || !isDue(this.remainingMs)) return false;
    this.#expire(frame);
    return true;
  }

  #arm(): void {
    const ms = this.remainingMs;
    this.#timer?.cancel();
    this.#timer = ms < Infinity ? this.clock.setTimer(ms, () => this.check() || this.#arm()) : undefined;
  }

  #expire(frame: Frame<Branch>): void {
    const call = this.#call;
    this.#expired = true;
    this.#timer?.cancel();
    const own = this.#ownAt <= this.#requestAt || call.caller?.answering;
    const when = own ? `after the call's ${call.options.timeoutMs} ms` : "at its request's deadline";
    const reason = Object.assign(call.timedOut(this.name, when), { overdue: true });
    if (!frame.current) return void call.abort(reason);
    this.cancel(frame, reason);
    // A fallback that has its answer at hand may still give it.
    if (!call.result) afterTurn(this.clock, () => call.abort(reason));
  }
}
