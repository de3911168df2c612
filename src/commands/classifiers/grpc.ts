// What gRPC's statuses say about a fault. It reads the errors of @grpc/grpc-js, and does not load that package.

import type { FaultKind } from '../../engine/fault.js';
import { failure, fieldOf, isRefusal } from '../../engine/result.js';
import type { Classify } from '../classify/classify.js';
import { pushbackMsOf, trailersOf } from './grpc-trailers.js';

const BY_CODE: Readonly<Record<number, FaultKind>> = {
  1: 'caller', // CANCELLED
  2: 'failed', // UNKNOWN, which is what a handler's uncaught error becomes
  3: 'caller', // INVALID_ARGUMENT
  4: 'unknown', // DEADLINE_EXCEEDED
  5: 'caller', // NOT_FOUND
  6: 'caller', // ALREADY_EXISTS
  7: 'caller', // PERMISSION_DENIED
  8: 'throttled', // RESOURCE_EXHAUSTED
  9: 'caller', // FAILED_PRECONDITION
  10: 'conflict', // ABORTED
  11: 'caller', // OUT_OF_RANGE
  12: 'caller', // UNIMPLEMENTED
  13: 'failed', // INTERNAL
  14: 'failed', // UNAVAILABLE
  15: 'failed', // DATA_LOSS
  16: 'caller', // UNAUTHENTICATED
};

/** The library gives its own troubles the codes that servers use, and only the details tell them apart. */
const BY_DETAILS: readonly (readonly [code: number, kind: FaultKind, details: RegExp])[] = [
  [14, 'unsent', /^(\w+: )?No connection established|^Name resolution failed|^Failed to parse DNS address/],
  [14, 'unsent', /^Stream refused by server$/],
  [14, 'caller', /^Channel closed before call started$/],
  [14, 'unknown', /^(Connection dropped$|Write error: |Write failed with error |(read|write) E[A-Z]+$)/],
  [1, 'unknown', /^Call cancelled$/],
  [13, 'unknown', /^Received RST_STREAM with code /],
  [13, 'caller', /^Request message serialization failure/],
  [8, 'caller', /^(Attempted to send|Sent|Received) message .{0,30}larger than /],
];

/** Nothing for OK, and for a number that is no status code. */
export const kindOfCode = (code: number): FaultKind | undefined => BY_CODE[code];

/** Whether the server took the call: its trailers show that, or the interceptor saw its headers. */
const wasAnswered = (error: unknown): boolean =>
  Object.keys(trailersOf(error)).length > 0 ||
  [error, fieldOf(error, 'cause')].some((each) => fieldOf(each, 'answered') === true);

/** The kind of a gRPC error, and nothing for any other. */
export function kindOfError(error: unknown): FaultKind | undefined {
  const [code, details] = [fieldOf(error, 'code'), fieldOf(error, 'details')];
  if (typeof code !== 'number' || typeof details !== 'string') return undefined;
  // The interceptor's own refusal.
  if (code === 14 && isRefusal(failure(fieldOf(error, 'cause')))) return 'unsent';
  const kind = BY_DETAILS.find(([each, , pattern]) => each === code && pattern.test(details))?.[1];
  // A handler that has done its part may pass on the error of a call of its own.
  return kind && !(kind === 'unsent' && wasAnswered(error)) ? kind : kindOfCode(code);
}

/**
 * Gives the kind of fault for the errors of `@grpc/grpc-js`, and reads the wait that the server asks for.
 * @example
 * command({ name: 'getPrice', run: (_, id: number) => getPrice({ id }), classify: grpc });
 */
export const grpc: Classify = (outcome) => {
  if (outcome.ok) return undefined;
  const kind = kindOfError(outcome.error);
  const retryAfterMs = kind && pushbackMsOf(outcome.error);
  return kind && retryAfterMs !== undefined && retryAfterMs < Infinity ? { kind, retryAfterMs } : kind;
};
