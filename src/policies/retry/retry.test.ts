import { describe, expect, vi } from 'vitest';
import {
  boom,
  caller,
  errorOf,
  eventsOf,
  fail,
  failed,
  fixRandom,
  flush,
  manual,
  reason,
  script,
  takes,
  test,
  timed,
  track,
  warnings,
} from '../../../test/support/core.js';
import {
  BulkheadFullError,
  CircuitOpenError,
  handle,
  handleResult,
  RateLimitError,
  retry,
  TimeoutError,
  timeout,
  wrap,
} from '../../index.js';

describe('attempts', () => {
  test('a success is not repeated, and raises no event', async ({ clock }) => {
    const policy = retry({ clock });
    const events = eventsOf(policy);
    const work = script('done');
    expect(await policy.execute(work)).toBe('done');
    expect(work).toHaveBeenCalledTimes(1);
    expect(events).toEqual([]);
  });

  test.for([0, 1, 5])('%i retries allow one attempt more', async (retries) => {
    const work = script(boom);
    await expect(retry({ retries, delay: 0 }).execute(work)).rejects.toBe(boom);
    expect(work).toHaveBeenCalledTimes(retries + 1);
  });

  test('the last error stands', async () => {
    const last = new Error('last');
    await expect(retry({ retries: 1, delay: 0 }).execute(script(boom, last))).rejects.toBe(last);
  });

  test('a handled result is returned when the retries run out', async () => {
    const policy = retry({ retries: 1, delay: 0, handle: handleResult(503).orResult(429) });
    expect(await policy.execute(script(503, 429, 200))).toBe(429);
  });

  test('an error that is not handled ends the call', async () => {
    const work = script(new RangeError(), boom, 'unreached');
    await expect(retry({ delay: 0, handle: handle(RangeError) }).execute(work)).rejects.toBe(boom);
  });

  test('by default an open circuit is not retried, and other refusals are', async () => {
    const open = new CircuitOpenError();
    const work = script(new BulkheadFullError(), new RateLimitError(), new TimeoutError(), open, 'unreached');
    await expect(retry({ retries: 9, delay: 0 }).execute(work)).rejects.toBe(open);
    expect(await retry({ delay: 0, handle: handle() }).execute(script(open, 'done'))).toBe('done');
  });

  test('attempt counts the starts of the work over nested retries', async () => {
    const attempts: number[] = [];
    const once = retry({ retries: 1, delay: 0 });
    await errorOf(wrap(once, once).execute(({ attempt }) => attempts.push(attempt) && fail()));
    expect(attempts).toEqual([1, 2, 3, 4]);
  });

  test('endless retries of work that throws at once neither overflow the stack nor starve timers', async () => {
    let timerRan = false;
    setTimeout(() => {
      timerRan = true;
    });
    const call = retry({ retries: Infinity, delay: 0 }).execute(({ attempt }) => {
      if (attempt > 1e6) return 'starved';
      return attempt >= 20_000 && timerRan ? 'done' : fail();
    });
    expect(await call).toBe('done');
  });

  test('a long run of retries without a wait keeps to virtual time', async ({ clock }) => {
    const work = timed(clock, takes(clock, 10, boom));
    const call = track(retry({ retries: 39, delay: 0, clock }).execute(work));
    await clock.advance(400);
    expect(work.startedAt).toEqual(Array.from({ length: 40 }, (_, run) => run * 10));
    expect(call.error).toBe(boom);
  });
});

