import { type Caller, mark } from '../../engine/caller.js';
import { isDue } from '../../engine/deadline.js';
import { timedOut } from '../../engine/result.js';
import type { Clock, Timer } from '../../engine/runtime/clock.js';
import { onAbort } from '../../engine/runtime/signals.js';
import type { Priority } from '../../engine/types.js';
import type { Terms } from '../propagation.js';
import { Attached } from './attached.js';

/** A request, as far as its terms follow it. */
export interface Course {
  /** Aborts if the client leaves. */
  readonly left: AbortSignal;
  /** Whether the response has begun. */
  readonly begun: () => boolean;
}

export interface Given extends Terms {
  /** Whether calls inherit them without being given the signal. */
  readonly spreads: boolean;
  /** Whether the client is known to find its own pace from refusals. */
  readonly paced: boolean;
  /** Whether the time is the client's choice. */
  readonly byClient: boolean;
}

const MAX_ANSWER_MS = 250;

const always = (): boolean => true;

/** By request, for those that a guard gave any. */
export const termsOf = new Attached<RequestTerms>('seawall.terms');

/** The deadline and priority of one request, which the calls of its handler inherit. */
export class RequestTerms implements Caller {
  readonly left: AbortSignal;
  readonly spreads: boolean;
  readonly paced: boolean;
  readonly answerMs: number;
  readonly clock: Clock;
  #begun: () => boolean;
  readonly byClient: boolean;
  readonly #dueAt: number;
  readonly #priority: Priority | undefined;
  #over = false;
  #signal: AbortSignal | undefined;
  #watches: readonly Pick<Timer, 'cancel'>[] = [];

  constructor(clock: Clock, { left, begun }: Course, { remainingMs, priority, spreads, paced, byClient }: Given) {
    this.left = left;
    this.spreads = spreads;
    this.paced = paced;
    this.answerMs = paced ? Math.min(MAX_ANSWER_MS, remainingMs / 20) : 0;
    this.clock = clock;
    this.#begun = begun;
    this.byClient = byClient;
    this.#dueAt = clock.now() + remainingMs;
    this.#priority = priority;
  }

  /** The deadline is for the start of the response, so that a stream can go on. */
  get remainingMs(): number {
    return this.#over || this.#begun() ? Infinity : Math.max(0, this.#dueAt - this.clock.now());
  }

  get answering(): boolean {
    return !this.#over && this.#begun();
  }

  /** Whether a time that the client chose has run out. */
  get rushed(): boolean {
    return this.byClient && isDue(this.#dueAt - this.clock.now());
  }

  get priority(): Priority | undefined {
    return this.#over ? undefined : this.#priority;
  }

  /** Aborts when the client leaves, or at the deadline. */
  get signal(): AbortSignal {
    this.#signal ??= this.#over || this.left.aborted ? this.left : this.#newSignal();
    return this.#signal;
  }

  end(): void {
    this.#over = true;
    for (const watch of this.#watches) watch.cancel();
    // Its signal leads here, and must not keep the request. See `retire`.
    this.#watches = [];
    this.#begun = always;
  }

  #newSignal(): AbortSignal {
    const controller = new AbortController();
    const { left, remainingMs } = this;
    const expire = (): void => {
      if (!this.#begun()) controller.abort(timedOut('guard', "at its request's deadline", undefined).error);
    };
    mark(controller.signal, this);
    if (remainingMs === 0) expire();
    this.#watches = [onAbort(left, () => controller.abort(left.reason)), this.clock.setTimer(remainingMs, expire)];
    return controller.signal;
  }
}
