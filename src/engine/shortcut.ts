// A plain call has no signal, deadline, priority or caller, so nothing can end it early. If its only layer can decide
// at once and has no use for its end, it needs no `Call` either. That halves the cost of a cache hit.

import type { Work } from './call.js';
import { type AcceptedOptions, accept, NO_OPTIONS } from './call-options.js';
import { ambientCaller } from './caller.js';
import { chargeWith } from './context.js';
import { onWorkerd } from './runtime/host.js';
import type { CallOptions, Context } from './types.js';

/** The options as checked, if the call is plain. */
export function plainOptions(work: Work, given: CallOptions | undefined): AcceptedOptions | undefined {
  if (onWorkerd || typeof work !== 'function' || given?.signal || ambientCaller()) return undefined;
  if (!given) return NO_OPTIONS;
  return given.timeoutMs === undefined && given.priority === undefined ? accept(given) : undefined;
}

/** A layer that has taken something for a call, and notes that in a `State`. */
export interface Payee<State> {
  /** Gives the state after the work has said what it really cost. */
  recharge(state: State, cost: number): State;
}

class PlainContext<State> implements Context {
  declare readonly attempt: number;
  declare readonly data: unknown;
  readonly #payee: Payee<State>;
  #state: State;
  #signal: AbortSignal | undefined;

  constructor(data: unknown, payee: Payee<State>, state: State) {
    this.#payee = payee;
    this.#state = state;
    this.attempt = 1;
    this.data = data;
  }

  get signal(): AbortSignal {
    this.#signal ??= new AbortController().signal;
    return this.#signal;
  }

  get remainingMs(): number {
    return Infinity;
  }

  get charge(): (cost: number) => void {
    return chargeWith((cost) => {
      this.#state = this.#payee.recharge(this.#state, cost);
    });
  }
}

/** Runs the work of a plain call that has been admitted. It throws what the work throws. */
export const runPlain = <State>(work: Work, data: unknown, payee: Payee<State>, state: State): Promise<unknown> =>
  Promise.resolve(work(new PlainContext(data, payee, state) as never));
