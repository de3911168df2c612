import { describe, expect } from 'vitest';
import { heard, statsOf, test, times } from '../../test/support/commands.js';
import { boom, errorOf, fail, hang, manual, script, track, warnings } from '../../test/support/core.js';
import { ConfigError, command, hystrixDefaults } from '../commands/index.js';
import { RateLimitError, TimeoutError } from '../index.js';
import { LONGEST_QUEUE } from '../policies/backlog/backlog.js';

describe('layers', () => {
  test('the built-in settings', ({ registry }) => {
    command({ name: 'a', registry, run: fail });
    const report = Object.entries(registry.settings('a'));
    expect(new Set(report.map(([, setting]) => setting?.from))).toEqual(new Set(['built-in']));
    expect(Object.fromEntries(report.map(([path, setting]) => [path, setting?.value]))).toMatchObject({
      timeoutMs: 10_000,
      totalTimeoutMs: Infinity,
      idleMs: Infinity,
      breaker: {},
      pacing: true,
      faultKinds: true,
      force: 'none',
      retry: false,
      hedge: false,
      rateLimit: false,
      cache: false,
      requestCache: true,
      maxConcurrent: Infinity,
      fallbackMaxConcurrent: Infinity,
      fallbackEnabled: true,
      priority: 'normal',
      shedBelow: 'none',
      statsWindowMs: 10_000,
      chaos: false,
      'pool.maxConcurrent': 'adaptive',
      'pool.maxQueue': LONGEST_QUEUE,
      'pool.keepAliveMs': 60_000,
    });
  });

  test('each layer beats those before it, and taking it away uncovers the next', ({ registry }) => {
    command({ name: 'a', group: 'g', registry, run: fail, timeoutMs: 3 });
    command({ name: 'plain', registry, run: fail });
    const [defaults, groups, commands] = [{ timeoutMs: 2 }, { g: { timeoutMs: 4 } }, { a: { timeoutMs: 5 } }];
    registry.configure({ defaults, groups, commands });
    expect(registry.settings('a').timeoutMs).toEqual({ value: 5, from: 'command' });
    registry.configure({ defaults, groups });
    expect(registry.settings('a').timeoutMs).toEqual({ value: 4, from: 'group' });
    registry.configure({ defaults });
    expect(registry.settings('a').timeoutMs).toEqual({ value: 3, from: 'code' });
    expect(registry.settings('plain').timeoutMs).toEqual({ value: 2, from: 'defaults' });
  });

  test('a pool has layers too', ({ registry }) => {
    command({ name: 'a', registry, run: fail, pool: { maxConcurrent: 3, maxQueue: 3 } });
    registry.configure({ defaults: { pool: { maxConcurrent: 2, threads: 2 } }, pools: { a: { maxQueue: 4 } } });
    expect(registry.settings('a')).toMatchObject({
      'pool.threads': { value: 2, from: 'defaults' },
      'pool.maxConcurrent': { value: 3, from: 'code' },
      'pool.maxQueue': { value: 4, from: 'pool' },
    });
  });

  test('nested options merge, and an exclusive one drops its inherited rival', ({ registry }) => {
    command({ name: 'a', registry, run: fail, breaker: { consecutiveFailures: 2, breakMs: 7 } });
    expect(registry.settings('a').breaker.value).toEqual({ consecutiveFailures: 2, breakMs: 7, probes: 1 });
    registry.configure({ commands: { a: { breaker: { failureRate: 0.3 } } } });
    const settings = registry.settings('a');
    expect(settings['breaker.consecutiveFailures']).toBeUndefined();
    expect(settings).toMatchObject({
      'breaker.failureRate': { value: 0.3, from: 'command' },
      'breaker.breakMs': { value: 7, from: 'code' },
    });
  });

  test('a policy that is turned off and on again finds its options', ({ registry }) => {
    command({ name: 'a', registry, run: fail, rateLimit: { rate: 7 } });
    registry.configure({ groups: { a: { rateLimit: false } }, commands: { a: { rateLimit: true } } });
    expect(registry.settings('a')['rateLimit.rate']).toEqual({ value: 7, from: 'code' });
  });

  test('the defaults that it reports are those in force', ({ registry }) => {
    command({ name: 'a', registry, run: fail, breaker: { windowCalls: 10 }, retry: { delay: [1, 2] } });
    const settings = registry.settings('a');
    expect(settings['breaker.minimumCalls']).toEqual({ value: 10, from: 'built-in' });
    expect(settings.retry.value).toEqual({
      retries: 2,
      delay: [1, 2],
      fitDeadline: true,
      budget: { ratio: 0.1, minPerSecond: 10, windowMs: 10_000 },
    });
  });

  test('within a layer the source attached later wins, and a source keeps its place', ({ registry }) => {
    command({ name: 'a', registry, run: fail });
    registry.configure({ commands: { a: { timeoutMs: 1 } } }, { source: 'first' });
    registry.configure({ defaults: { priority: 'low' }, commands: { a: { timeoutMs: 2 } } }, { source: 'second' });
    registry.configure({ commands: { a: { timeoutMs: 3, priority: 'high' } } }, { source: 'first' });
    expect(registry.details('a').settings.filter(({ source }) => source)).toEqual([
      { path: 'timeoutMs', value: 2, from: 'command', source: 'second' },
      { path: 'priority', value: 'high', from: 'command', source: 'first' },
    ]);
  });

  test("hystrixDefaults gives Hystrix's pool of ten with no queue", async ({ registry }) => {
    registry.configure(hystrixDefaults, { source: 'hystrix' });
    const a = command({ name: 'a', registry, run: hang });
    for (let call = 0; call < 15; call++) track(a());
    expect(statsOf(registry, 'a')).toMatchObject({ running: 10, outcomes: { poolRejected: 5 } });
  });
});

