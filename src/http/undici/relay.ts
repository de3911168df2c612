import type { Definition } from '../../commands/definition.js';
import type { Call } from '../../engine/call.js';
import { failure, success } from '../../engine/result.js';
import type { Timer } from '../../engine/runtime/clock.js';
import { isSpent } from '../../engine/spent.js';
import { Answered } from '../fetch/answered.js';
import { limitWait } from '../fetch/body/idle.js';
import type { Reading } from '../fetch/body/reading.js';
import type { Client } from '../fetch/exchange.js';
import { isLasting } from '../fetch/response.js';
import { withoutSecrets } from '../fetch/secrets.js';
import { DispatchExchange } from './dispatch-exchange.js';
import type { Dispatched } from './dispatched.js';
import { amended } from './fields.js';
import type { Dispatch, Handler, Head, Lines, Protocol, Sink } from './protocol.js';
import type { Answer, Outlet, Reply } from './reply.js';

const NO_RETRY = 'x-should-retry';

/** As undici words it. */
const aborted = (): Error =>
  Object.assign(new Error('Request aborted'), { name: 'AbortError', code: 'UND_ERR_ABORTED' });

/** The caller makes its own object of a response, so only a header can tell those above that it has had its retries. */
function asSpent(head: Head): Head {
  const add = (lines: unknown): unknown => {
    const pair = [NO_RETRY, 'false'].map((text) => (Array.isArray(lines) ? Buffer.from(text) : text));
    return lines && amended(lines, [NO_RETRY], [pair as [unknown, unknown]]);
  };
  return { ...head, given: add(head.given), raw: add(head.raw) };
}

/** Takes one request through its command, and tells its handler of one response or one error. */
export class Relay implements Outlet {
  /** Settles once it will not be sent again. */
  readonly decided: Promise<void>;
  readonly #command: Definition;
  readonly #exchange: DispatchExchange;
  readonly #caller: Sink;
  readonly #call: Call;
  #reply: Reply | undefined;
  #reading: Reading | undefined;
  /** Unset until the caller has the headers. */
  #quiet: boolean | undefined;
  #idle: Timer | undefined;
  #over = false;

  constructor(
    client: Client,
    command: Definition,
    request: Dispatched,
    next: Dispatch,
    protocol: Protocol,
    handler: Handler,
  ) {
    const { signal } = request.options;
    const caller = protocol.sinkOf(handler);
    const exchange = new DispatchExchange(
      client,
      request,
      (options, sink) => next(options, protocol.handlerOf(sink)),
      caller,
    );
    this.#command = command;
    this.#caller = caller;
    this.#exchange = exchange;
    this.#call = command.prepare(
      [exchange, request.url],
      signal instanceof AbortSignal ? { signal } : undefined,
      undefined,
      exchange,
    );
    request.payload.watch(this.#abort);
    // A handler can abort only once it has been started, and must be able to while its request waits here.
    this.#guarded(() => caller.start(this.#abort, undefined));
    this.decided = this.#run();
  }

  /** What `dispatch` returns. A request that waits here has taken up no room yet. */
  get hasRoom(): boolean {
    return this.#exchange.hasRoom;
  }

  waiting(): void {
    if (this.#over) return;
    this.#reading?.asked();
    if (this.#quiet !== undefined) this.#idle ??= limitWait(this.#command, this.#quiet, (error) => this.error(error));
  }

  data(chunk: Uint8Array): boolean {
    this.#idle?.cancel();
    this.#idle = undefined;
    const wanted = this.#guarded(() => this.#caller.data(chunk));
    if (!wanted && !this.#over) {
      this.#reading?.asked();
      this.#reading?.given();
    }
    return !!wanted;
  }

  end(trailers: Lines): void {
    this.#reading?.report(success(undefined));
    this.#close();
    try {
      this.#caller.end(trailers);
    } catch (error) {
      this.#caller.error(error);
    }
  }

  error(error: unknown): void {
    this.#reading?.report(failure(withoutSecrets(error, this.#exchange.outgoing.url)));
    this.#abort(error);
  }

  async #run(): Promise<void> {
    const exchange = this.#exchange;
    const { payload, request } = exchange.outgoing;
    const peeking = !this.#over && request.headers.get('content-type')?.includes('json') && payload.peek();
    if (peeking) await peeking;
    if (this.#over) return;
    try {
      const answered = await this.#command.start(this.#call);
      if (!(answered instanceof Answered))
        throw new TypeError('interceptor: a chaos result cannot stand in for a response');
      this.#reading = Answered.readingOf(answered);
      this.#respond(Answered.open(answered) as Answer, false);
    } catch (error) {
      this.#guarded(() => this.#respond(exchange.lastWord(error), isSpent(error)));
    }
  }

  #respond(answer: Answer, spent: boolean): void {
    if (this.#over) {
      this.#reading?.closed();
      return;
    }
    const reply = this.#exchange.choose(answer) as Reply;
    const head = reply.given as Head;
    this.#reply = reply;
    this.#quiet = this.#exchange.timedByCaller || isLasting(answer);
    let resumed = false;
    const resume = (): void => {
      resumed = true;
      reply.resume();
    };
    const wanted = this.#guarded(() => {
      // It has the history of the redirects that were followed beneath.
      if (reply.context) this.#caller.start(this.#abort, reply.context);
      return !this.#over && this.#caller.head(spent ? asSpent(head) : head, resume);
    });
    reply.flowTo(this, wanted || resumed);
  }

  /** As in undici, a handler that throws aborts its request. */
  #guarded<T>(step: () => T): T | undefined {
    try {
      return step();
    } catch (error) {
      this.#abort(error);
      return undefined;
    }
  }

  readonly #abort = (given?: unknown): void => {
    if (this.#over) return;
    const reason = given ?? aborted();
    this.#close();
    this.#call.abort(failure(reason));
    if (this.#reply) this.#reply.cancel(reason);
    else this.#exchange.choose(undefined, reason);
    this.#caller.error(reason);
  };

  #close(): void {
    this.#over = true;
    this.#idle?.cancel();
    this.#reading?.closed();
    this.#exchange.outgoing.payload.close();
  }
}
