import type { IncomingMessage, ServerResponse } from 'node:http';
import type { Http2ServerResponse } from 'node:http2';
import { isThenable } from '../../engine/runtime/host.js';
import type { AnyPolicy } from '../../engine/types.js';
import { Admission, type Framework, type GuardOptions, type Refusal } from './admission.js';
import { sendFailure, sendProblem } from './answers.js';
import { departureOf, type NodeRequest, type NodeResponse } from './connection.js';
import { keepTerms, whenHandled } from './handling.js';
import { setFields } from './quota-fields.js';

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

async function passOn(error: unknown, response: NodeResponse, next: (error?: unknown) => unknown): Promise<void> {
  try {
    // A `next` that takes no error is the handler itself, and calling it would let the request through.
    if (next.length === 0) throw error;
    await next(error);
  } catch (unanswered) {
    sendFailure(response, unanswered);
  }
}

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
    admission.admit({
      request,
      left,
      begun: () => response.headersSent,
      serve(fields, ending) {
        let release: (() => void) | undefined;
        if (fields) setFields(response, fields);
        if (ending.awaited) {
          whenHandled(request, response, left, ending, (done) => {
            release = done;
          });
        }
        keepTerms(request);
        try {
          const returned = response.writableEnded ? undefined : next();
          // One that returns after its client has left has given up. One that returned before has work elsewhere.
          if (isThenable(returned))
            returned.then(
              () => release?.(),
              (error) => sendFailure(response, error),
            );
        } catch (error) {
          sendFailure(response, error);
        }
      },
      turnAway: (refusal) => refusal && !response.headersSent && respond(refusal, request, response),
      fail: (error) => void passOn(error, response, next),
    });
  };
}
