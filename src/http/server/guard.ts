import type { IncomingMessage, ServerResponse } from 'node:http';
import type { Http2ServerResponse } from 'node:http2';
import { isThenable } from '../../engine/runtime/host.js';
import type { AnyPolicy } from '../../engine/types.js';
import { Admission, type Framework, type GuardOptions, type Refusal } from './admission.js';
import { sendFailure, sendProblem } from './answers.js';
import { departureOf, type NodeRequest, type NodeResponse } from './connection.js';
import { handlingOf, keepTerms } from './handling.js';
import { type QuotaFields, setFields } from './quota-fields.js';

/** The options of `guard` for node:http and Express. */
export interface NodeGuardOptions<Request = IncomingMessage, Response = ServerResponse> extends GuardOptions<Request> {
  /** Answers a refused request in place of the default. */
  readonly respond?: ((refusal: Refusal, request: Request, response: Response) => unknown) | undefined;
}

/** A middleware function for node:http or Express. */
export type Middleware<Request = IncomingMessage, Response = ServerResponse> = (
  request: Request,
  response: Response,
  next: (error?: unknown) => unknown,
) => void;

type ResponseTo<Request> = Request extends IncomingMessage ? ServerResponse : Http2ServerResponse;

const node: Framework<NodeRequest & { ip?: unknown }> = {
  addressesOf: (request) => [request.ip, request.socket.remoteAddress],
  headerOf: (request, name) => request.headers[name],
  keyOf: (request) => request,
};

const refuse = (refusal: Refusal, _: NodeRequest, response: NodeResponse): void => sendProblem(response, refusal);

/**
 * Middleware for node:http and Express that lets a request through only if the policy admits it. A rate limit answers
 * 429 and the others 503. Slots are held until the handler has answered, even if the client has left; a 5xx is a
 * breaker's fault.
 * @throws {TypeError} If the policy holds a retry, hedge, fallback, cache or timeout.
 * @example
 * app.use(guard(bulkhead({ maxConcurrent: 100, maxQueue: 500 })));
 */
export function guard(policy: AnyPolicy): Middleware<NodeRequest, NodeResponse>;
export function guard<
  Request extends NodeRequest = IncomingMessage,
  Response extends NodeResponse = ResponseTo<Request>,
>(policy: AnyPolicy, options?: NodeGuardOptions<Request, Response>): Middleware<Request, Response>;
export function guard(
  policy: AnyPolicy,
  options: NodeGuardOptions<NodeRequest, NodeResponse> = {},
): Middleware<NodeRequest, NodeResponse> {
  const admission = new Admission(policy, options, node);
  const { respond = refuse } = options;
  return (request, response, next) => {
    const left = departureOf(request);
    const serve = (fields: QuotaFields | undefined): Promise<number> => {
      if (fields) setFields(response, fields);
      let release: (() => void) | undefined;
      const ended = handlingOf(request, response, left, (done) => {
        release = done;
      });
      keepTerms(request);
      const fail = (error: unknown): void => sendFailure(response, error);
      try {
        const returned = response.writableEnded ? undefined : next();
        // One that returns after its client has left has given up. One that returned before has work elsewhere.
        if (isThenable(returned)) returned.then(() => release?.(), fail);
      } catch (error) {
        fail(error);
      }
      return ended;
    };
    admission
      .run(request, { left, begun: () => response.headersSent }, serve)
      .then((refusal) => refusal && !response.headersSent && respond(refusal, request, response))
      // A `next` that takes no error is the handler itself, and calling it would let the request through.
      .catch((error: unknown) => (next.length > 0 ? next(error) : sendFailure(response, error)))
      .catch((error: unknown) => sendFailure(response, error));
  };
}
