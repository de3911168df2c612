import { runInNewContext } from 'node:vm';
import { AxiosError } from 'axios';
import { expect, test } from 'vitest';
import { fail } from '../../../test/support/core.js';
import { CircuitOpenError, FallbackError } from '../../index.js';
import { recordOf } from './error-record.js';
import { redact, redactPath } from './redact.js';

const bare = (thrown: unknown) => recordOf(thrown, false);
const json = (thrown: unknown): string => JSON.stringify(recordOf(thrown));

test('of an axios error it has the name, message, code and status, and nothing of the request', () => {
  const config = { headers: { authorization: 'private' }, data: 'private' } as never;
  const response = { status: 503, data: 'private', config } as never;
  const error = new AxiosError('Request failed', 'ERR_BAD_RESPONSE', config, {}, response);
  expect(bare(error)).toEqual({ name: 'AxiosError', message: 'Request failed', code: 'ERR_BAD_RESPONSE', status: 503 });
  expect(json(error)).not.toContain('private');
});

test('it follows causes and lists of errors, but not what a validator lists', () => {
  const cause = new AggregateError([new RangeError('a'), 'b'], 'both');
  expect(bare(new FallbackError('none', { cause, errors: [new TypeError('c')] }))).toEqual({
    name: 'FallbackError',
    message: 'none',
    code: 'SEAWALL_FALLBACK',
    cause: {
      name: 'AggregateError',
      message: 'both',
      errors: [
        { name: 'RangeError', message: 'a' },
        { name: 'string', message: 'b' },
      ],
    },
    errors: [{ name: 'TypeError', message: 'c' }],
  });
  const invalid = Object.assign(new Error('invalid'), { errors: ['private', { message: 'private' }] });
  expect(bare(invalid)).toEqual({ name: 'Error', message: 'invalid', omitted: 2 });
});

test.for([
  ['text', 'string', 'text'],
  [7n, 'bigint', '7'],
  [Symbol('odd'), 'symbol', 'Symbol(odd)'],
  [undefined, 'undefined', 'undefined'],
  [null, 'null', 'null'],
  [Object.create(null), 'object', ''],
  [{ name: 'Ada Lovelace', code: 7n }, 'object', ''],
  [{ name: 'PostgrestError', message: 'no row' }, 'PostgrestError', 'no row'],
  [() => 'source', 'function', ''],
] as const)('it takes whatever is thrown (%#)', ([thrown, name, message]) => {
  expect(recordOf(thrown)).toEqual({ name, message });
});

test('what throws when it is read says as much as it can', () => {
  const { proxy, revoke } = Proxy.revocable({}, {});
  revoke();
  expect(recordOf(proxy)).toEqual({ name: 'object', message: 'it cannot be read' });
  const getters = Object.fromEntries(
    ['stack', 'code', 'status', 'response', 'cause', 'errors'].map((name) => [name, { get: fail }]),
  );
  expect(recordOf(Object.defineProperties(new Error('down'), getters))).toEqual({ name: 'Error', message: 'down' });
});

test('a cause of ours that is no error may be an answer, and is withheld', () => {
  const causeOf = (cause: unknown) => bare(new CircuitOpenError('open', { cause })).cause;
  expect(causeOf('private')).toEqual({ name: 'string', message: 'a value that counts as a fault' });
  expect(causeOf({ message: 'private' })).toEqual({ name: 'object', message: 'a value that counts as a fault' });
  expect(causeOf(runInNewContext('new RangeError("far")'))).toEqual({ name: 'RangeError', message: 'far' });
});

test('cycles, long chains, long lists and huge texts are cut short', () => {
  const circle = new Error('circle');
  circle.cause = circle;
  expect(bare(circle)).toEqual({ name: 'Error', message: 'circle', omitted: 1 });
  const endless = (): Error => Object.defineProperty(new Error('link'), 'cause', { get: endless });
  expect(JSON.stringify(bare(endless())).match(/link/g)).toHaveLength(5);

  const huge = 'http://a/'.repeat(100_000);
  const errors = Array.from({ length: 20 }, () => Object.assign(new Error(huge), { name: huge, code: huge }));
  const record = recordOf(new AggregateError(errors, huge));
  expect([record.message.length, record.errors?.length, record.omitted]).toEqual([501, 7, 13]);
  expect(record.stack).toContain('error-record.test.ts');
  expect(JSON.stringify(record).length).toBeLessThan(16_000);
});

test('a stack does not bring back what was taken out of the message', () => {
  const error = new Error('GET https://user:private@host/a?key=private');
  expect(recordOf(error).stack).toMatch(/^Error: GET https:\/\/host\/a\n {4}at .*error-record/);
  const mended = new Error('token private');
  mended.stack;
  mended.message = 'token withheld';
  expect(json(mended)).not.toContain('private');
});

