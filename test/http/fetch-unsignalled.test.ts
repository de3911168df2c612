// Node's own fetch is stopped through its dispatcher. It must end just as it would through a signal.

import { once } from 'node:events';
import type { ServerResponse } from 'node:http';
import * as undici from 'undici';
import { describe, expect, onTestFinished, test, vi } from 'vitest';
import { TimeoutError } from '../../src/index.js';
import { caller, errorOf } from '../support/core.js';
import { type Answer, begin, client, serve, until, virtualClient, withHeaders } from './support.js';

const running = ({ registry }: ReturnType<typeof client>) =>
  Object.values(registry.snapshot().pools).map((pool) => pool.running);

/** A server's answer that never comes, and the response that it would have been. */
function held(): [Answer, Promise<ServerResponse>] {
  let answer: Answer = 0;
  const arrived = new Promise<ServerResponse>((resolve) => {
    answer = resolve;
  });
  return [answer, arrived];
}

describe.each([
  ['GET', undefined],
  ['POST', 'pay'],
])('a %s that runs out of time', (method, body) => {
  test.each([0, 1, 2])('after %i redirects closes its connection and frees its slot', async (redirects) => {
    const [answer, arrived] = held();
    const { url } = await serve(...Array(redirects).fill(withHeaders(307, { location: '/next' })), answer);
    const own = virtualClient({ retry: false });
    const call = errorOf(own.fetch(url, { method, body }));
    const closed = once(await arrived, 'close');
    await own.clock.advance(10_000);
    expect(await call).toBeInstanceOf(TimeoutError);
    await closed;
    await until(() => running(own)).toEqual([0]);
  });

  test('while it connects frees its slot at once, and is never sent', async () => {
    const { url, seen } = await serve(200);
    const connecting: (() => void)[] = [];
    const connector = undici.buildConnector({});
    const agent = new undici.Agent({ connect: (...args) => connecting.push(() => connector(...args)) });
    onTestFinished(() => agent.destroy());
    const carried = { dispatcher: agent } as RequestInit;
    const own = virtualClient({ retry: false });
    const call = errorOf(own.fetch(`${url}/late`, { method, body, ...carried }));
    await until(() => connecting).toHaveLength(1);
    await own.clock.advance(10_000);
    expect(await call).toBeInstanceOf(TimeoutError);
    await until(() => running(own)).toEqual([0]);
    connecting[0]?.();
    await agent.close();
    expect(seen).toEqual([]);
  });
});

test('no signal is made for a plain request', async () => {
  const { url } = await serve(200);
  const { fetch } = client();
  await fetch(url);
  const made = vi.fn();
  class Counted extends AbortController {
    constructor() {
      super();
      made(new Error().stack?.split('\n')[2]?.includes('branch.ts'));
    }
  }
  vi.stubGlobal('AbortController', Counted);
  onTestFinished(() => void vi.unstubAllGlobals());
  await fetch(url, { method: 'POST', body: 'pay' });
  expect(made).not.toHaveBeenCalledWith(true);
  await fetch(new Request(url));
  expect(made).toHaveBeenCalledWith(true);
});

test('whatever has replaced the global fetch gets a signal, and no dispatcher', async () => {
  const { url } = await serve(200);
  const { fetch } = client();
  await fetch(url);
  const spy = vi.spyOn(globalThis, 'fetch');
  onTestFinished(() => spy.mockRestore());
  await fetch(url);
  const init = spy.mock.calls[0]?.[1];
  expect(init?.signal).toBeInstanceOf(AbortSignal);
  expect(init).not.toHaveProperty('dispatcher');
});

test('so does one that passes for the original when it is made a string', async () => {
  const original = globalThis.fetch;
  const wrapper = vi.fn(original);
  vi.stubGlobal('fetch', Object.assign(wrapper, { toString: () => String(original) }));
  onTestFinished(() => void vi.unstubAllGlobals());
  await client().fetch((await serve(200)).url);
  expect(wrapper.mock.calls[0]?.[1]?.signal).toBeInstanceOf(AbortSignal);
});

test("a caller's abort closes the connection of a body that somebody else has a copy of", async () => {
  const { url, seen } = await serve(begin());
  const copies: Response[] = [];
  const { signal, abort } = caller();
  await client({ failWhen: (response) => !copies.push(response.clone()) }).fetch(url, { signal });
  abort();
  await until(() => seen[0]?.closed).toBe(true);
  expect(copies).toHaveLength(1);
});

test('a redirect that is followed by hand goes through the global dispatcher of that moment', async () => {
  const [answer, arrived] = held();
  const { url } = await serve(answer, 201);
  const [before, first] = [undici.getGlobalDispatcher(), new undici.Agent()];
  undici.setGlobalDispatcher(first);
  onTestFinished(() => undici.setGlobalDispatcher(before));
  const call = client().fetch(url, { method: 'POST', body: 'pay' });
  const response = await arrived;
  undici.setGlobalDispatcher(before);
  const closed = first.close();
  response.writeHead(307, { location: '/next' }).end();
  expect((await call).status).toBe(201);
  await closed;
});

test('a MockAgent can match the body', async () => {
  const agent = new undici.MockAgent();
  agent.disableNetConnect();
  agent.get('http://127.0.0.1').intercept({ path: '/', method: 'POST', body: 'pay' }).reply(201);
  const init = { method: 'POST', body: 'pay', dispatcher: agent };
  expect((await client().fetch('http://127.0.0.1/', init)).status).toBe(201);
});
