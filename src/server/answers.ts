// For the handlers behind a guard, on node:http and Express.

import { once } from 'node:events';
import type { IncomingMessage, ServerResponse } from 'node:http';
import { SeawallError, TimeoutError } from '../core/errors.js';
import { warn } from '../core/listeners.js';
import { HttpStatusError } from '../fetch/faults.js';
import { ignore } from '../runtime/host.js';
import { onAbort } from '../runtime/signals.js';
import { departureOf } from './connection.js';
import { type Problem, problemOf } from './problem.js';

/**
 * Aborts when the client's connection closes. Give it to the calls that a handler makes, so that they end then too.
 * @example
 * await getUser.with({ signal: clientSignal(req) })(id);
 */
export function clientSignal(request: IncomingMessage): AbortSignal {
  return departureOf(request);
}

/** A handler may have set headers for the answer that it meant to give. */
function clearContentHeaders(response: ServerResponse): void {
  for (const name of ['type', 'length', 'encoding', 'range', 'disposition']) response.removeHeader(`content-${name}`);
}

export function sendProblem(response: ServerResponse, { status, headers, body }: Problem<429 | 502 | 503 | 504>): void {
  clearContentHeaders(response);
  response.writeHead(status, { ...headers, 'content-length': body.length }).end(body);
}

/** For an error that nothing else will answer. */
export function sendFailure(response: ServerResponse, error: unknown): void {
  warn('A request failed', error);
  if (response.writableEnded) return;
  if (response.headersSent) response.destroy();
  else {
    clearContentHeaders(response);
    response.writeHead(500).end();
  }
}

/**
 * Answers for a call that failed: 504 after a timeout, 503 with `Retry-After` after a refusal, and 502 for an
 * `HttpStatusError`. Any other error goes to `next`, or without one gets a 500 and a warning.
 * @example
 * app.use(sendError);
 */
export function sendError(
  error: unknown,
  request: IncomingMessage,
  response: ServerResponse,
  next?: (error: unknown) => unknown,
): void {
  const left = departureOf(request);
  if (left.aborted && error === left.reason) return;
  const problem =
    error instanceof SeawallError
      ? problemOf(error instanceof TimeoutError ? 504 : 503, error.retryAfterMs)
      : error instanceof HttpStatusError && problemOf(502);
  if (!problem) (next ?? ((other) => sendFailure(response, other)))(error);
  else if (!response.headersSent) sendProblem(response, problem);
  // The client must not take a cut answer for a whole one.
  else if (!response.writableEnded) response.destroy();
}

/**
 * Writes a stream to a response at the client's pace, and leaves the stream if the client leaves. After an error before
 * the first item nothing has been sent, so it can still be answered; after a later one the response is cut off.
 * @example
 * await sendStream(res, trackOrder(id));
 */
export async function sendStream(response: ServerResponse, items: AsyncIterable<string | Uint8Array>): Promise<void> {
  const signal = departureOf(response.req);
  const iterator = items[Symbol.asyncIterator]();
  const leave = (): Promise<unknown> => (async () => iterator.return?.())().catch(ignore);
  const watch = signal.aborted ? undefined : onAbort(signal, leave);
  try {
    while (!signal.aborted) {
      const { done, value } = await iterator.next();
      if (done || signal.aborted) break;
      if (!response.write(value)) await once(response, 'drain', { signal });
    }
    response.end();
  } catch (error) {
    if (response.headersSent) response.destroy();
    if (!signal.aborted) throw error;
  } finally {
    watch?.cancel();
    void leave();
  }
}
