import { describe, expect, vi } from 'vitest';
import { boom, caller, eventsOf, hang, manual, reason, script, takes, test, track } from '../../test/support/core.js';
import { type Context, circuitBreaker, fallback, type Policy, TimeoutError, timeout, wrap } from '../index.js';

describe('pessimistic', () => {
  test('rejects and aborts the signal exactly at the deadline', async ({ clock }) => {
    const work = manual();
    const onTimeout = vi.fn();
    const call = track(timeout({ name: 'db', ms: 100, onTimeout, clock }).execute(work, { data: 'd' }));
    await clock.advance(99);
    expect([call.settled, work.run(0).signal.aborted]).toEqual([false, false]);
    await clock.advance(1);
    expect(call.error).toBeInstanceOf(TimeoutError);
    expect(call.error).toMatchObject({ policy: 'db', message: '"db" timed out after 100 ms' });
    expect(work.run(0).signal.reason).toBe(call.error);
    expect(onTimeout.mock.calls).toEqual([[{ type: 'timeout', name: 'db', ms: 100, data: 'd' }]]);
  });

  test('a signal first read after the deadline is already aborted', async ({ clock }) => {
    let context: Context | undefined;
    const call = track(
      timeout({ ms: 10, clock }).execute((given) => {
        context = given;
        return hang();
      }),
    );
    await clock.advance(10);
    expect(context?.signal.reason).toBe(call.error);
  });

  test('only the call that timed out has its signal aborted', async ({ clock }) => {
    const policy = timeout({ ms: 100, clock });
    const { signal } = caller();
    const work = manual();
    track(policy.execute(work, { signal }));
    await clock.advance(1);
    track(policy.execute(work, { signal }));
    await clock.advance(99);
    expect([work.run(0).signal.aborted, work.run(1).signal.aborted, signal.aborted]).toEqual([true, false, false]);
  });

  test('discard gets a late value, and neither a timely one nor a late error', async ({ clock }) => {
    const discard = vi.fn();
    const policy = timeout({ ms: 100, discard, clock });
    const work = manual();
    for (let call = 0; call < 3; call++) track(policy.execute(work));
    await work.run(0).resolve('timely');
    await clock.advance(100);
    await work.run(1).reject();
    await work.run(2).resolve('late');
    expect(discard.mock.calls).toEqual([['late']]);
  });

  test('discard gets a value that arrives after the caller aborted', async ({ clock }) => {
    const discard = vi.fn();
    const { signal, abort } = caller();
    const work = manual();
    track(timeout({ ms: 100, discard, clock }).execute(work, { signal }));
    abort();
    await work.run(0).resolve('late');
    expect(discard.mock.calls).toEqual([['late']]);
  });

  test('work that fails after its timeout sets off one fallback', async ({ clock }) => {
    const run = script('substitute');
    const work = manual();
    const call = track(wrap(fallback({ run }), timeout({ ms: 10, clock })).execute(work));
    await clock.advance(10);
    await work.run(0).reject();
    expect(call.value).toBe('substitute');
    expect(run).toHaveBeenCalledTimes(1);
  });
});

describe('optimistic', () => {
  const named = (name: string): Error => Object.assign(new Error('stopped'), { name });

  test('work that heeds its signal times out at the deadline', async ({ clock }) => {
    const call = track(timeout({ ms: 100, strategy: 'optimistic', clock }).execute(takes(clock, 500)));
    await clock.advance(99);
    expect(call.settled).toBe(false);
    await clock.advance(1);
    expect(call.error).toBeInstanceOf(TimeoutError);
  });

  test('it waits for the work, and passes a late value or error on', async ({ clock }) => {
    const discard = vi.fn();
    const policy = timeout({ ms: 100, strategy: 'optimistic', discard, clock });
    const work = manual();
    const calls = [1, 2, 3].map(() => track(policy.execute(work)));
    await clock.advance(5_000);
    expect(work.run(0).signal.aborted).toBe(true);
    await work.run(0).resolve('late');
    await work.run(1).reject();
    await work.run(2).reject(null);
    expect(calls).toMatchObject([{ value: 'late' }, { error: boom }, { error: null }]);
    expect(discard).not.toHaveBeenCalled();
  });

  test.for(['AbortError', 'CanceledError'])('%s is a timeout only after the deadline', async (name, { clock }) => {
    const policy = timeout({ ms: 100, strategy: 'optimistic', clock });
    const work = manual();
    const [early, late] = [track(policy.execute(work)), track(policy.execute(work))];
    const error = named(name);
    await work.run(0).reject(error);
    await clock.advance(100);
    await work.run(1).reject(error);
    expect(early.error).toBe(error);
    expect(late.error).toBeInstanceOf(TimeoutError);
  });
});

describe.for(['pessimistic', 'optimistic'] as const)('either strategy: %s', (strategy) => {
  test('work that ends in time leaves no timer and an unaborted signal', async ({ clock }) => {
    const work = manual();
    const call = track(timeout({ ms: 100, strategy, clock }).execute(work));
    await clock.advance(99);
    await work.run(0).resolve('done');
    expect([call.value, clock.pendingTimers, work.run(0).signal.aborted]).toEqual(['done', 0, false]);
  });

  test('an abort by the caller is its own reason, with no event and nothing counted', async ({ clock }) => {
    const policy = wrap(circuitBreaker({ consecutiveFailures: 1, clock }), timeout({ ms: 100, strategy, clock }));
    const events = eventsOf(policy);
    const { signal, abort } = caller();
    const work = manual();
    const call = policy.execute(work, { signal });
    abort();
    await expect(call).rejects.toBe(reason);
    expect(work.run(0).signal.reason).toBe(reason);
    expect(clock.pendingTimers).toBe(0);
    await work.run(0).reject(reason);
    expect(events).toEqual([]);
  });

  test('it is a fault to the policies outside, and not to those inside', async ({ clock }) => {
    const [outer, inner] = [1, 2].map(() => circuitBreaker({ consecutiveFailures: 1, clock }));
    track(wrap(outer as Policy, timeout({ ms: 10, strategy, clock }), inner as Policy).execute(takes(clock, 50)));
    await clock.advance(10);
    expect([outer?.state, inner?.state]).toEqual(['open', 'closed']);
  });
});

test('remainingMs counts down to the nearest deadline, and is 0 after it', async ({ clock }) => {
  const work = manual();
  track(wrap(timeout({ ms: 100, clock }), timeout({ ms: 500, clock })).execute(work));
  track(wrap(timeout({ ms: 500, clock }), timeout({ ms: 200, clock })).execute(work));
  track(wrap().execute(work));
  const remaining = () => work.runs.map((run) => run.context.remainingMs);
  await clock.advance(30);
  expect(remaining()).toEqual([70, 170, Infinity]);
  await clock.advance(80);
  expect(remaining()).toEqual([0, 90, Infinity]);
});

test('Infinity is no limit', async ({ clock }) => {
  const work = manual();
  const call = track(timeout({ ms: Infinity, clock }).execute(work));
  await clock.runAll();
  expect([call.settled, work.run(0).context.remainingMs]).toEqual([false, Infinity]);
});

test('an update applies to later calls, and running ones keep their deadline', async ({ clock }) => {
  const policy = timeout({ ms: 100, clock });
  const before = track(policy.execute(hang));
  policy.update({ ms: 10 });
  const after = track(policy.execute(hang));
  await clock.advance(10);
  expect([before.settled, after.settled]).toEqual([false, true]);
  await clock.advance(90);
  expect(before.error).toMatchObject({ message: '"timeout" timed out after 100 ms' });
});
