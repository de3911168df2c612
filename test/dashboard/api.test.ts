import { describe, expect } from 'vitest';
import { command, type Registry } from '../../src/commands/index.js';
import type { VirtualClock } from '../../src/engine/testing/index.js';
import { circuitBreaker } from '../../src/index.js';
import { startDashboard } from '../../src/tools/dashboard/index.js';
import { until } from '../http/support.js';
import { heard, statsOf, test, times } from '../support/commands.js';
import { fail } from '../support/core.js';
import { act, ask, bearer, follow, serveDashboard, TOKEN } from './support.js';

describe('/api/snapshot', () => {
  test('is the registry’s snapshot of this moment, watched policies included', async ({ registry }) => {
    const { url } = await serveDashboard({ registry });
    await command({ name: 'getUser', group: 'Users', registry, run() {} })();
    registry.watch(circuitBreaker({ name: 'database' })).isolate();
    const { json, headers } = await ask(`${url}/api/snapshot`);
    expect(headers).toMatchObject({ 'content-type': 'application/json; charset=utf-8', 'cache-control': 'no-store' });
    expect(json).toEqual({ ...JSON.parse(JSON.stringify(registry.snapshot())), revision: json.time });
    expect(json.commands).toMatchObject({ getUser: { outcomes: { success: 1 } }, database: { state: 'isolated' } });
  });

  test('gives no limit as the word Infinity', async ({ registry }) => {
    command({ name: 'a', registry, pool: { maxQueue: Infinity }, run() {} });
    const { url } = await serveDashboard({ registry });
    expect((await ask(`${url}/api/snapshot`)).json.pools.a.maxQueue).toBe('Infinity');
  });
});

test.for([
  ['GET', '/nowhere', 404, 'There is nothing here'],
  ['GET', '/api/command?name=constructor', 404, 'There is no such command'],
  ['GET', '/api/snapshot?process=gone', 404, 'There is no such process'],
  ['DELETE', '/api/snapshot', 405, 'Only GET is allowed here'],
] as const)('%s %s is a %i', async ([method, path, status, error], { registry }) => {
  const { url } = await serveDashboard({ registry });
  expect(await ask(url + path, { method })).toMatchObject({ status, json: { error } });
});

describe('/api/actions', () => {
  test('sets, undoes and resets, and each is an event', async ({ registry }) => {
    const call = command({ name: 'a', registry, breaker: { consecutiveFailures: 1 }, run: fail });
    await times(1, call);
    const events = heard(registry, 'action');
    const { url } = await serveDashboard({ registry, token: TOKEN });
    const target = { command: 'a' };
    const actions = [
      { action: 'set', target, settings: { timeoutMs: '2s', shedBelow: 'high' } },
      { action: 'undo', target, setting: 'shedBelow' },
      { action: 'reset', target },
    ];
    for (const action of actions) expect((await act(url, action)).json).toMatchObject({ ok: true, outcome: 'done' });
    const common = { source: 'operator', by: '127.0.0.1' };
    expect(registry.snapshot().overrides).toEqual([{ target, setting: 'timeoutMs', value: 2_000, ...common }]);
    expect(statsOf(registry, 'a').state).toBe('closed');
    expect(events).toEqual(actions.map((action) => ({ type: 'action', ...action, ...common })));
  });

  test.for([
    ['{', 'The body is not valid JSON'],
    ['null', 'action must be set, undo or reset'],
    [{ action: 'set', target: {} }, 'settings must be an object'],
    [{ action: 'reset' }, 'the target must be one of'],
    [{ action: 'reset', target: { command: null } }, 'the target must be one of'],
    [{ action: 'reset', target: { command: 'b' } }, 'there is no command "b"'],
    [{ action: 'undo', target: {}, setting: 1 }, 'setting must be a string'],
    [{ action: 'set', target: {}, settings: { force: 'open', timeoutMs: -1 } }, 'timeoutMs'],
    [{ action: 'set', target: {}, settings: { timeotMs: 1 } }, 'did you mean timeoutMs'],
    [{ action: 'set', target: {}, settings: { chaos: { errorRate: 1 } } }, 'expiresAt'],
    ['{"action":"set","target":{},"settings":{"__proto__":{"force":"open"}}}', '__proto__'],
  ] as const)('refuses %j whole, and says why', async ([action, error], { registry }) => {
    command({ name: 'a', registry, run() {} });
    const { url } = await serveDashboard({ registry, token: TOKEN });
    expect(await act(url, action)).toMatchObject({ status: 400, json: { error: expect.stringContaining(error) } });
    expect(registry.snapshot().overrides).toEqual([]);
  });

  test('takes only JSON', async ({ registry }) => {
    const { url } = await serveDashboard({ registry, token: TOKEN });
    expect((await act(url, {}, { ...bearer(), 'content-type': 'text/plain' })).status).toBe(415);
  });
});

