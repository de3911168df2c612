import { describe, expect, vi } from 'vitest';
import {
  caller,
  errorOf,
  eventsOf,
  fail,
  flush,
  hang,
  manual,
  reason,
  takes,
  test,
  timed,
  track,
  typesOf,
} from '../../../test/support/core.js';
import { BulkheadFullError, bulkhead, type Context, type Policy, timeout, wrap } from '../../index.js';

const counts = ({ running, queued, abandoned }: ReturnType<typeof bulkhead>) => [running, queued, abandoned];

describe('slots', () => {
  test('a call beyond maxConcurrent is refused, as there is no queue by default', async () => {
    const onReject = vi.fn();
    const policy = bulkhead({ name: 'db', maxConcurrent: 2, onReject });
    const work = manual();
    track(policy.execute(work));
    track(policy.execute(work));
    const error = await errorOf(policy.execute(work, { data: 'd' }));
    expect(error).toBeInstanceOf(BulkheadFullError);
    expect(error).toMatchObject({ policy: 'db', message: '"db" is full, with maxConcurrent 2 and maxQueue 0' });
    expect(onReject.mock.calls).toEqual([[{ type: 'reject', name: 'db', code: 'SEAWALL_BULKHEAD_FULL', data: 'd' }]]);
    expect([work.runs.length, ...counts(policy)]).toEqual([2, 2, 0, 0]);
  });

  test.for([() => 'done', async () => 'done', fail, async () => fail()])('any ending frees one (%#)', async (work) => {
    const policy = bulkhead({ maxConcurrent: 1 });
    const call = track(policy.execute(work));
    await flush();
    expect([call.settled, policy.running]).toEqual([true, 0]);
  });

  test('Infinity is no limit', () => {
    const policy = bulkhead({ maxConcurrent: Infinity });
    for (let call = 0; call < 1_000; call++) track(policy.execute(hang));
    expect(policy.running).toBe(1_000);
  });

  test('timed-out work keeps its slot inside the timeout, and loses it outside', async ({ clock }) => {
    const [outer, inner] = [bulkhead({ maxConcurrent: 1, clock }), bulkhead({ maxConcurrent: 1, clock })];
    const work = manual();
    track(wrap(outer, timeout({ ms: 10, clock }), inner).execute(work));
    await clock.advance(10);
    expect([counts(outer), counts(inner)]).toEqual([
      [0, 0, 0],
      [1, 0, 1],
    ]);
    await work.run(0).resolve();
    expect(counts(inner)).toEqual([0, 0, 0]);
  });
});

describe('queue', () => {
  test('holds maxQueue calls besides those running, and tells of each', async () => {
    const onQueue = vi.fn();
    const policy = bulkhead({ maxConcurrent: 1, maxQueue: 2, onQueue });
    const calls = [0, 1, 2, 3].map((data) => track(policy.execute(hang, { data })));
    await flush();
    expect(calls.map((call) => call.settled)).toEqual([false, false, false, true]);
    expect(counts(policy)).toEqual([1, 2, 0]);
    expect(onQueue.mock.calls.flat()).toEqual(
      [1, 2].map((n) => ({ type: 'queue', name: 'bulkhead', queued: n, data: n })),
    );
  });

  test('is left by priority, then in order of arrival', async () => {
    const policy = bulkhead({ maxConcurrent: 1, maxQueue: 9 });
    const priorities = ['low', 'low', 'normal', undefined, 'normal', 'high', 'critical', 'high'] as const;
    const order: number[] = [];
    await Promise.all(priorities.map((priority, index) => policy.execute(async () => order.push(index), { priority })));
    expect(order).toEqual([0, 6, 5, 7, 2, 3, 4, 1]);
  });

  test('cannot be jumped by a call made just as a slot is freed', async () => {
    const policy = bulkhead({ maxConcurrent: 1, maxQueue: 2 });
    const order: string[] = [];
    const first = policy.execute(flush).then(() => policy.execute(() => order.push('newcomer')));
    await Promise.all([first, policy.execute(() => order.push('waiter'))]);
    expect(order).toEqual(['waiter', 'newcomer']);
  });

  test('of 50,000 synchronous calls drains without overflowing the stack', async () => {
    const policy = bulkhead({ maxConcurrent: 1, maxQueue: Infinity });
    track(policy.execute(flush));
    const values = await Promise.all(Array.from({ length: 50_000 }, (_, index) => policy.execute(() => index)));
    expect([values.at(-1), ...counts(policy)]).toEqual([49_999, 0, 0, 0]);
  });

  test('is left at once by a caller who aborts', async ({ clock }) => {
    const policy = bulkhead({ maxConcurrent: 1, maxQueue: 1, queueTimeoutMs: 100, clock });
    const { signal, abort } = caller();
    const work = manual();
    track(policy.execute(work));
    const call = policy.execute(work, { signal });
    abort();
    expect([clock.pendingTimers, ...counts(policy)]).toEqual([0, 1, 0, 0]);
    await expect(call).rejects.toBe(reason);
    await work.run(0).resolve();
    expect(work.runs).toHaveLength(1);
  });

  test('a caller who aborts just after being given a slot passes it on', async () => {
    const policy = bulkhead({ maxConcurrent: 1, maxQueue: 2 });
    const { signal, abort } = caller();
    const work = manual();
    track(policy.execute(hang));
    track(policy.execute(work, { signal, data: 'aborted' }));
    track(policy.execute(work, { data: 'next' }));
    policy.update({ maxConcurrent: 2 });
    abort();
    await flush();
    expect(work.runs.map((run) => run.context.data)).toEqual(['next']);
    expect(counts(policy)).toEqual([2, 0, 0]);
  });
});

