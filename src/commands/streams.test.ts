import { firstValueFrom, from, lastValueFrom, map, toArray } from 'rxjs';
import { expect, vi } from 'vitest';
import { outcomesOf, statsOf, test } from '../../test/support/commands.js';
import { boom, collect, errorOf, flush, hang, manual, paced, source, track } from '../../test/support/core.js';
import { TimeoutError } from '../index.js';
import { command } from './index.js';

test('a stream is lazy, gets its arguments, and holds its slot to the end', async ({ registry }) => {
  const items = command({ name: 'a', registry, stream: (_, first: number) => source(first, first + 1) })(5);
  expect(statsOf(registry, 'a').running).toBe(0);
  expect(await items.next()).toEqual({ done: false, value: 5 });
  expect(statsOf(registry, 'a').running).toBe(1);
  expect(await collect(items)).toEqual([6]);
  expect(statsOf(registry, 'a')).toMatchObject({ running: 0, outcomes: { success: 1 } });
});

test('an empty stream is a success', async ({ registry }) => {
  expect(await collect(command({ name: 'a', registry, stream: () => source() })())).toEqual([]);
  expect(outcomesOf(registry, 'a')).toEqual({ success: 1 });
});

test('a fallback answers before the first item, and is never appended after it', async ({ registry }) => {
  const a = command({
    name: 'a',
    registry,
    stream: (_, items: (string | Error)[]) => source(...items),
    fallback: (_, { length }) => source(`spare for ${length}`),
  });
  expect(await collect(a([boom]))).toEqual(['spare for 1']);
  const read: unknown[] = [];
  expect(await errorOf(collect(a(['real', boom]), read))).toBe(boom);
  expect(read).toEqual(['real']);
  expect(outcomesOf(registry, 'a')).toEqual({ failure: 2 });
});

test('the timeouts bound the first item, and idleMs each later one', async ({ registry, clock }) => {
  const a = command({
    name: 'a',
    registry,
    timeoutMs: 100,
    totalTimeoutMs: 150,
    idleMs: 500,
    stream: paced(clock, 40, 499, 499, 501),
  });
  const read: number[] = [];
  const call = track(collect(a(), read));
  await clock.runAll();
  expect(read).toEqual([40, 499, 499]);
  expect(call.error).toBeInstanceOf(TimeoutError);
  expect(statsOf(registry, 'a')).toMatchObject({ outcomes: { timeout: 1 }, latency: { maxMs: 40 } });
});

test('a command with run can be read as a stream of its one answer', async ({ registry }) => {
  const double = command({ name: 'a', registry, run: (_, n: number) => [n, n] });
  expect(await collect(double.stream(2))).toEqual([[2, 2]]);
  expect(outcomesOf(registry, 'a')).toEqual({ success: 1 });
});

test('leaving such a stream cancels the call', async ({ registry }) => {
  const run = manual();
  const items = command({ name: 'a', registry, run }).stream();
  track(items.next());
  await flush();
  await items.return?.();
  expect([run.run(0).signal.aborted, outcomesOf(registry, 'a')]).toEqual([true, { cancelled: 1 }]);
});

test("RxJS's from reads items, errors and single answers", async ({ registry }) => {
  const a = command({ name: 'a', registry, stream: (_, items: (number | Error)[]) => source<number>(...items) });
  expect(
    await lastValueFrom(
      from(a([1, 2])).pipe(
        map((n) => n * 10),
        toArray(),
      ),
    ),
  ).toEqual([10, 20]);
  expect(await errorOf(lastValueFrom(from(a([1, boom]))))).toBe(boom);
  expect(await firstValueFrom(from(command({ name: 'b', registry, run: () => 7 }).stream()))).toBe(7);
});

test('unsubscribing in RxJS closes the source and frees the slot', async ({ registry }) => {
  const closed = vi.fn();
  const a = command({
    name: 'a',
    registry,
    async *stream() {
      try {
        yield 1;
        await hang();
      } finally {
        closed();
      }
    },
  });
  expect(await firstValueFrom(from(a()))).toBe(1);
  await flush();
  expect(closed).toHaveBeenCalledTimes(1);
  expect(statsOf(registry, 'a')).toMatchObject({ running: 0, outcomes: { cancelled: 1 } });
});
