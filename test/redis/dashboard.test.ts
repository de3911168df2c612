import { expect, onTestFinished } from 'vitest';
import { startRedis } from '../support/redis.mjs';
import { getJson, installedWith, runDashboard } from './program.js';
import { eventually, test, until } from './support.js';

const TOKEN = 'let-me-in';
const PASSWORD = 'hunter2/#@ %';

const act = (url: string, body: object, token = TOKEN) =>
  fetch(`${url}/api/actions`, {
    method: 'POST',
    headers: { authorization: `Bearer ${token}`, 'content-type': 'application/json' },
    body: JSON.stringify({ target: { command: 'work' }, ...body }),
  });

async function lockedRedis() {
  const redis = await startRedis({ password: PASSWORD });
  onTestFinished(redis.close);
  return redis;
}

test('it merges the histograms of all processes, and has a view of each', async ({ world, redis }) => {
  const [fast, slow] = await Promise.all([world.process({ id: 'fast' }), world.process({ id: 'slow' })]);
  await Promise.all([fast.ask('join'), slow.ask('join')]);
  await Promise.all([fast.ask('work', 0, 90), slow.ask('work', 600, 10)]);
  const url = await runDashboard(['--redis', redis.url]).url();
  const workIn = async (query = '') => (await getJson(`${url}/api/snapshot${query}`)).commands.work;
  await eventually(async () => (await workIn()).calls).toBe(100);

  const [all, first, second] = [await workIn(), await workIn('?process=fast'), await workIn('?process=slow')];
  expect([all, first, second].map(({ histogram }) => histogram.count)).toEqual([100, 90, 10]);
  // An average of the two medians would be over 300 ms, and of the two 99th percentiles half the true one.
  expect(all.latency.p50Ms).toBeLessThanOrEqual(first.latency.maxMs);
  // A percentile is within 5%.
  expect(all.latency.p99Ms).toBeGreaterThanOrEqual(0.95 * second.histogram.minMs);
  expect(all.latency.maxMs).toBe(Math.max(first.latency.maxMs, second.latency.maxMs));
  const { pools, processes } = await getJson(`${url}/api/snapshot`);
  const limits = [processes.fast.pools.work.limit, processes.slow.pools.work.limit];
  expect(Math.min(...limits)).toBeGreaterThan(0);
  expect(pools.work.limit).toBe(limits[0] + limits[1]);
  await eventually(async () => (await getJson(`${url}/api/command?name=work&process=slow`)).details).toBeDefined();

  await slow.kill();
  await eventually(async () => Object.keys((await getJson(`${url}/api/snapshot`)).processes)).toEqual(['fast']);
});

test('its controls act on all processes, and a conflicting change gets 409', async ({ world, redis }) => {
  const processes = await Promise.all([world.process(), world.process()]);
  await Promise.all(processes.map((each) => each.ask('join')));
  const start = () => runDashboard([], { SEAWALL_REDIS_URL: redis.url, SEAWALL_TOKEN: TOKEN }).url();
  const [first, second] = await Promise.all([start(), start()]);
  const outcomes = async () => (await Promise.all(processes.map((each) => each.ask('work', 0)))).flat();
  const { revision } = await getJson(`${second}/api/snapshot`);

  expect((await act(first, { action: 'set', settings: { force: 'open' } }, 'wrong')).status).toBe(401);
  expect((await act(first, { action: 'set', settings: { force: 'ajar' } })).status).toBe(400);
  expect((await act(first, { action: 'set', settings: { force: 'open' }, revision })).status).toBe(200);
  await eventually(outcomes).toEqual(['CircuitOpenError', 'CircuitOpenError']);

  const conflict = await act(second, { action: 'set', settings: { force: 'closed' }, revision });
  expect([conflict.status, (await conflict.json()).error]).toEqual([409, expect.stringContaining('was set to "open"')]);
  const seen = await getJson(`${second}/api/snapshot`);
  expect(seen.overrides).toEqual([
    { target: { command: 'work' }, setting: 'force', value: 'open', source: 'fleet', by: '127.0.0.1' },
  ]);
  expect((await act(second, { action: 'undo', revision: seen.revision })).status).toBe(200);
  await eventually(outcomes).toEqual(['done', 'done']);
});

