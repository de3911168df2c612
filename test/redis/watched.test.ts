import { expect } from 'vitest';
import { wrap } from '../../src/index.js';
import { admitted, eventually, HOUR, test } from './support.js';

test("a fleet's override changes the shared policies that its members watch", async ({ world }) => {
  const services = await Promise.all([0, 1].map(() => world.service()));
  const [first, second] = services.map(({ fleet, registry }) =>
    registry.watch(
      wrap(
        fleet.circuitBreaker({ name: 'door' }),
        fleet.rateLimit({ name: 'door', rate: 2, perMs: HOUR }),
        fleet.bulkhead({ name: 'door', maxConcurrent: 9 }),
      ),
      { name: 'door' },
    ),
  );
  const everywhere = (path: string) =>
    eventually(() => services.map(({ registry }) => registry.settings('door')[path]?.value));
  const operator = await world.member();
  expect(await admitted(first, 3)).toBe(2);
  const settings = {
    rateLimit: { rate: 5 },
    bulkhead: { maxConcurrent: 4 },
    breaker: { breakMs: 7 },
    retry: true,
  } as const;
  await operator.override({ command: 'door' }, settings);
  await everywhere('rateLimit.rate').toEqual([5, 5]);
  await everywhere('bulkhead.maxConcurrent').toEqual([4, 4]);
  await everywhere('breaker.breakMs').toEqual([7, 7]);
  expect([await admitted(second, 2), await admitted(first, 2)]).toEqual([2, 1]);
  await operator.undo({ command: 'door' });
  await everywhere('rateLimit.rate').toEqual([2, 2]);
});
