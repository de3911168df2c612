import type { Repeat } from '../core/call.js';
import { failure, isRefusal } from '../core/result.js';
import type { Clock } from '../runtime/clock.js';
import { HttpStatusError, isIdempotent, retryAfterMs, wasNotSent } from './faults.js';
import type { Outgoing } from './outgoing.js';
import { canFollowByHand, follow } from './redirects.js';
import { release } from './response.js';
import { withoutSecrets } from './secrets.js';
import type { Transport } from './transport.js';

export interface Client {
  readonly transport: Transport;
  readonly isFault: (response: Response) => boolean;
  readonly idempotent: boolean | undefined;
  readonly clock: Clock;
}

/** Stands in for a response on its way through the policies, so that no event holds its URL. */
export class Answered {
  readonly status: number;
  readonly #open: () => Response;

  constructor(status: number, open: () => Response) {
    this.status = status;
    this.#open = open;
  }

  static open(answered: Answered): Response {
    return answered.#open();
  }
}

/** How a sending went wrong. One that has not ended so far can only have been cut short through its signal. */
type Fault = { readonly response: Response } | { readonly error: unknown } | { readonly signal: AbortSignal };

/** One call of fetch, over all its attempts. It says whether there may be another, and leaves no response unread. */
export class Exchange implements Repeat {
  readonly outgoing: Outgoing;
  /** The URLs that it was sent to, one for each sending. */
  readonly tried: string[] = [];
  /** The URLs that it can be sent to next: its own, or one for each endpoint that is up. */
  places: readonly string[];
  readonly #client: Client;
  readonly #idempotent: boolean;
  /** Every response that has come and is not released. */
  readonly #responses = new Set<Response>();
  /** Sendings that a server may have acted on. */
  #delivered = 0;
  /** What `Retry-After` asked for, by URL. */
  readonly #notBefore = new Map<string, number>();
  /** A 429 is about the caller and not the server, so its wait holds for every endpoint. */
  #limitedUntil = 0;
  #lastFault: Fault | undefined;
  #ended = false;

  constructor(client: Client, outgoing: Outgoing, url: URL) {
    this.#client = client;
    this.outgoing = outgoing;
    this.places = [url.href];
    this.#idempotent = client.idempotent ?? isIdempotent(outgoing.request);
  }

  get overlaps(): boolean {
    return this.#idempotent && this.outgoing.copyable;
  }

  get waitMs(): number {
    if (!this.outgoing.resendable || (this.#delivered > 0 && !this.#idempotent)) return Infinity;
    return Math.min(...this.places.map((place) => this.waitMsFor(place)));
  }

  /** When an endpoint dies, all its calls fail at once, and moving them adds nothing to the load that there was. */
  get free(): boolean {
    return !!this.#lastFault && 'error' in this.#lastFault && this.places.some((place) => !this.tried.includes(place));
  }

  waitMsFor(place: string): number {
    return Math.max(0, Math.max(this.#notBefore.get(place) ?? 0, this.#limitedUntil) - this.#client.clock.now());
  }

  async send(url: URL, signal: AbortSignal): Promise<Answered> {
    const { isFault, clock } = this.#client;
    this.#setFault({ signal });
    this.tried.push(url.href);
    let response: Response;
    try {
      response = await this.#deliver(url, signal);
    } catch (thrown) {
      // The request was checked when it was built, so whatever is thrown here comes from the network.
      const error = withoutSecrets(thrown, url);
      if (!signal.aborted) this.#setFault({ error });
      throw error;
    }
    if (signal.aborted || this.#ended) {
      release(response);
      throw signal.reason;
    }
    this.#responses.add(response);
    const { status } = response;
    try {
      if (!isFault(response)) return new Answered(status, () => response);
    } catch (mistake) {
      // Thrown from here, it would be retried and held against the server.
      return new Answered(status, () => {
        throw mistake;
      });
    }
    this.#setFault({ response });
    const until = clock.now() + retryAfterMs(response, clock.wallTime());
    if (status === 429) this.#limitedUntil = Math.max(this.#limitedUntil, until);
    else this.#notBefore.set(url.href, Math.max(this.#notBefore.get(url.href) ?? 0, until));
    throw new HttpStatusError(url.origin, status);
  }

  /** What to give a caller whose call ended in `error`: the server's last word, if a refusal is all that followed it. */
  lastWord(error: unknown): Response {
    const last = error instanceof HttpStatusError || isRefusal(failure(error)) ? this.#lastFault : undefined;
    if (!last) throw error;
    if ('response' in last) return last.response;
    throw 'error' in last ? last.error : (last.signal.reason ?? error);
  }

  end(returned: Response | undefined): void {
    this.#ended = true;
    for (const response of this.#responses) if (response !== returned) release(response);
  }

  async #deliver(url: URL, signal: AbortSignal): Promise<Response> {
    const { transport } = this.#client;
    const [input, init] = this.outgoing.to(url, signal);
    const byHand = !this.#idempotent && this.outgoing.copyable && canFollowByHand(init);
    this.#delivered++;
    let response: Response;
    try {
      response = await transport(input, byHand ? { ...init, redirect: 'manual' } : init);
    } catch (error) {
      if ((byHand || init.redirect !== 'follow') && wasNotSent(error)) this.#delivered--;
      throw error;
    }
    return byHand ? follow(transport, response, url, init) : response;
  }

  #setFault(fault: Fault): void {
    if (this.#lastFault && 'response' in this.#lastFault) {
      release(this.#lastFault.response);
      this.#responses.delete(this.#lastFault.response);
    }
    this.#lastFault = fault;
  }
}
