import { describe, expect } from 'vitest';
import { type CircuitBreakerPolicy, partitioned } from '../../src/index.js';
import type { FleetBreakerOptions } from '../../src/integrations/redis/index.js';
import { flush } from '../support/core.js';
import {
  admitted,
  attempt,
  CLIENTS,
  countCalls,
  cutOff,
  down,
  eventually,
  fail,
  HOUR,
  hold,
  impatient,
  keysOf,
  named,
  test,
  until,
  type World,
} from './support.js';

type Settings = Omit<FleetBreakerOptions, 'name'>;

const breakersOf = async (world: World, count: number, settings: Settings, kind?: string) =>
  (await world.members(count, { kind })).map((fleet) =>
    fleet.circuitBreaker({ name: 'api', breakMs: HOUR, ...settings }),
  );
const states = (breakers: CircuitBreakerPolicy[]): string[] => breakers.map(({ state }) => state);
const allAre = (breakers: CircuitBreakerPolicy[], state: string): boolean => breakers.every((b) => b.state === state);
const failTimes = (breaker: CircuitBreakerPolicy, count: number) =>
  Promise.all(Array.from({ length: count }, () => fail(breaker)));

/** Opens the fleet's circuit by one fault in each of two members. */
async function opened(world: World, count: number, settings: Settings) {
  const breakers = await breakersOf(world, count, { consecutiveFailures: 2, ...settings });
  await Promise.all([fail(breakers[0]), fail(breakers[1])]);
  const holds = () => !states(breakers).includes('closed');
  await (world.time ? world.time.until(holds) : until(holds));
  return breakers;
}

/** Longer than it takes for outcomes to be reported and a change to be seen. */
const SETTLE_MS = 1_300;

describe.each(CLIENTS)('with %s', (kind) => {
  test('faults too few for any one member open the circuit for all', async ({ world }) => {
    const reasons: string[] = [];
    const breakers = await breakersOf(
      world,
      3,
      { minimumCalls: 20, onBreak: ({ reason }) => reasons.push(reason) },
      kind,
    );
    await Promise.all([failTimes(breakers[0], 10), failTimes(breakers[1], 10)]);
    await eventually(() => states(breakers)).toEqual(['open', 'open', 'open']);
    expect(reasons).toEqual(['fleet', 'fleet', 'fleet']);
    const refusal = await breakers[2].execute(() => 1).catch((error) => error);
    expect([refusal.name, Math.round(refusal.retryAfterMs / 60_000)]).toEqual(['CircuitOpenError', 60]);
  });

  test('a change is seen everywhere within 250 ms', async ({ world, time }) => {
    const breakers = await breakersOf(world, 3, { consecutiveFailures: 2 }, kind);
    // At every phase of the members' polls.
    for (let afterMs = 10; afterMs <= 80; afterMs += 10) {
      await time.advance(afterMs);
      await Promise.all([fail(breakers[0]), fail(breakers[1])]);
      expect(await time.until(() => allAre(breakers, 'open'))).toBeLessThanOrEqual(250);
      await time.advance(afterMs);
      breakers[2].reset();
      expect(await time.until(() => allAre(breakers, 'closed'))).toBeLessThanOrEqual(250);
    }
  });
});

describe('the circuit stays closed for the others', () => {
  test.for<Settings>([{}, { consecutiveFailures: 5 }, { windowCalls: 20 }])(
    'when one member alone fails, which protects itself: %o',
    async (settings, { world, time }) => {
      const breakers = await breakersOf(world, 3, settings);
      await admitted(breakers[1], 3);
      await failTimes(breakers[0], 100);
      await time.advance(SETTLE_MS);
      expect(states(breakers)).toEqual(['open', 'closed', 'closed']);
    },
  );

  test('when one fails and another has a stray fault', async ({ world, time }) => {
    const breakers = await breakersOf(world, 2, {});
    await failTimes(breakers[0], 100);
    await admitted(breakers[1], 9);
    await fail(breakers[1]);
    await time.advance(SETTLE_MS);
    expect(states(breakers)).toEqual(['open', 'closed']);
  });

  test('when the pooled calls are one short of minimumCalls', async ({ world, time }) => {
    const breakers = await breakersOf(world, 2, { minimumCalls: 20 });
    await Promise.all([failTimes(breakers[0], 10), failTimes(breakers[1], 9)]);
    await time.advance(SETTLE_MS);
    expect(states(breakers)).toEqual(['closed', 'closed']);
  });

  test('when the faults of the first have left the window', async ({ world, time }) => {
    const breakers = await breakersOf(world, 2, { windowMs: 200 });
    await failTimes(breakers[0], 15);
    await time.advance(SETTLE_MS);
    await failTimes(breakers[1], 15);
    await time.advance(SETTLE_MS);
    expect(states(breakers)).toEqual(['closed', 'closed']);
  });
});

