// Between seawall's errors and gRPC's statuses.

import { status as Code, Metadata, type StatusObject } from '@grpc/grpc-js';
import { kindOfError } from '../../commands/classifiers/grpc.js';
import { MAX_PUSHBACK_MS, PUSHBACK, pushbackMsOf } from '../../commands/classifiers/grpc-trailers.js';
import { RATE_LIMIT, SeawallError, TIMEOUT } from '../../engine/errors.js';
import type { Judgement } from '../../engine/fault.js';
import { warn } from '../../engine/listeners.js';
import { fieldOf } from '../../engine/result.js';
import { retryHeaders } from '../../http/server/problem.js';

/** The pushback that asks for no retry. */
export const NO_RETRY = '-1';

/** An attempt's status, as events and `classify` see it. Its trailers are kept where a logger does not find them. */
export class StatusError extends Error {
  readonly code: Code;
  readonly details: string;
  /** Whether the server had sent its headers. */
  readonly answered: boolean;
  readonly #metadata: Metadata;

  constructor({ code, details, metadata }: StatusObject, answered: boolean) {
    super(`${code} ${Code[code]}: ${details}`);
    this.code = code;
    this.details = details;
    this.#metadata = metadata;
    this.answered = answered;
  }

  get metadata(): Metadata {
    return this.#metadata;
  }

  get judgement(): Judgement {
    const kind = kindOfError(this) ?? 'failed';
    const pushbackMs = pushbackMsOf(this);
    return {
      kind,
      retryAfterMs: pushbackMs === Infinity ? undefined : pushbackMs,
      // As with a 503, a server that says so among its answers has too many calls.
      status: kind === 'failed' && this.code === Code.UNAVAILABLE ? 503 : undefined,
    };
  }
}

export const newStatus = (code: Code, details: string): StatusObject => ({ code, details, metadata: new Metadata() });

/** Unless `details` are given it names no policy and no limit, and so is fit for a client. */
export function statusOfRefusal({ code, retryAfterMs }: SeawallError, details?: string): StatusObject {
  if (code === TIMEOUT) return newStatus(Code.DEADLINE_EXCEEDED, details ?? 'Deadline exceeded');
  const status =
    code === RATE_LIMIT
      ? newStatus(Code.RESOURCE_EXHAUSTED, details ?? 'Too many requests')
      : newStatus(Code.UNAVAILABLE, details ?? 'Service unavailable');
  // A guess would take the place of the client's own backoff, which grows and has jitter.
  if (retryAfterMs) status.metadata.set(PUSHBACK, String(Math.min(retryAfterMs, MAX_PUSHBACK_MS)));
  return status;
}

/** The status with which a client's call ends after this error. */
export function statusForCaller(error: unknown, signal: AbortSignal | undefined): StatusObject {
  if (error instanceof StatusError) return error;
  const [name, details] = [fieldOf(error, 'name'), String(fieldOf(error, 'message') ?? error)];
  if (error instanceof SeawallError) return statusOfRefusal(error, details);
  // The reason of `AbortSignal.timeout`.
  if (name === 'TimeoutError') return newStatus(Code.DEADLINE_EXCEEDED, details);
  const aborted = name === 'AbortError' || (signal?.aborted && error === signal.reason);
  return newStatus(aborted ? Code.CANCELLED : Code.INTERNAL, details);
}

function plainStatusOf(error: unknown): StatusObject {
  const own = [error, kindOfError(error) && fieldOf(error, 'cause')].find((each) => each instanceof SeawallError);
  if (own) return statusOfRefusal(own);
  if (!kindOfError(error)) {
    if (fieldOf(error, 'name') === 'AbortError') return newStatus(Code.CANCELLED, 'Cancelled');
    warn('A call failed', error);
    return newStatus(Code.UNKNOWN, 'Unknown error');
  }
  const { code, details, metadata } = error as Partial<StatusObject> & Omit<StatusObject, 'metadata'>;
  return { code, details, metadata: metadata?.clone() ?? new Metadata() };
}

/**
 * The status with which a handler answers for a call that failed: `DEADLINE_EXCEEDED` after a timeout, and
 * `UNAVAILABLE` or `RESOURCE_EXHAUSTED` after a refusal. A gRPC error keeps its own, and any other gets `UNKNOWN` and a
 * warning. If the call was already retried, the status tells the client not to retry.
 * @example
 * findPrice(call.request.id).then((price) => callback(null, price), (error) => callback(statusOf(error)));
 */
export function statusOf(error: unknown): StatusObject {
  const status = plainStatusOf(error);
  if ('x-should-retry' in retryHeaders(error)) status.metadata.set(PUSHBACK, NO_RETRY);
  return status;
}
