import { forbidsRetry, kindOfStatus } from '../../commands/classify/classify.js';
import { SeawallError, TimeoutError } from '../../engine/errors.js';
import { isSpent } from '../../engine/spent.js';
import { HttpStatusError } from '../fetch/faults.js';
import { type RequestTerms, termsOf } from './request-terms.js';

const TITLES = { 429: 'Too Many Requests', 502: 'Bad Gateway', 503: 'Service Unavailable', 504: 'Gateway Timeout' };

export interface Problem<Status extends keyof typeof TITLES = keyof typeof TITLES> {
  readonly status: Status;
  readonly headers: Readonly<Record<string, string>>;
  readonly body: string;
}

/** An answer in the form of RFC 9457 that says nothing but its status, and when to come back if that makes sense. */
export function problemOf<Status extends keyof typeof TITLES>(
  status: Status,
  retryAfterMs?: number,
  more?: Problem['headers'],
): Problem<Status> {
  const headers: Record<string, string> = { 'content-type': 'application/problem+json' };
  if ((status === 429 || status === 503) && retryAfterMs)
    headers['retry-after'] = String(Math.ceil(retryAfterMs / 1_000));
  headers['cache-control'] = 'no-store';
  const body = `{"type":"about:blank","title":"${TITLES[status]}","status":${status}}`;
  return { status, headers: Object.assign(headers, more), body };
}

/** Passed on as a 502, a 404 would look like something to retry. */
const wouldFailAgain = (fault: unknown): boolean =>
  fault instanceof HttpStatusError && kindOfStatus(fault.status) === 'caller';

/**
 * The headers for an answer of your own to a call's error or faulty response. They tell the client not to try again if
 * that fault has had its retries or would only come again, and are empty otherwise.
 * @example
 * res.status(502).set(retryHeaders(error)).json({ message: 'No prices just now' });
 */
export const retryHeaders = (fault: unknown): Record<string, string> =>
  isSpent(fault) || forbidsRetry(fault) || wouldFailAgain(fault) ? { 'x-should-retry': 'false' } : {};

/**
 * The header's least value is a second, for which a client holds all its calls, the critical ones too. One that finds
 * its own pace is told only of a wait that is known to be about that long.
 */
export function retryAfterMsOf(
  { retryAfterMs = 0 }: SeawallError,
  terms: RequestTerms | undefined,
): number | undefined {
  return terms?.paced && retryAfterMs < 500 ? undefined : Math.max(1, retryAfterMs);
}

/** Mistakes, and a fault that stands in for the dependency's own. */
const NO_REFUSALS = ['SEAWALL_CONFIG', 'SEAWALL_CONFLICT', 'SEAWALL_CHAOS'];

/** The answer to a call's error, if it is one of seawall's. */
export function problemFor(error: unknown, request: object): Problem | undefined {
  if (!(error instanceof SeawallError) || NO_REFUSALS.includes(error.code)) return undefined;
  const status = error instanceof HttpStatusError ? 502 : error instanceof TimeoutError ? 504 : 503;
  return problemOf(status, retryAfterMsOf(error, termsOf.get(request)), retryHeaders(error));
}
