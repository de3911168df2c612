import { describe, expect, vi } from 'vitest';
import { boom, caller, errorOf, hang, reason, script, takes, test } from '../../test/support/core.js';
import { command, createRegistry } from '../commands/index.js';
import type { Clock } from '../runtime/clock.js';
import { currentScope, withRequestScope } from './index.js';

function counter(clock: Clock, options: object = {}) {
  const registry = createRegistry({ clock });
  let runs = 0;
  const get = command({
    name: 'get',
    registry,
    cacheKey: (id: string) => id,
    run: async (_, id: string) => `${id}${++runs}`,
    ...options,
  });
  return { get, registry };
}

describe('a scope', () => {
  test('gives what its function gives, and lasts across awaits', async () => {
    expect(withRequestScope(() => 7)).toBe(7);
    await withRequestScope(async (scope) => {
      await null;
      expect(currentScope()).toBe(scope);
    });
    expect(currentScope()).toBe(undefined);
    expect(() => withRequestScope(7 as never)).toThrow('withRequestScope: the argument must be a function; got 7');
  });
});

describe('the request cache', () => {
  test('shares calls in flight and past calls with an equal key', async ({ clock }) => {
    const { get, registry } = counter(clock);
    await withRequestScope(async () => {
      expect(await Promise.all([get('a'), get('a'), get('b')])).toEqual(['a1', 'a1', 'b2']);
      expect(await get('a')).toBe('a1');
    });
    expect(registry.snapshot().commands.get?.outcomes).toMatchObject({ success: 2, cached: 2 });
  });

  test('shares nothing between requests, with an inner scope, or outside any', async ({ clock }) => {
    const { get } = counter(clock);
    const twice = () => withRequestScope(async () => [await get('a'), await get('a')]);
    expect((await Promise.all([twice(), twice()])).flat()).toEqual(['a1', 'a1', 'a2', 'a2']);
    expect((await withRequestScope(async () => [await get('a'), await twice(), await get('a')])).flat()).toEqual([
      'a3',
      'a4',
      'a4',
      'a3',
    ]);
    expect([await get('a'), await get('a')]).toEqual(['a5', 'a6']);
  });

  test('keeps commands and partitions apart', async ({ clock }) => {
    const { get, registry } = counter(clock);
    const other = command({ name: 'other', registry, cacheKey: () => 'a', run: () => 'other' });
    await withRequestScope(async () => {
      expect([await get('a'), await other(), await get.with({ partition: 'x' })('a')]).toEqual(['a1', 'other', 'a2']);
    });
  });

  test.for([{ cacheKey: undefined }, { cacheKey: () => undefined }, { requestCache: false }])(
    'is off with %o',
    async (options, { clock }) => {
      const { get } = counter(clock, options);
      expect(await withRequestScope(async () => [await get('a'), await get('a')])).toEqual(['a1', 'a2']);
    },
  );

  test('remembers neither errors nor fallbacks', async ({ clock }) => {
    const { get } = counter(clock, { run: script(boom, 'real'), fallback: () => 'spare' });
    expect(await withRequestScope(async () => [await get('a'), await get('a')])).toEqual(['spare', 'real']);
  });

  test('answers while the circuit is open, until the entry is invalidated', async ({ clock }) => {
    const { get, registry } = counter(clock, { fallback: () => 'spare' });
    await withRequestScope(async () => {
      await get('a');
      registry.configure({ commands: { get: { force: 'open' } } });
      expect(await get('a')).toBe('a1');
      await get.invalidate('a');
      expect(await get('a')).toBe('spare');
    });
  });

  test('a caller who leaves does not take the answer from the others', async ({ clock }) => {
    const run = vi.fn(takes(clock, 100));
    const { get } = counter(clock, { run });
    const { signal, abort } = caller();
    const both = withRequestScope(() => Promise.all([errorOf(get.with({ signal })('a')), get('a')]));
    abort();
    await clock.advance(100);
    expect(await both).toEqual([reason, 'done']);
    expect(run).toHaveBeenCalledOnce();
  });
});

describe('the log', () => {
  test('lists calls as they end, and folds repeats on one line', async ({ clock }) => {
    const registry = createRegistry({ clock });
    const slow = command({ name: 'slow', registry, timeoutMs: 1_000, run: hang, fallback: () => 0 });
    const quick = command({ name: 'quick', registry, run: takes(clock, 5) });
    const scope = withRequestScope((own) => {
      void Promise.all([slow(), slow(), quick()]);
      return own;
    });
    await clock.advance(1_000);
    const timedOut = { command: 'slow', outcome: 'timeout', fallback: 'success', attempts: 1, durationMs: 1_000 };
    expect(scope.log).toEqual([
      { command: 'quick', outcome: 'success', attempts: 1, durationMs: 5 },
      timedOut,
      timedOut,
    ]);
    expect(String(scope)).toBe('quick[success][5ms], slow[timeout, fallback success][2000ms]x2');
  });

  test("a call that waited for another request's slot runs and is logged in its own", async ({ clock }) => {
    const run = async () => {
      await clock.sleep(10);
      return currentScope();
    };
    const get = command({ name: 'get', registry: createRegistry({ clock }), pool: { maxConcurrent: 1 }, run });
    const request = () => withRequestScope(async (scope) => [(await get()) === scope, String(scope)]);
    const both = Promise.all([request(), request()]);
    await clock.advance(20);
    expect(await both).toEqual([
      [true, 'get[success][10ms]'],
      [true, 'get[success][20ms]'],
    ]);
  });

  test('holds 1,000 calls and counts the rest', async ({ clock }) => {
    const { get } = counter(clock, { requestCache: false });
    await withRequestScope(async (scope) => {
      for (let call = 0; call < 1_002; call++) await get('a');
      expect([scope.log.length, scope.dropped, String(scope)]).toEqual([
        1_000,
        2,
        'get[success][0ms]x1000, and 2 more',
      ]);
    });
  });
});
