import { afterEach, describe, expect, vi } from 'vitest';
import { redisFleet } from '../../src/integrations/redis/index.js';
import {
  admitted,
  attempt,
  cacheOf,
  cutOff,
  down,
  eventually,
  fail,
  HOUR,
  hold,
  keysOf,
  type Server,
  stored,
  test,
  until,
  valuesIn,
} from './support.js';

const hourly = { name: 'api', rate: 6, perMs: HOUR };

/** Makes Redis drop every key that can expire. */
async function evictAll(redis: Server): Promise<void> {
  await redis.call('CONFIG', 'SET', 'maxmemory-policy', 'volatile-ttl', 'maxmemory', 1);
  await until(async () => (await keysOf(redis)).length === 0);
  await redis.call('CONFIG', 'SET', 'maxmemory', 0);
}

afterEach(() => void vi.restoreAllMocks());

test('when Redis is full, only new values are lost', async ({ world, redis }) => {
  const [{ fleet: a, setting }, b] = [await world.service(), await world.member()];
  const errors: string[] = [];
  const users = cacheOf(a, { onStoreError: ({ error }: { error: Error }) => errors.push(error.message) });
  for (const key of [1, 2]) await users.execute(() => 'old', { key });
  await stored(redis, 2);
  await redis.call('CONFIG', 'SET', 'maxmemory-policy', 'noeviction', 'maxmemory', 1);

  expect(await users.execute(() => 'new', { key: 3 })).toBe('new');
  await eventually(() => errors).toEqual(['The cache store "users" did not store a value: Redis is full']);
  await users.delete(1);
  expect([await valuesIn(redis), await users.execute(down, { key: 2 })]).toEqual([['"old"'], 'old']);
  await users.clear();
  expect(await cacheOf(b).execute(() => 'new', { key: 2 })).toBe('new');

  expect([await admitted(a.rateLimit(hourly), 5), await admitted(b.rateLimit(hourly), 5)]).toEqual([5, 1]);
  await hold(a.bulkhead({ name: 'db', maxConcurrent: 1 }));
  expect(await attempt(b.bulkhead({ name: 'db', maxConcurrent: 1 }))).toBe('BulkheadFullError');
  const breakers = [a, b].map((fleet) => fleet.circuitBreaker({ name: 'db' }));
  breakers[0].isolate();
  await b.override({}, { timeoutMs: 7 });
  await eventually(() => [breakers[1].state, setting('timeoutMs')]).toEqual(['isolated', 7]);
  expect([a.events, b.events]).toEqual([[], []]);
});

describe('when Redis evicts', () => {
  test('a rate limit holds while a cache pushes its bucket out, and an event says so', async ({ world, redis }) => {
    const fleet = await world.member();
    const [limit, store] = [fleet.rateLimit(hourly), fleet.cacheStore({ name: 'users' })];
    let count = await admitted(limit, 3);
    const used = Number(/used_memory:(\d+)/.exec(String(await redis.call('INFO', 'memory')))?.[1]);
    await redis.call('CONFIG', 'SET', 'maxmemory-policy', 'volatile-ttl', 'maxmemory', used + 1_000_000);
    const entry = { value: 'x'.repeat(50_000), ttlMs: 24 * HOUR, freshUntil: 0, storedAt: 0 };
    for (let round = 0, key = 0; round < 5; round++) {
      while (await redis.call('EXISTS', 'seawall:v1:{rate:api}')) await store.set(`${key++}`, entry, entry.ttlMs);
      count += await admitted(limit, 6);
    }
    expect([count, fleet.events]).toEqual([6, ['evicting']]);
  });

  test('a bucket that keeps being lost leaves each member no more than its share', async ({ world, redis }) => {
    const fleets = await world.members(3);
    const limits = fleets.map((fleet) => fleet.rateLimit(hourly));
    await until(() => fleets.every(({ processes }) => processes === 3));
    let count = 0;
    for (const limit of limits) count += await admitted(limit, 1);
    for (const limit of [...limits, ...limits]) {
      await redis.call('DEL', 'seawall:v1:{rate:api}');
      count += await admitted(limit, 6);
    }
    expect(count).toBe(6);
  });

  test('a rate limit and a bulkhead notice it by themselves, as on a node that is not polled', async ({
    world,
    redis,
  }) => {
    const [a, b] = await world.members(2, { kind: 'ioredis' });
    for (const { client } of [a, b]) cutOff(client, '{control}');
    const limit = a.rateLimit(hourly);
    await Promise.all([attempt(limit), hold(b.bulkhead({ name: 'db', maxConcurrent: 1, leaseMs: HOUR }))]);
    await evictAll(redis);
    await attempt(limit);
    await until(() => a.events.includes('evicting') && b.events.includes('evicting'));
  });

  test('a breaker gives the event, or a warning, and a cache alone gives neither', async ({ world, redis }) => {
    const warning = vi.spyOn(process, 'emitWarning').mockImplementation(() => {});
    const [a, b] = await world.members(2);
    const unheard = redisFleet({ client: a.client, timeoutMs: 25_000 });
    const policies = [cacheOf(b), ...[a, unheard].map((fleet) => fleet.circuitBreaker({ name: 'db' }))];
    await Promise.all(policies.map((policy) => fail(policy, { key: 1 })));
    await until(async () => {
      await evictAll(redis);
      return a.events.includes('evicting') && warning.mock.calls.length > 0;
    });
    await unheard.close();
    expect(b.events).not.toContain('evicting');
    expect(warning.mock.calls.map(String)).toEqual([expect.stringContaining('Redis is evicting keys')]);
  });
});

