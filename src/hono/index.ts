import type { IncomingMessage, ServerResponse } from 'node:http';
import type { Context, Env, MiddlewareHandler } from 'hono';
import type { AnyPolicy } from '../core/types.js';
import { onAbort } from '../runtime/signals.js';
import { Admission, type GuardOptions, type Refusal } from '../server/admission.js';
import { departureOf, endOf } from '../server/connection.js';

export { type LoadShedOptions, type LoadShedPolicy, loadShed } from '../server/load-shed.js';
export type { Refusal };

export interface HonoGuardOptions<E extends Env = Env> extends GuardOptions<Context<E>> {
  /** Gives the response to a refused request in place of the default. */
  readonly respond?: ((refusal: Refusal, context: Context<E>) => Response | Promise<Response>) | undefined;
}

/** What @hono/node-server puts in `env`. */
interface NodeBindings {
  readonly incoming?: IncomingMessage;
  readonly outgoing?: ServerResponse;
}

const CLIENT_LEFT = 499;

const refuse = ({ status, headers, body }: Refusal, context: Pick<Context, 'body'>): Response =>
  context.body(body, status, headers);

/** Elsewhere than on Node, the only sign that a response has ended is that its body has been read. */
async function endOfBody<E extends Env>(context: Context<E>, left: AbortSignal): Promise<number> {
  const { res: response } = context;
  if (!response.body || context.req.method === 'HEAD') return response.status;
  // Room for a short body and its end, so that one which nobody reads holds no slot.
  const { readable, writable } = new TransformStream({}, {}, { highWaterMark: 2 });
  const piped = response.body.pipeTo(writable, { signal: left });
  context.res = new Response(readable, response);
  return piped.then(
    () => response.status,
    () => response.status,
  );
}

/** Neither a handler nor a body that nobody reads ends just because the client has left. */
function untilLeft(ended: Promise<number>, left: AbortSignal): Promise<number> {
  return new Promise((resolve, reject) => {
    const watch = onAbort(left, () => resolve(CLIENT_LEFT));
    if (left.aborted) resolve(CLIENT_LEFT);
    ended.then(resolve, reject).then(() => watch.cancel());
  });
}

/**
 * Hono middleware that lets a request through only if the policy admits it. It behaves as the `guard` of
 * `seawall/server` does, on any runtime.
 * @example
 * app.use(guard(rateLimit({ rate: 100 })));
 */
export function guard<E extends Env = Env>(policy: AnyPolicy, options: HonoGuardOptions<E> = {}): MiddlewareHandler<E> {
  const admission = new Admission(policy, options);
  const { respond = refuse } = options;
  return (context, next) =>
    new Promise<Response | undefined>((resolve, reject) => {
      const { incoming, outgoing } = (context.env ?? {}) as NodeBindings;
      const onNode = incoming?.socket && outgoing;
      const left = onNode ? departureOf(incoming) : context.req.raw.signal;
      let served = false;
      const serve = async (): Promise<number> => {
        served = true;
        const sent = onNode && endOf(outgoing, left);
        const handled = next().then(() => ({ ended: sent || endOfBody(context, left) }));
        handled.then(() => resolve(undefined), reject);
        return (
          sent ||
          untilLeft(
            handled.then(({ ended }) => ended),
            left,
          )
        );
      };
      admission
        .run(context, left, serve)
        .then(async (refusal) => {
          // Hono wants a response even for a client that has left the queue.
          if (!served) resolve(refusal ? await respond(refusal, context) : new Response(null, { status: CLIENT_LEFT }));
        })
        .catch(reject);
    });
}