describe('delay', () => {
  test.for([
    ['a number', { retries: 2, delay: 100 }, [0, 100, 200]],
    ['a list, which sets the retries', { delay: [10, 20, 30, 40] }, [0, 10, 30, 60, 100]],
    ['a short list, whose last entry repeats', { retries: 4, delay: [5, 10, 20] }, [0, 5, 15, 35, 55]],
    ['a long list', { retries: 1, delay: [10, 20] }, [0, 10]],
    ['an empty list', { delay: [] }, [0]],
    ['an empty list with retries', { retries: 1, delay: [] }, [0, 0]],
    ['nothing: three retries, doubling from 100 ms with full jitter', {}, [0, 50, 150, 350]],
  ] as const)('may be %s', async ([, options, times], { clock }) => {
    fixRandom(clock, 0.5);
    const work = timed(clock, fail);
    track(retry({ ...options, clock }).execute(work));
    await clock.runAll();
    expect(work.startedAt).toEqual(times);
    expect(clock.now()).toBe(times.at(-1));
  });

  test('runs from the end of the attempt', async ({ clock }) => {
    const work = timed(clock, takes(clock, 30, boom));
    track(retry({ retries: 1, delay: 100, clock }).execute(work));
    await clock.runAll();
    expect(work.startedAt).toEqual([0, 130]);
  });

  test('as a function sees the attempt, outcome and data, and is not asked after the last', async ({ clock }) => {
    const delay = vi.fn(({ attempt }: { attempt: number }) => attempt * 7);
    const work = timed(clock, fail);
    track(retry({ retries: 2, delay, clock }).execute(work, { data: 'd' }));
    await clock.runAll();
    expect(work.startedAt).toEqual([0, 7, 21]);
    expect(delay.mock.calls).toEqual([1, 2].map((attempt) => [{ attempt, outcome: failed(boom), data: 'd' }]));
  });

  test.for([-1, NaN, undefined, '5'])('as a function may not give %s', async (ms) => {
    const call = retry({ delay: () => ms as number }).execute(fail);
    await expect(call).rejects.toThrow(/^retry: the result of delay must be a number, 0 or more; got /);
  });

  test('ends when the caller aborts, and no attempt follows', async ({ clock }) => {
    const { signal, abort } = caller();
    const work = script(boom);
    const call = track(retry({ delay: 100, clock }).execute(work, { signal }));
    await clock.advance(99);
    abort();
    await flush();
    expect(call.error).toBe(reason);
    expect(clock.pendingTimers).toBe(0);
    expect(work).toHaveBeenCalledTimes(1);
  });

  test.for([0, 100])('of %i ms is not followed by an attempt if onRetry aborts', async (delay, { clock }) => {
    const { signal, abort } = caller();
    const work = script(boom);
    await expect(retry({ delay, onRetry: abort, clock }).execute(work, { signal })).rejects.toBe(reason);
    expect(clock.pendingTimers).toBe(0);
    await flush();
    expect(work).toHaveBeenCalledTimes(1);
  });
});

describe('fitDeadline', () => {
  test.for([
    [69, true, 99],
    [70, true, undefined],
    [70, false, undefined],
  ] as const)('with 70 ms left and a wait of %i ms, set to %s', async ([delay, fitDeadline, retriedAt], { clock }) => {
    const onGiveUp = vi.fn();
    const work = timed(clock, takes(clock, 30, boom));
    const policy = wrap(timeout({ ms: 100, clock }), retry({ delay, fitDeadline, onGiveUp, clock }));
    const call = track(policy.execute(work));
    await clock.runAll();
    const gaveUp = fitDeadline && !retriedAt;
    expect(work.startedAt[1]).toBe(retriedAt);
    expect(call.error).toEqual(gaveUp ? boom : expect.any(TimeoutError));
    expect(onGiveUp.mock.calls.map(([event]) => event.reason)).toEqual(gaveUp ? ['deadline'] : []);
  });

  test('takes no account of a timeout inside', async ({ clock }) => {
    const policy = wrap(retry({ delay: 500, fitDeadline: true, clock }), timeout({ ms: 10, clock }));
    const call = track(policy.execute(script(boom, 'done')));
    await clock.advance(500);
    expect(call.value).toBe('done');
  });
});

