import { expect, test } from 'vitest';
import { failed, ok } from '../../../test/support/core.js';
import { judgeByDefault } from './classify.js';

const headers = { 'retry-after': '2' };
const connect = (code: string) => ({ code, syscall: 'connect' });

test.for([
  ['got', { code: 'ERR_NON_2XX_3XX_RESPONSE', response: { statusCode: 429, headers } }],
  ['the OpenAI SDK', { status: 429, headers }],
  ['the OpenAI SDK, with Headers', { status: 429, headers: new Headers(headers) }],
  ['undici', { code: 'UND_ERR_RESPONSE_STATUS_CODE', statusCode: 429, headers }],
] as const)('the status and the wait are read from an error of %s', ([, error]) => {
  expect(judgeByDefault(failed(error), 0)).toEqual({ kind: 'throttled', status: 429, retryAfterMs: 2_000 });
});

test.for([
  ['caller', [302, 304, 400, 401, 404, 409, 422, 501, 505, 511]],
  ['failed', [408, 500, 502, 503, 504, 599, 600, 1, Number.NaN]],
  ['conflict', [425]],
] as const)('statuses of kind %s', ([kind, statuses]) => {
  expect(statuses.filter((status) => judgeByDefault(failed({ status }), 0).kind !== kind)).toEqual([]);
});

test.for([
  ['unsent', { cause: { code: 'ENOTFOUND' } }],
  ['unsent', { code: 'EAI_FAIL', syscall: 'getaddrinfo' }],
  ['unsent', { cause: { cause: { code: 'UND_ERR_CONNECT_TIMEOUT' } } }],
  ['unsent', { code: 'ETIMEDOUT', cause: connect('ETIMEDOUT') }],
  ['unsent', { errors: [connect('ECONNREFUSED'), connect('ENETUNREACH')] }],
  ['unsent', { cause: { code: 'DEPTH_ZERO_SELF_SIGNED_CERT' } }],
  ['failed', { errors: [connect('ECONNREFUSED'), { code: 'ECONNRESET' }] }],
  ['unknown', { code: 'ECONNRESET', response: { statusCode: 200 } }],
  ['unknown', { message: 'Request timed out.' }],
  ['unknown', { code: 'UND_ERR_HEADERS_TIMEOUT' }],
  ['caller', { code: 'ERR_TOO_MANY_REDIRECTS' }],
  ['caller', { cause: { type: 'max-redirect' } }],
] as const)('%s: %j', ([kind, error]) => {
  expect(judgeByDefault(failed(error), 0).kind).toBe(kind);
});

test('a value that was picked as a fault is never the caller’s', () => {
  expect([404, 429].map((status) => judgeByDefault(ok({ status }), 0).kind)).toEqual(['failed', 'throttled']);
});
