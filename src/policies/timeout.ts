import { Branch } from '../engine/branch.js';
import type { Description, Fields } from '../engine/description.js';
import type { Hooks, TimeoutEvent } from '../engine/events.js';
import type { Frame } from '../engine/frame.js';
import type { Pulse } from '../engine/layer.js';
import { type Failure, fieldOf, type Result } from '../engine/result.js';
import { callback, oneOf, optional, required, span } from '../engine/rules.js';
import { type Timer, timerFor } from '../engine/runtime/clock.js';
import { type Waiter, waiter } from '../engine/runtime/waiter.js';
import { SinglePolicy } from '../engine/single-policy.js';
import type { CommonOptions, Policy, Updatable } from '../engine/types.js';
import { duration } from '../engine/words.js';

/** The options of `timeout`. */
export interface TimeoutOptions<T = unknown> extends CommonOptions, Hooks<TimeoutEvent> {
  /** How long the work may take. For a stream, the time to the first item. */
  readonly ms: number;
  /**
   * Both strategies abort the signal. `'pessimistic'` then rejects at once, and `'optimistic'` waits for the work to
   * end.
   */
  readonly strategy?: 'pessimistic' | 'optimistic' | undefined;
  /** How long a stream's reader may wait for each later item. The reader's own time does not count. */
  readonly idleMs?: number | undefined;
  /** Receives a value that arrives after the timeout, such as a connection that you must release. */
  readonly discard?: ((value: T) => unknown) | undefined;
}

/** The policy that `timeout` returns. */
export interface TimeoutPolicy<T = unknown> extends Policy<never, T, TimeoutEvent>, Updatable<TimeoutOptions<T>> {}

const fields = {
  ms: required(span),
  strategy: optional(oneOf('pessimistic', 'optimistic'), 'pessimistic'),
  idleMs: optional(span, Infinity),
  discard: callback,
  onTimeout: callback,
} satisfies Fields<TimeoutOptions>;

export const timeoutDescription: Description<TimeoutOptions, typeof fields> = {
  kind: 'timeout',
  fields,
  traits: ({ ms, strategy }) => ({
    summary: duration(ms),
    deadlineMs: ms,
    worstMs: (innerMs) => (strategy === 'optimistic' ? innerMs : Math.min(ms, innerMs)),
  }),
  forgets: true,
};

/** Node's own APIs and axios answer an abort with an error of their own instead of the signal's reason. */
function isCancellation(result: Result): boolean {
  const name = !result.ok && fieldOf(result.error, 'name');
  return name === 'AbortError' || name === 'CanceledError';
}

/** The state is the branch that the work runs in. */
export class Timeout extends SinglePolicy<TimeoutOptions, typeof fields, Branch> {
  readonly waits = true;

  constructor(options: TimeoutOptions) {
    super(timeoutDescription, options);
  }

  enter(frame: Frame<Branch>, now?: number): void {
    const branch = new Branch(frame.call, frame);
    frame.state = branch;
    const ms = this.limitMs(frame);
    branch.deadline = this.#arm(
      ms,
      waiter(() => this.expire(frame, ms)),
      now,
    );
    branch.enter(frame.route.next, now, this.clock);
  }

  override exit(frame: Frame<Branch>, result: Result, branch: Branch, now?: number): void {
    branch.deadline?.cancel();
    if (!frame.current) this.discard(result);
    else frame.outward(branch.cancelled && isCancellation(result) ? branch.cancelled : result, now);
  }

  cancel(frame: Frame<Branch>, reason: Failure): void {
    const branch = frame.state as Branch;
    branch.deadline?.cancel();
    branch.cancel(reason);
    if (this.settings.strategy === 'pessimistic') frame.outward(reason);
  }

  flow(frame: Frame<Branch>, branch: Branch): Pulse {
    let ms = 0;
    const idle = waiter(() => this.expire(frame, ms));
    return (waiting) => {
      branch.deadline?.cancel();
      ms = this.settings.idleMs;
      branch.deadline = waiting ? this.#arm(ms, idle) : undefined;
    };
  }

  #arm(ms: number, expiry: Waiter, now?: number): Timer | undefined {
    this.clock.stalls?.watch();
    return ms < Infinity ? timerFor(expiry, this.clock, ms, now) : undefined;
  }

  protected limitMs(_frame: Frame): number {
    return this.settings.ms;
  }

  /** `extraMs` is how long it has already given way. */
  protected expire(frame: Frame<Branch>, ms: number, extraMs = 0): void {
    const startedAt = (frame.state?.deadline?.dueAt ?? 0) - ms;
    const stalled = (this.clock.stalls?.since(startedAt) ?? 0) > ms / 4;
    this.emit?.({ type: 'timeout', ms }, frame.call);
    const reason = frame.call.timedOut(this.name, `after ${ms + Math.round(extraMs)} ms`);
    this.cancel(frame, Object.assign(reason, { stalled, allowedMs: ms }));
  }
}

/**
 * Limits how long work may take, and aborts its signal then. The policies inside it stay with the work until it
 * really ends, so a bulkhead inside keeps its slot and one outside gets it back.
 * @throws {TimeoutError} From a call, at the deadline.
 * @example
 * await timeout({ ms: 1_000 }).execute(({ signal }) => fetch(url, { signal }));
 */
export function timeout<T = unknown>(options: TimeoutOptions<T>): TimeoutPolicy<T> {
  return new Timeout(options as TimeoutOptions);
}
