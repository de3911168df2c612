// What HTTP says about faults and about sending a request again (RFC 9110, sections 9.2.2 and 10.2.3).

import { release } from './response.js';

/**
 * A response that counts as a fault, as events and fallbacks see it. The caller gets the response itself, which has
 * its URL and headers and so is kept out of anything that may be logged.
 */
export class HttpStatusError extends Error {
  override readonly name = 'HttpStatusError';
  readonly code = 'SEAWALL_HTTP_STATUS';
  readonly status: number;

  constructor(origin: string, status: number) {
    super(`${origin} answered ${status}`);
    this.status = status;
  }
}

/**
 * Gives back a 2xx response. Any other has its body released and becomes an error, which is how a command that fetches
 * learns of a fault.
 * @throws {HttpStatusError} With the `status`.
 * @example
 * const user = await ensureOk(await fetch(url, { signal })).json();
 */
export function ensureOk(response: Response): Response {
  if (response.ok) return response;
  release(response);
  throw new HttpStatusError(URL.canParse(response.url) ? new URL(response.url).origin : 'The server', response.status);
}

export const isFaultStatus = ({ status }: Response): boolean =>
  status === 408 || status === 429 || (status >= 500 && status < 600 && status !== 501);

const IDEMPOTENT = ['GET', 'HEAD', 'OPTIONS', 'TRACE', 'PUT', 'DELETE', 'QUERY'];

export const isIdempotent = ({ method, headers }: Request): boolean =>
  IDEMPOTENT.includes(method.toUpperCase()) || !!headers.get('idempotency-key');

/** The three forms of an HTTP date. `Date.parse` alone would take "-1" or "1.5" for one. */
const HTTP_DATE =
  /^[A-Z][a-z]+, \d\d[ -][A-Z][a-z]{2}[ -]\d{2,4} \d\d:\d\d:\d\d GMT$|^[A-Z][a-z]{2} [A-Z][a-z]{2} [ \d]\d \d\d:\d\d:\d\d \d{4}$/;

const parseDate = (text: string | null): number =>
  text && HTTP_DATE.test(text) ? Date.parse(`${text.replace(' GMT', '')} GMT`) : Number.NaN;

/** How long the server asked to be left alone; 0 if it did not, or not in a form that can be read. */
export function retryAfterMs({ headers }: Response, wallTime: number): number {
  const asked = headers.get('retry-after') ?? '';
  if (/^\d+$/.test(asked)) return Math.min(Number(asked) * 1_000, Number.MAX_SAFE_INTEGER);
  // If the two clocks differ, the one that makes for the longer wait is the safe one.
  const now = Math.min(wallTime, (parseDate(headers.get('date')) || Infinity) + 999);
  return Math.max(0, parseDate(asked) - now) || 0;
}

/** Failures that come before the first byte of a request has left: Node's codes, and Bun's. */
const NOT_SENT = [
  'ECONNREFUSED',
  'ENOTFOUND',
  'EAI_AGAIN',
  'UND_ERR_CONNECT_TIMEOUT',
  'ConnectionRefused',
  'FailedToOpenSocket',
];

interface NetworkError {
  readonly code?: string;
  readonly syscall?: string;
  readonly cause?: unknown;
  readonly errors?: readonly unknown[];
}

/** Whether the error is a failure to connect, so that no server saw the request that it is about. */
export function wasNotSent(error: unknown, depth = 0): boolean {
  const { code = '', syscall, cause, errors } = Object(error) as NetworkError;
  if (depth > 4) return false;
  // One failure for each address of the host.
  if (Array.isArray(errors) && errors.length > 0) return errors.every((each) => wasNotSent(each, depth + 1));
  return NOT_SENT.includes(code) || syscall === 'connect' || (cause !== undefined && wasNotSent(cause, depth + 1));
}
