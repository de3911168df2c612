import { expect } from 'vitest';
import { command, type Registry, type RegistryEvent } from '../../src/commands/index.js';
import { bulkhead } from '../../src/index.js';
import type { VirtualClock } from '../../src/testing/index.js';
import { outcomesOf, test } from '../support/commands.js';
import { track } from '../support/core.js';

/** A default command in front of ten workers that take 50 ms each: 200 calls a second. */
function served(registry: Registry, clock: VirtualClock) {
  const workers = bulkhead({ maxConcurrent: 10, maxQueue: Infinity, clock });
  return command({ name: 'get', registry, run: () => workers.execute(() => clock.sleep(40 + 20 * clock.random())) });
}

test('workers that each wait for their last call are never shed', async ({ registry, clock }) => {
  const get = served(registry, clock);
  const work = async () => {
    for (let call = 0; call < 10; call++) await get();
  };
  for (let worker = 0; worker < 300; worker++) track(work());
  await clock.advance(20_000);
  expect(outcomesOf(registry, 'get')).toEqual({ success: expect.any(Number) });
  expect(registry.snapshot().commands.get?.totals.outcomes.success).toBe(3_000);
});

test('an overload is told in words, and is forgotten after a pause', async ({ registry, clock }) => {
  const get = served(registry, clock);
  const events: RegistryEvent[] = [];
  for (const type of ['hold', 'release'] as const) registry.on(type, (event) => events.push(event));
  for (let call = 0; call < 3_000; call++) {
    track(get());
    await clock.advance(2);
  }
  const why = expect.stringMatching(/^the dependency is overloaded: .* so \d+ run at once/);
  expect(registry.snapshot().pools.get?.heldBack).toEqual(why);
  expect(registry.snapshot().pools.get?.limit).toBeLessThan(30);
  await clock.advance(30_000);
  expect(registry.snapshot().pools.get?.heldBack).toBeUndefined();
  track(get());
  expect(registry.snapshot().pools.get?.limit).toBeGreaterThanOrEqual(100);
  expect(events).toMatchObject([{ type: 'hold', reason: 'overload', pool: 'get', why }, { type: 'release' }]);
});
