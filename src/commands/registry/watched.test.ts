import { expect } from 'vitest';
import { fallbacksOf, heard, outcomesOf, statsOf, test, times } from '../../../test/support/commands.js';
import { fail, hang, track } from '../../../test/support/core.js';
import { bulkhead, circuitBreaker, fallback, retry, timeout, wrap } from '../../index.js';
import { command } from '../index.js';

test('a watched wrap has outcomes, fallbacks, state and events, and can be reset', async ({ registry, clock }) => {
  const plain = wrap(
    fallback({ value: 0 }),
    retry({ delay: [0], clock }),
    circuitBreaker({ consecutiveFailures: 2, clock }),
  );
  const breaks = heard(registry, 'break');
  expect(registry.watch(plain, { name: 'db', group: 'g' })).toBe(plain);
  await times(2, () => plain.execute(fail));
  expect([outcomesOf(registry, 'db'), fallbacksOf(registry, 'db')]).toEqual([
    { failure: 1, shortCircuited: 1 },
    { success: 2 },
  ]);
  expect(statsOf(registry, 'db')).toMatchObject({ state: 'open', group: 'g', retries: 1 });
  expect(breaks).toMatchObject([{ command: 'db', group: 'g' }]);
  expect(registry.details('db').explanation.policies.map(({ kind }) => kind)).toEqual([
    'fallback',
    'retry',
    'circuitBreaker',
  ]);
  registry.reset({ command: 'db' });
  expect(statsOf(registry, 'db').state).toBe('closed');
});

test('its calls count through a wrap that already held it, and when synchronous', async ({ registry, clock }) => {
  const breaker = circuitBreaker({ name: 'db', clock });
  const outer = wrap(fallback({ value: 0 }), breaker);
  await outer.execute(fail);
  registry.watch(breaker);
  await outer.execute(fail);
  expect(breaker.executeSync(() => 1)).toBe(1);
  expect(outcomesOf(registry, 'db')).toEqual({ failure: 1, success: 1 });
});

test('its bulkhead gives the running, queued and abandoned calls', async ({ registry, clock }) => {
  const policy = registry.watch(wrap(timeout({ ms: 10, clock }), bulkhead({ maxConcurrent: 1, maxQueue: 1, clock })), {
    name: 'db',
  });
  for (let call = 0; call < 3; call++) track(policy.execute(hang));
  expect(statsOf(registry, 'db')).toMatchObject({ running: 1, queued: 1, state: 'none' });
  await clock.advance(10);
  expect(statsOf(registry, 'db')).toMatchObject({ abandoned: 1, queued: 0, outcomes: { timeout: 2, poolRejected: 1 } });
});

test('names are not shared, and remove stops the watching', async ({ registry }) => {
  const policy = registry.watch(retry({ name: 'db' }));
  registry.watch(policy);
  expect(() => registry.watch(retry({ name: 'db' }))).toThrow('the name "db" is taken');
  expect(() => registry.watch(policy, { name: 'again' })).toThrow('"db" is already being watched');
  expect(() => command({ name: 'db', registry, run: fail })).toThrow('a watched policy has that name');
  const calls = heard(registry, 'call');
  expect(registry.remove('db')).toBe(true);
  await policy.execute(() => 1);
  expect([Object.keys(registry.snapshot().commands), calls]).toEqual([[], []]);
});

test('alerts apply to it', async ({ registry, clock }) => {
  const breaker = registry.watch(circuitBreaker({ name: 'db', clock }));
  const { unmatched } = registry.configure({ alerts: { down: { when: 'circuitOpen', command: 'db', forMs: 0 } } });
  expect(unmatched).toEqual([]);
  breaker.isolate();
  await clock.advance(1_000);
  expect(registry.health().reasons).toEqual(['the circuit of db is isolated', 'down is firing for db']);
});