test.for(['ioredis', 'redis'])('with %s it outlives Redis, and never shows the password', async (client) => {
  const redis = await lockedRedis();
  const program = runDashboard(['--redis', redis.url, '--token', TOKEN], {}, installedWith(client));
  const url = await program.url();
  const bodies: string[] = [];
  const status = async (): Promise<number> => {
    const response = await fetch(`${url}/api/snapshot`);
    bodies.push(await response.text());
    return response.status;
  };
  expect(await status()).toBe(200);
  await redis.stop();
  await eventually(status).toBe(503);
  await redis.start();
  await eventually(status).toBe(200);
  await until(() => program.output.err.includes('back'));
  expect(await program.stop(client === 'redis' ? 'SIGINT' : 'SIGTERM')).toEqual({
    code: 0,
    out: `Dashboard: ${url}\nProcesses: 0. The controls take the token.\n`,
    err: 'Redis is away.\nRedis is back.\n',
  });
  expect(bodies.join()).not.toContain('hunter2');
});

test.for(['ioredis', 'redis'])('with %s it says why it cannot connect, and exits with 1', async (client) => {
  const [redis, root] = [await lockedRedis(), installedWith(client)];
  const address = `127.0.0.1:${redis.port}`;
  const expectFailure = async (args: string[], reason: RegExp): Promise<void> => {
    const { code, out, err } = await runDashboard(['--redis', ...args], {}, root).ended;
    expect({ code, out, err }).toEqual({ code: 1, out: '', err: expect.stringMatching(reason) });
    expect(err).toMatch(/^seawall dashboard: [^\n]+\n$/);
    expect(err).not.toContain('hunter');
  };
  await Promise.all([
    expectFailure([`redis://:hunter3@${address}`], /cannot connect to Redis at 127.0.0.1:\d+: WRONGPASS/),
    expectFailure([`redis://${address}`], /NOAUTH/),
    expectFailure([redis.url, '--cluster'], /cluster support disabled/),
    expectFailure([redis.url, '--port', `${redis.port}`], /cannot listen on 127.0.0.1 port \d+: EADDRINUSE/),
  ]);
  redis.freeze();
  await expectFailure([redis.url], /cannot connect to Redis.*5000 ms/);
  await redis.stop();
  await expectFailure([redis.url], /cannot connect to Redis.*ECONNREFUSED/);
});

test('without a client it says which to install', async ({ redis }) => {
  expect(await runDashboard(['--redis', redis.url], {}, installedWith(undefined)).ended).toMatchObject({
    code: 1,
    err: 'seawall dashboard: it needs a Redis client; run npm install ioredis, or npm install redis\n',
  });
});

test('wrong usage exits with 2, and quotes no password', async () => {
  const { url, port } = await lockedRedis();
  const cases: [string[], string][] = [
    [[], '--redis is missing'],
    [[url], 'it takes only options'],
    [[`--redis${url}`], 'Unknown option'],
    [['--redis', url.replace('redis:', 'http:')], '--redis must be a URL'],
    [['--redis', `redis://:hunter2%@127.0.0.1:${port}`], 'percent-encoded'],
    [['--redis', `redis://127.0.0.1:${port}/hunter2@127.0.0.1:${port}`], 'percent-encoded'],
    [['--redis', url, '--port', url], '--port must be a whole number'],
    [['--redis', url, '--prefix', '{a}'], '--prefix must be'],
    [['--redis', url, '--token', 'hunter2 b'], 'token must be'],
  ];
  for (const [args, message] of cases) {
    const { code, err } = await runDashboard(args).ended;
    expect({ code, err }).toEqual({ code: 2, err: expect.stringContaining(message) });
    expect(err).not.toContain('hunter2');
  }
});

test('--help lists the options', async () => {
  expect(await runDashboard(['--help']).ended).toEqual({ code: 0, out: expect.stringContaining('--cluster'), err: '' });
});
