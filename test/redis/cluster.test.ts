import { afterAll, afterEach, beforeAll, beforeEach, describe, expect, test } from 'vitest';
import { cache } from '../../src/index.js';
import { startCluster } from '../support/redis.mjs';
import { LOGIN, manualsAcl } from './acl.js';
import { getJson, installedWith, runDashboard } from './program.js';
import {
  admitted,
  attempt,
  CLIENTS,
  eventually,
  fail,
  HOUR,
  hold,
  keysOf,
  OLD_CLIENTS,
  sleep,
  stopPolls,
  subscribers,
  until,
  useEverything,
  valuesIn,
  World,
} from './support.js';

let cluster: Awaited<ReturnType<typeof startCluster>>;
let world: World;
let worlds = 0;

beforeAll(async () => {
  cluster = await startCluster();
});
afterAll(() => cluster.close());
beforeEach(() => {
  world = new World(cluster);
  world.prefix = `fleet${++worlds}`;
});
afterEach(() => world.close());

const NAMES = Array.from({ length: 12 }, (_, index) => `{${index}}${'n'.repeat(index)}`);
const keysByNode = (part: string) =>
  Promise.all(cluster.nodes.map((node) => keysOf(node, `${world.prefix}:*${part}*`)));

describe.each(CLIENTS)('with %s', (kind) => {
  test('limits and caches spread over the nodes, and no script spans slots', async () => {
    for (const node of cluster.nodes) await node.call('SCRIPT', 'FLUSH');
    const [a, b] = await world.members(2, { kind });
    const [first, second] = [a, b].map((fleet) =>
      cache({ ttlMs: HOUR, storeTimeoutMs: 25_000, store: fleet.cacheStore({ name: 'users' }) }),
    );
    for (const name of NAMES) {
      const [rate, slots] = [
        { name, rate: 3, perMs: HOUR },
        { name, maxConcurrent: 1 },
      ];
      expect([await admitted(a.rateLimit(rate), 2), await admitted(b.rateLimit(rate), 2)]).toEqual([2, 1]);
      await hold(a.bulkhead(slots));
      expect(await attempt(b.bulkhead(slots))).toBe('BulkheadFullError');
      await first.execute(() => 'old', { key: name });
    }
    const values = () => Promise.all(cluster.nodes.map((node) => valuesIn(node, `${world.prefix}:*cache*}:*`)));
    await until(async () => (await values()).flat().length === NAMES.length);
    for (const part of ['rate', 'bulkhead', 'cache']) expect(await keysByNode(part)).not.toContainEqual([]);
    const read = () => Promise.all(NAMES.map((key) => second.execute(() => 'new', { key })));
    expect(await read()).not.toContain('new');
    await first.clear();
    expect(await read()).not.toContain('old');
    expect([a.events, b.events]).toEqual([[], []]);
  });

  test('breakers, settings and statistics work', async () => {
    const [a, b] = await Promise.all(['a', 'b'].map((id) => world.service({ kind, id })));
    const breakers = [a, b].map(({ fleet }) => fleet.circuitBreaker({ name: '{x}', minimumCalls: 2, breakMs: HOUR }));
    await Promise.all([...breakers.map((breaker) => fail(breaker)), a.work(), b.work()]);
    await eventually(() => breakers.map(({ state }) => state)).toEqual(['open', 'open']);
    await a.fleet.override({}, { priority: 'low' });
    await eventually(() => b.setting('priority')).toBe('low');
    await eventually(async () => (await a.fleet.snapshot()).commands.work.totals.outcomes.success).toBe(2);
    expect([a.fleet.events, b.fleet.events]).toEqual([[], []]);
  });

  test("breakers' outcomes and the processes' statistics spread over the nodes", async () => {
    const services = await Promise.all(NAMES.slice(0, 8).map((id) => world.service({ kind, id })));
    const settings = { consecutiveFailures: 2, breakMs: HOUR };
    const breakers = services
      .slice(0, 2)
      .flatMap(({ fleet }) => NAMES.map((name) => fleet.circuitBreaker({ name, ...settings })));
    await Promise.all(breakers.map((breaker) => fail(breaker)));
    await until(() => breakers.every(({ state }) => state === 'open'));
    for (const part of ['{breaker:', '{stats:']) expect(await keysByNode(part)).not.toContainEqual([]);
    expect((await keysByNode('{control}:breaker:*/')).flat()).toEqual([]);
  });

  test('a frozen node takes only its own limits with it, and is one outage', async () => {
    const [a, b] = await world.members(2, { kind, timeoutMs: 700 });
    const limitsOf = (fleet: typeof a) => NAMES.map((name) => fleet.rateLimit({ name, rate: 1, perMs: HOUR }));
    await Promise.all(limitsOf(b).map((limit) => attempt(limit)));
    const [control, rates] = [await keysByNode('control'), await keysByNode('rate')];
    const frozen = control.findIndex((keys) => keys.length === 0);
    cluster.nodes[frozen].freeze();
    try {
      const limits = limitsOf(a);
      const outcomes = await Promise.all(limits.map((limit) => attempt(limit)));
      expect(outcomes.filter((outcome) => outcome === 'done')).toHaveLength(rates[frozen].length);
      await sleep(1_200);
      expect([a.events, limits.length]).toEqual([['away'], NAMES.length]);
    } finally {
      cluster.nodes[frozen].thaw();
    }
    await eventually(() => a.events).toEqual(['away', 'back']);
  });
});

