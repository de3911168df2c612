import type { IncomingMessage, ServerResponse } from 'node:http';
import type { AnyPolicy } from '../core/types.js';
import { isThenable } from '../runtime/host.js';
import { Admission, type GuardOptions, type Refusal } from './admission.js';
import { sendFailure, sendProblem } from './answers.js';
import { departureOf, endOf } from './connection.js';

export interface NodeGuardOptions<Request = IncomingMessage, Response = ServerResponse> extends GuardOptions<Request> {
  /** Answers a refused request in place of the default. */
  readonly respond?: ((refusal: Refusal, request: Request, response: Response) => unknown) | undefined;
}

export type Middleware<Request = IncomingMessage, Response = ServerResponse> = (
  request: Request,
  response: Response,
  next: (error?: unknown) => unknown,
) => void;

const refuse = (refusal: Refusal, _: IncomingMessage, response: ServerResponse): void => sendProblem(response, refusal);

/**
 * Middleware for node:http and Express that lets a request through only if the policy admits it. A rate limit answers
 * 429 and the others 503. Slots are held until the response ends or the client leaves; a 5xx is a breaker's fault.
 * @throws {TypeError} If the policy holds a retry, hedge, fallback, cache or timeout.
 * @example
 * app.use(guard(bulkhead({ maxConcurrent: 100, maxQueue: 500 })));
 */
export function guard<
  Request extends IncomingMessage = IncomingMessage,
  Response extends ServerResponse = ServerResponse,
>(policy: AnyPolicy, options: NodeGuardOptions<Request, Response> = {}): Middleware<Request, Response> {
  const admission = new Admission(policy, options);
  const { respond = refuse } = options;
  return (request, response, next) => {
    const left = departureOf(request);
    const serve = (): Promise<number> => {
      const ended = endOf(response, left);
      try {
        const returned = response.writableEnded ? undefined : next();
        if (isThenable(returned)) returned.then(undefined, (error) => sendFailure(response, error));
      } catch (error) {
        sendFailure(response, error);
      }
      return ended;
    };
    admission
      .run(request, left, serve)
      .then((refusal) => refusal && !response.headersSent && respond(refusal, request, response))
      // A `next` that takes no error is the handler itself, and calling it would let the request through.
      .catch((error: unknown) => (next.length > 0 ? next(error) : sendFailure(response, error)))
      .catch((error: unknown) => sendFailure(response, error));
  };
}
