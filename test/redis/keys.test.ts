import { inspect } from 'node:util';
import { expect } from 'vitest';
import { cache, partitioned } from '../../src/index.js';
import { redisFleet } from '../../src/integrations/redis/index.js';
import { connect } from '../support/redis.mjs';
import { attempt, CLIENTS, eventually, fail, HOUR, hold, keysOf, stored, test } from './support.js';

test('every key has the prefix and the format, and all but the settings expire', async ({ world, redis }) => {
  const { fleet } = await world.service({ id: 'web-1', prefix: 'shop' });
  await fleet.override({}, { timeoutMs: 5 });
  await attempt(fleet.rateLimit({ name: 'r', rate: 1, perMs: HOUR }));
  const slots = fleet.bulkhead({ name: 'b', maxConcurrent: 1, maxQueue: 1 });
  const release = await hold(slots);
  const queued = attempt(slots);
  await fail(fleet.circuitBreaker({ name: 'c' }));
  fleet.circuitBreaker({ name: 'i' }).isolate();
  await fleet.cacheStore({ name: 'k' }).set('a', { value: 1, ttlMs: HOUR, freshUntil: 0, storedAt: 0 }, HOUR);

  const keys = [
    '{breaker:c}:all',
    '{breaker:c}:by/web-1',
    '{bulkhead:b}:expiries',
    '{bulkhead:b}:held',
    '{bulkhead:b}:line',
    '{bulkhead:b}:patience',
    '{cache:k/1}',
    '{cache:k/1}:a',
    '{control}:announcers',
    '{control}:breaker:i',
    '{control}:changes',
    '{control}:news',
    '{control}:processes',
    '{control}:settings',
    '{control}:viewers',
    '{rate:r}',
    '{stats:web-1}',
  ].map((key) => `shop:v1:${key}`);
  // Some last only seconds, so on a slow machine they are never all there at once.
  const lifetimes = new Map<string, unknown>();
  await eventually(async () => {
    await fleet.snapshot();
    for (const key of await keysOf(redis)) lifetimes.set(key, await redis.call('PTTL', key));
    return [...lifetimes.keys()].sort();
  }).toEqual(keys);
  expect(keys.filter((key) => lifetimes.get(key) === -1)).toEqual(['shop:v1:{control}:settings']);
  await Promise.all([release(), queued]);
});

const long = 'x'.repeat(300);
const ODD = ['a', 'a:b', 'b', 'a}', '{a}', 'a%003ab', '~', '*', ' ', '\0', '\ud800', '\ud801', 'a/1', long, `${long}y`];

test('no name or partition reaches the key of another', async ({ world, redis }) => {
  const fleet = await world.member();
  const outcomes = ODD.flatMap((name) => {
    const limit = () => fleet.rateLimit({ name, rate: 1, perMs: HOUR });
    const perPartition = partitioned(limit);
    return [attempt(limit()), ...[...ODD, '', undefined].map((partition) => attempt(perPartition, { partition }))];
  });
  expect(new Set(await Promise.all(outcomes))).toEqual(new Set(['done']));
  const keys = await keysOf(redis, '*rate*');
  expect(keys).toHaveLength(outcomes.length);
  expect(keys.filter((key) => !/^seawall:v1:\{[\w:.%~#-]{1,200}\}$/.test(key))).toEqual([]);
});

test('no cache key reaches the entry of another', async ({ world, redis }) => {
  const fleet = await world.member();
  const pairs = ODD.flatMap((name) => ODD.map((key) => [name, key]));
  const get = ([name, key]: string[], value: unknown) =>
    cache({ ttlMs: HOUR, storeTimeoutMs: 25_000, store: fleet.cacheStore({ name }) }).execute(() => value, { key });
  await Promise.all(pairs.map((pair) => get(pair, pair)));
  await stored(redis, pairs.length);
  expect(await Promise.all(pairs.map((pair) => get(pair, 'missed')))).toEqual(pairs);
});

test('fleets with different prefixes share nothing', async ({ world }) => {
  for (const prefix of ['a', 'a:v1']) {
    const fleet = await world.member({ prefix });
    expect(await attempt(fleet.rateLimit({ name: 'r', rate: 1, perMs: HOUR }))).toBe('done');
    expect((await fleet.settings()).revision).toBe(0);
    await fleet.override({}, { timeoutMs: 5 });
  }
});

test('a URL given in place of a client is not quoted', () => {
  expect(() => redisFleet({ client: 'redis://:hunter2@127.0.0.1' as never })).toThrow(
    /^redisFleet: client must be an ioredis or node-redis client; got a value of type string$/,
  );
});

test.for(CLIENTS)('with %s, a refused login shows its password in no error', async (kind, { redis }) => {
  await redis.call('ACL', 'SETUSER', 'app', 'on', '>hunter2', '~*', '+@all');
  const { client, close } = await connect(kind, { url: redis.url.replace('//', '//app:hunter2@') });
  const fleet = redisFleet({ client, timeoutMs: 1_000 });
  const errors: unknown[] = [];
  fleet.on((event) => errors.push(event));
  await redis.call('ACL', 'SETUSER', 'app', 'resetpass', '>another');
  await redis.call('CONFIG', 'SET', 'requirepass', 'locked');
  await redis.call('CLIENT', 'KILL', 'USER', 'app');
  errors.push(await fleet.settings().catch((error) => error));
  close();
  await fleet.close();
  expect(errors).toMatchObject([{ type: 'away' }, expect.any(Error)]);
  expect(inspect(errors, { depth: null })).not.toContain('hunter2');
});
