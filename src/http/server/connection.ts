// Follows a request on Node's servers. Only types come from Node, so the Hono guard can use it anywhere.

import type { IncomingMessage, ServerResponse } from 'node:http';
import type { Http2ServerRequest, Http2ServerResponse, ServerHttp2Stream } from 'node:http2';
import type { Socket } from 'node:net';
import { endless } from '../../engine/caller.js';
import { ignore, neutralContext } from '../../engine/runtime/host.js';
import { onAbort } from '../../engine/runtime/signals.js';

export type NodeRequest = IncomingMessage | Http2ServerRequest;
export type NodeResponse = ServerResponse | Http2ServerResponse;

/** What Node's HTTP/1 server keeps on a socket. None of it is documented, so the tests run on each version. */
export interface HttpSocket extends Socket {
  server?: object;
  /** Gone once the connection has been upgraded. */
  parser?: {
    /** The latest request. */
    incoming: IncomingMessage | null;
    onIncoming(request: IncomingMessage, keepAlive: boolean): number;
  } | null;
  /** The response whose turn it is, until its last byte has gone to the kernel. */
  _httpMessage?: ServerResponse | null;
}

export const streamOf = (message: NodeRequest | NodeResponse): ServerHttp2Stream | undefined =>
  (message as Partial<Http2ServerRequest>).stream?.respond && (message as Http2ServerRequest).stream;

const departures = new WeakMap<object, AbortSignal>();

/**
 * Aborts when the client is gone. There is one for each connection, because a signal costs more than all the rest of
 * a guard, and because a response that is queued behind another on its connection is never told.
 */
export function departureOf(request: NodeRequest): AbortSignal {
  // First the usual case, with as few looks at the request as may be: under Express each is slow.
  const known = departures.get(request.socket);
  if (known) return known;
  const stream = streamOf(request);
  const carrier = stream ?? request.socket;
  let signal = departures.get(carrier);
  if (!signal) {
    const controller = new AbortController();
    const abort = (): void => controller.abort();
    if (carrier.destroyed) abort();
    // A stream closes after a whole response too, and that of a HEAD is never said to be aborted.
    else if (stream)
      stream.once('aborted', abort).prependListener('close', () => (stream.rstCode || !stream.headersSent) && abort());
    // First, to see the response as it was. Serverless adapters have a stand-in without events.
    else request.socket.prependListener?.('close', abort);
    signal = controller.signal;
    endless.add(signal);
    // While anybody waits, the signal keeps its listener. Adding one for each request would cost more than a policy.
    if (!signal.aborted) neutralContext.runInAsyncScope(() => onAbort(controller.signal, ignore));
    departures.set(carrier, signal);
  }
  return signal;
}

/** Calls back once, when the response has been sent whole or its connection is gone. */
export function whenOver(response: NodeResponse, left: AbortSignal, callback: () => void): void {
  // A stand-in, as under Fastify's `inject`, has no connection to close.
  const isStandIn = !(response.req?.socket as HttpSocket | undefined)?.server;
  let over = false;
  const end = (): void => {
    if (over) return;
    over = true;
    watch?.cancel();
    if (isStandIn) response.off('close', end);
    callback();
  };
  const watch = left.aborted ? undefined : onAbort(left, end);
  response.on('finish', end);
  if (isStandIn) response.on('close', end);
  // Something else, such as a server's own time limit, may have answered while the request was queued.
  if (left.aborted || response.writableFinished) end();
}
