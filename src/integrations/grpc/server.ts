import {
  status as Code,
  type Metadata,
  ServerInterceptingCall,
  type ServerInterceptingCallInterface,
  type ServerInterceptor,
  type ServerMethodDefinition,
} from '@grpc/grpc-js';
import { kindOfCode } from '../../commands/classifiers/grpc.js';
import { PUSHBACK } from '../../commands/classifiers/grpc-trailers.js';
import { asPolicy } from '../../engine/base-policy.js';
import { endless, within } from '../../engine/caller.js';
import { warn } from '../../engine/listeners.js';
import { checkOptions } from '../../engine/options.js';
import { unwanted } from '../../engine/result.js';
import { callback, either, flag, span } from '../../engine/rules.js';
import { systemClock } from '../../engine/runtime/clock.js';
import { isSpent } from '../../engine/spent.js';
import type { AnyPolicy } from '../../engine/types.js';
import { Admission, type Framework, type GuardOptions } from '../../http/server/admission.js';
import { Attached } from '../../http/server/attached.js';
import { termsOf } from '../../http/server/request-terms.js';
import type { Ending } from '../../http/server/stay.js';
import { Flowing, noteFlow } from './flowing.js';
import { isAmong, type Methods, methodsRule } from './methods.js';
import { NO_RETRY, newStatus, statusOfRefusal } from './status.js';

/** A call as the options' functions see it, before any of its messages is read. */
export interface IncomingCall {
  /** Such as `/shop.Prices/Get`. */
  readonly path: string;
  readonly metadata: Metadata;
  /** The client's address, without its port. */
  readonly address: string;
  /** gRPC's own deadline, in milliseconds since 1970, or `Infinity`. */
  readonly deadline: number;
}

/** The options of `serverInterceptor`. */
export interface ServerInterceptorOptions extends Omit<GuardOptions<IncomingCall>, 'rateLimitHeaders'> {
  /** The methods that it guards. Default: all. */
  readonly methods?: Methods | undefined;
}

const OWNER = 'serverInterceptor';

const rules = {
  methods: methodsRule,
  partition: callback,
  priority: callback,
  cost: callback,
  timeoutMs: either(span, callback),
  propagate: either(flag, callback),
};

const framework: Framework<IncomingCall> = {
  addressesOf: ({ address }) => [address],
  // grpc-js takes this header out, and leaves the date that it stands for.
  headerOf: ({ metadata, deadline }, name) =>
    name === 'grpc-timeout' ? `${Math.max(0, deadline - systemClock.wallTime())}m` : metadata.get(name).join(),
  keyOf: ({ metadata }) => metadata,
};

/** By a call's metadata, which is all that a handler and an interceptor both see of it. */
const departures = new Attached<AbortSignal>('seawall.departure');

const clientLeft = (): unknown => unwanted('The client has left').error;

/** The HTTP status that says the same to a breaker. */
function asHttp(code: Code): number {
  const kind = kindOfCode(code);
  return code === Code.OK ? 200 : kind === 'caller' || kind === 'conflict' || kind === 'throttled' ? 400 : 500;
}

function guarded(
  admission: Admission<IncomingCall>,
  { path, requestStream, responseStream }: ServerMethodDefinition<unknown, unknown>,
  call: ServerInterceptingCallInterface,
): ServerInterceptingCall {
  const departure = new AbortController();
  const left = departure.signal;
  let key: Metadata | undefined;
  let [received, begun, over] = [false, false, false];
  let ending: Ending | undefined;

  /** A call's events come in the async context of its connection, where the handler would lose its terms. */
  const inTerms = (step: () => void): void => {
    const terms = key && termsOf.get(key);
    if (terms?.spreads) within(terms, step);
    else step();
  };

  const admit = (metadata: Metadata, next: (metadata: Metadata) => void): void => {
    key = metadata;
    departures.set(metadata, left);
    const address = call.getPeer().replace(/:\d+$/, '');
    admission.admit({
      request: { path, metadata, address, deadline: Number(call.getDeadline()) },
      left,
      begun: () => begun,
      serve(_, given) {
        ending = given;
        next(metadata);
      },
      turnAway: (refusal) => refusal && call.sendStatus(statusOfRefusal(refusal.error)),
      fail(error) {
        warn('A call failed', error);
        call.sendStatus(newStatus(Code.INTERNAL, 'Internal error'));
      },
    });
  };

  /** grpc-js also reports this after a call that ended well. */
  const onCancel = (): void => {
    if (over) return;
    departure.abort(clientLeft());
    // Streams are destroyed, and will send no status. A unary handler that has its request goes on to its callback.
    if (requestStream || responseStream || !received || begun) ending?.end(asHttp(Code.CANCELLED));
  };

  return new ServerInterceptingCall(call, {
    start: (next) =>
      next({
        onReceiveMetadata: admit,
        onReceiveMessage: (message, next) => inTerms(() => next(message)),
        onReceiveHalfClose(next) {
          received = true;
          inTerms(next);
        },
        onCancel,
      }),
    sendMessage(message, next) {
      if (responseStream && !begun) noteFlow(left);
      begun = true;
      // With nobody to take the answer, no status follows it.
      if (left.aborted) ending?.end(asHttp(Code.OK));
      next(message);
    },
    sendStatus(status, next) {
      over = true;
      ending?.end(asHttp(status.code));
      const metadata = isSpent(status.metadata) ? status.metadata?.clone() : undefined;
      metadata?.set(PUSHBACK, NO_RETRY);
      next(metadata ? { ...status, metadata } : status);
    },
  });
}

/**
 * Lets a call through to its handler only if the policy admits it. A rate limit answers `RESOURCE_EXHAUSTED` and the
 * others `UNAVAILABLE`, with the wait as pushback if it is known. Slots are held until the handler has answered.
 * @throws {TypeError} If the policy holds a retry, hedge, fallback, cache or timeout.
 * @example
 * const server = new Server({ interceptors: [serverInterceptor(adaptiveLimit(), { propagate: true })] });
 */
export function serverInterceptor(policy: AnyPolicy, options: ServerInterceptorOptions = {}): ServerInterceptor {
  checkOptions(OWNER, options, rules);
  const { methods = true, ...rest } = options;
  const flowing = new Flowing(asPolicy(OWNER, 'the first argument', policy));
  const admission = new Admission(flowing as AnyPolicy, { ...rest, rateLimitHeaders: false }, framework);
  return (method, call) =>
    isAmong(OWNER, 'methods', methods, method.path)
      ? guarded(admission, method, call)
      : new ServerInterceptingCall(call);
}

/** What a handler is given, whatever the kind of its call. */
interface HandlerCall {
  readonly metadata: Metadata;
  readonly cancelled: boolean;
  once(event: 'cancelled', listener: () => void): unknown;
}

/**
 * Aborts when the client cancels, or at the call's deadline. Give it to the calls that a handler makes: they end then
 * too, and have the call's priority.
 * @example
 * await findPrice.with({ signal: clientSignal(call) })(call.request.id);
 */
export function clientSignal(call: HandlerCall): AbortSignal {
  const timed = termsOf.get(call.metadata)?.signal;
  if (timed) return timed;
  const left = departures.get(call.metadata) ?? departureOf(call);
  endless.add(left);
  return left;
}

function departureOf(call: HandlerCall): AbortSignal {
  const departure = new AbortController();
  if (call.cancelled) departure.abort(clientLeft());
  else call.once('cancelled', () => departure.abort(clientLeft()));
  departures.set(call.metadata, departure.signal);
  return departure.signal;
}
