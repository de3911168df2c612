// What HTTP says about faults and about sending a request again (RFC 9110, sections 9.2.2 and 13.1).

import { judgeResponse, kindOfStatus } from '../../commands/classify/classify.js';
import { SAFE_METHODS } from '../../commands/classify/safe-methods.js';
import { identify, SeawallError } from '../../engine/errors.js';
import { passMark } from '../../engine/spent.js';
import type { Received, RequestHead } from './messages.js';
import { type AnyResponse, release } from './response.js';

const WHEN_TO_COME_BACK = /^(retry-after(-ms)?|date|age|x-should-retry|(x-)?ratelimit.*)$/;

/**
 * A response that counts as a fault, as events and fallbacks see it. It does not contain the response, whose URL and
 * headers must not be logged. The caller of `resilientFetch` gets the response itself.
 */
export class HttpStatusError extends SeawallError {
  declare readonly name: 'HttpStatusError';
  declare readonly code: 'SEAWALL_HTTP_STATUS';
  static {
    identify(HttpStatusError, 'HttpStatusError', 'SEAWALL_HTTP_STATUS');
  }
  readonly status: number;

  constructor(origin: string, status: number, headers?: Headers) {
    super(`${origin} answered ${status}`);
    this.status = status;
    // Only what says whether and when to come back, and where a logger does not find it.
    const value: Record<string, string> = {};
    headers?.forEach?.((text, name) => {
      if (WHEN_TO_COME_BACK.test(name)) value[name] = text;
    });
    Object.defineProperty(this, 'headers', { value });
  }
}

/**
 * Returns a 2xx response unchanged. For any other status it releases the body and throws, so that a command around the
 * fetch sees the fault.
 * @throws {HttpStatusError} With the `status`.
 * @example
 * const user = await ensureOk(await fetch(url, { signal })).json();
 */
export function ensureOk<Res extends AnyResponse>(response: Res): Res {
  if (response.ok) return response;
  release(response);
  const origin = URL.canParse(response.url) ? new URL(response.url).origin : 'The server';
  throw passMark(response, new HttpStatusError(origin, response.status, response.headers as Headers));
}

/** A 403 may be a refusal for want of quota. */
export const isFaultStatus = ({ status, headers }: Received, wallTime: number): boolean =>
  status < 600 && (status === 403 ? judgeResponse(status, headers, wallTime).kind : kindOfStatus(status)) !== 'caller';

const CONDITIONS = ['if-match', 'if-none-match', 'if-unmodified-since'];

/** What sending a request twice can do. */
export interface Nature {
  /** It changes something. */
  readonly writes: boolean;
  readonly idempotent: boolean;
  /** If it has been done already, a repeat is answered as if it could not be done. */
  readonly echoes: boolean;
  readonly deletes: boolean;
}

export function natureOf({ method: given, headers }: RequestHead): Nature {
  const method = given.toUpperCase();
  if (SAFE_METHODS.includes(method)) return { writes: false, idempotent: true, echoes: false, deletes: false };
  const conditional = CONDITIONS.some((name) => headers.has(name));
  const deletes = method === 'DELETE';
  const idempotent = ((method === 'PUT' || deletes) && !conditional) || !!headers.get('idempotency-key');
  return { writes: true, idempotent, echoes: conditional || deletes, deletes };
}
