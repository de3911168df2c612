// A process of release 0.1.0 is played by its breaker's script and its heartbeat.
import { readFileSync } from 'node:fs';
import { expect } from 'vitest';
import { admitted, attempt, countCalls, fail, HOUR, keysOf, test, type World } from './support.js';
import type { VirtualTime } from './time.js';

const SYNC = readFileSync(new URL('fixtures/breaker-0.1.0.lua', import.meta.url), 'utf8');
const HEARTBEAT = `local time = redis.call('TIME')
return redis.call('ZADD', KEYS[1], time[1] * 1000 + time[2] / 1000 + 5000, ARGV[1])`;
const RULE = { failureRate: 0.5, minimumCalls: 20, windowMs: 60_000 };
const SETTINGS = { name: 'api', ...RULE, breakMs: HOUR };

const key = (part: string): string => `seawall:v1:{control}:${part}`;

async function released(world: World, id: string) {
  const { client } = await world.member({ kind: 'ioredis' });
  const keys = ['breaker:api', 'breaker:api/all', `breaker:api/by/${id}`, 'changes'].map(key);
  let version = '';
  async function sync(input: object = {}): Promise<string> {
    const json = JSON.stringify({ version, rule: RULE, breakMs: HOUR, ...input });
    const reply = JSON.parse(await client.eval(SYNC, keys.length, ...keys, json, id, 'breaker:api', `${id}/1`));
    version = reply.version;
    return reply.state;
  }
  return {
    sync,
    report: (calls: number, faults: number) => sync({ report: { calls, faults, slow: 0, streak: 0 } }),
    /** It counts as present for 5 s, and the others have noticed it when this ends. */
    async appear(time: VirtualTime): Promise<void> {
      await client.eval(HEARTBEAT, 1, key('processes'), id);
      await time.advance(1_600, 80);
    },
  };
}

test('a circuit that it left isolated is found so', async ({ world, time }) => {
  await (await released(world, 'old')).sync({ command: 'isolate' });
  const breaker = (await world.member()).circuitBreaker(SETTINGS);
  await time.advance(0);
  expect(breaker.state).toBe('isolated');
});

test('a circuit that it left open is found so, with the rest of its break', async ({ world, time }) => {
  for (const id of ['first', 'second']) await (await released(world, id)).report(10, 10);
  await time.jump(HOUR / 2);
  const breaker = (await world.member()).circuitBreaker(SETTINGS);
  await time.advance(0);
  const refusal = await breaker.execute(() => 1).catch((error) => error);
  expect(Math.round(refusal.retryAfterMs / 60_000)).toBe(30);
});

test("each release sees the other's changes, and the polls end when it has left", async ({ world, redis, time }) => {
  const [fleet, old] = [await world.member(), await released(world, 'old')];
  const breaker = fleet.circuitBreaker(SETTINGS);
  await time.advance(2_000, 80);
  await old.appear(time);
  await old.sync({ command: 'isolate' });
  expect(await time.until(() => breaker.state === 'isolated')).toBeLessThanOrEqual(250);
  await redis.call('DEL', key('changes'));
  breaker.reset();
  await time.advance(0);
  expect([await redis.call('ZRANGE', key('changes'), 0, -1), await old.sync()]).toEqual([['breaker:api'], 'closed']);

  await time.advance(7_000, 80);
  const calls = countCalls(fleet.client, '');
  await time.advance(4_000, 80);
  expect(calls()).toBeLessThan(4);
  await attempt(breaker);
  await time.advance(100);
  expect(await keysOf(redis, '*{breaker:api}:all')).toHaveLength(1);
});

test('the faults of both releases open the circuit together', async ({ world, time }) => {
  const breaker = (await world.member()).circuitBreaker(SETTINGS);
  const old = await released(world, 'old');
  await old.appear(time);
  expect(await old.report(10, 10)).toBe('closed');
  for (let call = 0; call < 10; call++) await fail(breaker);
  expect(await time.until(() => breaker.state === 'open')).toBeLessThanOrEqual(250);
  expect(await old.sync()).toBe('open');
});

test('its successes keep two failing new processes from opening the circuit for all', async ({ world, time }) => {
  const breakers = (await world.members(2)).map((fleet) => fleet.circuitBreaker(SETTINGS));
  const old = await released(world, 'old');
  await old.appear(time);
  await old.report(100, 0);
  for (let call = 0; call < 15; call++) await Promise.all(breakers.map((breaker) => fail(breaker)));
  await time.advance(1_300, 80);
  expect(await old.sync()).toBe('closed');
});

test('the successes of a new process do the same for two failing old ones', async ({ world, time }) => {
  const breaker = (await world.member()).circuitBreaker(SETTINGS);
  const [first, second] = [await released(world, 'first'), await released(world, 'second')];
  await first.appear(time);
  await admitted(breaker, 100);
  await time.advance(100);
  expect([await first.report(15, 15), await second.report(15, 15)]).toEqual(['closed', 'closed']);
});
