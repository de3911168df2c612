import type { FastifyReply, FastifyRequest } from 'fastify';
import type { AnyPolicy } from '../core/types.js';
import { Admission, type GuardOptions, type Refusal } from '../server/admission.js';
import { departureOf, endOf } from '../server/connection.js';

export { type LoadShedOptions, type LoadShedPolicy, loadShed } from '../server/load-shed.js';
export type { Refusal };

export interface FastifyGuardOptions extends GuardOptions<FastifyRequest> {
  /** Answers a refused request in place of the default, through `reply`. */
  readonly respond?: ((refusal: Refusal, request: FastifyRequest, reply: FastifyReply) => unknown) | undefined;
}

export type FastifyHook = (request: FastifyRequest, reply: FastifyReply, done: (error?: Error) => void) => void;

function refuse({ status, headers, body }: Refusal, _: FastifyRequest, reply: FastifyReply): void {
  reply.code(status).headers(headers).send(body);
}

/**
 * A Fastify hook that lets a request through only if the policy admits it. It behaves as the `guard` of
 * `seawall/server` does.
 * @example
 * app.addHook('onRequest', guard(rateLimit({ rate: 100 })));
 */
export function guard(policy: AnyPolicy, options: FastifyGuardOptions = {}): FastifyHook {
  const admission = new Admission(policy, options);
  const { respond = refuse } = options;
  return (request, reply, done) => {
    const left = departureOf(request.raw);
    const serve = (): Promise<number> => {
      const ended = endOf(reply.raw, left);
      done();
      return ended;
    };
    admission
      .run(request, left, serve)
      .then((refusal) => refusal && !reply.sent && respond(refusal, request, reply))
      .catch(done);
  };
}
