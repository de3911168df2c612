import { getEventListeners } from 'node:events';
import { gzipSync } from 'node:zlib';
import { expect, test } from 'vitest';
import { TimeoutError } from '../../src/index.js';
import { caller, collectGarbage, errorOf, flush, reason, track } from '../support/core.js';
import { begin, client, serve, until, virtualClient, withHeaders } from './support.js';

const readerOf = (response: Response) => (response.body as ReadableStream<Uint8Array>).getReader();
const next = async (reader: ReadableStreamDefaultReader<Uint8Array>): Promise<string> =>
  new TextDecoder().decode((await reader.read()).value);

test('a response and its clones are real, with all that fetch gives', async () => {
  const { url } = await serve(withHeaders(302, { location: '/new?a=1' }), (response) => {
    const headers = { 'set-cookie': ['a=1', 'b=2'], 'content-encoding': 'gzip', 'content-type': 'text/x' };
    response.writeHead(201, 'Made', headers).end(gzipSync('hello'));
  });
  const response = await client().fetch(url);
  for (const each of [response.clone().clone(), response.clone(), response]) {
    expect(each).toBeInstanceOf(Response);
    expect([each.url, each.redirected, each.type]).toEqual([`${url}/new?a=1`, true, 'basic']);
    expect([each.status, each.statusText, each.ok, each.bodyUsed]).toEqual([201, 'Made', true, false]);
    expect(each.headers.getSetCookie()).toEqual(['a=1', 'b=2']);
    const blob = await each.blob();
    expect([blob.type, await blob.text(), each.bodyUsed]).toEqual(['text/x', 'hello', true]);
  }
});

test.each([204, 205, 304])('a %i has no body', async (status) => {
  const response = await client().fetch((await serve(withHeaders(status, {}))).url);
  expect([response.status, response.body]).toEqual([status, null]);
});

test('a status that the Response constructor refuses comes through', async () => {
  const response = await client().fetch((await serve(999)).url);
  expect([response.status, response.ok, await response.text()]).toEqual([999, false, '1']);
});

test("the body can be read into the caller's buffer", async () => {
  const response = await client().fetch((await serve(200)).url);
  const reader = (response.body as ReadableStream).getReader({ mode: 'byob' });
  expect((await reader.read(new Uint8Array(8))).value).toEqual(new TextEncoder().encode('1'));
  expect((await reader.read(new Uint8Array(8))).done).toBe(true);
});

test('in the default pool the slot is free once the headers have come', async () => {
  const { url } = await serve(begin());
  const { fetch, registry } = client();
  expect(await next(readerOf(await fetch(url)))).toBe('start');
  expect(registry.snapshot().pools[`api:${url}`]?.running).toBe(0);
});

test('a 503 that is retried has its connection freed', async () => {
  const { url, seen } = await serve(begin(503), 200);
  expect(await (await client().fetch(url)).text()).toBe('2');
  await until(() => seen[0]?.closed).toBe(true);
});

test('a body that stalls fails after 30 s, and its connection is closed', async () => {
  const { url, seen } = await serve(begin());
  const { fetch, clock } = virtualClient();
  const reader = readerOf(await fetch(url));
  await next(reader);
  const read = track(reader.read());
  await clock.advance(29_999);
  expect(read.settled).toBe(false);
  await clock.advance(1);
  expect(read.error).toBeInstanceOf(TimeoutError);
  await until(() => seen[0]?.closed).toBe(true);
});

test('idleMs is a live setting', async () => {
  const { url } = await serve((response) => response.flushHeaders());
  const { fetch, clock, registry } = virtualClient();
  await fetch(url);
  registry.configure({ groups: { api: { idleMs: 5 } } });
  const read = track((await fetch(url)).text());
  await clock.advance(5);
  expect(read.error).toBeInstanceOf(TimeoutError);
});

test('a slow download and a slow reader outlast every limit', async () => {
  const { url, seen } = await serve(begin());
  const { fetch, clock } = virtualClient();
  const reader = readerOf(await fetch(url));
  await clock.advance(3_600_000);
  expect(await next(reader)).toBe('start');
  await clock.advance(3_600_000);
  for (const piece of ['a', 'b', 'c']) {
    const read = next(reader);
    await clock.advance(29_000);
    seen[0]?.response.write(piece);
    expect(await read).toBe(piece);
  }
});

