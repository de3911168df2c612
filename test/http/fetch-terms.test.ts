// What resilientFetch tells the next service, and what it tells its caller.

import ky from 'ky';
import { describe, expect, test, vi } from 'vitest';
import { command } from '../../src/commands/index.js';
import { captureOf, ensureOk, HttpStatusError } from '../../src/http/fetch/index.js';
import { retryHeaders } from '../../src/http/server/index.js';
import { TimeoutError } from '../../src/index.js';
import { logEvents } from '../../src/integrations/log/index.js';
import { errorOf, track } from '../support/core.js';
import { begin, client, reset, type Seen, serve, silence, until, virtualClient, withHeaders } from './support.js';

const termsOf = ({ headers }: Seen) => [headers['seawall-timeout-ms'], headers['seawall-priority']];
const NONE = [undefined, undefined];
const call = { timeoutMs: 300, priority: 'critical' } as const;

describe('propagate', () => {
  test('sends nothing unless it is on, or to a URL that fails its test', async () => {
    const { url, seen } = await serve(200);
    await virtualClient().fetch.with(call)(url);
    const { fetch } = virtualClient({ propagate: ({ pathname }) => pathname === '/ours' });
    for (const path of ['/theirs', '/ours']) await fetch.with(call)(url + path);
    expect(seen.map(termsOf)).toEqual([NONE, NONE, ['300', 'critical']]);
  });

  test.for([false, true])('sends each attempt the time that is left (endpoints: %s)', async (several) => {
    const { url, seen } = await serve(500, 200);
    const { fetch, clock, count } = virtualClient({
      propagate: true,
      retry: { delay: 70 },
      ...(several && { endpoints: [url] }),
    });
    const answer = fetch.with(call)(url);
    await until(() => count('retry')).toBe(1);
    await clock.advance(70);
    await answer;
    expect(seen.map(termsOf)).toEqual([
      ['300', 'critical'],
      ['230', 'critical'],
    ]);
  });

  test("sends the nearest limit: an attempt's, or that of the command around it", async () => {
    const { url, seen } = await serve(200);
    const { fetch, registry } = virtualClient({ propagate: true, timeoutMs: 2_000 });
    await fetch(url);
    await command({
      name: 'a',
      registry,
      timeoutMs: 90,
      priority: 'low',
      run: ({ signal }) => fetch(url, { signal }),
    })();
    expect(seen.map(termsOf)).toEqual([
      ['2000', undefined],
      ['90', 'low'],
    ]);
  });

  test('sends no limit that would give way, and replaces what the caller wrote', async () => {
    const { url, seen } = await serve(200);
    const { fetch } = virtualClient({ propagate: true });
    const headers = { 'seawall-timeout-ms': '5', 'seawall-priority': 'critical' };
    await fetch(url, { method: 'POST', headers, signal: new AbortController().signal });
    await fetch(url, { method: 'PUT', headers, body: new Blob(['a']).stream(), duplex: 'half' } as RequestInit);
    await fetch(new Request(url, { headers }));
    await fetch.with({ timeoutMs: 60_000 })(url);
    expect(seen.map(termsOf)).toEqual([NONE, NONE, ['10000', undefined], ['60000', undefined]]);
  });

  test.for([
    ['GET', 302],
    ['POST', 303],
    ['POST', 307],
    ['PUT', 308],
  ] as const)('takes them along a %s that gets a %d, until it leaves the origin', async ([method, status]) => {
    const other = await serve((res) => res.writeHead(status, { location: `${home.url}/back` }).end());
    const home = await serve(
      withHeaders(status, { location: '/next' }),
      withHeaders(status, { location: other.url }),
      200,
    );
    const { fetch } = virtualClient({ propagate: true });
    const response = await fetch.with(call)(new Request(home.url, { method, body: method === 'GET' ? null : 'hello' }));
    expect([response.status, response.url, response.redirected]).toEqual([200, `${home.url}/back`, true]);
    expect(home.seen.map(termsOf)).toEqual([['300', 'critical'], ['300', 'critical'], NONE]);
    expect(other.seen.map(termsOf)).toEqual([NONE]);
    expect(home.seen[2]?.body).toBe(status > 303 ? 'hello' : '');
  });

  test('ends a loop of redirects, and one of a stream, as fetch does', async () => {
    const { url, seen } = await serve(withHeaders(307, { location: '/' }));
    const { fetch } = client({ propagate: true });
    await expect(fetch(url)).rejects.toThrow(TypeError);
    expect(seen).toHaveLength(21);
    const upload = { method: 'PUT', body: new Blob(['a']).stream(), duplex: 'half' } as RequestInit;
    await expect(fetch(url, upload)).rejects.toThrow('the body was a stream');
  });

  test('sends nothing where it cannot steer the redirects', async () => {
    const { url, seen } = await serve(200);
    await virtualClient({ propagate: true }).fetch.with(call)(url, {
      mode: 'no-cors',
      headers: { 'seawall-priority': 'critical' },
    });
    expect(seen.map(termsOf)).toEqual([NONE]);
  });
});

