// When a handler is done. A client that leaves does not stop it, so that alone must not free its slots.

import type { ServerResponse } from 'node:http';
import { within } from '../../engine/caller.js';
import { type HttpSocket, type NodeRequest, type NodeResponse, streamOf, whenOver } from './connection.js';
import { termsOf } from './request-terms.js';
import type { Ending } from './stay.js';

/** The requests whose handlers have asked for the client's signal. */
export const signalled = new WeakSet<NodeRequest>();

const closeListeners = (request: NodeRequest, response: NodeResponse): number =>
  request.listenerCount('close') + response.listenerCount('close') + (request.socket?.listenerCount?.('close') ?? 0);

/** Whether the handler closed the connection itself. A server's own time limit does so behind its back. */
function hungUp(request: NodeRequest, response: NodeResponse): boolean {
  const stream = streamOf(request);
  if (stream) return stream.destroyed && !!stream.session && !stream.session.destroyed;
  if ((response as ServerResponse).destroyed) return true;
  const { readableEnded, errored, timeout, parser } = request.socket as HttpSocket;
  // With other requests on the connection, any of them may be the cause.
  const alone = !!response.socket && parser?.incoming === request;
  return alone && !readableEnded && !errored && !timeout;
}

/** Calls back whenever one of an object's methods is called. */
export function onCall<T extends object>(target: T, method: keyof T, callback: (first: unknown) => void): void {
  const original = target[method] as (...args: unknown[]) => unknown;
  target[method] = function (this: T, ...args: unknown[]) {
    callback(args[0]);
    return original.apply(this, args);
  } as T[keyof T];
}

/** A request's events come in the async context of its connection, so a handler that listens would lose its terms. */
export function keepTerms(request: NodeRequest): void {
  const terms = termsOf.get(request);
  if (!terms?.spreads) return;
  const emit = request.emit.bind(request) as (...args: unknown[]) => boolean;
  request.emit = (...args: unknown[]) => within(termsOf.get(request), () => emit(...args));
}

/**
 * Tells the response's status once it has been sent whole. If the client leaves, it waits until the handler answers
 * all the same or gives up; `orphaned` is then called, to watch for further signs of that. It may never tell, and a
 * policy's `reclaimMs` then frees the slot.
 */
export function whenHandled(
  request: NodeRequest,
  response: NodeResponse,
  left: AbortSignal,
  ending: Pick<Ending, 'end'>,
  orphaned: (done: () => void) => void,
): void {
  const before = closeListeners(request, response);
  whenOver(response, left, () => {
    const done = (): void => ending.end(response.statusCode);
    if (response.writableEnded) return done();
    // A stream that is told of the close, as a pipe or an event source is, stops without ending its response.
    const stops = response.headersSent && (signalled.has(request) || closeListeners(request, response) > before);
    if (stops || hungUp(request, response)) return done();
    // Without a connection a response has no events.
    onCall(response, 'end', done);
    // From version 24 Node itself destroys a pipelined response with this code.
    onCall(response, 'destroy', (error) => Object(error).code === 'ECONNRESET' || done());
    response.once('pipe', done);
    orphaned(done);
  });
}