describe('when one key is lost', () => {
  test.for(['expiries', 'held'])("%s: a dead holder's permits return", async (part, { world, redis }) => {
    const settings = { name: 'db', maxConcurrent: 2, leaseMs: 600 };
    const [dead, living] = await world.members(2);
    const slots = living.bulkhead(settings);
    await Promise.all([hold(dead.bulkhead(settings)), hold(slots)]);
    cutOff(dead.client);
    await redis.call('DEL', `seawall:v1:{bulkhead:db}:${part}`);
    await eventually(() => attempt(slots)).toBe('done');
  });

  test.for(['patience', 'line'])('%s: a dead waiter leaves the line', async (part, { world, redis }) => {
    const settings = { name: 'db', maxConcurrent: 1, maxQueue: 1, leaseMs: HOUR };
    const [dead, living] = await world.members(2);
    const slots = living.bulkhead(settings);
    const waiting = (count: number) =>
      until(async () => (await redis.call('ZCARD', 'seawall:v1:{bulkhead:db}:line')) === count);
    const release = await hold(slots);
    void attempt(dead.bulkhead(settings));
    await waiting(1);
    const call = attempt(slots);
    await waiting(2);
    cutOff(dead.client);
    await redis.call('DEL', `seawall:v1:{bulkhead:db}:${part}`);
    await release();
    expect(await call).toBe('done');
  });

  test("a member's own outcomes: it still cannot open the circuit alone", async ({ world, redis }) => {
    const fleet = await world.member({ id: 'sick' });
    const settings = { name: 'db', failureRate: 0.5, minimumCalls: 4, windowMs: HOUR, breakMs: HOUR };
    const breaker = fleet.circuitBreaker(settings);
    const own = 'seawall:v1:{breaker:db}:by/sick';
    for (let fault = 0; fault < 4; fault++) {
      await redis.call('DEL', own);
      await fail(breaker);
      await until(() => redis.call('EXISTS', own));
    }
    expect(await redis.call('HGET', 'seawall:v1:{control}:breaker:db', 'state')).toBeNull();
  });
});

test('when Redis takes no writes, settings and entries are still read', async ({ world, redis }) => {
  const first = await world.member();
  await first.override({}, { timeoutMs: 7 });
  await cacheOf(first).execute(() => 'old', { key: 1 });
  await stored(redis);
  await redis.call('CONFIG', 'SET', 'min-replicas-to-write', 1);
  const { fleet, setting } = await world.service();
  expect([setting('timeoutMs'), await cacheOf(fleet).execute(down, { key: 1 })]).toEqual([7, 'old']);
});
