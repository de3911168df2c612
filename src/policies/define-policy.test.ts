import { AsyncLocalStorage } from 'node:async_hooks';
import { getEventListeners } from 'node:events';
import { describe, expect } from 'vitest';
import {
  boom,
  caller,
  collect,
  fail,
  failed,
  flush,
  hang,
  manual,
  ok,
  paced,
  reason,
  script,
  source,
  takes,
  test,
  track,
} from '../../test/support/core.js';
import { definePolicy, fallback, type Next, type Outcome, retry, timeout, wrap } from '../index.js';

const pass = definePolicy((next) => next());
const twice = definePolicy(async (next) => {
  const first = await next();
  return first.ok ? first : next();
});

describe('outcomes', () => {
  test('next gives plain outcomes and never rejects', async ({ clock }) => {
    const seen: Outcome[] = [];
    const spy = definePolicy(async (next) => {
      const outcome = await next();
      seen.push(outcome);
      return outcome;
    });
    expect(await spy.execute(() => 'done')).toBe('done');
    await expect(spy.execute(fail)).rejects.toBe(boom);
    const call = track(wrap(spy, timeout({ ms: 1, clock })).execute(hang));
    await clock.advance(1);
    expect(seen).toStrictEqual([ok('done'), failed(boom), failed(call.error)]);
  });

  test('it may answer without running the work', async () => {
    expect(await definePolicy<string>(() => ok('stub')).execute(fail)).toBe('stub');
    await expect(definePolicy(() => failed(boom)).execute(hang)).rejects.toBe(boom);
  });

  test('it may run the work again', async () => {
    expect(await twice.execute(({ attempt }) => (attempt === 1 ? fail() : attempt))).toBe(2);
  });

  test('what it throws is an error like any other', async () => {
    await expect(definePolicy(fail).execute(hang)).rejects.toBe(boom);
    expect(await wrap(fallback({ value: 'substitute' }), definePolicy(fail)).execute(hang)).toBe('substitute');
  });

  test.for([undefined, null, 'value', { ok: 1 }])('returning %j is a mistake that no fallback hides', async (junk) => {
    const broken = definePolicy(() => junk as never, { name: 'mine' });
    await expect(wrap(fallback({ value: 'hidden' }), broken).execute(hang)).rejects.toThrow(
      'mine: a policy must return { ok: true, value } or { ok: false, error }; got ',
    );
  });

  test('a predicate’s error that it passes along is still handled by nobody', async () => {
    const policy = wrap(fallback({ value: 'hidden' }), pass, retry({ handle: fail }));
    await expect(policy.execute(() => 'done')).rejects.toBe(boom);
  });
});

test('its context has the options of the call, the deadline and the clock', async ({ clock }) => {
  const seen: unknown[] = [];
  const spy = definePolicy(
    (next, context) => {
      seen.push({ ...context, remainingMs: context.remainingMs });
      return next();
    },
    { clock },
  );
  const options = { key: 'k', partition: 'p', cost: 2, priority: 'high', data: 'd' } as const;
  await wrap(timeout({ ms: 100, clock }), retry({ delay: 0 }), spy).execute(script(boom, 'done'), options);
  expect(seen).toEqual([1, 2].map((attempt) => ({ ...options, attempt, clock, remainingMs: 100 })));
});

test('it needs a function, and is named custom by default', () => {
  expect(() => definePolicy({} as never)).toThrow('definePolicy: the first argument must be a function; got {}');
  expect(pass.name).toBe('custom');
});

