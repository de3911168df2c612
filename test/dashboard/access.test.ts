import { describe, expect } from 'vitest';
import { command } from '../../src/commands/index.js';
import { dashboardHandler, startDashboard } from '../../src/tools/dashboard/index.js';
import { heard, test } from '../support/commands.js';
import { errorOf } from '../support/core.js';
import { act, ask, bearer, serveDashboard, statusOf, TOKEN } from './support.js';

const READS = ['/api/snapshot', '/api/overview', '/api/command?name=a', '/hystrix.stream'];
const FORCE = { action: 'set', target: {}, settings: { force: 'open' } };
const all = (url: string, headers?: Record<string, string>) =>
  Promise.all(READS.map((path) => statusOf(url + path, headers)));
const each = (status: number) => READS.map(() => status);

describe('by default', () => {
  test('it is on loopback, and reading needs no token', async ({ registry }) => {
    command({ name: 'a', registry, run() {} });
    const { url } = await serveDashboard({ registry });
    expect(url).toMatch(/^http:\/\/127\.0\.0\.1:\d+$/);
    expect(await all(url)).toEqual(each(200));
  });

  test('it is read-only, whatever token is offered', async ({ registry }) => {
    const { url } = await serveDashboard({ registry });
    for (const headers of [{}, bearer('undefined')]) {
      expect(await act(url, FORCE, headers)).toMatchObject({
        status: 403,
        json: { error: 'The dashboard is read-only; start it with a token to use the controls' },
      });
    }
    expect(registry.snapshot().overrides).toEqual([]);
  });

  test('the page holds no data, runs only its own script and cannot be framed', async ({ registry }) => {
    command({ name: 'secretName', registry, run() {} });
    const { body, headers } = await ask((await serveDashboard({ registry, token: TOKEN })).url);
    expect(body).not.toMatch(new RegExp(`secretName|${TOKEN}`));
    expect(headers['content-security-policy']).toMatch(
      /^default-src 'none'; script-src 'sha256-.*frame-ancestors 'none'$/,
    );
    expect(headers).toMatchObject({ 'x-content-type-options': 'nosniff', 'referrer-policy': 'no-referrer' });
  });
});

describe('the token', () => {
  test('works the controls only if it is exact and in the header', async ({ registry }) => {
    const actions = heard(registry, 'action');
    const { url } = await serveDashboard({ registry, token: TOKEN });
    for (const headers of [{}, bearer(TOKEN.slice(1)), bearer(`${TOKEN}x`), { authorization: TOKEN }])
      expect(await act(url, FORCE, headers)).toMatchObject({ status: 401, headers: { 'www-authenticate': 'Bearer' } });
    expect((await ask(`${url}/api/actions?token=${TOKEN}`, { method: 'POST' })).status).toBe(401);
    expect(actions).toEqual([]);
    expect((await act(url, FORCE)).status).toBe(200);
  });

  test('is required to bind anywhere but loopback, or to mount', async ({ registry }) => {
    for (const host of ['0.0.0.0', '::']) {
      expect(await errorOf(startDashboard({ registry, port: 0, host }))).toEqual(
        new TypeError(`startDashboard: host ${host} can be reached from other machines, so it needs a token`),
      );
    }
    expect(() => dashboardHandler({ registry } as never)).toThrow('token is required');
    expect(() => dashboardHandler(undefined as never)).toThrow('token is required');
  });

  test('is needed for reading on an address that is not known as loopback', async ({ registry }) => {
    command({ name: 'a', registry, run() {} });
    // This spelling counts as any other address does, and the test still listens on loopback alone.
    const { url } = await serveDashboard({ registry, host: '127.1', token: TOKEN });
    expect(await all(url)).toEqual(each(401));
    expect(await all(url, bearer('wrong'))).toEqual(each(401));
    expect(await all(url, bearer())).toEqual(each(200));
    expect(await statusOf(`${url}/hystrix.stream?token=${TOKEN}`)).toBe(200);
  });

  test('is needed for reading through a proxy', async ({ registry }) => {
    command({ name: 'a', registry, run() {} });
    const { url } = await serveDashboard({ registry, token: TOKEN, hosts: ['ops.example'] });
    expect(await all(url, { host: 'ops.example' })).toEqual(each(401));
    expect(await all(url, { host: 'ops.example', ...bearer() })).toEqual(each(200));
    expect(await all(url)).toEqual(each(200));
  });

  test.for(['', 'two words', 'pässword', 12_345])('%j is refused without being shown', async (token, { registry }) => {
    expect(await errorOf(startDashboard({ registry, port: 0, token: token as string }))).toEqual(
      new TypeError('startDashboard: token must be a non-empty string of ASCII characters without spaces'),
    );
  });
});

describe('another site', () => {
  test.for([
    { host: 'other.example' },
    { host: '127.0.0.1.other.example' },
    { host: 'localhost.other.example' },
    { origin: 'https://other.example' },
    { origin: 'http://127.0.0.1:1' },
    { origin: 'null' },
    { 'sec-fetch-site': 'cross-site' },
    { 'sec-fetch-site': 'same-site' },
  ] as Record<string, string>[])('can neither read nor act with %j', async (headers, { registry }) => {
    const { url } = await serveDashboard({ registry, token: TOKEN });
    expect(await all(url, { ...headers, ...bearer() })).toEqual(each(403));
    expect((await act(url, FORCE, { ...headers, ...bearer() })).status).toBe(403);
    expect(registry.snapshot().overrides).toEqual([]);
  });

  test('gets no leave from a preflight, but may link to the page', async ({ registry }) => {
    const { url } = await serveDashboard({ registry, token: TOKEN });
    const { status, headers } = await ask(`${url}/api/actions`, {
      method: 'OPTIONS',
      headers: { origin: 'https://other.example' },
    });
    expect([status, headers['access-control-allow-origin']]).toEqual([403, undefined]);
    expect(await statusOf(url, { 'sec-fetch-site': 'cross-site' })).toBe(200);
  });

  test('is not its own origin, nor a listed one whose proxy rewrites Host', async ({ registry }) => {
    const { url } = await serveDashboard({ registry, token: TOKEN, hosts: ['Ops.example'] });
    for (const origin of [url, 'https://ops.example'])
      expect((await act(url, FORCE, { origin, ...bearer() })).status).toBe(200);
    expect((await act(url, FORCE, { origin: 'https://ops.example:8443', ...bearer() })).status).toBe(403);
    expect(await statusOf(`${url}/api/snapshot`, { host: 'localhost:8080' })).toBe(200);
  });
});

test.for([{}, { 'transfer-encoding': 'chunked' }])('a body ends at 16 KiB, with %j', async (framing, { registry }) => {
  const { url } = await serveDashboard({ registry, token: TOKEN });
  const send = (bytes: number) => act(url, JSON.stringify(FORCE).padEnd(bytes), { ...framing, ...bearer() });
  expect(await send(16_385)).toMatchObject({ status: 413, json: { error: 'A request may have at most 16384 bytes' } });
  expect(registry.snapshot().overrides).toEqual([]);
  expect((await send(16_384)).status).toBe(200);
});

test.for([
  [{ port: 70_000 }, 'port must be a whole number from 0 to 65535'],
  [{ maxClients: 0 }, 'maxClients'],
  [{ hosts: 'a' }, 'hosts must be a list of host names'],
  [{ registry: {} }, 'registry must be'],
  [{ tokn: 'a' }, 'tokn'],
] as const)('the options %j are refused', async ([options, message]) => {
  await expect(startDashboard({ port: 0, ...options } as never)).rejects.toThrow(message);
});
