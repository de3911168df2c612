import { AsyncLocalStorage } from 'node:async_hooks';
import { describe, expect, vi } from 'vitest';
import { fallbacksOf, outcomesOf, statsOf, test, times } from '../../test/support/commands.js';
import {
  boom,
  caller,
  errorOf,
  fail,
  hang,
  manual,
  reason,
  script,
  takes,
  throws,
  track,
} from '../../test/support/core.js';
import {
  CircuitOpenError,
  type Context,
  explain,
  FallbackError,
  handle,
  RateLimitError,
  TimeoutError,
} from '../index.js';
import { command, registry as shared } from './index.js';

class NotFound extends Error {}

describe('calling', () => {
  test('the work gets its context and the arguments, and the command has its name', async ({ registry }) => {
    const add = command({
      name: 'add',
      registry,
      run: ({ attempt, remainingMs }, a: number, b: number) => [attempt, remainingMs, a + b],
    });
    expect(await add(2, 3)).toEqual([1, 10_000, 5]);
    expect(add.name).toBe('add');
  });

  test('without a registry it joins the shared one', async () => {
    await command({ name: 'inShared', run: () => 1 })();
    expect(outcomesOf(shared, 'inShared')).toEqual({ success: 1 });
    expect(shared.remove('inShared')).toBe(true);
  });

  test('its own error comes back unchanged, after one attempt', async ({ registry }) => {
    const run = script(boom);
    expect(await errorOf(command({ name: 'a', registry, run })())).toBe(boom);
    expect(run).toHaveBeenCalledTimes(1);
  });

  test('a call times out after exactly ten seconds by default, and its signal aborts', async ({ registry, clock }) => {
    const run = manual();
    const call = track(command({ name: 'a', registry, run })());
    await clock.advance(9_999);
    expect(call.settled).toBe(false);
    await clock.advance(1);
    expect(call.error).toBeInstanceOf(TimeoutError);
    expect(call.error).toMatchObject({ policy: 'a' });
    expect(run.run(0).signal.reason).toBe(call.error);
  });

  test('an abort gives its own reason at once, and starts no fallback', async ({ registry, clock }) => {
    const [{ signal, abort }, fallback] = [caller(), vi.fn()];
    const call = command({ name: 'a', registry, run: hang, fallback }).with({ signal })();
    abort();
    expect(await errorOf(call)).toBe(reason);
    expect(fallback).not.toHaveBeenCalled();
    expect(clock.pendingTimers).toBe(0);
  });

  test('with() adds to earlier options, copies them, and leaves the command as it was', async ({ registry }) => {
    const echo = command({ name: 'a', registry, run: ({ data }) => data });
    const options = { data: 'mine' };
    const bound = echo.with(options);
    options.data = 'changed';
    expect([await bound(), await bound.with({ priority: 'high' })(), await echo()]).toEqual([
      'mine',
      'mine',
      undefined,
    ]);
  });

  test('with() refuses what is no call option', ({ registry }) => {
    const a = command({ name: 'a', registry, run: () => 1 });
    expect(() => a.with({ retries: 5 } as never)).toThrow(
      'with: unknown option retries (set to 5); allowed: signal, timeoutMs, priority, partition, cost, data',
    );
    expect(() => a.with({ priority: 'urgent' } as never)).toThrow('priority must be one of');
    expect(() => a.with(caller().signal as never)).toThrow('must be an object such as { signal }');
    expect(() => a.with(undefined as never)).toThrow('with: options must be an object; got undefined');
  });

  test("queued work and its fallback run in their own caller's context", async ({ registry, clock }) => {
    const store = new AsyncLocalStorage<string>();
    const seen: unknown[] = [];
    const run = (context: Context) => seen.push(store.getStore()) && takes(clock, 10, boom)(context);
    const a = command({ name: 'a', registry, pool: { maxConcurrent: 1 }, run, fallback: () => store.getStore() });
    const calls = Promise.all(['A', 'B'].map((name) => store.run(name, a)));
    await clock.runAll();
    expect([seen, await calls]).toEqual([
      ['A', 'B'],
      ['A', 'B'],
    ]);
  });

  test("it is the core's policies in the recommended order", ({ registry }) => {
    const a = command({
      name: 'a',
      registry,
      run: () => 1,
      fallback: () => 2,
      cacheKey: () => 1,
      cache: { ttlMs: 1 },
      shedBelow: 'normal',
      totalTimeoutMs: 9_000,
      retry: true,
      hedge: { delayMs: 10 },
      rateLimit: { rate: 1 },
      maxConcurrent: 5,
    });
    expect(
      explain(a)
        .policies.map(({ kind }) => kind)
        .join(' '),
    ).toBe('fallback cache gate timeout retry hedge circuitBreaker rateLimit timeout pacer bulkhead adaptiveLimit');
  });
});

