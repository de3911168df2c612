import { describe, expect } from 'vitest';
import { outcomesOf, statsOf, test, times } from '../../../test/support/commands.js';
import { boom, errorOf, hang, script, throws, timed, track } from '../../../test/support/core.js';
import { TimeoutError } from '../../index.js';
import { type Classify, command } from '../index.js';

const errorWith = (details: object): Error => Object.assign(new Error('fault'), details);
const conflict = errorWith({ code: '40001' });
const classify: Classify = (outcome) => (!outcome.ok && outcome.error === conflict ? 'conflict' : undefined);
const retry = { retries: 1, delay: 0 };
const common = { name: 'a', classify, pacing: false };

describe.each([
  { kind: 'unsent', error: errorWith({ code: 'ECONNREFUSED' }), repeats: 'always', ill: true, outcome: 'failure' },
  { kind: 'throttled', error: errorWith({ status: 429 }), repeats: 'consent', ill: false, outcome: 'rateLimited' },
  { kind: 'conflict', error: conflict, repeats: 'always', ill: false, outcome: 'failure' },
  { kind: 'unknown', error: errorWith({ code: 'ECONNRESET' }), repeats: 'idempotent', ill: true, outcome: 'failure' },
  { kind: 'failed', error: boom, repeats: 'idempotent', ill: true, outcome: 'failure' },
  { kind: 'caller', error: errorWith({ status: 404 }), repeats: 'never', ill: false, outcome: 'ignored' },
])('a fault of kind $kind', ({ kind, error, repeats, ill, outcome }) => {
  test.for([
    [{}, ['always', 'consent', 'idempotent']],
    [{ idempotent: false }, ['always']],
    [{ idempotent: false, repeatThrottled: true }, ['always', 'consent']],
    [{ idempotent: false, classify: undefined }, []],
  ] as [object, string[]][])('is retried or not, given %j', async ([options, repeated], { registry }) => {
    const run = script(error, 'second');
    const ending = await command({ ...common, registry, run, retry, ...options })().catch((caught) => caught);
    expect(ending).toBe(repeated.includes(repeats) ? 'second' : error);
  });

  test('starts a hedge, unless it is final or asks for a wait', async ({ registry }) => {
    const a = command({ ...common, registry, run: script(error, 'second'), hedge: { delayMs: 500 } });
    expect(await a().catch((caught) => caught)).toBe(kind === 'caller' || kind === 'throttled' ? error : 'second');
  });

  test.for([true, { consecutiveFailures: 5 }])(`opens breaker %j: ${ill}`, async (breaker, { registry }) => {
    await times(40, command({ ...common, registry, run: throws(error), breaker }));
    expect(statsOf(registry, 'a').state).toBe(ill ? 'open' : 'closed');
  });

  test('is covered by a stale answer, unless it is the caller’s', async ({ registry, clock }) => {
    const cache = { ttlMs: 10, staleIfErrorMs: 1_000 };
    const a = command({ ...common, registry, run: script('old', error), cacheKey: () => 1, cache });
    await a();
    await clock.advance(10);
    expect(await a().catch((caught) => caught)).toBe(kind === 'caller' ? error : 'old');
  });

  test(`goes to the fallback, and counts as ${outcome}`, async ({ registry }) => {
    expect(await command({ ...common, registry, run: throws(error), fallback: () => 'spare' })()).toBe('spare');
    expect(outcomesOf(registry, 'a')).toEqual({ [outcome]: 1 });
  });
});

test('an explicit handle wins over the kind', async ({ registry }) => {
  const [run, handle] = [script(errorWith({ status: 404 })), () => true];
  const settings = { retry: { ...retry, handle }, breaker: { consecutiveFailures: 2, handle } };
  await errorOf(command({ name: 'a', registry, run, ...settings })());
  expect([run.mock.calls.length, statsOf(registry, 'a').state]).toEqual([2, 'open']);
});

test('work that is not idempotent is not repeated after a timeout, nor because a configuration says so', async ({
  registry,
  clock,
}) => {
  const [hanging, refused] = [timed(clock, hang), script(conflict)];
  registry.configure({ commands: { b: { retry } } });
  track(command({ ...common, registry, run: hanging, retry, idempotent: false })());
  track(command({ ...common, name: 'b', registry, run: refused, idempotent: false })());
  await clock.runAll();
  expect([hanging.startedAt.length, refused.mock.calls.length]).toEqual([1, 1]);
});

describe('classify', () => {
  test('is asked in turn, about values too, and its wait is kept', async ({ registry, clock }) => {
    const run = timed(clock, script('busy', 'done'));
    const busy: Classify = (outcome) =>
      outcome.ok && outcome.value === 'busy' ? { kind: 'throttled', retryAfterMs: 700 } : undefined;
    const call = command({ name: 'a', registry, run, retry, classify: [() => undefined, busy] })();
    await clock.runAll();
    expect([await call, run.startedAt]).toEqual(['done', [0, 700]]);
  });

  test.for([
    'fatal',
    null,
    true,
    {},
    { kind: 'failed', retryAfterMs: -1 },
    { kind: 'failed', retryAfterMs: Infinity },
    Promise.resolve('failed'),
  ])('that gives %o is a mistake, which nothing hides or counts', async (said, { registry }) => {
    const run = script(boom);
    const settings = { retry, breaker: { consecutiveFailures: 1 }, fallback: () => 'spare' };
    const error = await errorOf(command({ name: 'a', registry, run, classify: () => said as never, ...settings })());
    expect(String(error)).toMatch(/^TypeError: .*the result of classify/);
    expect([run.mock.calls.length, statsOf(registry, 'a').state]).toEqual([1, 'closed']);
  });
});

test('what throws when it is read is a failure, and comes back unchanged', async ({ registry }) => {
  const { proxy, revoke } = Proxy.revocable({}, {});
  revoke();
  const trap = { get: throws(boom) };
  const getters = Object.defineProperties({}, { code: trap, status: trap, response: trap, cause: trap });
  const cycle = new Error('cycle');
  cycle.cause = cycle;
  for (const [index, thrown] of [proxy, getters, cycle, { status: 500, headers: proxy }, null].entries()) {
    const a = command({ name: `c${index}`, registry, run: throws(thrown), retry, pool: { maxConcurrent: 1 } });
    expect(await a().catch((caught) => caught === thrown)).toBe(true);
    expect(statsOf(registry, a.name)).toMatchObject({ outcomes: { failure: 1 }, retries: 1 });
  }
});

describe('after a lost answer', () => {
  const reset = errorWith({ code: 'ECONNRESET' });

  test.for([
    [reset, 409, 'first'],
    [reset, 412, 'first'],
    [errorWith({ status: 504 }), 409, 'first'],
    [reset, 400, 'second'],
    [errorWith({ code: 'ECONNREFUSED' }), 409, 'second'],
  ] as const)('%o and then a %i give the %s', async ([first, status, which], { registry }) => {
    const second = errorWith({ status });
    const a = command({ name: 'a', registry, run: script(first, second), retry });
    expect(await errorOf(a())).toBe(which === 'first' ? first : second);
  });

  test('a timeout stands too', async ({ registry, clock }) => {
    const call = track(command({ name: 'a', registry, run: script(hang(), errorWith({ status: 409 })), retry })());
    await clock.runAll();
    expect(call.error).toBeInstanceOf(TimeoutError);
  });
});