describe('settings never charge a card twice', () => {
  const on = { retry: { retries: 1, delay: 0 }, hedge: { delayMs: Infinity } };
  const places = ['defaults', 'group', 'code', 'command', 'override of all', 'override of the command'] as const;
  const allowed = { true: places, undefined: ['code', 'command', 'override of the command'], false: [] };

  test.for([true, undefined, false].flatMap((idempotent) => places.map((place) => ({ idempotent, place }))))(
    'with idempotent $idempotent, from $place',
    async ({ idempotent, place }, { registry }) => {
      const run = script(boom);
      const a = command({ name: 'a', group: 'g', registry, run, idempotent, ...(place === 'code' && on) });
      if (place === 'defaults') registry.configure({ defaults: on });
      if (place === 'group') registry.configure({ groups: { g: on } });
      if (place === 'command') registry.configure({ commands: { a: on } });
      if (place.startsWith('override')) registry.override(place === 'override of all' ? {} : { command: 'a' }, on);
      await times(1, a);
      expect(run).toHaveBeenCalledTimes((allowed[`${idempotent}`] as readonly string[]).includes(place) ? 4 : 1);
    },
  );

  test('a broad layer may still tune a retry, or turn it off', ({ registry }) => {
    command({ name: 'a', registry, run: fail, retry: true });
    registry.configure({ defaults: { retry: { retries: 1 } } });
    expect(registry.settings('a')['retry.retries']).toEqual({ value: 1, from: 'defaults' });
    registry.configure({ groups: { a: { retry: false } } });
    expect(registry.settings('a').retry).toEqual({ value: false, from: 'group' });
  });
});

describe('changes under traffic', () => {
  test('running and queued calls end normally, and new ones get the new timeout', async ({ registry, clock }) => {
    const run = manual();
    const a = command({ name: 'a', registry, run, pool: { maxConcurrent: 1 } });
    const [running, queued] = [a(), a()];
    registry.configure({
      commands: { a: { timeoutMs: 10, breaker: false, maxConcurrent: 3 } },
      pools: { a: { maxQueue: 5 } },
    });
    await clock.advance(100);
    expect(statsOf(registry, 'a')).toMatchObject({ running: 1, queued: 1 });
    await run.run(0).resolve(1);
    await run.run(1).resolve(2);
    const later = track(a());
    await clock.advance(10);
    expect([await running, await queued, later.error]).toEqual([1, 2, expect.any(TimeoutError)]);
  });

  test("the breaker's count and state, the tokens and the cache all survive", async ({ registry }) => {
    const broken = command({ name: 'broken', registry, run: fail, breaker: { consecutiveFailures: 2 } });
    const limited = command({ name: 'limited', registry, run: () => 1, rateLimit: { rate: 1 } });
    const cached = command({ name: 'cached', registry, run: script(1, 2), cacheKey: () => 1, cache: { ttlMs: 10 } });
    for (const each of [broken, limited, cached]) await times(1, each);
    registry.configure({ defaults: { timeoutMs: 5, breaker: { breakMs: 9 } } });
    registry.on(() => {})();
    await times(1, broken);
    registry.configure({ defaults: { timeoutMs: 6 } });
    expect([statsOf(registry, 'broken').state, await errorOf(limited()), await cached()]).toEqual([
      'open',
      expect.any(RateLimitError),
      1,
    ]);
  });

  test('a change grants no fresh retry budget', async ({ registry }) => {
    const run = script(boom);
    const a = command({ name: 'a', registry, run, retry: { delay: 0, budget: { ratio: 0, minPerSecond: 0.1 } } });
    await times(1, a);
    registry.configure({ commands: { a: { retry: { retries: 5 } } } });
    await times(1, a);
    expect(run).toHaveBeenCalledTimes(3);
  });
});