describe('beforeRetry', () => {
  test('is awaited before the wait begins', async ({ clock }) => {
    const beforeRetry = vi.fn(() => clock.sleep(30));
    const work = timed(clock, fail);
    track(retry({ retries: 1, delay: 100, beforeRetry, clock }).execute(work, { data: 'd' }));
    await clock.runAll();
    expect(work.startedAt).toEqual([0, 130]);
    expect(beforeRetry.mock.calls).toEqual([
      [{ attempt: 1, outcome: failed(boom), data: 'd', delayMs: 100, signal: expect.any(AbortSignal) }],
    ]);
  });

  test.for([fail, async () => fail()])('ends the call with its own error (%#)', async (beforeRetry) => {
    const work = script(new Error('first'));
    await expect(retry({ delay: 0, beforeRetry }).execute(work)).rejects.toBe(boom);
    expect(work).toHaveBeenCalledTimes(1);
  });

  test('is told of a cancellation, and not waited for', async ({ clock }) => {
    const hook = manual();
    const work = script(boom);
    const policy = wrap(
      timeout({ ms: 10, strategy: 'optimistic', clock }),
      retry({ delay: 5, beforeRetry: hook as never, clock }),
    );
    const call = track(policy.execute(work));
    await clock.advance(10);
    expect(call.error).toBeInstanceOf(TimeoutError);
    expect(hook.run(0).signal.reason).toBe(call.error);
    await hook.run(0).resolve();
    expect(clock.pendingTimers).toBe(0);
    expect(work).toHaveBeenCalledTimes(1);
  });

  test('does not run once the call is cancelled', async () => {
    const { signal, abort } = caller();
    const beforeRetry = vi.fn();
    await errorOf(retry({ delay: 0, onRetry: abort, beforeRetry }).execute(fail, { signal }));
    expect(beforeRetry).not.toHaveBeenCalled();
  });
});

describe('discard', () => {
  test('gets each replaced value, and neither errors nor the value that stands', async () => {
    const discard = vi.fn();
    const policy = retry({ retries: 4, delay: 0, handle: () => true, discard });
    expect(await policy.execute(script('a', boom, undefined, 'b', 'c'))).toBe('c');
    expect(discard.mock.calls).toEqual([['a'], ['b']]);
  });

  test('comes after beforeRetry, which may still read the value', async () => {
    const order: string[] = [];
    const beforeRetry = () => flush().then(() => order.push('beforeRetry'));
    const discard = () => order.push('discard');
    await retry({ delay: 0, handle: handleResult(503), beforeRetry, discard }).execute(script(503, 200));
    expect(order).toEqual(['beforeRetry', 'discard']);
  });

  test.for(['beforeRetry', 'delay'])('gets a value that is lost because %s threw', async (option) => {
    const discard = vi.fn();
    await errorOf(retry({ handle: handleResult(503), discard, [option]: fail }).execute(() => 503));
    expect(discard.mock.calls).toEqual([[503]]);
  });

  test('that throws is a warning', async () => {
    const seen = warnings();
    expect(await retry({ delay: 0, handle: handleResult(503), discard: fail }).execute(script(503, 200))).toBe(200);
    expect(seen).toMatchObject([{ cause: boom }]);
  });
});

test('events tell of each retry and of giving up', async ({ clock }) => {
  const [onRetry, onGiveUp] = [vi.fn(), vi.fn()];
  const policy = retry({ name: 'db', delay: [10, 20], onRetry, onGiveUp, clock });
  const events = eventsOf(policy);
  track(policy.execute(fail, { data: 'd' }));
  await clock.runAll();
  const common = { name: 'db', outcome: failed(boom), data: 'd' };
  expect(events).toEqual([
    { type: 'retry', attempt: 1, delayMs: 10, ...common },
    { type: 'retry', attempt: 2, delayMs: 20, ...common },
    { type: 'giveUp', attempt: 3, reason: 'retries', ...common },
  ]);
  expect(onRetry.mock.calls.flat()).toEqual(events.slice(0, 2));
  expect(onGiveUp.mock.calls.flat()).toEqual(events.slice(2));
});

test('an update reaches a call that is between attempts', async ({ clock }) => {
  const policy = retry({ retries: Infinity, delay: 10, clock });
  const work = timed(clock, fail);
  track(policy.execute(work));
  policy.update({ retries: 2, delay: 50 });
  await clock.runAll();
  expect(work.startedAt).toEqual([0, 10, 60]);
});
