import { fieldOf } from '../../engine/result.js';
import type { Context } from '../../engine/types.js';
import { settled } from '../fetch/answered.js';
import { type Client, Exchange } from '../fetch/exchange.js';
import { Interruption } from '../fetch/interruption.js';
import type { Terms } from '../propagation.js';
import type { Dispatched, Sending } from './dispatched.js';
import { withTerms } from './fields.js';
import type { DispatchOptions, Sink } from './protocol.js';
import { type Answer, Reply } from './reply.js';

/** What a dispatcher says of itself, and not of a server. */
const DISPATCHERS_OWN = /^UND_(ERR_(CLOSED|DESTROYED|MAX_ORIGINS_REACHED)|MOCK_ERR_\w+)$/;

/** undici's own option says whether one request is safe to repeat. */
export const clientFor = (client: Client, idempotent: unknown): Client =>
  typeof idempotent === 'boolean' ? { ...client, idempotent } : client;

/** One call of a dispatcher. */
export class DispatchExchange extends Exchange<Sending, Answer, Dispatched> {
  /** Whether the dispatcher could take more when it was last given the request. */
  hasRoom = true;
  readonly #next: (options: DispatchOptions, sink: Sink) => boolean;
  readonly #caller: Sink;
  /** Each with its answer, once that has come. */
  readonly #replies = new Map<Reply, Answer | undefined>();

  constructor(
    client: Client,
    request: Dispatched,
    next: (options: DispatchOptions, sink: Sink) => boolean,
    caller: Sink,
  ) {
    super(clientFor(client, request.options.idempotent), request, request.url, request.mayHaveLimit);
    this.#next = next;
    this.#caller = caller;
  }

  /** Ends every sending but the one that gave this answer, which it returns. */
  choose(chosen: Answer | undefined, reason?: unknown): Reply | undefined {
    let kept: Reply | undefined;
    for (const [reply, answer] of this.#replies) {
      if (chosen && answer === chosen) kept = reply;
      else reply.cancel(reason);
    }
    this.end(chosen);
    return kept;
  }

  protected override signalOf(context: Context): Interruption {
    return new Interruption(context);
  }

  protected async deliver(_url: URL, { options, signal }: Sending, terms: Terms | undefined): Promise<Answer> {
    if (signal.aborted) throw signal.reason;
    const reply = new Reply(this.#caller);
    signal.onAbort = (reason) => reply.cancel(reason);
    this.#replies.set(reply, undefined);
    try {
      this.hasRoom = this.#next(terms ? { ...options, headers: withTerms(options.headers, terms) } : options, reply);
    } catch (error) {
      reply.error(error);
    }
    try {
      const answer = await reply.answer;
      this.#replies.set(reply, answer);
      return answer;
    } catch (error) {
      // If it has been on a connection, something beneath may have followed a redirect or tried again.
      this.traceable = reply.starts === 0;
      if (this.traceable && !signal.aborted) this.outgoing.payload.giveBack();
      if (DISPATCHERS_OWN.test(String(fieldOf(error, 'code')))) settled.set(error as object, { kind: 'caller' });
      throw error;
    } finally {
      signal.onAbort = undefined;
    }
  }
}