describe('bad documents', () => {
  test.for([
    [{ commands: { a: { timeoutMS: 5 } } }, 'commands.a.timeoutMS', 'is unknown (set to 5); did you mean timeoutMs?'],
    [{ commands: { a: { force: 'opne' } } }, 'commands.a.force', 'got "opne" (did you mean open?)'],
    [{ command: {} }, 'command', 'did you mean commands?'],
    [{ pools: { a: { maxQueue: -1 } } }, 'pools.a.maxQueue', 'must be a whole number, 0 or more; got -1'],
    [{ commands: { a: { timeoutMs: Number.NaN } } }, 'commands.a.timeoutMs', 'got NaN'],
    [{ commands: { a: { retry: { handle: fail } } } }, 'commands.a.retry.handle', 'can only be set in code'],
    [
      { commands: { a: { rateLimit: { perMs: 5 } } } },
      'commands.a.rateLimit',
      'rate is missing; set rateLimit.rate too',
    ],
    [{ groups: { a: { breaker: { slowCallRate: 0.5 } } } }, 'commands.a.breaker', 'needs slowCallMs'],
  ] as const)('%j is refused whole', ([document, path, message], { registry }) => {
    command({ name: 'a', registry, run: fail });
    registry.configure({ defaults: { priority: 'high' } });
    const events = heard(registry, 'config');
    const configure = () => registry.configure({ defaults: { priority: 'low' }, ...document } as never);
    expect(configure).toThrow(ConfigError);
    expect(configure).toThrow(expect.objectContaining({ path, message: expect.stringContaining(message) }));
    expect([registry.settings('a').priority.value, events]).toEqual(['high', []]);
  });

  test('an entry for no command is kept and reported, and applies once that is defined', ({ registry }) => {
    command({ name: 'getUser', registry, run: fail });
    const events = heard(registry, 'config');
    const unmatched = [{ source: 'app', path: 'commands.getUsers', nearest: 'getUser' }];
    expect(registry.configure({ commands: { getUsers: { timeoutMs: 5 } } })).toEqual({ unmatched });
    expect([events, registry.snapshot().unmatched]).toEqual([
      [{ type: 'config', source: 'app', unmatched }],
      unmatched,
    ]);
    command({ name: 'getUsers', registry, run: fail });
    expect([registry.settings('getUsers').timeoutMs.value, registry.snapshot().unmatched]).toEqual([5, []]);
  });

  test('an incomplete entry does not stop its command from being defined later', async ({ registry }) => {
    const seen = warnings();
    registry.configure({ commands: { a: { timeoutMs: 5, hedge: { hedges: 2 } } } });
    expect(await command({ name: 'a', registry, run: () => 1 })()).toBe(1);
    expect(seen.map(({ message }) => message)).toEqual([
      'Settings were refused: commands.a.hedge: delayMs is missing; set hedge.delayMs too',
    ]);
    expect(registry.settings('a')).toMatchObject({ timeoutMs: { value: 5 }, hedge: { value: false } });
    expect(registry.details('a').explanation.findings.map(({ code }) => code)).toEqual(['settings-refused']);
  });

  test('asking for an unknown command names the nearest', ({ registry }) => {
    command({ name: 'getUser', registry, run: fail });
    expect(() => registry.settings('getUsr')).toThrow('there is no command "getUsr"; did you mean getUser?');
  });

  test('changing a document after it was given changes nothing', ({ registry }) => {
    const retry = { delay: [1] };
    registry.configure({ commands: { a: { retry } } });
    retry.delay.push(2);
    command({ name: 'a', registry, run: fail });
    expect(registry.settings('a')['retry.delay']?.value).toEqual([1]);
  });
});

test('a date is no backoff', ({ registry }) => {
  expect(() => registry.configure({ defaults: { retry: { delay: new Date() as never } } })).toThrow(
    'retry.delay must be',
  );
});
