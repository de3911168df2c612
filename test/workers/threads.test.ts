import { fileURLToPath } from 'node:url';
import { setEnvironmentData } from 'node:worker_threads';
import { describe, expect, onTestFinished, test, vi } from 'vitest';
import { inWorker } from '../../src/commands/workers/index.js';
import { systemClock } from '../../src/engine/runtime/clock.js';
import { BulkheadFullError, TimeoutError } from '../../src/index.js';
import { caller, errorOf, reason, warnings } from '../support/core.js';
import { begun, counting, fixture, newCells, release, setUp, until, WORK, watchEnds } from './support.js';

describe('calling', () => {
  test('arguments and results are cloned, and a thread is used again', async () => {
    const { define } = setUp();
    const args = [1, new Map([['at', new Date(5)]]), undefined];
    expect(await define('default')(...args)).toEqual(args);
    const whoAmI = define('whoAmI');
    expect(await whoAmI()).toBe(await whoAmI());
  });

  test('many calls on a few threads each get their own answer', async () => {
    const echo = setUp({ threads: 3, maxQueue: 300 }).define('default');
    const numbers = Array.from({ length: 300 }, (_, number) => number);
    expect((await Promise.all(numbers.map((number) => echo(number)))).flat()).toEqual(numbers);
  });

  test('a CommonJS module is loaded by its path', async () => {
    const { define } = setUp();
    const path = fileURLToPath(fixture('common.cjs'));
    expect(await define('double', path)(4)).toBe(8);
    expect(await define('default', path)()).toBe('default');
  });

  test('a missing module or export is named', async () => {
    const { define } = setUp();
    await expect(define('a', fixture('absent.mjs'))()).rejects.toMatchObject({ code: 'ERR_MODULE_NOT_FOUND' });
    await expect(define('spun')()).rejects.toThrow(`${WORK} exports no function "spun"; it has: beat, crash,`);
  });

  test('a relative path, an unknown option and a call outside a command are refused', async () => {
    expect(() => inWorker('./work.mjs')).toThrow('the module must be a URL or an absolute path');
    expect(() => inWorker(WORK, { exports: 'a' } as never)).toThrow('unknown option exports');
    await expect(inWorker(WORK)({} as never)).rejects.toThrow('give its result to a command as `run` itself');
  });

  test('what cannot be cloned fails that call alone', async () => {
    const { define } = setUp();
    const echo = define('default');
    await expect(echo(() => {})).rejects.toMatchObject({ name: 'DataCloneError' });
    await expect(define('giveFunction')()).rejects.toMatchObject({ name: 'DataCloneError' });
    expect(await echo(1)).toEqual([1]);
  });
});

describe('errors', () => {
  test('keep their name, code, cause, stack and plain fields', async () => {
    const error = (await errorOf(setUp().define('fail')('custom'))) as Error;
    expect(error).toBeInstanceOf(Error);
    expect(error).toMatchObject({ name: 'QuotaError', code: 'E_QUOTA', message: 'over quota', limit: 5 });
    expect(error.stack).toContain('work.mjs');
    expect(error.cause).toBeInstanceOf(RangeError);
    expect(error.cause).toMatchObject({ code: 'E_FAR', message: 'too far' });
  });

  test('anything can be thrown', async () => {
    const fail = setUp().define('fail');
    expect(await errorOf(fail('text'))).toBe('just text');
    expect(await errorOf(fail('undefined'))).toBe(undefined);
    expect(await errorOf(fail('ring'))).toMatchObject({ message: 'ring', cause: { message: 'ring' } });
    const aggregate = (await errorOf(fail('aggregate'))) as AggregateError;
    expect(aggregate).toBeInstanceOf(AggregateError);
    expect(aggregate.errors).toMatchObject([{ name: 'QuotaError', code: 'E_QUOTA' }, 'two']);
  });
});

