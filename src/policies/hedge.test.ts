import { expect, vi } from 'vitest';
import {
  boom,
  caller,
  fail,
  hang,
  manual,
  reason,
  script,
  takes,
  test,
  timed,
  track,
} from '../../test/support/core.js';
import { bulkhead, circuitBreaker, handle, handleResult, hedge, retryBudget, wrap } from '../index.js';

test.for([
  [{ delayMs: 100 }, [0, 100]],
  [{ delayMs: 100, hedges: 3 }, [0, 100, 200, 300]],
  [{ delayMs: 100, hedges: 0 }, [0]],
  [{ delayMs: 0, hedges: 2 }, [0, 0, 0]],
  [{ delayMs: Infinity }, [0]],
] as const)('%o starts attempts at %j', async ([options, times], { clock }) => {
  const work = timed(clock, hang);
  track(hedge({ ...options, clock }).execute(work));
  await clock.runAll();
  expect(work.startedAt).toEqual(times);
  expect(clock.now()).toBe(times.at(-1));
});

test('an answer before delayMs leaves no second attempt and no timer', async ({ clock }) => {
  const work = timed(clock, takes(clock, 99));
  const call = track(hedge({ delayMs: 100, clock }).execute(work));
  await clock.advance(99);
  expect([call.value, work.startedAt, clock.pendingTimers]).toEqual(['done', [0], 0]);
});

test('a fault starts the next attempt at once, and the delay runs from there', async ({ clock }) => {
  const work = timed(clock, (context) => (context.attempt === 1 ? takes(clock, 30, boom)(context) : hang()));
  track(hedge({ delayMs: 100, hedges: 2, clock }).execute(work));
  await clock.runAll();
  expect(work.startedAt).toEqual([0, 30, 130]);
});

test.for([0, 1, 2])('when attempt %i wins, only the others are cancelled', async (winner, { clock }) => {
  const work = manual();
  const call = track(hedge({ delayMs: 0, hedges: 2, clock }).execute(work));
  await work.run(winner).resolve('won');
  expect(call.value).toBe('won');
  expect(work.runs.map((run) => run.signal.reason?.name)).toEqual(
    [0, 1, 2].map((index) => (index === winner ? undefined : 'AbortError')),
  );
});

test('an unhandled error wins', async ({ clock }) => {
  const work = manual();
  const call = track(hedge({ delayMs: 0, handle: handle(RangeError), clock }).execute(work));
  await work.run(1).reject();
  expect([call.error, work.run(0).signal.aborted]).toEqual([boom, true]);
});

test.for([
  [0, 1],
  [1, 0],
])('if all are faults the first to start stands, when they end in the order %i %i', async (order, { clock }) => {
  const discard = vi.fn();
  const work = manual();
  const call = track(hedge({ delayMs: 0, handle: () => true, discard, clock }).execute(work));
  for (const index of order) await work.run(index).resolve(`fault ${index}`);
  expect(call.value).toBe('fault 0');
  expect(discard.mock.calls).toEqual([['fault 1']]);
});

test.for([0, 50])('with delayMs %i, work that throws at once is tried in turn', async (delayMs, { clock }) => {
  const work = script(boom, new Error('later'));
  await expect(hedge({ delayMs, hedges: 100, clock }).execute(work)).rejects.toBe(boom);
  expect([work.mock.calls.length, clock.pendingTimers]).toEqual([101, 0]);
});

test('discard gets an earlier fault and a late loser, and not the winner', async ({ clock }) => {
  const discard = vi.fn();
  const work = manual();
  track(hedge({ delayMs: 0, hedges: 2, handle: handleResult(503), discard, clock }).execute(work));
  await work.run(0).resolve(503);
  await work.run(1).resolve('won');
  await work.run(2).resolve('lost');
  expect(discard.mock.calls).toEqual([[503], ['lost']]);
});

test('a predicate that throws ends the race and releases the value', async ({ clock }) => {
  const discard = vi.fn();
  const work = manual();
  const call = track(hedge({ delayMs: 0, handle: fail, discard, clock }).execute(work));
  await work.run(0).resolve('unjudged');
  expect([call.error, work.run(1).signal.aborted, discard.mock.calls]).toEqual([boom, true, [['unjudged']]]);
});

test('an abort cancels every attempt and starts no more', async ({ clock }) => {
  const { signal, abort } = caller();
  const work = manual();
  const call = track(hedge({ delayMs: 10, hedges: 5, clock }).execute(work, { signal }));
  await clock.advance(10);
  abort();
  expect(clock.pendingTimers).toBe(0);
  await work.run(0).reject();
  expect([call.error, ...work.runs.map((run) => run.signal.reason)]).toEqual([reason, reason, reason]);
});

test('each extra attempt is an event', async ({ clock }) => {
  const onHedge = vi.fn();
  track(hedge({ name: 'reads', delayMs: 10, hedges: 2, onHedge, clock }).execute(hang, { data: 'd' }));
  await clock.runAll();
  expect(onHedge.mock.calls.flat()).toEqual(
    [2, 3].map((attempt) => ({ type: 'hedge', name: 'reads', attempt, data: 'd' })),
  );
});

test('extra attempts need budget', async ({ clock }) => {
  const policy = hedge({ delayMs: 10, budget: retryBudget({ ratio: 0.5, minPerSecond: 0, clock }), clock });
  await expect(policy.execute(script(boom, 'second'))).rejects.toBe(boom);
  expect(await policy.execute(script(boom, 'second'))).toBe('second');
  const work = timed(clock, hang);
  track(policy.execute(work));
  await clock.runAll();
  expect(work.startedAt).toEqual([0]);
});

test('a loser is no fault to a breaker inside, and gives back its slot', async ({ clock }) => {
  const [breaker, slots] = [circuitBreaker({ consecutiveFailures: 1, clock }), bulkhead({ maxConcurrent: 2, clock })];
  const policy = wrap(hedge({ delayMs: 10, clock }), breaker, slots);
  const call = track(policy.execute((context) => takes(clock, context.attempt === 1 ? 500 : 5)(context)));
  await clock.advance(15);
  expect([call.value, breaker.state, slots.running]).toEqual(['done', 'closed', 0]);
});

test('too many hedges are refused with the range', () => {
  expect(() => hedge({ delayMs: 1, hedges: 101 })).toThrow('hedges must be a whole number from 0 to 100; got 101');
});
