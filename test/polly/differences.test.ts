import { expect } from 'vitest';
import { CircuitOpenError, cache, circuitBreaker, fallback, hedge, retry, timeout, wrap } from '../../src/index.js';
import {
  boom,
  caller,
  errorOf,
  eventsOf,
  fail,
  flush,
  hang,
  manual,
  reason,
  script,
  test,
  track,
  typesOf,
} from '../support/core.js';

test('a call admitted before the last state change never changes the state', async ({ clock }) => {
  const breaker = circuitBreaker({ consecutiveFailures: 1, breakMs: 100, clock });
  const old = manual();
  for (let call = 0; call < 3; call++) track(breaker.execute(old));
  await errorOf(breaker.execute(fail));
  await clock.advance(100);
  expect(breaker.state).toBe('half-open');
  await old.run(0).resolve();
  expect(breaker.state).toBe('half-open');
  await old.run(1).reject();
  expect(breaker.state).toBe('half-open');
  await breaker.execute(() => 'probe');
  await old.run(2).reject();
  expect(breaker.state).toBe('closed');
});

test('half-open admits one trial at a time, and the next as soon as that one is cancelled', async ({ clock }) => {
  const breaker = circuitBreaker({ consecutiveFailures: 1, breakMs: 100, clock });
  await errorOf(breaker.execute(fail));
  await clock.advance(100);
  const { signal, abort } = caller();
  track(breaker.execute(hang, { signal }));
  await expect(breaker.execute(() => 'second')).rejects.toBeInstanceOf(CircuitOpenError);
  abort();
  expect(await breaker.execute(() => 'third')).toBe('third');
});

test.for([0, 1, 499, 999])(
  'a failure at %i ms counts for 0.9 of the window, and not past it',
  async (at, { clock }) => {
    const make = () => circuitBreaker({ failureRate: 1, minimumCalls: 2, windowMs: 10_000, clock });
    const [within, beyond] = [make(), make()];
    await clock.advance(at);
    await errorOf(within.execute(fail));
    await errorOf(beyond.execute(fail));
    await clock.advance(9_000);
    await errorOf(within.execute(fail));
    await clock.advance(1_000);
    await errorOf(beyond.execute(fail));
    expect([within.state, beyond.state]).toEqual(['open', 'closed']);
  },
);

test('overlapping misses on one key share one run', async ({ clock }) => {
  const policy = cache({ ttlMs: 100, clock });
  const work = manual();
  const calls = [policy.execute(work, { key: 'k' }), policy.execute(work, { key: 'k' })];
  await work.run(0).resolve('shared');
  expect(work.runs).toHaveLength(1);
  expect(await Promise.all(calls)).toEqual(['shared', 'shared']);
});

test('a caller who aborts work that ignores its signal settles at once', async ({ clock }) => {
  const { signal, abort } = caller();
  const call = track(retry({ clock }).execute(hang, { signal }));
  abort();
  await flush();
  expect(call.error).toBe(reason);
});

test('a null result is not cached', async ({ clock }) => {
  const policy = cache({ ttlMs: 100, clock });
  const work = script(null, 'found');
  expect(await policy.execute(work, { key: 'k' })).toBeNull();
  expect(await policy.execute(work, { key: 'k' })).toBe('found');
});

test('work that fails after it was cancelled is no fault, and its error passes outward', async ({ clock }) => {
  const policy = wrap(
    timeout({ ms: 10, strategy: 'optimistic', clock }),
    fallback({ value: 'substitute' }),
    retry({ delay: 0, clock }),
    circuitBreaker({ consecutiveFailures: 1, clock }),
  );
  const events = eventsOf(policy);
  const work = manual();
  const call = track(policy.execute(work));
  await clock.advance(10);
  await work.run(0).reject();
  expect(call.error).toBe(boom);
  expect(typesOf(events)).toEqual(['timeout']);
});

test('work that succeeds after it was cancelled is no success, and its value passes outward', async ({ clock }) => {
  const breaker = circuitBreaker({ consecutiveFailures: 2, clock });
  await errorOf(breaker.execute(fail));
  const work = manual();
  const call = track(wrap(timeout({ ms: 10, strategy: 'optimistic', clock }), breaker).execute(work));
  await clock.advance(10);
  await work.run(0).resolve('late');
  expect(call.value).toBe('late');
  await errorOf(breaker.execute(fail));
  expect(breaker.state).toBe('open');
});

test('a pessimistic timeout walks away at once on an outer cancellation', async ({ clock }) => {
  const policy = wrap(timeout({ name: 'outer', ms: 10, strategy: 'optimistic', clock }), timeout({ ms: 500, clock }));
  const call = track(policy.execute(hang));
  await clock.advance(10);
  expect(call.error).toMatchObject({ name: 'TimeoutError', policy: 'outer' });
  expect(clock.pendingTimers).toBe(0);
});

test('a hedge with a winner does not wait for the losers', async ({ clock }) => {
  const work = manual();
  const call = track(hedge({ delayMs: 10, clock }).execute(work));
  await clock.advance(10);
  await work.run(1).resolve('second');
  expect(call.value).toBe('second');
});

test('isolate fires onBreak only if calls were being admitted', async ({ clock }) => {
  const breaker = circuitBreaker({ consecutiveFailures: 1, clock });
  await errorOf(breaker.execute(fail));
  const events = eventsOf(breaker);
  breaker.isolate();
  breaker.isolate();
  expect(events).toEqual([]);
  breaker.reset();
  breaker.isolate();
  expect(typesOf(events)).toEqual(['reset', 'break']);
});

test('a call in flight across a reset of a closed breaker counts afresh', async ({ clock }) => {
  const breaker = circuitBreaker({ consecutiveFailures: 2, clock });
  const work = manual();
  track(breaker.execute(work));
  await errorOf(breaker.execute(fail));
  breaker.reset();
  await work.run(0).reject();
  expect(breaker.state).toBe('closed');
  await errorOf(breaker.execute(fail));
  expect(breaker.state).toBe('open');
});

test('a value that reaches the cache after cancellation is not stored', async ({ clock }) => {
  const policy = cache({ ttlMs: 100, clock });
  const work = manual();
  const { signal, abort } = caller();
  track(policy.execute(work, { key: 'k', signal }));
  abort();
  await work.run(0).resolve('partial');
  expect(await policy.execute(() => 'whole', { key: 'k' })).toBe('whole');
});