describe('queueTimeoutMs', () => {
  test('refuses a waiting call exactly when it runs out', async ({ clock }) => {
    const policy = bulkhead({ maxConcurrent: 1, maxQueue: 1, queueTimeoutMs: 200, clock });
    const events = eventsOf(policy);
    track(policy.execute(hang));
    const call = track(policy.execute(fail));
    await clock.advance(199);
    expect(call.settled).toBe(false);
    await clock.advance(1);
    expect(call.error).toMatchObject({ name: 'BulkheadFullError', message: '"bulkhead" had no free slot for 200 ms' });
    expect(counts(policy)).toEqual([1, 0, 0]);
    expect(typesOf(events)).toEqual(['queue', 'reject']);
  });

  test('does not limit the work', async ({ clock }) => {
    const policy = bulkhead({ maxConcurrent: 1, maxQueue: 1, queueTimeoutMs: 200, clock });
    track(policy.execute(takes(clock, 199)));
    track(policy.execute(hang));
    await clock.advance(199);
    expect([clock.pendingTimers, ...counts(policy)]).toEqual([0, 1, 0, 0]);
  });

  test('as a function is given the time that the call has left', async ({ clock }) => {
    const policy = bulkhead({ maxConcurrent: 1, maxQueue: 1, queueTimeoutMs: (left) => left / 2, clock });
    track(policy.execute(hang));
    const call = track(wrap(timeout({ ms: 100, clock }), policy).execute(fail));
    await clock.runAll();
    expect([clock.now(), call.error]).toEqual([50, expect.any(BulkheadFullError)]);
  });

  test('as a function that gives no duration fails that call', async () => {
    const policy = bulkhead({ maxConcurrent: 1, maxQueue: 1, queueTimeoutMs: () => NaN });
    track(policy.execute(hang));
    await expect(policy.execute(fail)).rejects.toThrow('the result of queueTimeoutMs must be a number, 0 or more');
    expect(counts(policy)).toEqual([1, 0, 0]);
  });
});

describe('reclaimMs', () => {
  function abandon(policy: Policy, work: (context: Context) => unknown = hang): void {
    const { signal, abort } = caller();
    track(policy.execute(work, { signal }));
    abort();
  }

  test.for([
    [500, 500],
    [undefined, 60_000],
  ])(
    'of %s frees a slot %i ms after its call was cancelled, without a timer',
    async ([reclaimMs, ms = 0], { clock }) => {
      const onReclaim = vi.fn();
      const policy = bulkhead({ maxConcurrent: 1, reclaimMs, onReclaim, clock });
      track(wrap(timeout({ ms: 70, clock }), policy).execute(hang));
      await clock.advance(70 + ms - 1);
      expect([clock.pendingTimers, ...counts(policy)]).toEqual([0, 1, 0, 1]);
      await clock.advance(1);
      expect([policy.abandoned, policy.running]).toEqual([0, 0]);
      expect(onReclaim.mock.calls).toEqual([[{ type: 'reclaim', name: 'bulkhead' }]]);
    },
  );

  test('starts waiting calls as each slot comes back', async ({ clock }) => {
    const policy = bulkhead({ maxConcurrent: 2, maxQueue: 2, reclaimMs: 100, clock });
    abandon(policy);
    await clock.advance(30);
    abandon(policy);
    const work = timed(clock, hang);
    track(policy.execute(work));
    track(policy.execute(work));
    await clock.runAll();
    expect(work.startedAt).toEqual([100, 130]);
  });

  test('holds a timer only while a call waits', ({ clock }) => {
    const policy = bulkhead({ maxConcurrent: 1, maxQueue: 1, clock });
    abandon(policy);
    const { signal, abort } = caller();
    track(policy.execute(hang, { signal }));
    expect(clock.pendingTimers).toBe(1);
    abort();
    expect(clock.pendingTimers).toBe(0);
  });

  test('work that ends after losing its slot frees nobody else’s', async ({ clock }) => {
    const policy = bulkhead({ maxConcurrent: 1, reclaimMs: 100, clock });
    const work = manual();
    abandon(policy, work);
    await clock.advance(100);
    track(policy.execute(work));
    await work.run(0).resolve();
    expect(counts(policy)).toEqual([1, 0, 0]);
  });

  test('never takes the slot of a call that was not cancelled', async ({ clock }) => {
    const policy = bulkhead({ maxConcurrent: 1, reclaimMs: 100, clock });
    track(policy.execute(hang));
    await clock.advance(1e6);
    expect(policy.running).toBe(1);
  });

  test('an update applies to work already abandoned', async ({ clock }) => {
    const policy = bulkhead({ maxConcurrent: 1, maxQueue: 1, clock });
    abandon(policy);
    const work = timed(clock);
    track(policy.execute(work));
    policy.update({ reclaimMs: 10 });
    await clock.runAll();
    expect(work.startedAt).toEqual([10]);
  });
});

test('a lower limit starts nothing until there is room, and a higher one starts waiters at once', async () => {
  const policy = bulkhead({ maxConcurrent: 4, maxQueue: 10 });
  const work = manual();
  for (let call = 0; call < 8; call++) track(policy.execute(work));
  policy.update({ maxConcurrent: 2, maxQueue: 0 });
  await work.run(0).resolve();
  await work.run(1).resolve();
  expect([work.runs.length, ...counts(policy)]).toEqual([4, 2, 4, 0]);
  await work.run(2).resolve();
  expect([work.runs.length, ...counts(policy)]).toEqual([5, 2, 3, 0]);
  policy.update({ maxConcurrent: 4 });
  await flush();
  expect([work.runs.length, ...counts(policy)]).toEqual([7, 4, 1, 0]);
});
