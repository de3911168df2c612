import { FAULT_KINDS, type FaultKind, type Judgement } from '../../engine/fault.js';
import { combine, invalid, show } from '../../engine/options.js';
import { fieldOf } from '../../engine/result.js';
import { callback, either, finiteNonNegative, type Rule, rule } from '../../engine/rules.js';
import { ignore, isThenable } from '../../engine/runtime/host.js';
import type { Outcome } from '../../engine/types.js';
import { pushbackMsOf } from '../classifiers/grpc-trailers.js';
import { awsKind, metadataOf, overAllAttempts, wasRetriedBySdk } from './aws.js';
import { readCauses } from './causes.js';
import { networkKind } from './network.js';
import { quotasOf, spentForMs } from './quota-headers.js';
import { headerOf, retryAfterMs } from './retry-after.js';
import { sqlKind } from './sql.js';

/** What `classify` says of a fault: its kind, and perhaps how long the dependency asked callers to wait. */
export type Classification = FaultKind | { readonly kind: FaultKind; readonly retryAfterMs?: number | undefined };

/** Says what kind of fault an outcome is. `undefined` leaves it to the next in a list, and then to the default. */
export type Classify<T = unknown> = (outcome: Outcome<T>) => Classification | undefined;

export const classifyRule: Rule = either(
  callback,
  rule('a list of such', (value) => Array.isArray(value) && [...value].every(callback.test)),
);

/** What an HTTP status says. 425 means that nothing was done; 501, 505 and 511 will not change by waiting. */
export function kindOfStatus(status: number): FaultKind {
  if (status === 429) return 'throttled';
  if (status === 425) return 'conflict';
  if (status === 408) return 'failed';
  return status < 500 || status === 501 || status === 505 || status === 511 ? 'caller' : 'failed';
}

/** What the work gave may throw when it is read, and then says nothing. */
export function ifReadable<T>(read: () => T): T | undefined {
  try {
    return read();
  } catch {
    return undefined;
  }
}

export function judgeResponse(status: number, headers: unknown, wallTime: number): Judgement {
  const askedMs = retryAfterMs(headers, wallTime);
  const quotas = quotasOf(headers, wallTime);
  // GitHub says 403 when a quota is spent, and with a `Retry-After` when calls come too fast.
  const limited = status === 403 && quotas?.some(({ remaining }) => remaining < 1 || askedMs);
  const kind = limited ? 'throttled' : kindOfStatus(status);
  const waitMs = askedMs ?? (kind === 'throttled' ? spentForMs(quotas) : undefined);
  return { kind, status, retryAfterMs: waitMs };
}

function judgeStatus(answer: unknown, wallTime: number): Judgement | undefined {
  if (answer === undefined) return undefined;
  const statusCode = fieldOf(answer, 'statusCode');
  const status = typeof statusCode === 'number' ? statusCode : fieldOf(answer, 'status');
  if (typeof status !== 'number' || !(status >= 300 && status < 600)) return undefined;
  const judged = ifReadable(() => judgeResponse(status, fieldOf(answer, 'headers'), wallTime));
  return judged ?? { kind: kindOfStatus(status), status };
}

/** axios, ky and got keep the response on their errors; the OpenAI SDK's errors have its status and headers. */
const judgeAnswer = (thing: unknown, wallTime: number): Judgement | undefined =>
  judgeStatus(fieldOf(thing, 'response'), wallTime) ?? judgeStatus(thing, wallTime);

/** The AWS SDK puts `$metadata` on a service's answers, and on the network's errors too. */
export function judgeAws(error: unknown, wallTime: number): Judgement | undefined {
  if (!fieldOf(error, '$metadata')) return undefined;
  const status = metadataOf(error, 'httpStatusCode');
  if (typeof status !== 'number' || status < 300)
    return { kind: overAllAttempts(error, networkKind(error) ?? awsKind(error, 'failed')) };
  const judged = judgeResponse(status, fieldOf(fieldOf(error, '$response'), 'headers'), wallTime);
  return { ...judged, kind: overAllAttempts(error, awsKind(error, judged.kind)) };
}

/** What the dependency itself said, if the error holds that. */
function judgeReply(error: unknown, wallTime: number): Judgement | undefined {
  const read = (each: unknown): Judgement | undefined => {
    const kind = sqlKind(each);
    return kind ? { kind } : judgeAws(each, wallTime);
  };
  return judgeAnswer(error, wallTime) ?? ifReadable(() => readCauses(error, read));
}

function saysNoRetry(answer: unknown): boolean {
  const headers = fieldOf(answer, 'headers');
  return !!headers && ifReadable(() => headerOf(headers, 'x-should-retry')) === 'false';
}

const ifRetriedBySdk = (error: unknown): true | undefined => wasRetriedBySdk(error) || undefined;

/** Whether the retries are spent: by the AWS SDK, or by a service whose response, error's response or gRPC status says so. */
export const forbidsRetry = (thing: unknown): boolean =>
  !!readCauses(thing, ifRetriedBySdk) ||
  ifReadable(() => pushbackMsOf(thing)) === Infinity ||
  saysNoRetry(fieldOf(thing, 'response')) ||
  saysNoRetry(thing);

/** The judgement of a fault that no `classify` spoke for: an error, or a value that `failWhen` picked. */
export function judgeByDefault(outcome: Outcome, wallTime: number): Judgement {
  if (!outcome.ok)
    return judgeReply(outcome.error, wallTime) ?? { kind: ifReadable(() => networkKind(outcome.error)) ?? 'failed' };
  // Whoever picks a 404 as a fault wants it treated as one.
  const judged = judgeAnswer(outcome.value, wallTime);
  return judged?.kind === 'throttled' ? judged : combine(judged, { kind: 'failed' as const });
}

/**
 * Asks each of a user's functions in turn. What they leave unsaid, such as the `Retry-After`, is read as by default.
 * @throws {TypeError} If one gives what is no kind.
 */
export function judgeByUser(
  owner: string,
  classifiers: readonly Classify[],
  outcome: Outcome,
  wallTime: number,
): Judgement | undefined {
  for (const classify of classifiers) {
    const said: unknown = classify(outcome);
    if (said === undefined) continue;
    if (isThenable(said)) said.then(undefined, ignore);
    const { kind, retryAfterMs } = (typeof said === 'string' ? { kind: said } : Object(said)) as Judgement;
    if (!FAULT_KINDS.includes(kind) || !finiteNonNegative.test(retryAfterMs ?? 0)) {
      const expected = `one of ${show(FAULT_KINDS)}, or { kind, retryAfterMs }, or undefined`;
      invalid(owner, 'the result of classify', expected, isThenable(said) ? 'a promise' : said);
    }
    const read = outcome.ok ? judgeAnswer(outcome.value, wallTime) : judgeReply(outcome.error, wallTime);
    return { ...read, kind, retryAfterMs: retryAfterMs ?? read?.retryAfterMs };
  }
  return undefined;
}
