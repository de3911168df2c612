import { expect, vi } from 'vitest';
import { heard, outcomesOf, test } from '../../test/support/commands.js';
import { collect, errorOf, fail, flush, hang, manual, source, takes, track } from '../../test/support/core.js';
import { OverloadError, timeout } from '../index.js';
import { command } from './index.js';

test('new calls are refused without a fallback, even by a command defined later', async ({ registry }) => {
  const [fallback, events] = [vi.fn(), heard(registry, 'shutdown')];
  const a = command({ name: 'a', registry, run: () => 1, fallback });
  expect(await registry.shutdown()).toEqual({ cancelled: 0 });
  expect(await errorOf(a())).toBeInstanceOf(OverloadError);
  expect(await errorOf(collect(command({ name: 'b', registry, stream: () => source(1) })()))).toBeInstanceOf(
    OverloadError,
  );
  expect(fallback).not.toHaveBeenCalled();
  await registry.shutdown();
  expect(events).toEqual([{ type: 'shutdown' }]);
});

test('running and queued calls end, and it resolves with the last of them', async ({ registry, clock }) => {
  const a = command({ name: 'a', registry, run: takes(clock, 100), pool: { maxConcurrent: 1 } });
  const calls = Promise.all([a(), a()]);
  const done = track(registry.shutdown({ graceMs: 5_000 }));
  await clock.advance(199);
  expect(done.settled).toBe(false);
  await clock.advance(1);
  expect([await calls, done.value, clock.pendingTimers]).toEqual([['done', 'done'], { cancelled: 0 }, 0]);
});

test('after the grace time it cancels work, waits, fallbacks and streams', async ({ registry, clock }) => {
  const run = manual();
  const slow = command({
    name: 'slow',
    registry,
    run,
    timeoutMs: 60_000,
    pool: { maxConcurrent: 1 },
    fallback: () => 0,
  });
  const items = command({ name: 'items', registry, stream: () => source(1, 2) })();
  await items.next();
  const calls = [
    slow(),
    slow(),
    command({ name: 'waiting', registry, run: fail, retry: { delay: 9_000 } })(),
    command({ name: 'rescuing', registry, run: fail, fallback: hang })(),
  ].map(track);
  const done = track(registry.shutdown({ graceMs: 300 }));
  await clock.advance(299);
  expect(calls.filter(({ settled }) => settled)).toEqual([]);
  await clock.advance(1);
  expect(done.value).toEqual({ cancelled: 5 });
  for (const error of [...calls.map((call) => call.error), run.run(0).signal.reason, await errorOf(items.next())])
    expect(error).toMatchObject({ name: 'AbortError', message: 'The registry has shut down' });
  expect([run.runs.length, outcomesOf(registry, 'slow'), clock.pendingTimers]).toEqual([1, { cancelled: 2 }, 0]);
});

test('no queued call starts in a slot that the cancellation frees', async ({ registry, clock }) => {
  const run = vi.fn(takes(clock, 900));
  const a = command({ name: 'a', registry, run, pool: { maxConcurrent: 1 } });
  for (let call = 0; call < 3; call++) track(a());
  expect(await registry.shutdown({ graceMs: 0 })).toEqual({ cancelled: 3 });
  await flush();
  expect(run).toHaveBeenCalledTimes(1);
});

test('a second shutdown can shorten the grace time, but not lengthen it', async ({ registry, clock }) => {
  track(command({ name: 'a', registry, run: hang, timeoutMs: Infinity })());
  const all = track(Promise.all([5_000, 100, 9_000].map((graceMs) => registry.shutdown({ graceMs }))));
  await clock.advance(99);
  expect(all.settled).toBe(false);
  await clock.advance(1);
  expect([all.value, clock.pendingTimers]).toEqual([Array(3).fill({ cancelled: 1 }), 0]);
});

test('it stops the alerts, and leaves watched policies alone', async ({ registry, clock }) => {
  registry.configure({ alerts: { open: { when: 'circuitOpen' } } });
  const policy = registry.watch(timeout({ ms: Infinity, clock }));
  const call = track(policy.execute(hang));
  expect(await registry.shutdown()).toEqual({ cancelled: 0 });
  expect([call.settled, await policy.execute(() => 1), clock.pendingTimers]).toEqual([false, 1, 0]);
});

test('a bad option is refused, and nothing shuts down', async ({ registry }) => {
  await expect(registry.shutdown({ graceMs: -1 })).rejects.toThrow('graceMs must be a number, 0 or more; got -1');
  expect(registry.health().ready).toBe(true);
});