describe('what the page is told', () => {
  const viewOf = async (url: string, name: string) => (await ask(`${url}/api/command?name=${name}`)).json;

  /** 100 calls a second for 11 s. */
  async function traffic(clock: VirtualClock, call: (index: number) => Promise<unknown>): Promise<void> {
    for (let index = 0; index < 1_100; index++) {
      call(index).catch(() => {});
      await clock.advance(10);
    }
  }
  const slow = (registry: Registry, clock: VirtualClock) => ({ name: 'a', registry, run: () => clock.sleep(200) });
  const pool = { maxConcurrent: 100 };

  test('history holds the last five minutes', async ({ registry, clock }) => {
    const call = command({ name: 'a', registry, run: fail });
    const { url } = await serveDashboard({ registry });
    await clock.advance(310_000);
    await times(1, call);
    await clock.advance(2_000);
    const { times: stamps, series } = await viewOf(url, 'a');
    expect([stamps.length, stamps.at(-1) - stamps[0]]).toEqual([300, 299_000]);
    expect(series.errorRate.slice(-3)).toEqual([0, 1, 1]);
    expect(series.p99Ms.slice(-3)).toEqual([null, 0, 0]);
  });

  test('a timeout and a pool size are suggested from latency and rate', async ({ registry, clock }) => {
    const { url } = await serveDashboard({ registry });
    await traffic(clock, command({ ...slow(registry, clock), pool }));
    // 3 × 200 ms, and 20 busy slots plus 3 × √20, each rounded up.
    expect((await viewOf(url, 'a')).suggestion).toMatchObject({ timeoutMs: 750, poolSize: 50 });
  });

  test('no size is suggested for a pool that finds its own', async ({ registry, clock }) => {
    const { url } = await serveDashboard({ registry });
    await traffic(clock, command(slow(registry, clock)));
    expect((await viewOf(url, 'a')).suggestion).toEqual({
      timeoutMs: 750,
      basis: expect.stringContaining('its own size'),
    });
  });

  test('cache hits ask for no room in the pool', async ({ registry, clock }) => {
    const { url } = await serveDashboard({ registry });
    const cacheKey = (index: number) => Math.floor(index / 10);
    const run = (_: unknown, _index: number) => clock.sleep(200);
    await traffic(clock, command({ name: 'a', registry, run, pool, cacheKey, cache: { ttlMs: 1_000 } }));
    expect((await viewOf(url, 'a')).suggestion.poolSize).toBe(8);
  });

  test('nothing is suggested from too few calls, or from an outage', async ({ registry }) => {
    const { url } = await serveDashboard({ registry });
    await times(49, command({ name: 'few', registry, run() {} }));
    await times(100, command({ name: 'down', registry, run: fail }));
    expect((await viewOf(url, 'few')).suggestion).toEqual({ basis: expect.stringContaining('50 calls') });
    expect((await viewOf(url, 'down')).suggestion).toEqual({ basis: expect.stringContaining('healthy traffic') });
  });

  test('an alert whose condition has gone is recovering until it resolves', async ({ registry, clock }) => {
    command({ name: 'a', registry, run() {} });
    registry.configure({ alerts: { open: { when: 'circuitOpen', forMs: 3_000 } } });
    registry.override({}, { force: 'open' });
    const { url } = await serveDashboard({ registry });
    const alerts = async () => (await ask(`${url}/api/overview`)).json.alerts;
    await clock.advance(5_000);
    await until(alerts).toMatchObject([{ command: 'a', recovering: false }]);
    registry.undo({});
    await clock.advance(1_000);
    await until(alerts).toMatchObject([{ command: 'a', recovering: true }]);
    await clock.advance(4_000);
    await until(alerts).toEqual([]);
  });
});

describe('a dashboard of its own', () => {
  test('names a port that is taken', async ({ registry }) => {
    const port = Number(new URL((await serveDashboard({ registry })).url).port);
    await expect(startDashboard({ registry, port })).rejects.toThrow(`127.0.0.1 port ${port}: EADDRINUSE`);
  });

  test('closes with its registry, streams and all, and may be closed again', async ({ registry }) => {
    const { url, close } = await serveDashboard({ registry });
    const stream = await follow(`${url}/hystrix.stream`);
    await registry.shutdown();
    await until(() => stream.ended).toBe(true);
    await close();
  });
});
