import { describe, expect, vi } from 'vitest';
import { redisFleet } from '../../src/integrations/redis/index.js';
import { LOGIN, manualsAcl } from './acl.js';
import {
  CLIENTS,
  countCalls,
  eventually,
  fail,
  HOUR,
  OLD_CLIENTS,
  PATIENT_MS,
  stopPolls,
  subscribers,
  test,
  until,
  type World,
} from './support.js';
import type { VirtualTime } from './time.js';

/** Long enough to subscribe, and to hear that it works. */
const WARM_MS = 2_000;

/** Two members that have joined, each with the same breaker. */
async function pair(world: World, options: Parameters<World['service']>[0] = {}) {
  const services = [await world.service(options), await world.service(options)];
  return services.map((service) => ({
    ...service,
    breaker: service.fleet.circuitBreaker({ name: 'api', consecutiveFailures: 2, breakMs: HOUR }),
  }));
}

let timeoutMs = 0;

/** Checks the promised delays, for a break, a reset and a setting. */
async function expectPrompt(time: VirtualTime, [a, b]: Awaited<ReturnType<typeof pair>>): Promise<void> {
  await Promise.all([fail(a.breaker), fail(b.breaker)]);
  expect(await time.until(() => a.breaker.state === 'open' && b.breaker.state === 'open')).toBeLessThanOrEqual(250);
  a.breaker.reset();
  expect(await time.until(() => b.breaker.state === 'closed')).toBeLessThanOrEqual(250);
  await a.fleet.override({}, { timeoutMs: ++timeoutMs });
  expect(await time.until(() => b.setting('timeoutMs') === timeoutMs)).toBeLessThanOrEqual(400);
}

async function expectQuiet(time: VirtualTime, client: object): Promise<void> {
  const calls = countCalls(client, '');
  const before = calls();
  await time.advance(4_000, 80);
  expect(calls() - before).toBeLessThanOrEqual(4);
}

describe.each([...CLIENTS, ...OLD_CLIENTS])('with %s', (kind) => {
  test('a change arrives without a poll, also after a restart, until close', async ({ world, redis }) => {
    const fleets = await world.members(2, { kind });
    const [a, b] = fleets.map((fleet) => fleet.circuitBreaker({ name: 'api' }));
    await subscribers([redis], 2);
    await redis.restart();
    await subscribers([redis], 2);
    stopPolls(fleets[1].client);
    a.isolate();
    await eventually(() => b.state).toBe('isolated');
    await Promise.all(fleets.map((fleet) => fleet.close()));
    await subscribers([redis], 0);
  });

  test('a process ends when its client is closed, though its fleet is not', async ({ world, redis }) => {
    const child = await world.process({ kind });
    await child.ask('join');
    await subscribers([redis], 1);
    await child.ask('close', false);
    expect(await child.ended).toBe(0);
  });
});

test('a member that listens polls no more than its heartbeat, and hears at once', async ({ world, time }) => {
  const members = await pair(world);
  await time.advance(WARM_MS, 80);
  await expectQuiet(time, members[1].fleet.client);
  await expectPrompt(time, members);
});

test.for<[string, string[]]>([
  ['no channel', ['resetchannels', '-publish', '-subscribe']],
  ['no PUBLISH', ['-publish']],
  ['no SUBSCRIBE', ['-subscribe']],
])('an ACL with %s keeps the delays, and is not tried', async ([, denied], { world, redis, time }) => {
  await redis.call(...manualsAcl(), ...denied);
  const members = await pair(world, {
    via: { url: redis.url.replace('//', `//${LOGIN.username}:${LOGIN.password}@`) },
  });
  await time.advance(WARM_MS, 80);
  await expectPrompt(time, members);
  expect(String(await redis.call('CLIENT', 'LIST')).match(/user=app/g)).toHaveLength(2);
  expect(String(await redis.call('ACL', 'LOG'))).not.toMatch(/publish|subscribe|channel/);
  expect(members.flatMap(({ fleet }) => fleet.events)).toEqual([]);
});

