// What a fleet asks of Redis, counted in virtual time. bench/fleet.mjs has what that costs.
import { expect } from 'vitest';
import type { CircuitBreakerPolicy } from '../../src/index.js';
import type { FleetBreakerOptions } from '../../src/integrations/redis/index.js';
import { attempt, countCalls, cutOff, fail, hold, test, type World } from './support.js';
import type { VirtualTime } from './time.js';

type Settings = Omit<FleetBreakerOptions, 'name'>;
const BEAT_MS = 80;

/** Runs `step` before each beat. */
async function during(time: VirtualTime, ms: number, step: (beat: number) => unknown): Promise<void> {
  for (let beat = 0; beat * BEAT_MS < ms; beat++) {
    await step(beat);
    await time.advance(BEAT_MS, BEAT_MS);
  }
}

const all = (breakers: CircuitBreakerPolicy[], call: typeof attempt) => Promise.all(breakers.map((each) => call(each)));

test.for(['closed', 'isolated', 'half-open'])(
  'an idle process with a breaker that is %s makes under one call a second',
  async (state, { world, time }) => {
    const fleets = [(await world.service()).fleet, (await world.service()).fleet];
    const breakers = fleets.map((fleet) => fleet.circuitBreaker({ name: 'api', consecutiveFailures: 2, breakMs: 100 }));
    if (state === 'isolated') breakers[0].isolate();
    if (state === 'half-open') await all(breakers, fail);
    await time.advance(3_000, BEAT_MS);
    const counts = fleets.map(({ client }) => countCalls(client, ''));
    await time.advance(20_000, BEAT_MS);
    expect(breakers.map((breaker) => breaker.state)).toEqual([state, state]);
    for (const calls of counts) expect(calls()).toBeLessThan(20);
  },
);

test.for(['is idle', 'has died'])(
  'a process with calls soon gets the probe from one that %s',
  async (how, { world, redis, time }) => {
    const fleets = await world.members(2, { kind: 'ioredis' });
    const breakers = fleets.map((fleet) => fleet.circuitBreaker({ name: 'api', consecutiveFailures: 2, breakMs: 100 }));
    await all(breakers, fail);
    await time.advance(5_000, BEAT_MS);
    const holder = String(await redis.call('HGET', 'seawall:v1:{control}:breaker:api', 'holder'));
    const index = fleets.findIndex(({ id }) => holder.startsWith(id));
    if (how === 'has died') cutOff(fleets[index].client);
    expect(await attempt(breakers[1 - index])).toBe('CircuitOpenError');
    await time.advance(how === 'has died' ? 1_600 : 250);
    await hold(breakers[1 - index]);
    if (how === 'is idle') expect(await attempt(breakers[index])).toBe('CircuitOpenError');
  },
);

test('a watched process publishes each second, but only what is new', async ({ world, time }) => {
  const [{ fleet, work }, viewer] = [await world.service(), await world.member()];
  const publications = countCalls(fleet.client, '{stats:');
  const watch = (beat: number) => beat % 10 === 0 && viewer.snapshot();
  await during(time, 5_000, watch);
  expect(publications()).toBe(0);
  await during(time, 5_000, async (beat) => [await work(), await watch(beat)]);
  expect([5, 6]).toContain(publications());
});

test.for<Settings>([{}, { failureRate: 0.5 }, { consecutiveFailures: 5 }])(
  'a busy breaker with a fifth of faults reports once a second, whatever its traffic: %o',
  async (settings, { world, time }) => {
    const fleet = await world.member();
    const breaker = fleet.circuitBreaker({ name: 'api', ...settings });
    await time.advance(0);
    const reports = countCalls(fleet.client, 'breaker:api');
    for (const perBeat of [5, 100]) {
      const before = reports();
      await during(time, 4_800, async () => {
        for (let call = 1; call <= perBeat; call++) await (call % 5 ? attempt : fail)(breaker);
      });
      expect(reports() - before).toBe(5);
    }
  },
);

