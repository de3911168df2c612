import type { Judgement, QuotaReport } from '../../engine/fault.js';
import type { Result, Success } from '../../engine/result.js';
import type { Reading } from './body/reading.js';
import type { Received } from './messages.js';

/** Stands in for a response on its way through the policies, so that no event holds its URL. */
export class Answered {
  readonly status: number;
  #open: (() => Received) | undefined;
  /** Unset if it has no body. */
  readonly #reading: Reading | undefined;
  readonly #quotas: readonly QuotaReport[] | undefined;

  constructor(status: number, open: () => Received, reading?: Reading, quotas?: readonly QuotaReport[]) {
    this.status = status;
    this.#open = open;
    this.#reading = reading;
    this.#quotas = quotas;
  }

  /** Once only. The runtime may keep the call's signal, and so this, for as long as the response has not been collected. */
  static open(answered: Answered): Received {
    const open = answered.#open as () => Received;
    answered.#open = undefined;
    return open();
  }

  static readingOf(answered: Answered): Reading | undefined {
    return answered.#reading;
  }

  static resultOf(answered: Answered): Success {
    return { ok: true, value: answered, rest: answered.#reading, quotas: answered.#quotas };
  }
}

/** The errors whose kind was settled where more was known than they show. */
export const settled = new WeakMap<object, Judgement>();

/** Gives a command the result of a sending with all that is known of it. */
export function reveal(result: Result): Result {
  if (result.ok)
    return result.value instanceof Answered ? Object.assign({}, result, Answered.resultOf(result.value)) : result;
  const judged = settled.get(Object(result.error));
  return judged ? { ok: false, error: result.error, judged } : result;
}