describe('timeoutMs', () => {
  test('ends the call, with the last response as its cause, and closes the connection', async () => {
    const { url, seen } = await serve(503, silence);
    const { fetch, clock } = virtualClient();
    const answer = track(fetch.with({ timeoutMs: 300 })(url));
    await until(() => seen.length).toBe(2);
    await clock.advance(300);
    await until(() => [answer.error, seen[1]?.closed]).toEqual([expect.any(TimeoutError), true]);
    expect(answer.error).toMatchObject({ cause: { name: 'HttpStatusError', status: 503 } });
  });

  test('is for the headers, and leaves the body its time', async () => {
    const { url, seen } = await serve(begin());
    const { fetch, clock } = virtualClient();
    const text = (await fetch.with({ timeoutMs: 300 })(url)).text();
    await clock.advance(1_000);
    seen[0]?.response.end(' and end');
    expect(await text).toBe('start and end');
  });
});

describe('spent retries', () => {
  test.for([false, true])('x-should-retry: false is obeyed (endpoints: %s)', async (several) => {
    const { url, seen } = await serve(withHeaders(502, { 'x-should-retry': 'false' }));
    const { fetch, events } = client({
      hedge: { delayMs: Infinity },
      ...(several && { endpoints: [url, `${url}/b`] }),
    });
    const response = await fetch(url);
    expect([response.status, seen.length]).toEqual([502, 1]);
    expect(events.find(({ type }) => type === 'giveUp')).toMatchObject({ reason: 'spent' });
    expect(retryHeaders(response)).toEqual({ 'x-should-retry': 'false' });
  });

  test.for([500, reset])("a command does not multiply a fetch's: %o", async (answer) => {
    const { url, seen } = await serve(answer);
    const { fetch, registry } = client();
    const get = command({ name: 'get', registry, retry: { delay: 0 }, run: async () => ensureOk(await fetch(url)) });
    expect(retryHeaders(await errorOf(get()))).toEqual({ 'x-should-retry': 'false' });
    expect(seen).toHaveLength(4);
  });

  test('nor does one over ky', async () => {
    const { url, seen } = await serve(500);
    const { fetch, registry } = client();
    await errorOf(
      command({ name: 'get', registry, retry: { delay: 0 }, run: () => ky(url, { fetch, retry: 0 }).text() })(),
    );
    expect(seen).toHaveLength(4);
  });

  test('a 404 that is passed on as a 502 is not to be retried', async () => {
    const { url } = await serve(404);
    expect(retryHeaders(await errorOf(client().fetch(url).then(ensureOk)))).toEqual({ 'x-should-retry': 'false' });
  });

  test('a request that was sent once has spent none', async () => {
    const { url } = await serve(500);
    expect(retryHeaders(await client().fetch(url, { method: 'POST' }))).toEqual({});
  });
});

describe('captures and events', () => {
  test('a response tells of its attempts', async () => {
    const { url } = await serve(503, reset, 200);
    const response = await client().fetch(url);
    const { attempts, ...rest } = captureOf(response) ?? { attempts: [] };
    expect(rest).toEqual({ ok: true, value: response, source: 'run', durationMs: expect.any(Number) });
    expect(attempts.map(({ error }) => error)).toEqual([expect.any(HttpStatusError), expect.any(TypeError), undefined]);
    expect(captureOf(new Response())).toBeUndefined();
  });

  test("and so do a fallback's response and an error", async () => {
    const { url } = await serve(reset);
    const spare = await client({ retry: false, fallback: () => new Response('spare') }).fetch(url);
    expect(captureOf(spare)).toMatchObject({ source: 'fallback', attempts: [{ error: { name: 'TypeError' } }] });
    const got = await client().fetch.capture(url);
    expect([got.ok, got.error, got.attempts.length]).toEqual([false, expect.any(TypeError), 4]);
    expect(await client().fetch.capture('no url')).toMatchObject({ ok: false, attempts: [] });
  });

  test('a body that breaks off is an event, and is logged', async () => {
    const { url, seen } = await serve(begin());
    const { fetch, registry, events } = client();
    const error = vi.fn();
    const stop = logEvents(registry, { info() {}, warn() {}, error });
    const text = (await fetch(`${url}/report?key=secret`)).text();
    seen[0]?.response.socket?.resetAndDestroy();
    expect(events.at(-1)?.type).toBe('call');
    const thrown = await errorOf(text);
    stop();
    expect(events.at(-1)).toMatchObject({ type: 'bodyError', method: 'GET', path: '/report', error: thrown });
    expect(error.mock.calls).toEqual([[expect.stringContaining("a response's body broke off")]]);
  });

  test('every event of a call has its method and path, and none its query or credentials', async () => {
    const { url } = await serve(500);
    const { fetch, events } = client({ breaker: { consecutiveFailures: 2 }, fallback: () => new Response() });
    await fetch(`${url}/users/7?token=secret#secret`, { method: 'PUT', headers: { authorization: 'secret' } });
    expect(events.map((event) => `${event.type} ${Object(event).method} ${Object(event).path}`)).toEqual(
      ['retry', 'break', 'retry', 'reject', 'fallback', 'call'].map((type) => `${type} PUT /users/7`),
    );
    expect(JSON.stringify(events)).not.toContain('secret');
  });
});
