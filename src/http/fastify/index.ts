import type { FastifyReply, FastifyRequest } from 'fastify';
import type { AnyPolicy } from '../../engine/types.js';
import { Admission, type Framework, type GuardOptions, type Refusal } from '../server/admission.js';
import { clientSignal as nodeClientSignal } from '../server/answers.js';
import { departureOf, type NodeRequest, type NodeResponse } from '../server/connection.js';
import { keepTerms, onCall, whenHandled } from '../server/handling.js';
import { type Problem, problemFor, retryHeaders } from '../server/problem.js';

export { type LoadShedOptions, type LoadShedPolicy, loadShed } from '../../policies/load-shed.js';
export { type AddressKeyOptions, addressKey } from '../server/address.js';
export { type Refusal, retryHeaders };

/** The options of `guard` for Fastify. */
export interface FastifyGuardOptions extends GuardOptions<FastifyRequest> {
  /** Answers a refused request in place of the default, through `reply`. */
  readonly respond?: ((refusal: Refusal, request: FastifyRequest, reply: FastifyReply) => unknown) | undefined;
}

/** It asks for little, so that it fits an application on HTTP/2 as well. */
export type FastifyHook = (
  request: Pick<FastifyRequest, 'ip'> & { readonly raw: NodeRequest },
  reply: Pick<FastifyReply, 'sent'> & { readonly raw: NodeResponse },
  done: (error?: Error) => void,
) => void;

const fastify: Framework<FastifyRequest> = {
  addressesOf: ({ ip, raw }) => [ip, raw.socket.remoteAddress],
  headerOf: ({ raw }, name) => raw.headers[name],
  keyOf: ({ raw }) => raw,
};

/** As much of a reply as an answer needs, on HTTP/1 or 2. */
interface Reply {
  code(status: number): unknown;
  headers(headers: Problem['headers']): unknown;
  send(payload: unknown): unknown;
}

function refuse({ status, headers, body }: Problem, _: unknown, reply: Reply): void {
  reply.code(status);
  reply.headers(headers);
  reply.send(body);
}

/** As the `clientSignal` of `seawall/server`, for Fastify's request. */
export const clientSignal = ({ raw }: { readonly raw: NodeRequest }): AbortSignal => nodeClientSignal(raw);

/**
 * An error handler that answers as the `sendError` of `seawall/server` does. Other errors go on to Fastify's own.
 * @example
 * app.setErrorHandler(sendError);
 */
export function sendError(error: unknown, request: { readonly raw: NodeRequest }, reply: Reply): void {
  const problem = problemFor(error, request.raw);
  if (problem) refuse(problem, request, reply);
  else {
    reply.headers(retryHeaders(error));
    throw error;
  }
}

/**
 * A Fastify hook that lets a request through only if the policy admits it. It behaves as the `guard` of
 * `seawall/server` does.
 * @example
 * app.addHook('onRequest', guard(rateLimit({ rate: 100 })));
 */
export function guard(policy: AnyPolicy, options: FastifyGuardOptions = {}): FastifyHook {
  const admission = new Admission(policy, options, fastify);
  const { respond = refuse } = options;
  const hook = (request: FastifyRequest, reply: FastifyReply, done: (error?: Error) => void): void => {
    const left = departureOf(request.raw);
    admission.admit({
      request,
      left,
      begun: () => reply.raw.headersSent,
      serve(fields, ending) {
        if (fields) reply.headers(fields);
        if (ending.awaited)
          whenHandled(request.raw, reply.raw, left, ending, (release) => onCall(reply, 'send', release));
        keepTerms(request.raw);
        done();
      },
      turnAway: (refusal) => refusal && !reply.sent && respond(refusal, request, reply),
      fail: done as (error: unknown) => void,
    });
  };
  return hook as FastifyHook;
}
