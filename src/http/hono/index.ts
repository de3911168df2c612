import type { Context, Env, MiddlewareHandler } from 'hono';
import type { HTTPException } from 'hono/http-exception';
import { warn } from '../../engine/listeners.js';
import type { AnyPolicy } from '../../engine/types.js';
import { Admission, type GuardOptions, type Refusal } from '../server/admission.js';
import { type Problem, problemFor, retryHeaders } from '../server/problem.js';
import type { QuotaFields } from '../server/quota-fields.js';
import { termsOf } from '../server/request-terms.js';
import { departure, followerOf, hono } from './runtimes.js';

export { type LoadShedOptions, type LoadShedPolicy, loadShed } from '../../policies/load-shed.js';
export { type AddressKeyOptions, addressKey } from '../server/address.js';
export { type Refusal, retryHeaders };

/** The options of `guard` for Hono. */
export interface HonoGuardOptions<E extends Env = Env> extends GuardOptions<Context<E>> {
  /** Gives the response to a refused request in place of the default. */
  readonly respond?: ((refusal: Refusal, context: Context<E>) => Response | Promise<Response>) | undefined;
}

const CLIENT_LEFT = 499;

const refuse = ({ status, headers, body }: Problem, context: Pick<Context, 'body'>): Response =>
  context.body(body, status, headers);

/** A later guard has already listed these limits with its own. */
function addFields(context: Context, fields: QuotaFields): void {
  if (context.res.headers.has('ratelimit')) return;
  for (const [name, value] of Object.entries(fields)) {
    try {
      context.res.headers.set(name, value);
    } catch {
      // A fetched response or a redirect cannot be changed. Hono copies it, which would slow down all the others.
      context.header(name, value);
    }
  }
}

/** As the `clientSignal` of `seawall/server`, for Hono's context. */
export function clientSignal(context: Context): AbortSignal {
  return termsOf.get(hono.keyOf(context))?.signal ?? departure(context);
}

/**
 * An error handler that answers as the `sendError` of `seawall/server` does. An `HTTPException` gets its own response,
 * and any other error a 500 and a warning.
 * @example
 * app.onError(sendError);
 */
export function sendError(error: unknown, context: Context): Response {
  const problem = problemFor(error, hono.keyOf(context));
  if (problem) return refuse(problem, context);
  const own = (error as Partial<HTTPException> | undefined)?.getResponse?.();
  if (own) return context.newResponse(own.body, own);
  const left = departure(context);
  if (left.aborted && error === left.reason) return new Response(null, { status: CLIENT_LEFT });
  warn('A request failed', error);
  return context.body(null, 500, retryHeaders(error));
}

/**
 * Hono middleware that lets a request through only if the policy admits it. It behaves as the `guard` of
 * `seawall/server` does, on any runtime.
 * @example
 * app.use(guard(rateLimit({ rate: 100 })));
 */
export function guard<E extends Env = Env>(policy: AnyPolicy, options: HonoGuardOptions<E> = {}): MiddlewareHandler<E> {
  const admission = new Admission(policy, options, hono);
  const { respond = refuse } = options;
  return (context, next) =>
    new Promise<Response | undefined>((resolve, reject) => {
      const { left, answered } = followerOf(context);
      let begun = false;
      admission.admit({
        request: context,
        left,
        begun: () => begun,
        async serve(fields, ending) {
          try {
            await next();
            begun = true;
            if (fields) addFields(context, fields);
            const readied = answered(ending);
            if (readied) await readied;
            resolve(undefined);
          } catch (error) {
            ending.fail(error);
            reject(error);
          }
        },
        // Hono wants a response even for a client that has left the queue.
        turnAway: (refusal) =>
          resolve(refusal ? respond(refusal, context) : new Response(null, { status: CLIENT_LEFT })),
        fail: reject,
      });
    });
}