test.for<[string, object]>([
  ...OLD_CLIENTS.map((kind): [string, object] => [kind, {}]),
  ...['ioredis', 'ioredis-5.8', 'ioredis-lowest'].map((kind): [string, object] => [
    kind,
    { enableAutoPipelining: true },
  ]),
])(
  'everything works with %s and the options %j, and no command goes to the wrong node',
  async ([kind, clientOptions]) => {
    for (const node of cluster.nodes)
      await Promise.all([node.call('SCRIPT', 'FLUSH'), node.call('CONFIG', 'RESETSTAT')]);
    await useEverything(world, { kind, clientOptions });
    for (const node of cluster.nodes) expect(await node.call('INFO', 'errorstats')).not.toContain('MOVED');
  },
);

test.for([...CLIENTS, ...OLD_CLIENTS])(
  'with %s, a change is announced, and close ends the subscription',
  async (kind) => {
    const fleets = await world.members(4, { kind });
    const [first, ...others] = fleets.map((fleet) => fleet.circuitBreaker({ name: 'api' }));
    await subscribers(cluster.nodes, fleets.length, world.prefix);
    for (const { client } of fleets.slice(1)) stopPolls(client);
    first.isolate();
    await until(() => others.every(({ state }) => state === 'isolated'));
    await Promise.all(fleets.map((fleet) => fleet.close()));
    await subscribers(cluster.nodes, 0, world.prefix);
  },
);

test.for([...CLIENTS, 'redis-lowest'])("with %s, the manual's ACL is enough for a cluster", async (kind) => {
  world.prefix = 'seawall';
  for (const node of cluster.nodes) await Promise.all([node.call('FLUSHALL'), node.call(...manualsAcl())]);
  const url = cluster.url.replace('//', `//${LOGIN.username}:${LOGIN.password}@`);
  const clientOptions = kind === 'ioredis' ? { redisOptions: LOGIN } : { defaults: LOGIN };
  await useEverything(world, { kind, via: { url, cluster: true }, clientOptions });
});

test('the program shows a fleet on a cluster, and says when --cluster is missing', async () => {
  await world.service({ id: 'web-1' });
  const args = (url: string) => ['--redis', url, '--prefix', String(world.prefix)];
  const url = await runDashboard([...args(cluster.url), '--cluster']).url();
  expect(Object.keys((await getJson(`${url}/api/snapshot`)).processes)).toEqual(['web-1']);
  const other = cluster.nodes[(await keysByNode('control')).findIndex((keys) => keys.length === 0)];
  expect(await runDashboard(args(other.url)).ended).toMatchObject({
    code: 1,
    err: expect.stringContaining('this is a cluster, so add --cluster'),
  });
});

test.for(['ioredis-lowest', 'redis-lowest'])('the program runs and stops on a cluster with %s', async (client) => {
  await world.service({ id: 'web-1' });
  const args = ['--redis', cluster.url, '--prefix', String(world.prefix), '--cluster'];
  const program = runDashboard(args, {}, installedWith(client));
  expect(Object.keys((await getJson(`${await program.url()}/api/snapshot`)).processes)).toEqual(['web-1']);
  expect(await program.stop()).toMatchObject({ code: 0, err: '' });
});