describe('cancellation', () => {
  test('an abort reaches the handler and its runs, and no run starts after it', async () => {
    const { signal, abort } = caller();
    const work = manual();
    let own: AbortSignal | undefined;
    const spy = definePolicy((next, context) => {
      own = context.signal;
      return next();
    });
    const call = track(wrap(twice, spy).execute(work, { signal }));
    abort();
    await work.run(0).reject();
    expect([call.error, own?.reason, work.run(0).signal.reason, work.runs.length]).toEqual([reason, reason, reason, 1]);
  });

  test('a signal given to next cancels that run alone, and is let go', async ({ clock }) => {
    const [first, second] = [caller(), caller()];
    const policy = definePolicy(async (next) => {
      const runs = [next(first), next(second)] as const;
      first.abort();
      expect(await runs[0]).toEqual(failed(reason));
      return runs[1];
    });
    const call = track(policy.execute(takes(clock, 10)));
    await clock.advance(10);
    expect(call).toEqual({ settled: true, value: 'done' });
    expect(getEventListeners(second.signal, 'abort')).toEqual([]);
  });

  test('a signal that has aborted starts no run', async () => {
    const work = script('done');
    const call = definePolicy((next) => next({ signal: AbortSignal.abort(reason) })).execute(work);
    await expect(call).rejects.toBe(reason);
    expect(work).not.toHaveBeenCalled();
  });

  test('unfinished runs are cancelled when it answers, and the finished one is not', async () => {
    const work = manual();
    const call = track(definePolicy((next) => Promise.race([next(), next()])).execute(work));
    await work.run(1).resolve('second');
    expect([call.value, work.run(0).signal.reason.name, work.run(1).signal.aborted]).toEqual([
      'second',
      'AbortError',
      false,
    ]);
  });

  test('next starts nothing once it has answered', async () => {
    let kept: Next<unknown> | undefined;
    const work = script('done');
    await definePolicy<string>((next) => {
      kept = next;
      return ok('stub');
    }).execute(work);
    expect(await kept?.()).toMatchObject({ ok: false, error: { name: 'AbortError' } });
    expect(work).not.toHaveBeenCalled();
  });

  test('a handler that loops until success does not freeze the event loop once the call is cancelled', async ({
    clock,
  }) => {
    let turned = false;
    let tries = 0;
    const stubborn = definePolicy(async (next) => {
      let outcome = await next();
      while (!outcome.ok && !turned && ++tries < 10_000) outcome = await next();
      return outcome;
    });
    const { signal, abort } = caller();
    track(stubborn.execute(takes(clock, 10), { signal }));
    abort();
    await flush();
    turned = true;
    expect(tries).toBeLessThan(10_000);
  });
});

test('the work runs in the async context that next is called in, and the policies outside do not', async () => {
  const storage = new AsyncLocalStorage<string>();
  const scoped = definePolicy((next) => storage.run('inner', next));
  const policy = wrap(fallback({ run: ({ error }) => [error, storage.getStore()] }), scoped);
  const answer = await storage.run('outer', () => policy.execute(async () => Promise.reject(storage.getStore())));
  expect(answer).toEqual(['inner', 'outer']);
});

describe('in a stream', () => {
  test('next settles when the stream ends', async () => {
    const order: unknown[] = [];
    const spy = definePolicy((next) => next().finally(() => order.push('ended')));
    expect(
      await collect(
        spy.stream(() => source<unknown>(1, 2)),
        order,
      ),
    ).toEqual([1, 2, 'ended']);
  });

  test('it may start again before the first item, and not after', async () => {
    const items: number[] = [];
    const stream = wrap(twice, twice).stream(({ attempt }) =>
      attempt === 1 ? source<number>(boom) : source(attempt, boom),
    );
    await expect(collect(stream, items)).rejects.toBe(boom);
    expect(items).toEqual([2]);
  });

  test('of racing runs, the first to give an item is the only one read', async ({ clock }) => {
    const race = definePolicy(async (next) => (await Promise.all([next(), next()]))[1]);
    const stream = race.stream((context) =>
      (context.attempt === 1 ? paced(clock, 20, 20) : paced(clock, 10, 30))(context),
    );
    const call = track(collect(stream));
    await clock.runAll();
    expect(call.value).toEqual([10, 30]);
  });

  test('a value of its own is the one item', async () => {
    expect(await collect(definePolicy<string>(() => ok('stub')).stream(() => source(1)))).toEqual(['stub']);
  });

  test('an async iterable of its own is streamed, as its type says', async () => {
    const stub = definePolicy<AsyncIterable<string>>(() => ok(source('a', 'b')));
    const items: string[] = await collect(stub.stream(() => source('real')));
    expect(items).toEqual(['a', 'b']);
  });
});