test('runs that follow successes open the circuit, though each member is quick to open its own', async ({
  world,
  time,
}) => {
  const fleets = await world.members(3);
  const [a, b, idle] = fleets.map((fleet) => fleet.circuitBreaker({ name: 'api', consecutiveFailures: 5 }));
  await during(time, 400, () => all([a, b], attempt));
  await all([a, b], fail);
  await all([a, b], attempt);
  await during(time, BEAT_MS, () => all([a, b], fail));
  for (let call = 0; call < 4; call++) await all([a, b], fail);
  expect(await time.until(() => idle.state === 'open')).toBeLessThanOrEqual(250);
});

test.for<[number, Settings, string]>([
  [4, { windowMs: 4_000 }, 'open'],
  [2, { windowMs: 4_000 }, 'closed'],
  [4, { windowCalls: 40 }, 'open'],
])(
  'when %i of 4 busy members begin to fail, with %o, the circuit is %s',
  async ([sick, settings, state], { world, time }) => {
    const fleets = await world.members(5);
    const [idle, ...busy] = fleets.map((fleet) => fleet.circuitBreaker({ name: 'api', failureRate: 0.5, ...settings }));
    const calls = (failing: number) => async () => {
      for (let call = 0; call < 4; call++)
        await Promise.all(busy.map((each, at) => (at < failing ? fail : attempt)(each)));
    };
    await during(time, 4_400, calls(0));
    await during(time, 'windowCalls' in settings ? 250 : 3_000, calls(sick));
    expect(idle.state).toBe(state);
  },
);

/** 400 busy breakers of one name, which to Redis are so many reporters, and one that has no calls. */
async function crowd(world: World, time: VirtualTime, settings: Settings) {
  const fleets = await world.members(4);
  const make = (index: number) => fleets[index % fleets.length].circuitBreaker({ name: 'api', ...settings });
  const [idle, ...breakers] = Array.from({ length: 401 }, (_, index) => make(index));
  // Each has its calls at its own moment of the second.
  const busy = (call: typeof attempt) => (beat: number) =>
    all(
      breakers.filter((_, index) => index % 6 === beat % 6),
      call,
    );
  await during(time, 3_000, busy(attempt));
  const counts = fleets.map(({ client }) => countCalls(client, 'breaker:api'));
  return { idle, breakers, busy, calls: () => counts.reduce((sum, count) => sum + count(), 0) };
}

test('of a crowd only a sample reports, which outweighs a few failing members', async ({ world, time }) => {
  const { idle, busy, calls } = await crowd(world, time, { failureRate: 0.5, minimumCalls: 20 });
  const sick = (await world.members(3)).map((fleet) => fleet.circuitBreaker({ name: 'api', minimumCalls: 20 }));
  await during(time, 4_000, (beat) => Promise.all([busy(attempt)(beat), all(sick, fail)]));
  expect([idle.state, sick[0].state]).toEqual(['closed', 'open']);
  // All of them would make 1,600 reports, and 50 a second make 200.
  expect(calls()).toBeGreaterThan(100);
  expect(calls()).toBeLessThan(400);
});

test('a crowd breaks within 250 ms, sends one probe, and few of it ask for the next', async ({ world, time }) => {
  const { idle, breakers, calls } = await crowd(world, time, { consecutiveFailures: 5, breakMs: 2_000 });
  await all(breakers, fail);
  expect(await time.until(() => idle.state === 'open')).toBeLessThanOrEqual(250);
  await time.advance(3_000, BEAT_MS);
  const before = calls();
  let probes = 0;
  const hang = (breaker: CircuitBreakerPolicy) => breaker.execute(() => new Promise(() => probes++)).catch(() => {});
  await during(time, 1_600, () => void breakers.map(hang));
  expect(probes).toBe(1);
  // Each at every beat would make 8,000.
  expect(calls() - before).toBeLessThan(1_000);
});
