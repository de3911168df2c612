import { describe, expect, vi } from 'vitest';
import { heard, statsOf, test, times } from '../../../test/support/commands.js';
import { collectGarbage, fail, hang, script, takes, track } from '../../../test/support/core.js';
import { CircuitOpenError, fallback, handle, retry, wrap } from '../../index.js';
import { command, type Registry } from '../index.js';
import { type ErrorGroup, mainError, mergeTrouble } from './trouble.js';

const errorsOf = (registry: Registry, name = 'a') =>
  (statsOf(registry, name).errors ?? []).map(({ from, message, count }) => [from, message, count]);

const throwing = (registry: Registry, options: object = {}) =>
  command({ name: 'a', registry, breaker: false, run: (_, error: unknown) => Promise.reject(error), ...options });

async function throwAll(call: (error: unknown) => Promise<unknown>, errors: readonly unknown[]): Promise<void> {
  for (const error of errors) await call(typeof error === 'string' ? new Error(error) : error).catch(() => {});
}

describe('recent errors', () => {
  test('messages that differ only by ids and numbers are one group, with its first and last time', async ({
    registry,
    clock,
  }) => {
    const [a, start] = [throwing(registry), clock.wallTime()];
    const ids = ['7', '1234.5', 'u_9f3', '123e4567-e89b-12d3-a456-426614174000', 'deadbeefcafe', 'ada@example.com'];
    for (const id of ids) await throwAll(a, [`no row for ${id} here`]).then(() => clock.advance(100));
    await throwAll(a, ['no table for 7 here']);
    expect(statsOf(registry, 'a').errors).toMatchObject([
      { from: 'work', count: 6, recent: 6, firstSeen: start, lastSeen: start + 500 },
      { message: 'Error: no table for 7 here', count: 1 },
    ]);
  });

  test.for([true, false])('a status, a code or a cause tells groups apart (command: %s)', async (own, { registry }) => {
    const watched = registry.watch(wrap(), { name: own ? 'other' : 'a' });
    const a = own ? throwing(registry) : (error: unknown) => watched.execute(() => Promise.reject(error));
    const answered = (status: number) => Object.assign(new Error(`answered ${status}`), { status });
    const failed = (code: string) => new TypeError('fetch failed', { cause: Object.assign(new Error('no'), { code }) });
    await throwAll(a, [answered(500), answered(502), answered(502), failed('57P01'), failed('53300')]);
    expect(errorsOf(registry)).toEqual([
      ['work', 'Error: answered 502', 2],
      ['work', 'Error: answered 500', 1],
      ['work', 'TypeError: fetch failed, caused by Error: no (57P01)', 1],
      ['work', 'TypeError: fetch failed, caused by Error: no (53300)', 1],
    ]);
  });

  test('a flood of different messages is bounded, and hides neither a frequent one nor the fallback’s', async ({
    registry,
  }) => {
    const a = throwing(registry, { fallback: () => Promise.reject(new Error('no copy')) });
    const word = (index: number) => [...String(index)].map((digit) => 'ghijklmnop'[Number(digit)]).join('');
    for (let index = 0; index < 500; index++) await throwAll(a, [`${word(index)} ${'z'.repeat(9_999)}`, 'often']);
    const errors = errorsOf(registry);
    expect([errors.length, errors[0], errors[6]]).toEqual([
      7,
      ['work', 'Error: often', 500],
      ['fallback', 'Error: no copy', 1_000],
    ]);
    expect(Math.max(...errors.map(([, message]) => String(message).length))).toBe(300);
  });

  test('two new errors that alternate take the lead from six older ones', async ({ registry }) => {
    const a = throwing(registry);
    for (let round = 0; round < 3; round++) await throwAll(a, [...'ghijkl']);
    for (let round = 0; round < 50; round++) await throwAll(a, ['x', 'y']);
    expect(errorsOf(registry).slice(0, 2)).toEqual(['x', 'y'].map((name) => ['work', `Error: ${name}`, 50]));
  });

  test('the main one is what happens now, and each is forgotten 15 minutes after its last time', async ({
    registry,
    clock,
  }) => {
    const a = throwing(registry);
    await throwAll(a, ['old', 'old', 'old']);
    await clock.advance(10_000);
    await throwAll(a, ['new']);
    expect(mainError(statsOf(registry, 'a'))?.message).toBe('Error: new');
    await clock.advance(889_999);
    expect([errorsOf(registry).length, mainError(statsOf(registry, 'a'))]).toEqual([2, undefined]);
    await clock.advance(1);
    expect(errorsOf(registry)).toEqual([['work', 'Error: new', 1]]);
  });

  test('behind an open circuit the main one is what opened it, and no refusal is built', async ({
    registry,
    clock,
  }) => {
    const a = throwing(registry, { breaker: { consecutiveFailures: 1, breakMs: 99_000 }, fallback: () => 0 });
    await throwAll(a, ['down']);
    await clock.advance(30_000);
    const built = vi.fn();
    // An error reads its code from the prototype as it is built, and then sets it on itself.
    const own = Object.getOwnPropertyDescriptor(CircuitOpenError.prototype, 'code') as PropertyDescriptor;
    Object.defineProperty(CircuitOpenError.prototype, 'code', { get: () => own.value, set: built });
    await throwAll(a, ['unsent', 'unsent']);
    const errors = errorsOf(registry);
    Object.defineProperty(CircuitOpenError.prototype, 'code', own);
    expect(built).not.toHaveBeenCalled();
    expect(errors).toEqual([
      ['work', 'Error: down', 1],
      ['refusal', 'The circuit is open', 2],
    ]);
    await clock.advance(30_000);
    expect(errorsOf(registry)).toEqual(errors);
  });

  test('each attempt counts once, also where the caller sees only a refusal', async ({ registry, clock }) => {
    const options = { registry, retry: { delay: [1, 1] }, run: fail };
    track(command({ ...options, name: 'a', breaker: { consecutiveFailures: 2 } })());
    track(command({ ...options, name: 'b', run: hang, timeoutMs: 50 })());
    track(command({ ...options, name: 'c', run: script(new Error('once'), 1) })());
    await clock.advance(1_000);
    expect(['a', 'b', 'c'].map((name) => errorsOf(registry, name))).toEqual([
      [
        ['work', 'Error: boom', 2],
        ['refusal', 'The circuit is open', 1],
      ],
      [['work', 'Timed out after 50 ms', 3]],
      [['work', 'Error: once', 1]],
    ]);
    expect(statsOf(registry, 'c').troubleSince).toBeUndefined();
  });

  test('hedged attempts count once each, whether or not one answers', async ({ registry, clock }) => {
    const options = { registry, hedge: { delayMs: 5, budget: false } } as const;
    track(command({ ...options, name: 'a', run: takes(clock, 10, new Error('late')) })());
    track(command({ ...options, name: 'b', run: script(new Error('first'), 1) })());
    await clock.advance(100);
    expect([errorsOf(registry), errorsOf(registry, 'b')]).toEqual([
      [['work', 'Error: late', 2]],
      [['work', 'Error: first', 1]],
    ]);
  });

  test('faults behind a stale value are kept, also those of a refresh in the background', async ({
    registry,
    clock,
  }) => {
    const define = (name: string, cache: object) =>
      command({ name, registry, run: script(1, new Error(name)), cacheKey: () => 1, cache: { ttlMs: 10, ...cache } });
    const both = [define('a', { staleIfErrorMs: 99 }), define('b', { staleWhileRevalidateMs: 99 })];
    for (let round = 0; round < 2; round++) await Promise.all(both.map((each) => each())).then(() => clock.advance(10));
    expect([errorsOf(registry), errorsOf(registry, 'b')]).toEqual([
      [['work', 'Error: a', 1]],
      [['work', 'Error: b', 1]],
    ]);
  });

  test('a watched policy keeps those that a retry or an inner fallback hides', async ({ registry, clock }) => {
    const policy = wrap(retry({ delay: [0], clock }), fallback({ run: script(new Error('no copy'), 0) }));
    track(registry.watch(policy, { name: 'a' }).execute(fail));
    await clock.advance(10);
    expect(errorsOf(registry)).toEqual([
      ['work', 'Error: boom', 2],
      ['work', 'Error: no copy', 1],
    ]);
  });

  test('each step of a chain of fallbacks that fails is kept, even if a later one answers', async ({ registry }) => {
    await command({
      name: 'a',
      registry,
      run: fail,
      fallback: [() => Promise.reject(new Error('no copy')), () => 0],
    })();
    expect(errorsOf(registry)[1]).toEqual(['fallback', 'Error: no copy', 1]);
    expect(statsOf(registry, 'a')).toMatchObject({ rescueRate: 1, userErrorRate: 0 });
  });

  test('a caller’s mistake is listed, but is no trouble, and what is ignored is not listed', async ({ registry }) => {
    const rethrow = ({ error }: { error: unknown }) => Promise.reject(error);
    const a = throwing(registry, { ignore: handle(RangeError), fallback: rethrow });
    await throwAll(a, [Object.assign(new Error('expired'), { status: 401 }), new RangeError('expected')]);
    const { troubleSince, userErrorsSince, userErrorRate } = statsOf(registry, 'a');
    expect([errorsOf(registry), troubleSince, userErrorsSince, userErrorRate]).toEqual([
      [['caller', 'Error: expired (401)', 1]],
      undefined,
      undefined,
      0,
    ]);
  });

  test('no credential, returned value or other field reaches a snapshot or the details', async ({ registry }) => {
    const breaker = { consecutiveFailures: 1 };
    const error = Object.assign(new Error('postgres://app:hunter@db/x refused Bearer hunter2'), { body: 'hunter' });
    await throwAll(throwing(registry, { breaker }), [error]);
    await throwAll(throwing(registry, { name: 'b', breaker }), [{ user: 'hunter' }]);
    await command({ name: 'c', registry, breaker, run: () => ({ message: 'hunter' }), failWhen: () => true })();
    expect(JSON.stringify([registry.snapshot(), [...'abc'].map((name) => registry.details(name))])).not.toMatch(
      /hunter/,
    );
    expect([errorsOf(registry), errorsOf(registry, 'c')]).toEqual([
      [['work', 'Error: postgres://db/x refused Bearer *', 1]],
      [['work', 'The work gave a returned value that counts as a fault', 1]],
    ]);
  });

  test('no error is kept alive, nor what it refers to', async ({ registry }) => {
    const thrown: WeakRef<Error>[] = [];
    const run = () => {
      const error = new Error('down');
      thrown.push(new WeakRef(error));
      throw error;
    };
    await times(2, command({ name: 'a', registry, run, fallback: run, breaker: false }));
    await collectGarbage();
    expect([errorsOf(registry).length, thrown.map((each) => each.deref())]).toEqual([2, Array(4).fill(undefined)]);
  });

  test('whatever is thrown reaches the caller as it is', async ({ registry }) => {
    const { proxy, revoke } = Proxy.revocable({}, {});
    revoke();
    const circular = new Error('round');
    circular.cause = circular;
    const a = throwing(registry);
    for (const thrown of [proxy, circular, undefined, Symbol('odd'), 7n])
      expect(await a(thrown).catch((error) => error === thrown)).toBe(true);
    expect(errorsOf(registry)).toHaveLength(5);
  });
});