test('a read works until the caller aborts, and then fails with its reason', async () => {
  const { url, seen } = await serve(begin());
  const { signal, abort } = caller();
  const reader = readerOf(await client().fetch(new Request(url, { signal })));
  expect(await next(reader)).toBe('start');
  const read = errorOf(reader.read());
  await collectGarbage();
  abort();
  expect(await read).toBe(reason);
  await until(() => seen[0]?.closed).toBe(true);
});

test('an abort frees the connection of a body that nobody is reading', async () => {
  const { url, seen } = await serve(begin());
  const { signal, abort } = caller();
  const response = await client().fetch(url, { signal });
  abort();
  await until(() => seen[0]?.closed).toBe(true);
  expect(await errorOf(response.text())).toBe(reason);
});

test('an abort fails the stream at once, even between two reads', async () => {
  const { signal, abort } = caller();
  const reader = readerOf(await client().fetch((await serve(begin())).url, { signal }));
  await collectGarbage();
  abort();
  expect(await errorOf(reader.closed)).toBe(reason);
});

test('a body that fails halfway is an error, and is not fetched again', async () => {
  const { url, seen } = await serve(begin(), 200);
  const reader = readerOf(await client().fetch(url));
  expect(await next(reader)).toBe('start');
  seen[0]?.response.destroy();
  expect(await errorOf(reader.read())).toBeInstanceOf(TypeError);
  expect(seen).toHaveLength(1);
});

test.each([
  ['untouched', () => {}],
  ['with its stream taken', (response: Response) => void response.body],
  ['cloned', (response: Response) => void response.clone()],
])(
  'a response that is dropped %s frees its connection, whatever its status and with or without a signal',
  async (_, use) => {
    const { fetch } = client({ retry: false });
    const servers = [await serve(begin()), await serve((response) => response.writeHead(500).write('start'))];
    for (const { url } of servers) for (const signal of [null, caller().signal]) await fetch(url, { signal }).then(use);
    const open = async () => {
      await collectGarbage();
      return servers.flatMap(({ seen }) => seen.map(({ closed }) => closed));
    };
    await until(open).toEqual([true, true, true, true]);
  },
);

test('a body that is cancelled or dropped frees its connection and its listener', async () => {
  const { url, seen } = await serve(begin());
  const { fetch } = client();
  const { signal } = caller();
  await (await fetch(url, { signal })).body?.cancel();
  await fetch(url, { signal }).then(() => {});
  const left = async () => {
    await collectGarbage();
    return [seen.filter(({ closed }) => !closed).length, getEventListeners(signal, 'abort').length];
  };
  await until(left).toEqual([0, 0]);
});

test('calls that share a signal put one listener on it, and leave none and no timer', async () => {
  const { url } = await serve(503, 503, 200);
  const { fetch, clock } = virtualClient();
  const { signal } = caller();
  const calls = Array.from({ length: 50 }, () => fetch(url, { signal }));
  expect(getEventListeners(signal, 'abort')).toHaveLength(1);
  await Promise.all(calls.map(async (call) => (await call).text()));
  await flush();
  expect([getEventListeners(signal, 'abort').length, clock.pendingTimers]).toEqual([0, 0]);
});

test('text and JSON lose their byte order marks as with fetch', async () => {
  const { url } = await serve((response) => response.end('\ufeff\ufeff{"a":1}'));
  const { fetch: resilient } = client();
  expect(await (await resilient(url)).text()).toBe(await (await fetch(url)).text());
  expect(await (await resilient(url)).json()).toEqual({ a: 1 });
});

test('a mock may give a response that is frozen, or whose body it has defined itself', async () => {
  const defined = Object.defineProperty(new Response(), 'body', { value: new Response('mock').body });
  for (const mock of [defined, Object.freeze(new Response('mock'))]) {
    const response = await client({ fetch: async () => mock }).fetch('http://mock.test/');
    expect(await response.text()).toBe('mock');
  }
});
