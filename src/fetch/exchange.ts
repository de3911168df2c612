import type { Repeat } from '../core/call.js';
import { failure, isRefusal } from '../core/result.js';
import type { Clock } from '../runtime/clock.js';
import { HttpStatusError, isIdempotent, retryAfterMs, wasNotSent, withoutQuery } from './faults.js';
import type { Outgoing } from './outgoing.js';
import { release } from './response.js';

export type Transport = (input: string | Request, init: RequestInit) => Promise<Response>;

export interface Client {
  readonly transport: Transport;
  readonly isFault: (response: Response) => boolean;
  readonly idempotent: boolean | undefined;
  readonly clock: Clock;
}

/** Stands in for a response on its way through the policies, so that no event holds its URL. */
export class Answered {
  readonly status: number;
  readonly #response: Response;

  constructor(response: Response) {
    this.status = response.status;
    this.#response = response;
  }

  static open(answered: Answered): Response {
    return answered.#response;
  }
}

/** One call of fetch, over all its attempts. It says whether there may be another, and leaves no response unread. */
export class Exchange implements Repeat {
  readonly outgoing: Outgoing;
  readonly url: URL;
  /** The origins that it was sent to. */
  readonly tried: string[] = [];
  /** Whether there is an endpoint that it has not been sent to. */
  canFailOver = false;
  readonly #client: Client;
  readonly #idempotent: boolean;
  /** Every response that has come and is not released. */
  readonly #responses = new Set<Response>();
  /** Sendings that a server may have acted on. */
  #delivered = 0;
  #notBefore = 0;
  #lastFault: { readonly response: Response } | { readonly error: unknown } | undefined;
  #ended = false;

  constructor(client: Client, outgoing: Outgoing, url: URL) {
    this.#client = client;
    this.outgoing = outgoing;
    this.url = url;
    this.#idempotent = client.idempotent ?? isIdempotent(outgoing.request);
  }

  get overlaps(): boolean {
    return this.#idempotent && this.outgoing.copyable;
  }

  get waitMs(): number {
    if (!this.outgoing.resendable || (this.#delivered > 0 && !this.#idempotent)) return Infinity;
    return Math.max(0, this.#notBefore - this.#client.clock.now());
  }

  /** When an endpoint dies, all its calls fail at once, and moving them adds nothing to the load that there was. */
  get free(): boolean {
    return this.canFailOver && !!this.#lastFault && 'error' in this.#lastFault;
  }

  async send(url: URL, signal: AbortSignal): Promise<Answered> {
    const { transport, isFault, clock } = this.#client;
    this.#setFault(undefined);
    this.tried.push(url.origin);
    const args = this.outgoing.to(url, signal);
    this.#delivered++;
    let response: Response;
    try {
      response = await transport(...args);
    } catch (thrown) {
      // The request was checked when it was built, so whatever is thrown here comes from the network.
      const error = withoutQuery(thrown, url);
      if (signal.aborted) throw error;
      if (wasNotSent(thrown, url)) this.#delivered--;
      this.#setFault({ error });
      throw error;
    }
    if (signal.aborted || this.#ended) {
      release(response);
      throw signal.reason;
    }
    this.#responses.add(response);
    if (!isFault(response)) return new Answered(response);
    this.#setFault({ response });
    this.#notBefore = Math.max(this.#notBefore, clock.now() + retryAfterMs(response, clock.wallTime()));
    throw new HttpStatusError(url.origin, response.status);
  }

  /** What to give a caller whose call ended in `error`: the server's last word, if a refusal is all that followed it. */
  lastWord(error: unknown): Response {
    const last = error instanceof HttpStatusError || isRefusal(failure(error)) ? this.#lastFault : undefined;
    if (last && 'response' in last) return last.response;
    throw last ? last.error : error;
  }

  end(returned: Response | undefined): void {
    this.#ended = true;
    for (const response of this.#responses) if (response !== returned) release(response);
  }

  #setFault(fault: { readonly response: Response } | { readonly error: unknown } | undefined): void {
    if (this.#lastFault && 'response' in this.#lastFault) {
      release(this.#lastFault.response);
      this.#responses.delete(this.#lastFault.response);
    }
    this.#lastFault = fault;
  }
}
