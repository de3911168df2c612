import { expect } from 'vitest';
import type { CircuitBreakerPolicy } from '../../src/index.js';
import { collectGarbage } from '../support/core.js';
import { cutOff, fail, HOUR, test } from './support.js';

const settings = { name: 'api', consecutiveFailures: 2, breakMs: HOUR };

/** Uses a breaker and keeps only a weak hold on it, as happens to an evicted partition. */
async function dropped(make: () => CircuitBreakerPolicy, use: (breaker: CircuitBreakerPolicy) => unknown) {
  const breaker = make();
  await use(breaker);
  return new WeakRef(breaker);
}

test('the faults of a breaker that was dropped still count, and then it is collected', async ({ world, time }) => {
  const [first, second] = await world.members(2);
  const kept = second.circuitBreaker(settings);
  await fail(kept);
  await time.advance(200);
  const weak = await dropped(() => first.circuitBreaker(settings), fail);
  await time.advance(0);
  await collectGarbage();
  await time.until(() => kept.state === 'open');

  await time.advance(200);
  await collectGarbage();
  expect(weak.deref()).toBeUndefined();
});

test.for([
  ['reset', 'isolate', 'isolated'],
  ['isolate', 'reset', 'closed'],
] as const)(
  'after %s, a dropped breaker passes its %s on when Redis is back, and then it is collected',
  async ([before, order, state], { world, time }) => {
    const [first, second] = await world.members(2);
    const kept = second.circuitBreaker(settings);
    kept[before]();
    await time.advance(200);
    const mend = cutOff(first.client);
    const weak = await dropped(
      () => first.circuitBreaker(settings),
      (breaker) => breaker[order](),
    );
    await time.until(() => first.away);
    await time.advance(200);
    await collectGarbage();
    expect(kept.state).not.toBe(state);
    mend();
    await time.until(() => kept.state === state);

    await time.advance(200);
    await collectGarbage();
    expect(weak.deref()).toBeUndefined();
  },
);

test('while Redis is away, a dropped breaker is not kept for its outcomes', async ({ world, time }) => {
  const fleet = await world.member();
  cutOff(fleet.client);
  const weak = await dropped(() => fleet.circuitBreaker(settings), fail);
  await time.advance(200);
  await collectGarbage();
  expect(weak.deref()).toBeUndefined();
});

test('a closed fleet keeps no breaker, whether it was used before or after', async ({ world, time }) => {
  const fleet = await world.member();
  await time.advance(200);
  const before = await dropped(() => fleet.circuitBreaker(settings), fail);
  await fleet.close();
  const after = await dropped(
    () => fleet.circuitBreaker(settings),
    (breaker) => breaker.isolate(),
  );
  await collectGarbage();
  expect([before.deref(), after.deref()]).toEqual([undefined, undefined]);
});