describe('fallbacks', () => {
  test('a fallback gets the error and the arguments', async ({ registry }) => {
    const a = command({
      name: 'a',
      registry,
      run: (_, _id: number) => fail(),
      fallback: ({ error }, id) => [error, id],
    });
    expect(await a(7)).toEqual([boom, 7]);
  });

  test('a list is tried in turn, and one that runs out keeps every error', async ({ registry }) => {
    const second = new Error('second');
    const run = (_: Context, _id: number) => fail();
    expect(
      await command({ name: 'a', registry, run, fallback: [throws(second), ({ errors }, id) => [errors, id]] })(7),
    ).toEqual([[second], 7]);
    const error = await errorOf(command({ name: 'b', registry, run, fallback: [throws(second)] })(7));
    expect(error).toBeInstanceOf(FallbackError);
    expect(error).toMatchObject({ cause: boom, errors: [second] });
  });

  test('at the fallback limit the error still holds the original cause', async ({ registry }) => {
    const fallback = manual();
    const a = command({ name: 'a', registry, run: fail, fallback, fallbackMaxConcurrent: 1 });
    const first = a();
    const error = await errorOf(a());
    expect(error).toBeInstanceOf(FallbackError);
    expect((error as Error).cause).toBe(boom);
    await fallback.run(0).resolve('spare');
    expect(await first).toBe('spare');
    expect(fallbacksOf(registry, 'a')).toEqual({ success: 1, rejected: 1 });
  });

  test('a command without a fallback never meets the fallback limit', async ({ registry }) => {
    const a = command({ name: 'a', registry, run: fail, fallbackMaxConcurrent: 1 });
    expect(await Promise.all([errorOf(a()), errorOf(a())])).toEqual([boom, boom]);
  });

  test('fallbackEnabled: false lets the error through', async ({ registry }) => {
    expect(
      await errorOf(command({ name: 'a', registry, run: fail, fallback: () => 1, fallbackEnabled: false })()),
    ).toBe(boom);
  });

  test('work that fails after its timeout causes no second fallback', async ({ registry, clock }) => {
    const [run, fallback] = [manual(), script('spare')];
    const call = command({ name: 'a', registry, run, fallback })();
    await clock.advance(10_000);
    await run.run(0).reject();
    expect([await call, fallback.mock.calls.length, outcomesOf(registry, 'a')]).toEqual(['spare', 1, { timeout: 1 }]);
  });
});

