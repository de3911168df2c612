import { createServer } from 'node:http';
import type { AddressInfo } from 'node:net';
import { expect, onTestFinished } from 'vitest';
import { command } from '../../src/commands/index.js';
import { asRegistry } from '../../src/commands/registry/registry.js';
import { resilientFetch } from '../../src/http/fetch/index.js';
import { bulkhead, cache, circuitBreaker, partitioned } from '../../src/index.js';
import { test, times } from '../support/commands.js';
import { boom, caller, fail, hang, throws } from '../support/core.js';
import { logged, quietly } from './support.js';

test('healthy, cached, ignored and cancelled calls write nothing and set no timer', async ({ registry, clock }) => {
  const log = logged(registry);
  await times(100, command({ name: 'a', registry, run: () => 1, cacheKey: () => 1, cache: { ttlMs: 1_000 } }));
  await times(100, command({ name: 'b', registry, run: throws(Object.assign(new Error('no'), { status: 404 })) }));
  const { signal, abort } = caller();
  const left = quietly(command({ name: 'c', registry, run: hang }).with({ signal })());
  abort();
  await left;
  expect([log.text(), clock.pendingTimers]).toEqual(['', 0]);
});

test('a failed call has its command, how it ended, and the error down to its root', async ({ registry, clock }) => {
  const log = logged(registry);
  const cause = Object.assign(new Error('socket hang up'), { code: 'ECONNRESET' });
  const run = () => clock.sleep(30).then(throws(new TypeError('fetch failed', { cause })));
  void quietly(command({ name: 'getUser', group: 'Users', registry, run, retry: { retries: 1, delay: 100 } })());
  await clock.advance(160);
  const why = 'TypeError: fetch failed, caused by Error: socket hang up (ECONNRESET)';
  const common = {
    command: 'getUser',
    group: 'Users',
    count: 1,
    error: {
      name: 'TypeError',
      message: 'fetch failed',
      stack: expect.stringContaining('lines.test.ts'),
      cause: { name: 'Error', message: 'socket hang up', code: 'ECONNRESET', stack: expect.any(String) },
    },
  };
  expect(log.lines()).toEqual([
    {
      ...common,
      level: 'info',
      msg: `getUser: an attempt failed and will be retried: ${why}`,
      event: 'retry',
      attempt: 1,
      delayMs: 100,
    },
    {
      ...common,
      level: 'error',
      msg: `getUser: a call failed: ${why}`,
      event: 'call',
      outcome: 'failure',
      fallback: 'missing',
      attempts: 2,
      durationMs: 160,
    },
  ]);
});

test('it is an error if the caller got no answer, and a warning if one stood in', async ({ registry, clock }) => {
  const log = logged(registry);
  void quietly(command({ name: 'slow', registry, timeoutMs: 10, run: hang })());
  await clock.advance(10);
  await command({ name: 'open', registry, force: 'open', run() {}, fallback() {} })();
  await quietly(command({ name: 'both', registry, run: fail, fallback: throws(new RangeError('no spare')) })());
  let run = (): unknown => 1;
  const stale = command({
    name: 'stale',
    registry,
    run: () => run(),
    cacheKey: () => 1,
    cache: { ttlMs: 1, staleIfErrorMs: 100 },
  });
  await stale();
  await clock.advance(2);
  run = fail;
  await stale();
  expect(log.messages()).toEqual([
    'error slow: a call timed out: TimeoutError: "slow" timed out after 10 ms',
    'warn open: a call met an open circuit, and a fallback answered: CircuitOpenError: "open" refused the call: the circuit is forced open',
    'warn both: a fallback failed: RangeError: no spare',
    'error both: a call failed, and its fallback failed: Error: boom',
    'warn stale: a call failed, and a stale value answered: Error: boom',
  ]);
});

