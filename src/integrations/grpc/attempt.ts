import { status as Code, type Metadata, type StatusObject } from '@grpc/grpc-js';
import { Branch } from '../../engine/branch.js';
import { callerOf } from '../../engine/caller.js';
import { WorkContext } from '../../engine/context.js';
import { TimeoutError } from '../../engine/errors.js';
import { systemClock } from '../../engine/runtime/clock.js';
import { onAbort } from '../../engine/runtime/signals.js';
import type { Context } from '../../engine/types.js';
import { OWN_HEADERS, type Terms, writeTerms } from '../../http/propagation.js';
import type { Exchange } from './exchange.js';
import type { InnerCall } from './outbox.js';
import { StatusError } from './status.js';
import { allowSilence, timeUpload } from './streams.js';

/** gRPC drops what has not been read when an error comes, so an attempt keeps a little ahead of its reader. */
const READ_AHEAD = 4;
/** How far apart gRPC's timer and ours may be for the same deadline. */
const SLACK_MS = 5;

/** The call that attempts are made for. */
export interface Owner {
  /** Those that have not ended. */
  readonly running: Set<Attempt>;
  /** Gives the caller this attempt's headers, unless it has another's. Says whether the call is now this attempt's. */
  commit(attempt: Attempt): boolean;
  ended(attempt: Attempt): void;
  /** Ends the call as one that its caller has left. */
  leave(status: StatusObject): void;
}

function withTerms(metadata: Metadata, terms: Terms): void {
  const headers = new Headers();
  writeTerms(headers, terms);
  for (const name of OWN_HEADERS) metadata.remove(name);
  for (const [name, value] of headers) metadata.set(name, value);
}

/** One call on the channel. */
export class Attempt {
  readonly call: InnerCall;
  headers: Metadata | undefined;
  /** Set if it succeeded. */
  status: StatusObject | undefined;
  readonly #exchange: Exchange;
  readonly #owner: Owner;
  readonly #context: Context;
  readonly #streams: boolean;
  readonly #inbox: unknown[] = [];
  #watch: { cancel(): void } | undefined;
  #stopSending: (() => void) | undefined;
  #wake: (() => void) | undefined;
  #flowing = false;
  #ending: { readonly error: unknown } | 'ok' | undefined;

  /** @throws If the channel is closed, or the next interceptor throws. */
  constructor(context: Context, exchange: Exchange, owner: Owner) {
    const { command, options, nextCall, outbox, deadline } = exchange.order;
    const { requestStream, responseStream } = options.method_definition;
    // Most calls need no signal, which would cost as much as all their policies.
    const signal = requestStream || responseStream || command.propagates ? context.signal : undefined;
    const caller = signal && callerOf(signal);
    const own = caller instanceof Branch && caller.call.errand === exchange;
    const onWait = own && requestStream && !responseStream ? timeUpload.bind(undefined, caller) : undefined;
    this.#exchange = exchange;
    this.#owner = owner;
    this.#context = context;
    this.#streams = responseStream;
    onWait?.(false);
    if (own && (requestStream || (responseStream && command.stack.settings.unchosen.timeoutMs))) allowSilence(caller);

    const metadata = exchange.order.metadata.clone();
    const remainingMs = command.propagates ? context.remainingMs : Infinity;
    if (command.propagates) withTerms(metadata, { remainingMs, priority: caller?.priority });
    const earlier = exchange.send();
    if (earlier > 0) metadata.set('grpc-previous-rpc-attempts', String(earlier));
    // gRPC's deadline is for the whole call, and ours only for a stream's first item.
    const limit = responseStream ? Infinity : systemClock.wallTime() + Math.ceil(remainingMs);
    this.call = nextCall(Object.assign({}, options, { parent: undefined, deadline: Math.min(deadline, limit) }));
    owner.running.add(this);
    if (signal) this.#watch = onAbort(signal, () => this.cancel(signal.reason));
    else WorkContext.whenCancelled(context, ({ error }) => this.cancel(error));
    try {
      this.call.start(metadata, {
        onReceiveMetadata: (headers) => this.#onHeaders(headers),
        onReceiveMessage: (message) => this.#onMessage(message),
        onReceiveStatus: (status) => this.#onStatus(status),
      });
      if (responseStream) this.call.startRead();
      if (!this.#ending) this.#stopSending = outbox.sendOn(this.call, onWait);
    } catch (error) {
      this.cancel(error);
      throw error;
    }
  }

  async answer(): Promise<unknown> {
    while (!this.#ending) await this.#change();
    if (this.#ending !== 'ok') throw this.#ending.error;
    return this.#inbox[0] ?? null;
  }

  async *messages(): AsyncGenerator<unknown> {
    while (this.#inbox.length > 0 || !this.#ending) {
      if (this.#inbox.length === 0) await this.#change();
      else {
        if (this.#inbox.length === READ_AHEAD && !this.#ending) this.call.startRead();
        yield this.#inbox.shift();
      }
    }
    if (this.#ending !== 'ok') throw this.#ending.error;
  }

  cancel(reason: unknown): void {
    if (this.#ending) return;
    this.#end({ error: reason });
    if (reason instanceof TimeoutError) this.call.cancelWithStatus(Code.DEADLINE_EXCEEDED, 'Deadline exceeded');
    else this.call.cancelWithStatus(Code.CANCELLED, 'Cancelled on client');
  }

  #change(): Promise<void> {
    return new Promise((resolve) => {
      this.#wake = resolve;
    });
  }

  #onHeaders(headers: Metadata): void {
    if (this.#ending) return;
    this.headers = headers;
    // In a race the headers wait for the winner.
    if (this.#owner.running.size === 1) this.#owner.commit(this);
  }

  #onMessage(message: unknown): void {
    if (this.#ending) return;
    if (this.#streams) {
      if (!this.#owner.commit(this)) return;
      this.#flowing = true;
      if (this.#inbox.push(message) < READ_AHEAD) this.call.startRead();
      this.#wake?.();
    } else if (message !== null) {
      if (this.#inbox.push(message) > 1) this.call.cancelWithStatus(Code.UNIMPLEMENTED, 'Too many responses received');
      else if (this.#exchange.order.options.method_definition.requestStream) this.call.startRead();
    }
  }

  #onStatus(status: StatusObject): void {
    if (this.#ending) return;
    const { command, deadline } = this.#exchange.order;
    if (status.code === Code.OK) {
      if (!this.#owner.commit(this)) return;
      command.answered = true;
      this.status = status;
      this.#end('ok');
      return;
    }
    const fail = (): void => {
      if (this.#ending) return;
      this.#exchange.lastFault = new StatusError(status, !!this.headers);
      this.#end({ error: this.#exchange.lastFault });
    };
    const { remainingMs } = this.#context;
    const isDue = deadline - systemClock.wallTime() < SLACK_MS;
    if (status.code !== Code.DEADLINE_EXCEEDED) fail();
    // The end that the caller set for a stream is no fault.
    else if (isDue && this.#flowing) this.#owner.leave(status);
    // Our own timer knows whose limit it was, and so who is to blame.
    else if (isDue || remainingMs < SLACK_MS) systemClock.setTimer(remainingMs + SLACK_MS, fail);
    else fail();
  }

  #end(ending: { readonly error: unknown } | 'ok'): void {
    this.#ending = ending;
    this.#watch?.cancel();
    this.#stopSending?.();
    this.#owner.ended(this);
    this.#wake?.();
  }
}
