import { expect, vi } from 'vitest';
import { test } from '../../test/support/commands.js';
import { boom, collectGarbage, flush, hang, jsonStore, manual, source, track } from '../../test/support/core.js';
import { BulkheadFullError, bulkhead, fallback, type Policy, partitioned, retry, wrap } from '../index.js';
import { command } from './index.js';
import { withRequestScope } from './scope/index.js';

test('a command that is removed and defined again finds its running calls in the pool', async ({ registry }) => {
  const define = () => command({ name: 'a', registry, run: hang, pool: { maxConcurrent: 1, maxQueue: 0 } });
  track(define()());
  registry.remove('a');
  await expect(define()()).rejects.toBeInstanceOf(BulkheadFullError);
});

test('a shutdown ends a refresh that nobody waits for', async ({ registry, clock }) => {
  const run = vi.fn().mockResolvedValueOnce('old').mockRejectedValue(boom);
  const cache = { ttlMs: 0, staleWhileRevalidateMs: 1_000 };
  const call = command({ name: 'a', registry, run, cacheKey: () => 1, cache, retry: { delay: 10 } });
  expect([await call(), await call()]).toEqual(['old', 'old']);
  await registry.shutdown();
  await clock.runAll();
  expect(run).toHaveBeenCalledTimes(2);
});

test('a stream that its reader has dropped gives its slot back', async ({ registry }) => {
  const read = command({ name: 'a', registry, stream: () => source(1, 2) });
  await read().next();
  expect(registry.snapshot().pools.a?.running).toBe(1);
  await vi.waitFor(async () => {
    await collectGarbage();
    expect(registry.snapshot().pools.a?.running).toBe(0);
  }, 60_000);
});

/** The stack of an error leads to the iterator until it is made into text, which the test runner does at once. */
function readFailingOnce(policy: Policy): Promise<unknown> {
  const causes: unknown[] = [];
  const items = policy.stream(({ attempt }) => {
    if (attempt === 1) throw new Error('not yet', { cause: causes.pop() });
    return source(1, 2);
  });
  causes.push(items);
  return items.next();
}

test('so does one whose first attempt made an error that leads to the iterator', async () => {
  const slots = bulkhead({ maxConcurrent: 1 });
  await readFailingOnce(wrap(slots, retry({ delay: 0 })));
  expect(slots.running).toBe(1);
  await vi.waitFor(async () => {
    await collectGarbage();
    expect(slots.running).toBe(0);
  }, 60_000);
});

test("the stack of an error that ends a stream's opening is read, so that it lets go of the iterator", async () => {
  const get = vi.fn(() => 'text');
  const fail = (): never => {
    throw Object.defineProperty(new Error('at once'), 'stack', { get });
  };
  await fallback({ run: () => source(1, 2) })
    .stream(fail)
    .next();
  expect(get).toHaveBeenCalled();
});

test('a stream that has ended in an error that leads to its iterator is forgotten', async () => {
  const error = await readFailingOnce(bulkhead({ maxConcurrent: 1 })).catch((thrown) => new WeakRef(thrown));
  await vi.waitFor(async () => {
    await collectGarbage();
    expect(!!(error as WeakRef<Error>).deref()).toBe(false);
  }, 60_000);
});

test('a read that is under way is answered even if the stream is dropped', async ({ registry }) => {
  const work = manual();
  const read = command({
    name: 'a',
    registry,
    async *stream(context) {
      yield await work(context);
    },
  });
  const step = read().next();
  await collectGarbage();
  await flush();
  await work.run(0).resolve('item');
  expect(await step).toEqual({ done: false, value: 'item' });
  await vi.waitFor(async () => {
    await collectGarbage();
    expect(registry.snapshot().pools.a?.running).toBe(0);
  }, 60_000);
});

test('a name cannot be defined again with another store', ({ registry }) => {
  const define = (store: ReturnType<typeof jsonStore>) =>
    command({ name: 'a', registry, run: hang, cache: { ttlMs: 1, store } });
  const store = jsonStore();
  define(store);
  define(store);
  expect(() => define(jsonStore())).toThrow('is already defined with other settings');
});

test('a request shares the answer that nothing was found', async ({ registry }) => {
  const run = vi.fn(() => null);
  const find = command({ name: 'a', registry, run, cacheKey: () => 1 });
  expect(await withRequestScope(async () => [await find(), await find()])).toEqual([null, null]);
  expect(run).toHaveBeenCalledOnce();
});

test('a retry cannot be slipped in front of every command inside a partition', ({ registry }) => {
  expect(() => registry.shedWith(partitioned(() => retry()))).toThrow('would repeat commands');
});

test('a class given where a predicate belongs is refused at once, with the cure', ({ registry }) => {
  expect(() => command({ name: 'a', registry, run: hang, ignore: RangeError as never })).toThrow(
    'such as handle(NotFound)',
  );
  expect(() => retry({ handle: Error as never })).toThrow('such as handle(NotFound)');
});
