import { createServer } from 'node:http';
import express from 'express';
import { expect, onTestFinished } from 'vitest';
import { command, type Registry } from '../../src/commands/index.js';
import { type DashboardHandlerOptions, dashboardHandler } from '../../src/tools/dashboard/index.js';
import { listen, until } from '../http/support.js';
import { statsOf, test } from '../support/commands.js';
import { act, ask, bearer, follow, statusOf, TOKEN } from './support.js';

const PATH = '/admin/seawall';

function handlerOf(registry: Registry, options?: Partial<DashboardHandlerOptions>) {
  const handler = dashboardHandler({ registry, token: TOKEN, ...options });
  onTestFinished(handler.close);
  return handler;
}

const SERVERS = {
  'node:http': (registry: Registry) => handlerOf(registry, { path: `${PATH}/` }),
  Express: (registry: Registry) => express().use(PATH, handlerOf(registry)),
  'Express, by the path option': (registry: Registry) => express().use(handlerOf(registry, { path: PATH })),
  'Express with a JSON parser': (registry: Registry) => express().use(express.json()).use(PATH, handlerOf(registry)),
  'Express with a raw parser': (registry: Registry) =>
    express()
      .use(express.raw({ type: '*/*' }))
      .use(PATH, handlerOf(registry)),
};

test.for(Object.entries(SERVERS))('in %s it serves its path, to the token alone', async ([, serve], { registry }) => {
  command({ name: 'a', registry, run() {} });
  const { url } = await listen(createServer(serve(registry)));
  const base = url + PATH;

  for (const page of [base, `${base}/`, `${base}?a=1`])
    expect(await ask(page)).toMatchObject({ status: 401, body: expect.stringContaining('<title>seawall') });
  for (const path of ['/api/snapshot', '/api/overview', '/api/command?name=a', '/hystrix.stream'])
    expect([await statusOf(base + path), await statusOf(base + path, bearer())]).toEqual([401, 200]);
  for (const path of ['/', '/api/snapshot', `${PATH}x`]) expect(await statusOf(url + path, bearer())).toBe(404);

  const force = { action: 'set', target: { command: 'a' }, settings: { force: 'open' } };
  expect((await act(base, force, { ...bearer(), origin: 'https://other.example' })).status).toBe(403);
  expect((await act(base, force)).status).toBe(200);
  expect(statsOf(registry, 'a').state).toBe('forced-open');
});

test('a request outside its path goes to next', async ({ registry }) => {
  const handler = handlerOf(registry, { path: PATH });
  const { url } = await listen(
    createServer((request, response) => handler(request, response, () => response.end('app'))),
  );
  expect((await ask(`${url}/shop`)).body).toBe('app');
});

test('with hosts, no other name is served', async ({ registry }) => {
  const { url } = await listen(createServer(handlerOf(registry, { hosts: ['ops.example'] })));
  expect(await statusOf(`${url}/api/snapshot`, bearer())).toBe(403);
  expect(await statusOf(`${url}/api/snapshot`, { ...bearer(), host: 'ops.example:8080' })).toBe(200);
});

test.for(['close', 'shutdown'])(
  'a %s ends its streams, and no new one holds the server open',
  async (how, { registry }) => {
    const handler = handlerOf(registry);
    const { url } = await listen(createServer(handler));
    const stream = await follow(`${url}/hystrix.stream`, bearer());
    await (how === 'close' ? handler.close() : registry.shutdown());
    await until(() => stream.ended).toBe(true);
    expect(await statusOf(`${url}/api/overview`, bearer())).toBe(503);
  },
);