describe('what counts as a fault', () => {
  test('an ignored error arrives unwrapped, with no retry, no fallback and no count', async ({ registry }) => {
    const missing = new NotFound();
    const [run, fallback] = [script(missing), vi.fn()];
    const a = command({
      name: 'a',
      registry,
      run,
      fallback,
      ignore: handle(NotFound),
      retry: { delay: 0 },
      hedge: { delayMs: 5 },
      breaker: { consecutiveFailures: 1 },
    });
    expect(await errorOf(a())).toBe(missing);
    expect([run.mock.calls.length, fallback.mock.calls.length]).toEqual([1, 0]);
    expect(statsOf(registry, 'a')).toMatchObject({
      state: 'closed',
      errorRate: 0,
      outcomes: { ignored: 1, failure: 0 },
    });
  });

  test('ignoring every error does not ignore timeouts', async ({ registry, clock }) => {
    const call = command({
      name: 'a',
      registry,
      run: takes(clock, 50_000),
      ignore: handle(),
      fallback: () => 'spare',
    })();
    await clock.runAll();
    expect(await call).toBe('spare');
  });

  test('a value that failWhen accepts is retried, counted and replaced', async ({ registry }) => {
    const run = script('busy');
    const options = { registry, run, failWhen: (value: unknown) => value === 'busy', retry: { retries: 1, delay: 0 } };
    expect(
      await command({
        name: 'a',
        ...options,
        breaker: { consecutiveFailures: 2 },
        fallback: ({ outcome }) => outcome,
      })(),
    ).toEqual({ ok: true, value: 'busy' });
    expect(statsOf(registry, 'a')).toMatchObject({ state: 'open', retries: 1, outcomes: { failure: 1 } });
    expect(await command({ name: 'b', ...options })()).toBe('busy');
  });

  test('a predicate that throws or is async fails that call alone', async ({ registry }) => {
    const options = { registry, run: () => 1, fallback: () => 2 };
    expect(await errorOf(command({ name: 'a', ...options, failWhen: fail })())).toBe(boom);
    expect(await errorOf(command({ name: 'b', ...options, cacheKey: fail })())).toBe(boom);
    await expect(command({ name: 'c', ...options, failWhen: (async () => false) as never })()).rejects.toThrow(
      'c: failWhen must return true or false, not a promise',
    );
    expect(statsOf(registry, 'a').running).toBe(0);
  });
});

describe('its policies', () => {
  test('a breaker with thresholds opens on the twentieth failure without lag, and belongs to one command', async ({
    registry,
    clock,
  }) => {
    const run = script(...Array(20).fill(boom), 'back');
    const a = command({ name: 'a', group: 'g', registry, run, breaker: { failureRate: 0.5 } });
    const b = command({ name: 'b', group: 'g', registry, run: () => 'fine' });
    await times(19, a);
    expect(statsOf(registry, 'a').state).toBe('closed');
    await times(1, a);
    const error = await errorOf(a());
    expect(error).toBeInstanceOf(CircuitOpenError);
    expect(error).toMatchObject({ policy: 'a', retryAfterMs: 5_000, cause: boom });
    expect(await b()).toBe('fine');
    await clock.advance(5_000);
    expect([await a(), statsOf(registry, 'a').state]).toEqual(['back', 'closed']);
  });

  test('a retry has a budget unless that is lifted', async ({ registry }) => {
    const [held, free] = [script(boom), script(boom)];
    await times(100, command({ name: 'a', registry, run: held, breaker: false, retry: { retries: 3, delay: 0 } }));
    await times(100, command({ name: 'b', registry, run: free, breaker: false, retry: { delay: 0, budget: false } }));
    expect([held.mock.calls.length, free.mock.calls.length]).toEqual([210, 400]);
  });

  test('a retry gives up with the real error rather than wait past the total', async ({ registry }) => {
    expect(
      await errorOf(command({ name: 'a', registry, run: fail, totalTimeoutMs: 2_000, retry: { delay: 2_000 } })()),
    ).toBe(boom);
  });

  test('a hedge answers for a slow first attempt', async ({ registry, clock }) => {
    const run = (context: Context) => takes(clock, context.attempt === 1 ? 900 : 10, context.attempt)(context);
    const call = track(command({ name: 'a', registry, run, hedge: { delayMs: 50 } })());
    await clock.advance(60);
    expect(call.value).toBe(2);
    expect(statsOf(registry, 'a')).toMatchObject({ calls: 1, hedges: 1, running: 0 });
  });

  test("a rate limit takes the call's cost", async ({ registry }) => {
    const a = command({ name: 'a', registry, run: () => 1, rateLimit: { rate: 3 } });
    await a.with({ cost: 3 })();
    expect(await errorOf(a())).toBeInstanceOf(RateLimitError);
  });

  test('it caches by cacheKey and partition until invalidated', async ({ registry }) => {
    let loads = 0;
    const a = command({
      name: 'a',
      registry,
      run: (_, id: number) => `${id}:${++loads}`,
      cacheKey: (id) => id,
      cache: { ttlMs: 100 },
    });
    const other = a.with({ partition: 'other' });
    expect([await a(1), await a(1), await a(2), await other(1)]).toEqual(['1:1', '1:1', '2:2', '1:3']);
    await a.invalidate(1);
    expect([await a(1), await other(1)]).toEqual(['1:4', '1:3']);
  });

  test("it never caches without a cacheKey, nor a fallback's answer", async ({ registry }) => {
    const a = command({ name: 'a', registry, run: script(1, 2), cache: { ttlMs: 100 } });
    const b = command({
      name: 'b',
      registry,
      run: script(boom, 2),
      cache: { ttlMs: 100 },
      cacheKey: () => 1,
      fallback: () => 0,
    });
    expect([await a(), await a(), await b(), await b()]).toEqual([1, 2, 0, 2]);
  });
});