test.for([
  ['GET https://user:private@host/a?key=private failed', 'GET https://host/a failed'],
  ['postgres://app:pri@vate@db:5432/shop?password=private', 'postgres://db:5432/shop'],
  ['Invalid URL: postgres://app:pri/vate@db:5432/shop', 'Invalid URL: postgres://db:5432/shop'],
  ['redis://:pri#va@te@cache and amqp://u:pri?vate@mq', 'redis://cache and amqp://mq'],
  ['postgres://app:12/private@db:5432/shop', 'postgres://db:5432/shop'],
  ['postgres://app:p@ri/vate@db/shop', 'postgres://db/shop'],
  ['redis://:12-3#private@cache', 'redis://cache'],
  ['postgres://db:5432/shop?user=private@corp', 'postgres://db:5432/shop'],
  ['mongodb://app:private@db/shop?appName=a@corp&tlsKey=private failed', 'mongodb:// failed'],
  ['amqp://app:private@mq?key=pri@vate', 'amqp://'],
  ['amqp://app:p@ri?vate@mq', 'amqp://'],
  ['mongodb://app:private@db/shop?appName=a&tlsKey=private', 'mongodb://db/shop'],
  ['postgres://db/shop?user=app:private@corp&sslkey=private', 'postgres://db/shop'],
  ['https://app:private@host/a?to=a@corp&key=private', 'https://host/a'],
  ['{"url":"redis://cache:6379/0","owner":"a@b.test"}', '{"url":"redis://cache:6379/0","owner":"a@b.test"}'],
  ['http://host:8080/users/a@b.test', 'http://host:8080/users/a@b.test'],
  ['http://[::1]:80/users/a@b.test', 'http://[::1]:80/users/a@b.test'],
  ['GET /users/7?token=private answered 500', 'GET /users/7 answered 500'],
  ['http://host?key=private', 'http://host'],
  ['is ada@example.org there? and/or?', 'is ada@example.org there? and/or?'],
  [`${'x'.repeat(180)} https://user:private@host`, `${'x'.repeat(180)} https://…`],
] as const)('queries and passwords leave a text (%#)', ([text, left]) => {
  expect(redact(text)).toBe(left);
});

test('a path keeps its ids and words, and loses what looks like a key', () => {
  const kept = '/users/7/123e4567-e89b-42d3-a456-426614174000/a-long-name-of-several-words';
  expect(redactPath(kept)).toBe(kept);
  expect(redactPath('/services/T01/B02/aB3dE6gH9jK2mN5pQ8sT1vW4/send')).toBe('/services/T01/B02/*/send');
});

test.for([
  ['sent Authorization: Basic dXNlcjpwYXNz', 'sent Authorization: *'],
  ['{"cookie":"a=1; b=2","host":"db"}', '{"cookie":"*","host":"db"}'],
  ['Cookie: a="private"; b=private\nHost: db', 'Cookie: *\nHost: db'],
  ["{ authorization: 'Basic abc', host: 'db' }", "{ authorization: '*', host: 'db' }"],
  ['Invalid token: 9f8e7d6c, bearer ab12', 'Invalid token: *, bearer *'],
  ['Invalid token: Signature has expired', undefined],
  ['Password={pri;vate};Port=1', 'Password=*;Port=1'],
  ["credentials: { id: 'a', pass: 'private' } refused", 'credentials: * refused'],
  ['Command failed: sync -u app:private --password "a b" -v', 'Command failed: sync -u app:* --password * -v'],
  ['cannot open app:pri@vate@tcp(db:3306)/shop', 'cannot open app:*@tcp(db:3306)/shop'],
  ['Bearer abc.DEF-1 has expired', 'Bearer * has expired'],
  ['Server=db;Password=p@ss;Port=1', 'Server=db;Password=*;Port=1'],
  ['bad {"client_secret": "two words", "id": 1}', 'bad {"client_secret": *, "id": 1}'],
  ['x-api-key: abc refused', 'x-api-key: * refused'],
  ['Incorrect key sk-proj-abcdefgh1234.', 'Incorrect key *.'],
  ['jwt eyJhbGciOiJIUzI1NiJ9.e30.c2ln is old', 'jwt * is old'],
  ['POST https://chat.test/hooks/T1/Zx81Zx81Zx81Zx81Zx81Zx81Zx failed', 'POST https://chat.test/hooks/T1/* failed'],
  [`Unexpected token 'A', "Ada Lovela"... is not valid JSON`, "Unexpected token 'A', * is not valid JSON"],
  ['password authentication failed for user "app"', undefined],
  ['Bearer token is missing; Unexpected token: }', undefined],
] as const)('a message keeps its sense and loses its credentials: %s', ([message, told]) => {
  expect(bare(new Error(message)).message).toBe(told ?? message);
});
