// What each runtime tells of a request's client, and of the end of its response.

import { ignore, onWorkerd } from '../../engine/runtime/host.js';
import { onAbort } from '../../engine/runtime/signals.js';
import type { Framework } from '../server/admission.js';
import { departureOf, type NodeRequest, type NodeResponse, whenOver } from '../server/connection.js';
import type { Ending } from '../server/stay.js';

/** What @hono/node-server, `Deno.serve` and `Bun.serve` put in `env`. */
interface Bindings {
  readonly incoming?: NodeRequest;
  readonly outgoing?: NodeResponse;
  readonly completed?: Promise<void>;
  readonly remoteAddr?: { readonly hostname?: string };
  readonly server?: Bindings;
  requestIP?(request: Request): { readonly address: string } | null;
}

/** As much of Hono's context as matters here. */
interface Exchange {
  readonly env: unknown;
  readonly req: { readonly raw: Request; header(name: string): string | undefined };
  get res(): Response;
  set res(response: Response | undefined);
}

const bindingsOf = ({ env }: Exchange): Bindings => env ?? {};

export const hono: Framework<Exchange> = {
  addressesOf(context) {
    // There `env` holds the program's own bindings, on which any method call may be a remote one.
    if (onWorkerd) return [context.req.header('cf-connecting-ip')];
    const env = bindingsOf(context);
    const fromBun = (env.server ?? env).requestIP?.(context.req.raw);
    return [env.incoming?.socket?.remoteAddress, env.remoteAddr?.hostname, fromBun?.address];
  },
  headerOf: ({ req }, name) => req.header(name),
  keyOf: (context) => bindingsOf(context).incoming ?? context,
};

/** Aborts if the client leaves. */
export function departure(context: Exchange): AbortSignal {
  const { incoming } = bindingsOf(context);
  return incoming?.socket ? departureOf(incoming) : context.req.raw.signal;
}

const BODILESS = [101, 204, 205, 304];
/** A body that is in memory passes through a pipe in far fewer. */
const MICROTASKS_FOR_A_WHOLE_BODY = 64;

/**
 * Bun works out the type and length of a text or file as it sends it, and no longer can once `body` has been touched.
 * Its description of a response is the only other way to tell such a body from a stream.
 */
function isWholeOnBun(response: Response): boolean {
  const { Bun } = globalThis as { Bun?: { inspect(value: unknown): string } };
  return !!Bun && /^ {2}(Blob|FileRef|S3Ref) \(/m.test(Bun.inspect(response));
}

/** Where the runtime does not say, the only sign that a response has ended is that its body has been read. */
async function followBody(context: Exchange, left: AbortSignal): Promise<{ read?: Promise<unknown> }> {
  const { res: response } = context;
  if (context.req.raw.method === 'HEAD' || BODILESS.includes(response.status)) return {};
  if (isWholeOnBun(response) || !response.body) return {};
  // Room for a short body and its end, so that one which nobody reads holds no slot.
  const { readable, writable } = new TransformStream({}, {}, { highWaterMark: 2 });
  let whole = false;
  const read = response.body.pipeTo(writable, { signal: left }).then(() => {
    whole = true;
  }, ignore);
  for (let turn = 0; turn < MICROTASKS_FOR_A_WHOLE_BODY && !whole; turn++) await undefined;
  // As a stream it would be sent without its length.
  const followed = new Response(whole ? await new Response(readable).arrayBuffer() : readable, response);
  // Hono would otherwise merge the two, and make a stream of the body again.
  context.res = undefined;
  context.res = followed;
  return { read };
}

/** Follows a request for a guard. */
export interface Follower {
  /** Aborts if the client leaves. */
  readonly left: AbortSignal;
  /** Readies the handler's response, and tells its status once it has been sent or the client is gone. */
  answered(ending: Ending): Promise<void> | undefined;
}

function followOnNode(incoming: NodeRequest, outgoing: NodeResponse): Follower {
  const left = departureOf(incoming);
  return {
    left,
    answered(ending): undefined {
      if (ending.awaited) whenOver(outgoing, left, () => ending.end(outgoing.statusCode));
    },
  };
}

function followElsewhere(context: Exchange, completed: unknown): Follower {
  const { signal } = context.req.raw;
  const departure = new AbortController();
  let aborted = (): void => departure.abort(signal.reason);
  if (signal.aborted) aborted();
  const watch = signal.aborted ? undefined : onAbort(signal, () => aborted());
  return {
    left: departure.signal,
    async answered(ending) {
      if (!ending.awaited) return watch?.cancel();
      const { status } = context.res;
      const sent = completed instanceof Promise ? completed.catch(ignore) : (await followBody(context, signal)).read;
      const ended = new Promise<void>((resolve) => {
        // Deno aborts the signal after every response. And a body that nobody reads does not end when the client leaves.
        aborted = resolve;
        if (sent && !signal.aborted) sent.then(() => resolve());
        else resolve();
      });
      ended.then(() => watch?.cancel()).then(() => ending.end(status));
    },
  };
}

export function followerOf(context: Exchange): Follower {
  const { incoming, outgoing, completed } = bindingsOf(context);
  return incoming?.socket && outgoing ? followOnNode(incoming, outgoing) : followElsewhere(context, completed);
}