test('a fetch has its method and path, and says why it was not retried', async ({ registry }) => {
  const log = logged(registry);
  const fetch = resilientFetch({ name: 'shop', registry, fetch: async () => new Response('', { status: 500 }) });
  await fetch('http://127.0.0.1/orders/7?key=private', { method: 'POST', headers: { authorization: 'private' } });
  const [who, why] = ['shop:http://127.0.0.1 (POST /orders/7)', 'HttpStatusError: http://127.0.0.1 answered 500'];
  expect(log.messages()).toEqual([
    `info ${who}: an attempt is not retried, since the work must not run twice: ${why}`,
    `error ${who}: a call failed: ${why}`,
  ]);
  expect(log.lines('call')).toMatchObject([{ method: 'POST', path: '/orders/7', error: { status: 500 } }]);
  expect(log.text()).not.toContain('private');
});

test('an endpoint that fails while another answers is a warning', async ({ registry, clock }) => {
  const log = logged(registry);
  const fetch = resilientFetch({
    name: 'shop',
    registry,
    endpoints: ['http://127.0.0.1:1', 'http://127.0.0.1:2'],
    balance: 'ordered',
    fetch: async (input) => new Response('', { status: new Request(input).url.includes(':1/') ? 500 : 200 }),
  });
  const response = fetch('/');
  await clock.advance(2_000);
  expect((await response).status).toBe(200);
  expect(log.lines('call')).toMatchObject([{ level: 'warn', command: 'shop:http://127.0.0.1:1', inner: true }]);
});

test('each change of a circuit is written at once, also when it comes again', async ({ registry, clock }) => {
  const log = logged(registry);
  const breaker = { consecutiveFailures: 1, breakMs: 100 };
  const call = command({ name: 'a', registry, breaker, run: (_, well: boolean) => well || fail() });
  for (let round = 0; round < 3; round++) {
    await quietly(call(false));
    await clock.advance(100);
    await call(true);
  }
  const cycle = [
    'error a: the circuit opened: too many calls failed; Error: boom',
    'info a: the circuit is half-open',
    'info a: the circuit closed',
  ];
  expect(log.messages().filter((message) => message.includes('the circuit'))).toEqual([...cycle, ...cycle, ...cycle]);
  expect(log.lines('break')[0]).toMatchObject({ reason: 'faults', breakMs: 100 });
});

test('a watched family’s line has the policy and the partition', async ({ registry, clock }) => {
  const log = logged(registry);
  const family = partitioned(() => circuitBreaker({ consecutiveFailures: 1, clock }));
  await quietly(registry.watch(family, { name: 'tenants' }).execute(fail, { partition: 'acme' }));
  expect(log.lines('break')).toMatchObject([
    {
      msg: expect.stringMatching(/^tenants \(partition acme\): the circuit opened/),
      policy: 'circuitBreaker',
      partition: 'acme',
    },
  ]);
});

test('holding calls back is written with its reason, and so is the end of it', async ({ registry, clock }) => {
  const log = logged(registry);
  const throttled = Object.assign(new Error('slow down'), { status: 429, headers: { 'retry-after': '1' } });
  const call = command({ name: 'a', registry, run: () => clock.now() >= 1_000 || throws(throttled)() });
  for (let step = 0; step < 1_200; step++) {
    void quietly(call());
    await clock.advance(100);
  }
  expect(log.messages('hold')[0]).toMatch(/^warn a: calls are held back: the dependency asked to be left alone/);
  expect(log.lines('hold')[0]).toMatchObject({ reason: 'retryAfter' });
  expect(log.messages('release').at(-1)).toBe('info a: calls are no longer held back');
});

test('settings, operators’ actions and the shutdown are written', async ({ registry }) => {
  const log = logged(registry);
  command({ name: 'getUser', registry, run() {} });
  registry.configure({ defaults: { timeoutMs: 100 } });
  registry.configure({ commands: { getUsr: { timeoutMs: 100 } } }, { source: 'seawall.yaml' });
  asRegistry(registry).hub.reportConfigError('seawall.yaml', new TypeError('timeoutMs must be a number'));
  registry.override({ command: 'getUser' }, { force: 'open', timeoutMs: Infinity });
  registry.undo({ command: 'getUser' }, 'force');
  registry.reset({});
  await registry.shutdown();
  expect(log.messages()).toEqual([
    'info app: settings were applied',
    'warn seawall.yaml: settings were applied: commands.getUsr matches nothing; did you mean getUser?',
    'error seawall.yaml: settings were refused, and the last good ones stay: TypeError: timeoutMs must be a number',
    'warn getUser: an operator overrode settings: {"force":"open","timeoutMs":"Infinity"}',
    'warn getUser: an operator undid overrides: force',
    'warn every command: an operator reset the breakers',
    'info registry: shutting down',
  ]);
  expect(log.lines('action')[1]).toMatchObject({
    action: 'undo',
    command: 'getUser',
    setting: 'force',
    source: 'operator',
  });
});