describe('what users get', () => {
  test('answers by a fallback are told from errors, each with its own start', async ({ registry, clock }) => {
    let copy = true;
    const a = command({ name: 'a', registry, breaker: false, run: fail, fallback: () => copy || fail() });
    const start = clock.wallTime();
    await times(3, a);
    expect(statsOf(registry, 'a')).toMatchObject({ rescueRate: 1, userErrorRate: 0, troubleSince: start });
    expect(statsOf(registry, 'a').userErrorsSince).toBeUndefined();
    await clock.advance(2_000);
    copy = false;
    await times(1, a);
    expect(statsOf(registry, 'a')).toMatchObject({
      rescueRate: 0.75,
      userErrorRate: 0.25,
      troubleSince: start,
      userErrorsSince: start + 2_000,
    });
  });

  test('callers’ mistakes that a fallback answers raise no rate', async ({ registry }) => {
    await throwAll(throwing(registry, { fallback: () => 0 }), [Object.assign(new Error('none'), { status: 404 })]);
    expect(statsOf(registry, 'a')).toMatchObject({ fallbacks: { success: 1 }, fallbackRate: 0, rescueRate: 0 });
  });

  test('trouble goes on through a pause, unless a call worked in it', async ({ registry, clock }) => {
    const a = command({ name: 'a', registry, run: (_, ok: boolean) => ok || fail(), fallback: () => false });
    const start = clock.wallTime();
    const since: unknown[] = [];
    for (const ok of [false, false, true, false]) {
      await a(ok);
      since.push(statsOf(registry, 'a').troubleSince);
      await clock.advance(60_000);
    }
    expect(since).toEqual([start, start, undefined, start + 180_000]);
  });

  test('an alert on fallbacks goes on firing when the fallback fails, and says so', async ({ registry, clock }) => {
    let copy = true;
    const a = throwing(registry, { group: 'g', fallback: () => copy || Promise.reject(new Error('no copy')) });
    const events = heard(registry, 'alert');
    registry.configure({ alerts: { high: { when: 'fallbackRate', above: 0.5, forMs: 0, group: 'g' } } });
    const second = () => throwAll(a, Array(10).fill('down')).then(() => clock.advance(1_000));
    await second();
    copy = false;
    for (let round = 0; round < 12; round++) await second();
    expect(events).toMatchObject([{ status: 'firing', error: 'Error: down', userErrorRate: 0 }]);
    expect(registry.snapshot().alerts).toMatchObject([{ value: 1, fallbackError: 'Error: no copy', userErrorRate: 1 }]);
  });
});

test('the trouble of several processes adds up, also with one that tells of none', () => {
  const group = (message: string, at: number): ErrorGroup => {
    return { from: 'work', message, count: 2, recent: 1, firstSeen: at, lastSeen: at + 1 };
  };
  const parts = [
    { errors: [group('rare', 9), group('no row 1', 5)], troubleSince: 5 },
    {},
    { errors: [group('no row 22', 3)], troubleSince: 3, userErrorsSince: 4 },
  ];
  expect(mergeTrouble(parts)).toEqual({
    errors: [{ ...group('no row 1', 3), count: 4, recent: 2, lastSeen: 6 }, group('rare', 9)],
    troubleSince: 3,
    userErrorsSince: 4,
  });
});