test('slow calls are pooled too', async ({ world, time }) => {
  const breakers = await breakersOf(world, 3, { slowCallMs: 5, minimumCalls: 2 });
  const ends = await Promise.all(breakers.slice(0, 2).map((breaker) => hold(breaker)));
  await time.advance(20);
  await Promise.all(ends.map((end) => end()));
  await time.until(() => allAre(breakers, 'open'));
});

test('a window of calls opens the circuit once it is full', async ({ world, time }) => {
  const breakers = await breakersOf(world, 3, { windowCalls: 100, minimumCalls: 100 });
  await Promise.all([failTimes(breakers[0], 5), failTimes(breakers[2], 3)]);
  await time.advance(SETTLE_MS);
  await Promise.all([failTimes(breakers[0], 45), failTimes(breakers[1], 50)]);
  await time.until(() => allAre(breakers, 'open'));
});

test('a call makes no round trip', async ({ world, redis }) => {
  const fleet = await world.member();
  const breaker = fleet.circuitBreaker({ name: 'api' });
  const calls = countCalls(fleet.client, 'breaker:api');
  redis.freeze();
  for (let call = 0; call < 1_000; call++) expect(breaker.executeSync(() => call)).toBe(call);
  expect(calls()).toBe(0);
});

test('the whole fleet sends one probe, and its success closes the circuit everywhere', async ({ world, time }) => {
  const breakers = await opened(world, 4, { breakMs: 1_500 });
  const probes: (() => void)[] = [];
  const offer = () => {
    for (const breaker of breakers) void named(breaker.execute(() => new Promise<void>((end) => probes.push(end))));
    return probes.length;
  };
  await time.until(offer);
  for (let ms = 0; ms < 1_400; ms += 10) await time.advance(10).then(offer);
  expect(probes).toHaveLength(1);
  probes[0]();
  await time.until(() => allAre(breakers, 'closed'));
});

test('a failed probe opens it again everywhere, for the next length of the backoff', async ({ world, time }) => {
  const breakers = await opened(world, 3, { breakMs: { baseMs: 500, factor: 7_200, maxMs: HOUR } });
  const minutesLeft = (breaker: CircuitBreakerPolicy) =>
    breaker.execute(down).catch((error) => Math.round(error.retryAfterMs / 60_000));
  await time.until(async () => (await fail(breakers[0])) === 'Error');
  await time.advance(250);
  expect(await Promise.all(breakers.map(minutesLeft))).toEqual([60, 60, 60]);
});

test.for([0, 1, 2])('the probe goes to the one member that has calls: %i', async (index, { world }) => {
  const breakers = await opened(world, 3, { breakMs: 300 });
  await eventually(() => attempt(breakers[index])).toBe('done');
  await until(() => allAre(breakers, 'closed'));
});

test('a few calls that go round the members in turn still get a probe', async ({ world, redis, time }) => {
  const fleets = await world.members(2);
  const breakers = fleets.map((fleet) => fleet.circuitBreaker({ name: 'api', consecutiveFailures: 2, breakMs: 300 }));
  await Promise.all(breakers.map((breaker) => fail(breaker)));
  const holderOf = () => redis.call('HGET', 'seawall:v1:{control}:breaker:api', 'holder');
  const holder = await time.until(holderOf).then(holderOf);
  // The worst order: the first call goes to the member that may not probe.
  const first = fleets.findIndex(({ id }) => !String(holder).startsWith(id));
  const outcomes = [];
  for (let call = first; call < 8 && !outcomes.includes('done'); call++) {
    await time.advance(400);
    outcomes.push(await attempt(breakers[call % 2]));
  }
  expect([outcomes[0], outcomes.at(-1)]).toEqual(['CircuitOpenError', 'done']);
});

test('a probe that hangs does not hold up the other members', async ({ world }) => {
  const breakers = await opened(world, 2, { breakMs: 300 });
  await until(() => hold(breakers[0]).catch(() => false));
  await eventually(() => attempt(breakers[1])).toBe('done');
});

test('the right to probe outlives its holder', async ({ world }) => {
  const fleets = await world.members(2);
  const [a, b] = fleets.map((fleet) => fleet.circuitBreaker({ name: 'api', consecutiveFailures: 2, breakMs: 300 }));
  await Promise.all([fail(a), fail(b)]);
  await until(() => !states([a, b]).includes('closed'));
  await until(() => hold(a).catch(() => false));
  cutOff(fleets[0].client);
  await eventually(() => attempt(b)).toBe('done');
});