test('alerts are written, and a webhook that fails, without its address', async ({ registry, clock }) => {
  const server = createServer((_, response) => response.writeHead(500).end());
  await new Promise<void>((resolve) => server.listen(0, '127.0.0.1', resolve));
  onTestFinished(() => void server.close().closeAllConnections());
  const webhook = `http://127.0.0.1:${(server.address() as AddressInfo).port}/private`;
  registry.configure({ alerts: { down: { when: 'circuitOpen', forMs: 0, webhook } } });
  const log = logged(registry);
  await quietly(command({ name: 'a', registry, run: fail, breaker: { consecutiveFailures: 1, breakMs: 600_000 } })());
  await expect.poll(() => clock.advance(1_000).then(() => log.lines('webhookError').length)).toBeGreaterThan(0);
  registry.reset({});
  await clock.advance(1_000);
  expect(log.messages('alert')).toEqual([
    'error alert down of a: firing: the circuit is open; users get errors in 100% of calls; main error: Error: boom',
    'info alert down of a: resolved',
  ]);
  expect(log.messages('webhookError')[0]).toMatch(/^error alert down: its webhook could not be reached: /);
  expect(log.text()).not.toContain('private');
  await registry.shutdown();
});

test('troubles that no caller sees are written', async ({ registry, clock }) => {
  const log = logged(registry);
  const store = { get: fail, set() {}, delete() {}, clear() {} };
  await registry.watch(cache({ name: 'stored', ttlMs: 1, store, clock })).execute(() => 1, { key: 'private' });
  const refreshed = registry.watch(cache({ name: 'refreshed', ttlMs: 1, staleWhileRevalidateMs: 100, clock }));
  await refreshed.execute(() => 1, { key: 'private' });
  await clock.advance(2);
  await refreshed.execute(() => Promise.reject(boom), { key: 'private' });
  const { signal, abort } = caller();
  const slots = registry.watch(bulkhead({ name: 'slots', maxConcurrent: 1, reclaimMs: 5, clock }));
  void quietly(slots.execute(hang, { signal }));
  abort();
  await clock.advance(5);
  await slots.execute(() => {});
  const family = registry.watch(
    partitioned(() => bulkhead({ maxConcurrent: 1, clock }), { max: 1 }),
    { name: 'tenants' },
  );
  for (const partition of ['a', 'b']) void family.execute(hang, { partition });
  registry.allowChaos();
  void command({
    name: 'tried',
    registry,
    run() {},
    chaos: { delayMs: 1, delayRate: 1, expiresAt: clock.wallTime() + 1_000 },
  })();
  await clock.advance(1);
  expect(log.messages()).toEqual([
    "warn stored: the cache's store failed to get: Error: boom",
    'warn refreshed: a cached value could not be refreshed: Error: boom',
    'warn slots: work that ignored its signal has lost its slot',
    'warn tenants (partition b): a new partition found no room, and shares the overflow policy',
    'info tried: chaos disturbed a call',
  ]);
  expect(log.text()).not.toContain('private');
});

test.for(['private', { name: 'private', message: 'private', code: 'private' }])(
  'no line holds data, a key, or the returned value %j',
  async (value, { registry, clock }) => {
    const log = logged(registry);
    const call = command({
      name: 'a',
      registry,
      run: () => value,
      failWhen: () => true,
      retry: { retries: 1, delay: 1 },
      breaker: { consecutiveFailures: 2 },
      cacheKey: () => 'private',
      cache: { ttlMs: 1 },
    }).with({ data: 'private' });
    void times(3, call);
    await clock.advance(6_000);
    expect(log.lines().map(({ event }) => event)).toEqual(['retry', 'break', 'call', 'call', 'call']);
    expect(log.messages('call')[0]).toBe('error a: a call failed: it returned a value that counts as a fault');
    expect(log.text()).not.toContain('private');
  },
);
