// For the handlers behind a guard, on node:http and Express.

import { once } from 'node:events';
import type { ServerResponse } from 'node:http';
import { warn } from '../../engine/listeners.js';
import { combine } from '../../engine/options.js';
import { ignore } from '../../engine/runtime/host.js';
import { onAbort } from '../../engine/runtime/signals.js';
import { departureOf, type NodeRequest, type NodeResponse, streamOf } from './connection.js';
import { signalled } from './handling.js';
import { type Problem, problemFor, retryHeaders } from './problem.js';
import { termsOf } from './request-terms.js';

/**
 * Aborts when the client's connection closes, or at the deadline that a guard gave the request. Give it to the calls
 * that a handler makes: they end then too, and have the request's priority.
 * @example
 * await getUser.with({ signal: clientSignal(req) })(id);
 */
export function clientSignal(request: NodeRequest): AbortSignal {
  signalled.add(request);
  return termsOf.get(request)?.signal ?? departureOf(request);
}

const CONTENT_HEADERS = ['type', 'length', 'encoding', 'range', 'disposition'].map((name) => `content-${name}`);

/** A handler may have set headers for the answer that it meant to give. */
function clearContentHeaders(response: NodeResponse): void {
  for (const name of CONTENT_HEADERS) response.removeHeader(name);
}

/** Ends a response that has begun, so that the client cannot take it for a whole one. */
function cutOff(response: NodeResponse): void {
  // Without an error an HTTP/2 stream is closed as if all were well.
  if (streamOf(response)) return void response.destroy(new Error('The response was cut off'));
  // To an HTTP/1.0 client, which many proxies are, a body ends where the connection does. Only plain TCP can be reset.
  const { socket, chunkedEncoding } = response as ServerResponse;
  if (!chunkedEncoding && socket?.remoteFamily && !('encrypted' in socket)) socket.resetAndDestroy?.();
  response.destroy();
}

export function sendProblem(response: NodeResponse, { status, headers, body }: Problem): void {
  clearContentHeaders(response);
  (response as ServerResponse).writeHead(status, combine(headers, { 'content-length': body.length })).end(body);
}

/** For an error that nothing else will answer. */
export function sendFailure(response: NodeResponse, error: unknown): void {
  warn('A request failed', error);
  if (response.writableEnded) return;
  if (response.headersSent) cutOff(response);
  else {
    clearContentHeaders(response);
    (response as ServerResponse).writeHead(500).end();
  }
}

/**
 * Answers for a call that failed: 504 after a timeout, 503 with `Retry-After` after a refusal, and 502 for an
 * `HttpStatusError`. Any other error goes to `next`, or without one gets a 500 and a warning. If the call spent its
 * retries, the answer tells the client to make none.
 * @example
 * app.use(sendError);
 */
export function sendError(
  error: unknown,
  request: NodeRequest,
  response: NodeResponse,
  next?: (error: unknown) => unknown,
): void {
  const left = departureOf(request);
  // Nobody is there to be answered, but a guard waits to hear that the handler is done.
  if (left.aborted && error === left.reason) return void response.destroy();
  const problem = problemFor(error, request);
  if (!response.headersSent) for (const entry of Object.entries(retryHeaders(error))) response.setHeader(...entry);
  if (!problem) (next ?? ((other) => sendFailure(response, other)))(error);
  else if (!response.headersSent) sendProblem(response, problem);
  else if (!response.writableEnded) cutOff(response);
}

/**
 * Writes a stream to a response at the client's pace, and leaves the stream if the client leaves. After an error before
 * the first item nothing has been sent, so it can still be answered; after a later one the response is cut off.
 * @example
 * await sendStream(res, trackOrder(id));
 */
export async function sendStream(response: NodeResponse, items: AsyncIterable<string | Uint8Array>): Promise<void> {
  signalled.add(response.req);
  const signal = departureOf(response.req);
  const iterator = items[Symbol.asyncIterator]();
  const leave = (): Promise<unknown> => (async () => iterator.return?.())().catch(ignore);
  const watch = signal.aborted ? undefined : onAbort(signal, leave);
  try {
    while (!signal.aborted) {
      const { done, value } = await iterator.next();
      // The answer to a HEAD takes any amount without a pause, and sends none of it.
      if (done || signal.aborted || response.req.method === 'HEAD') break;
      if (!(response as ServerResponse).write(value)) await once(response, 'drain', { signal });
    }
    response.end();
  } catch (error) {
    if (response.headersSent || signal.aborted) cutOff(response);
    if (!signal.aborted) throw error;
  } finally {
    watch?.cancel();
    void leave();
  }
}