test('a member that keeps failing its probes does not keep the circuit open for a healthy one', async ({
  world,
  time,
}) => {
  const [broken, healthy] = await opened(world, 2, { breakMs: 300 });
  await time.until(async () => (await fail(broken)) === 'Error');
  await time.until(async () => (await Promise.all([fail(broken), attempt(healthy)]))[1] === 'done');
  expect(healthy.state).toBe('closed');
});

test('a probe that ends after an isolate does not close the circuit', async ({ world, time }) => {
  const breakers = await opened(world, 2, { breakMs: 300 });
  let pass: (() => Promise<unknown>) | undefined;
  await time.until(async () => (pass = await hold(breakers[0]).catch(() => undefined)));
  breakers[1].isolate();
  await pass?.();
  await time.advance(SETTLE_MS);
  expect(states(breakers)).toEqual(['isolated', 'isolated']);
});

test('a member that starts later finds the circuit open', async ({ world }) => {
  await opened(world, 2, {});
  const [late] = await breakersOf(world, 1, {});
  await eventually(() => late.state).toBe('open');
});

test('a member that failed to read a change reads it later, without any call', async ({ world, time }) => {
  const [first, second] = await world.members(2, { subscribe: false });
  const [a, b] = [first, second].map((fleet) => fleet.circuitBreaker({ name: 'api' }));
  await time.advance(200);
  const mend = cutOff(first.client, 'breaker:api');
  b.isolate();
  await time.until(() => first.away);
  await time.advance(200);
  mend();
  await time.until(() => a.state === 'isolated');
});

test('isolate holds through a flush, and an order given without Redis arrives later', async ({ world, redis }) => {
  const [first, second] = await world.members(2);
  const [a, b] = [first, second].map((fleet) => fleet.circuitBreaker({ name: 'api' }));
  const mend = cutOff(first.client);
  a.isolate();
  await until(() => first.away);
  mend();
  await eventually(() => b.state).toBe('isolated');
  await redis.call('FLUSHALL');
  const [late] = await breakersOf(world, 1, {});
  await eventually(() => states([a, b, late])).toEqual(['isolated', 'isolated', 'isolated']);
});

test('the first faults after a flush count', async ({ world, redis, time }) => {
  const breakers = await opened(world, 2, {});
  breakers[0].reset();
  await time.until(() => allAre(breakers, 'closed'));
  await time.advance(300);
  await redis.call('FLUSHALL');
  await Promise.all(breakers.map((breaker) => fail(breaker)));
  await time.until(() => allAre(breakers, 'open'));
});

test('without Redis, an open circuit is probed by each member for itself', async ({ world, redis }) => {
  const breakers = (await world.members(2)).map((fleet) => fleet.circuitBreaker({ name: 'api', minimumCalls: 2 }));
  for (const breaker of breakers) breaker.update({ breakMs: 1_000 });
  await Promise.all(breakers.map((breaker) => fail(breaker)));
  await until(() => !states(breakers).includes('closed'));
  impatient();
  await redis.stop();
  await eventually(() => Promise.all(breakers.map((breaker) => attempt(breaker)))).toEqual(['done', 'done']);
});

test('inside partitioned, each partition has one circuit for the fleet', async ({ world }) => {
  const [a, b, c] = (await world.members(3)).map((fleet) =>
    partitioned(() => fleet.circuitBreaker({ name: 'api', consecutiveFailures: 2, breakMs: HOUR })),
  );
  await Promise.all([fail(a, { partition: 'x' }), fail(b, { partition: 'x' }), fail(a, { partition: 'y' })]);
  await eventually(() => c.get('x').state).toBe('open');
  expect([a.get('y').state, c.get('y').state]).toEqual(['closed', 'closed']);
});

test('thousands of breakers do not all talk to Redis at once', async ({ world, redis }) => {
  const fleet = await world.member();
  const calls = countCalls(fleet.client, 'breaker:api');
  redis.freeze();
  const breakers = Array.from({ length: 2_000 }, (_, index) => fleet.circuitBreaker({ name: `api${index}` }));
  for (const breaker of breakers) breaker.isolate();
  await until(() => calls() >= 32);
  await flush();
  expect(calls()).toBe(32);
  redis.thaw();
  await eventually(async () => (await keysOf(redis, '*breaker:api*')).length).toBe(breakers.length);
});

test('a reset that was held up does not undo a later isolate', async ({ world, time }) => {
  const fleets = await world.members(2);
  const [late, other] = fleets.map((fleet) => fleet.circuitBreaker({ name: 'api' }));
  other.isolate();
  await time.until(() => late.state === 'isolated');
  const mend = cutOff(fleets[0].client);
  late.reset();
  await time.until(() => fleets[0].away);
  // Longer than the two clocks can be thought apart.
  await time.advance(500);
  other.isolate();
  await time.advance(100);
  mend();
  await time.advance(SETTLE_MS);
  expect(states([late, other])).toEqual(['isolated', 'isolated']);
});
