import { expect } from 'vitest';
import { test } from '../../../test/support/commands.js';
import { rateLimit } from '../../index.js';
import { command } from '../index.js';

const run = () => 1;
const A = { command: 'a' };
const G = { group: 'g' };
const soon = Date.UTC(2100, 0);

test.for([
  [{ idempotent: false }, A, { retry: true }, 'it is not idempotent'],
  [{}, G, { retry: { retries: 2 } }, 'it is not marked as idempotent'],
  [{}, {}, { hedge: { delayMs: 5 } }, 'it is not marked as idempotent'],
  [{ rateLimit: { rate: Infinity } }, A, { rateLimit: { burst: 5 } }, 'its rate has no limit'],
  [{ breaker: false }, A, { force: 'closed' }, 'it has no breaker'],
  [{ force: 'closed' }, A, { breaker: { breakMs: 5 } }, 'it is forced closed'],
  [{}, A, { shedBelow: 'low' }, 'no priority is below low'],
  [{ totalTimeoutMs: 100 }, A, { timeoutMs: 200 }, 'its totalTimeoutMs of 100 ends a call sooner'],
  [{}, A, { idleMs: 5 }, 'it is not a stream'],
  [{}, A, { cache: { ttlMs: 5 } }, 'it has no cacheKey'],
  [{}, A, { fallbackEnabled: false }, 'it has no fallback'],
  [{}, A, { breaker: { shared: true } }, 'its registry has joined no fleet'],
  [{}, A, { chaos: { errorRate: 1, expiresAt: soon } }, 'its code does not allow chaos'],
  [{}, A, { chaos: { errorRate: 1, expiresAt: 1 } }, 'it has ended or been replaced already'],
  [{}, G, { bulkhead: { maxConcurrent: 1 } }, 'only a watched policy has that setting'],
  [{}, { pool: 'g' }, { threads: 2 }, 'none of its commands runs in threads'],
  [{ pooled: false }, {}, { pool: { maxQueue: 2 } }, 'its commands have pooled: false'],
] as const)('a command with %j, overridden as %j with %j: %s', ([code, target, settings, why], { registry }) => {
  command({ name: 'a', group: 'g', registry, run, ...code });
  expect(registry.override(target as never, settings as never).missed).toMatchObject([
    { why: expect.stringContaining(why), count: 1 },
  ]);
});

test.for([
  [{}, A, { retry: true }],
  [{ idempotent: false }, G, { retry: false, cache: false }],
  [{ idempotent: true }, {}, { retry: { retries: 1 }, timeoutMs: 5, pool: { maxQueue: 1 } }],
  [{ fallback: run, cacheKey: run }, A, { fallbackEnabled: false, cache: { ttlMs: 5 } }],
  [{ breaker: false }, A, { force: 'open', rateLimit: { rate: 1, burst: 2 } }],
] as const)('a command with %j takes all of %j %j', ([code, target, settings], { registry }) => {
  command({ name: 'a', group: 'g', registry, run, ...code });
  expect(registry.override(target as never, settings as never)).toEqual({ unmatched: [] });
});

test('an experiment without faults is told of', ({ registry }) => {
  registry.allowChaos();
  command({ name: 'a', registry, run });
  const { missed } = registry.override(A, { chaos: { errorRate: 0, delayMs: 0 } }, { forMs: 5 });
  expect(missed).toMatchObject([{ setting: 'chaos', why: expect.stringContaining('no errors, delay or result') }]);
});

test('a narrower override is named where it contradicts a wider one, and only there', ({ registry }) => {
  for (const name of ['a', 'b', 'c']) command({ name, group: 'g', idempotent: true, registry, run });
  registry.override(A, { force: 'closed', retry: true });
  registry.override({ command: 'b' }, { force: 'open' });
  expect(registry.override(G, { force: 'open', retry: { retries: 1 } }).missed).toEqual([
    { setting: 'force', why: 'its own override sets force to closed', names: ['a'], count: 1 },
  ]);
  registry.override({ pool: 'g' }, { maxQueue: 1 });
  expect(registry.override({}, { retry: false, pool: { maxQueue: 2 } }).missed).toEqual([
    { setting: 'retry', why: 'its own override sets retry to {}', names: ['a'], count: 1 },
    { setting: 'retry', why: 'the override of group g sets retry.retries to 1', names: ['b', 'c'], count: 2 },
    { setting: 'maxQueue', why: 'its own override sets maxQueue to 1', names: ['pool g'], count: 1 },
  ]);
});

test('ten are named, and all are counted', ({ registry }) => {
  for (let index = 0; index < 30; index++) command({ name: `c${index}`, registry, run });
  const [miss] = registry.override({}, { retry: true }).missed ?? [];
  expect([miss?.names.length, miss?.count]).toEqual([10, 30]);
});

test('a watched policy says what it does not take', ({ registry }) => {
  registry.on('configError', () => {});
  registry.watch(rateLimit({ rate: 5 }), { name: 'a' });
  const why = (target: object, settings: object) => registry.override(target, settings).missed?.[0]?.why;
  expect(why({}, { force: 'open' })).toContain('only by its name or group');
  expect(why(A, { rateLimit: { rate: 1 }, force: 'open' })).toBeUndefined();
  expect(why(A, { force: 'closed' })).toBe('it has no breaker');
  expect(why(A, { retry: { retries: 1 } })).toContain('it has no retry');
});
