import {
  type CanActivate,
  type CustomDecorator,
  type ExecutionContext,
  HttpException,
  SetMetadata,
} from '@nestjs/common';
import { Reflector } from '@nestjs/core';
import type { AnyPolicy } from '../../engine/types.js';
import { Admission, type Framework, type GuardOptions } from '../../http/server/admission.js';
import { departureOf } from '../../http/server/connection.js';
import { keepTerms, onCall, whenHandled } from '../../http/server/handling.js';
import { type QuotaFields, setFields } from '../../http/server/quota-fields.js';
import { exchangeOf, type NestRequest, nodeRequestOf } from './exchange.js';
import { RefusedException } from './filter.js';
import { handlerOf } from './handler.js';

/** The Express and Fastify instances of the applications that have the module. */
export const platforms = new WeakSet<object>();

const UNGUARDED = 'seawall:unguarded';
const reflector = new Reflector();

/** Lets a route or a controller, such as the health check, past every `guard`. */
export const Unguarded = (): CustomDecorator => SetMetadata(UNGUARDED, true);

const nest: Framework<NestRequest> = {
  addressesOf: (request) => [request.ip, nodeRequestOf(request).socket.remoteAddress],
  headerOf: (request, name) => request.headers[name],
  keyOf: nodeRequestOf,
};

/** A guard can stop a request only by an exception. 499 is what proxies log for a client that has left. */
const unwanted = (): HttpException => new HttpException('Client Closed Request', 499);

function platformOf(context: ExecutionContext): object {
  const { app, server } = context.getArgByIndex<{ app: object; server: object }>(0);
  const platform = [app, server].find((each) => platforms.has(each));
  if (!platform) throw new TypeError('guard: the application must import SeawallModule.forRoot() or forRootAsync()');
  return platform;
}

function admit<Request>(admission: Admission<Request>, context: ExecutionContext): Promise<true> {
  const { request, response, reply } = exchangeOf(context);
  const left = departureOf(request);
  return new Promise((resolve, reject) => {
    let served = false;
    const serve = async (fields: QuotaFields | undefined): Promise<number> => {
      served = true;
      if (fields) setFields(response, fields);
      const handler = handlerOf(request);
      const over = new Promise<number>((end) =>
        whenHandled(request, response, left, { end }, (release) => {
          if (reply) onCall(reply, 'send', release);
          handler.whenDone(release);
        }),
      );
      keepTerms(request);
      // Something else may have answered while it was queued.
      if (response.writableEnded) reject(unwanted());
      else resolve(true);
      const status = await over;
      await handler.running;
      return status;
    };
    admission.run(context.getArgByIndex(0), { left, begun: () => response.headersSent }, serve).then((refusal) => {
      if (!refusal) return served || reject(unwanted());
      // Set here, so that a filter with a body of its own still tells the client when to come back.
      for (const [name, value] of Object.entries(refusal.headers))
        if (name !== 'content-type' && !response.headersSent) response.setHeader(name, value);
      reject(new RefusedException(refusal));
    }, reject);
  });
}

/**
 * A Nest guard that lets a request through only if the policy admits it, as the `guard` of `seawall/server` does. It
 * holds its slots until both the handler and the response have ended. Given a function, it makes a policy for each
 * application.
 * @throws {TypeError} If the policy holds a retry, hedge, fallback, cache or timeout.
 * @example
 * \@UseGuards(guard(() => bulkhead({ maxConcurrent: 100 })))
 * class UsersController {}
 */
export function guard<Request extends NestRequest = NestRequest>(
  policy: AnyPolicy | (() => AnyPolicy),
  options: GuardOptions<Request> = {},
): CanActivate {
  const make = (): Admission<Request> =>
    new Admission<Request>(typeof policy === 'function' ? policy() : policy, options, nest);
  // Made now, so that a mistake is found at the start and not by the first request.
  let spare: Admission<Request> | undefined = make();
  if ('respond' in options) throw new TypeError('guard: respond is not for Nest; catch RefusedException in a filter');
  const admissions = new WeakMap<object, Admission<Request>>();
  return {
    canActivate(context) {
      if (context.getType() !== 'http') return true;
      if (reflector.getAllAndOverride(UNGUARDED, [context.getHandler(), context.getClass()])) return true;
      const platform = platformOf(context);
      const admission = admissions.get(platform) ?? spare ?? make();
      admissions.set(platform, admission);
      if (typeof policy === 'function') spare = undefined;
      return admit(admission, context);
    },
  };
}