describe('defining', () => {
  test('a name defined again with the same settings shares its state and keeps its own functions', async ({
    registry,
  }) => {
    const define = (spare: string) =>
      command({ name: 'a', registry, run: fail, fallback: () => spare, breaker: { consecutiveFailures: 1 } });
    const [first, second] = [define('first'), define('second')];
    expect([await first(), await second()]).toEqual(['first', 'second']);
    expect(outcomesOf(registry, 'a')).toEqual({ failure: 1, shortCircuited: 1 });
  });

  test('with other settings it throws, until the name is removed', ({ registry }) => {
    command({ name: 'a', registry, run: fail, timeoutMs: 5 });
    expect(() => command({ name: 'a', registry, run: fail, timeoutMs: 6 })).toThrow(
      'command "a" is already defined with other settings: timeoutMs was 5 and is now 6',
    );
    expect(() => command({ name: 'a', group: 'g', registry, run: fail, timeoutMs: 5 })).toThrow(
      'group was "a" and is now "g"',
    );
    expect([registry.remove('a'), registry.remove('a')]).toEqual([true, false]);
    command({ name: 'a', registry, run: fail, timeoutMs: 6 });
    expect(registry.settings('a').timeoutMs.value).toBe(6);
  });

  test.for([
    [{ name: '' }, 'command: name must be a non-empty string; got ""'],
    [{ run: undefined }, 'command "a": run (or stream) must be a function; got undefined'],
    [{ stream: fail }, 'command "a": the options must have only one of run and stream'],
    [{ timeout: 5 }, 'command "a": timeout is unknown (set to 5); did you mean timeoutMs?'],
    [{ timeoutMs: 0 }, 'command "a": timeoutMs must be a number above 0'],
    [{ fallback: 'guest' }, 'fallback must be a function, or a list of one or more functions; got "guest"'],
    [{ breaker: { failureRate: 50 } }, 'breaker.failureRate must be above 0 and at most 1'],
    [
      { breaker: { failureRate: 0.5, consecutiveFailures: 2 } },
      'must have only one of consecutiveFailures and failureRate',
    ],
    [{ hedge: true }, 'commands.a.hedge: delayMs is missing; set hedge.delayMs too'],
    [{ pool: { maxConcurent: 1 } }, 'pool.maxConcurent is unknown (set to 1); did you mean maxConcurrent?'],
    [{ registry: {} }, 'registry must be a registry from createRegistry()'],
  ] as const)('%j is refused and leaves nothing behind', ([options, message], { registry }) => {
    expect(() => command({ name: 'a', registry, run: fail, ...options } as never)).toThrow(message);
    expect(registry.snapshot()).toMatchObject({ commands: {}, pools: {} });
    expect(Object.keys(registry.snapshot().pools)).toEqual([]);
  });

  test.for(['__proto__', 'constructor', 'a.b', 'breaker'])(
    '%s is a name like any other',
    async (name, { registry }) => {
      await command({ name, registry, run: () => 1 })();
      registry.configure({ commands: { [name]: { timeoutMs: 5 } } });
      registry.override({ command: name }, { maxConcurrent: 3 });
      expect(registry.settings(name)).toMatchObject({ timeoutMs: { value: 5 }, maxConcurrent: { value: 3 } });
      expect(outcomesOf(registry, name)).toEqual({ success: 1 });
    },
  );
});