describe('stopping', () => {
  test('a timeout stops a busy loop, frees its slot and replaces its thread', async () => {
    const ended = watchEnds();
    const { clock, define, gauges } = setUp();
    const [whoAmI, cells] = [define('whoAmI'), newCells()];
    const first = await whoAmI();
    const error = errorOf(define('spin')(cells));
    await counting(cells);
    await clock.advance(1_000);
    expect(await error).toBeInstanceOf(TimeoutError);
    await ended(1);
    expect(gauges()).toMatchObject({ running: 0, abandoned: 0 });
    expect(await whoAmI()).not.toBe(first);
  });

  test("the caller's abort stops it too, and comes back unchanged", async () => {
    const ended = watchEnds();
    const [{ signal, abort }, cells] = [caller(), newCells()];
    const error = errorOf(setUp().define('spin').with({ signal })(cells));
    await counting(cells);
    abort();
    expect(await error).toBe(reason);
    await ended(1);
  });

  test('a module that loads slower than the timeout still gets loaded, and the late call never runs', async () => {
    const { clock, define } = setUp();
    const cells = newCells();
    setEnvironmentData('cells', cells);
    const slow = define('default', fixture('slow-to-load.mjs'));
    const error = errorOf(slow('late'));
    await begun(cells, 1);
    await clock.advance(1_000);
    expect(await error).toBeInstanceOf(TimeoutError);
    release(cells);
    expect(await slow('next')).toEqual(['next']);
    expect(cells[0]).toBe(1);
  });

  test('a module that never finishes loading loses its thread 10 seconds after the timeout', async () => {
    const { clock, define, gauges } = setUp();
    const timers = vi.spyOn(systemClock, 'setTimer').mockImplementation((ms, callback) => clock.setTimer(ms, callback));
    onTestFinished(() => timers.mockRestore());
    const cells = newCells();
    setEnvironmentData('cells', cells);
    void errorOf(define('default', fixture('slow-to-load.mjs'))());
    await begun(cells, 1);
    await clock.advance(10_999);
    expect(gauges()).toMatchObject({ abandoned: 1 });
    await clock.advance(1);
    expect(gauges()).toMatchObject({ abandoned: 0 });
    expect(await define('default')(1)).toEqual([1]);
  });

  test('a shutdown stops threads that are busy, idle or loading', async () => {
    const ended = watchEnds();
    const { registry, define, gauges } = setUp({ threads: 3 });
    const [busy, idle, loading] = [newCells(), newCells(), newCells()];
    setEnvironmentData('cells', loading);
    const errors = [errorOf(define('spin')(busy)), errorOf(define('default', fixture('slow-to-load.mjs'))())];
    await Promise.all([counting(busy), begun(loading, 1)]);
    await define('beat')(idle);
    expect(await registry.shutdown({ graceMs: 0 })).toEqual({ cancelled: 2 });
    await Promise.all([...errors, ended(3)]);
    expect(gauges()).toMatchObject({ running: 0 });
  });

  test.for([
    ['crash', { name: 'QuotaError', code: 'E_QUOTA', message: 'over quota', cause: { code: 'E_FAR' } }],
    ['crashWithNull', null],
    ['exit', { message: 'worker exited with code: 3' }],
    ['exhaust', { code: 'ERR_WORKER_OUT_OF_MEMORY' }],
  ] as const)('a thread that ends by %s fails that call alone and is replaced', async ([name, expected]) => {
    const { define } = setUp({ threads: 2, maxHeapMb: 32 });
    const cells = newCells();
    const neighbour = define('hold')(cells);
    await begun(cells, 1);
    const [doomed, waiting] = [errorOf(define(name)()), define('default')('queued')];
    expect({ error: await doomed }).toMatchObject({ error: expected });
    expect(await waiting).toEqual(['queued']);
    release(cells);
    expect(await neighbour).toBeTypeOf('number');
  });

  test('a crash between calls is a warning', async () => {
    const [{ define }, seen] = [setUp(), warnings()];
    await define('crashAfterwards')();
    await until(() => expect(seen).toHaveLength(1));
    expect(seen[0]?.message).toBe('A thread of the pool "Work" failed outside a call: QuotaError: over quota');
    expect(await define('default')(1)).toEqual([1]);
  });

  test('threads that cannot start fail the call with the cause, and better settings mend it', async () => {
    const { registry, define } = setUp({ threads: 1, maxHeapMb: 1 });
    const echo = define('default');
    expect(await errorOf(echo())).toMatchObject({
      message: expect.stringContaining('The threads of the pool "Work" cannot start'),
      cause: { code: 'ERR_WORKER_OUT_OF_MEMORY' },
    });
    registry.configure({ pools: { Work: { maxHeapMb: 64 } } });
    expect(await echo(1)).toEqual([1]);
  });
});

describe('live settings', () => {
  test('more threads start waiting calls at once, and running calls end normally', async () => {
    const { registry, define, gauges } = setUp();
    const [hold, cells] = [define('hold'), newCells()];
    const calls = [hold(cells), hold(cells), hold(cells)];
    await begun(cells, 1);
    expect(gauges()).toMatchObject({ running: 1, queued: 2 });
    registry.configure({ pools: { Work: { threads: 3 } } });
    await begun(cells, 3);
    release(cells);
    expect(new Set(await Promise.all(calls)).size).toBe(3);
  });

  test('with fewer threads nothing starts until enough have ended', async () => {
    const { registry, define, gauges } = setUp({ threads: 2 });
    const [hold, first, second] = [define('hold'), newCells(), newCells()];
    const [a, b] = [hold(first), hold(second)];
    await Promise.all([begun(first, 1), begun(second, 1)]);
    registry.configure({ pools: { Work: { threads: 1 } } });
    const c = hold(first);
    release(first);
    await a;
    expect(gauges()).toMatchObject({ running: 1, queued: 1, limit: 1 });
    release(second);
    await Promise.all([b, c]);
  });

  test('a full queue refuses until maxQueue is raised, and leaves another pool alone', async () => {
    const { registry, define } = setUp({ threads: 1, maxQueue: 0 });
    const [hold, cells] = [define('hold'), newCells()];
    const running = hold(cells);
    await expect(hold(cells)).rejects.toBeInstanceOf(BulkheadFullError);
    expect(await define('default', WORK, { pool: 'Other' })(1)).toEqual([1]);
    registry.configure({ pools: { Work: { maxQueue: 1 } } });
    const queued = hold(cells);
    await expect(hold(cells)).rejects.toBeInstanceOf(BulkheadFullError);
    release(cells);
    expect(await queued).toBe(await running);
  });

  test('an idle thread is stopped after keepAliveMs', async () => {
    const ended = watchEnds();
    const { registry, define } = setUp({ threads: 1, keepAliveMs: Infinity });
    const [beat, before, after] = [define('beat'), newCells(), newCells()];
    await beat(before);
    await counting(before);
    registry.configure({ pools: { Work: { keepAliveMs: 20 } } });
    await ended(1);
    const thread = await beat(after);
    await ended(2);
    expect(await define('whoAmI')()).not.toBe(thread);
  });
});