test('a member that may not announce is heard as promptly by one that listens', async ({ world, redis, time }) => {
  await redis.call(...manualsAcl(), 'resetchannels');
  const [listener] = await pair(world);
  await time.advance(WARM_MS, 80);
  const [mute] = await pair(world, { via: { url: redis.url.replace('//', `//${LOGIN.username}:${LOGIN.password}@`) } });
  await time.advance(WARM_MS, 80);
  await expectPrompt(time, [mute, listener]);
});

test('no second connection is made with subscribe: false, or for limits alone', async ({ world, redis, time }) => {
  const members = await pair(world, { subscribe: false });
  (await world.member()).rateLimit({ name: 'api', rate: 1 });
  await time.advance(WARM_MS, 80);
  await expectPrompt(time, members);
  await subscribers([redis], 0);
});

test('a client that cannot be copied polls', async ({ world, time }) => {
  const other = await world.member({ kind: 'ioredis' });
  const { client } = other;
  const wrapper = { evalsha: client.evalsha.bind(client), eval: client.eval.bind(client) };
  const fleet = redisFleet({ client: wrapper, timeoutMs: PATIENT_MS });
  const [a, b] = [other, fleet].map((each) => each.circuitBreaker({ name: 'api' }));
  await time.advance(WARM_MS, 80);
  a.isolate();
  expect(await time.until(() => b.state === 'isolated')).toBeLessThanOrEqual(250);
  await fleet.close();
});

test('a subscription that is silently dead delays a change by a heartbeat, and is then replaced', async ({
  world,
  redis,
  time,
}) => {
  const members = await pair(world, { kind: 'ioredis' });
  await time.advance(WARM_MS, 80);
  const [a, b] = members;
  const copies = vi.spyOn(b.fleet.client, 'duplicate');
  await redis.call('CLIENT', 'KILL', 'TYPE', 'pubsub');
  await time.until(() => copies.mock.results.length > 0);
  await time.advance(WARM_MS, 80);
  const dead = copies.mock.results[0].value.removeAllListeners('message');

  a.breaker.isolate();
  expect(await time.until(() => b.breaker.state === 'isolated')).toBeLessThanOrEqual(1_600);
  a.breaker.reset();
  await time.advance(3_100, 80);
  await expectPrompt(time, members);

  await time.until(() => copies.mock.results.length > 1);
  await time.advance(WARM_MS, 80);
  expect(dead.status).toBe('end');
  await expectQuiet(time, b.fleet.client);
  await expectPrompt(time, members);
});

test.for([['FLUSHALL'], ['CLIENT', 'KILL', 'TYPE', 'pubsub']])(
  'the delays hold right after %s',
  async (command, { world, redis, time }) => {
    const members = await pair(world);
    await time.advance(WARM_MS, 80);
    await redis.call(...command);
    await expectPrompt(time, members);
    await time.advance(2 * WARM_MS, 80);
    await expectQuiet(time, members[1].fleet.client);
  },
);

test('a fleet of the same prefix in another database is not heard', async ({ world, redis, time }) => {
  const [here] = await pair(world);
  await time.advance(100);
  const [there] = await pair(world, { via: { url: `${redis.url}/1` } });
  await time.advance(WARM_MS, 80);
  for (const message of ['oops', 'null', '{}']) await redis.call('PUBLISH', 'seawall:v1:{control}:news', message);
  there.breaker.isolate();
  await time.advance(WARM_MS, 80);
  expect(here.breaker.state).toBe('closed');
  await expectQuiet(time, here.fleet.client);
});

test("with ioredis's keyPrefix, the channel has it too", async ({ world, redis }) => {
  const fleets = await world.members(2, { kind: 'ioredis', clientOptions: { keyPrefix: 'app:' } });
  const [a, b] = fleets.map((fleet) => fleet.circuitBreaker({ name: 'api' }));
  await subscribers([redis], 2, 'app:seawall');
  stopPolls(fleets[1].client);
  a.isolate();
  await until(() => b.state === 'isolated');
});
