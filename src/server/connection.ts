// Follows a request on Node's servers. Only types come from Node, so the Hono guard can use it anywhere.

import type { IncomingMessage, ServerResponse } from 'node:http';
import { onAbort } from '../runtime/signals.js';

const departures = new WeakMap<object, AbortSignal>();

/**
 * Aborts when the client is gone. There is one for each connection, because a signal costs more than all the rest of
 * a guard, and because a response that is queued behind another on its connection is never told.
 */
export function departureOf({ socket, httpVersionMajor }: IncomingMessage): AbortSignal {
  let signal = departures.get(socket);
  if (!signal) {
    const controller = new AbortController();
    if (socket.destroyed) controller.abort();
    // In HTTP/2 the socket is the request's stream, which closes after a whole response too. Serverless adapters have
    // a stand-in without events.
    else socket.once?.(httpVersionMajor === 2 ? 'aborted' : 'close', () => controller.abort());
    signal = controller.signal;
    departures.set(socket, signal);
  }
  return signal;
}

/** Gives the response's status once it has been sent whole, or the client is gone. */
export function endOf(response: ServerResponse, left: AbortSignal): Promise<number> {
  return new Promise((resolve) => {
    const end = (): void => {
      watch?.cancel();
      response.off('finish', end).off('close', end);
      resolve(response.statusCode);
    };
    const watch = left.aborted ? undefined : onAbort(left, end);
    response.on('finish', end).on('close', end);
    // Something else, such as a server's own time limit, may have answered while the request was queued.
    if (left.aborted || response.writableFinished) end();
  });
}
