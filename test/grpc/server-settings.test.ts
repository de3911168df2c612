import { status } from '@grpc/grpc-js';
import { expect, test } from 'vitest';
import { createRegistry } from '../../src/commands/index.js';
import { VirtualClock } from '../../src/engine/testing/index.js';
import { rateLimit } from '../../src/index.js';
import { serverInterceptor } from '../../src/integrations/grpc/index.js';
import { failureOf, plain, serve } from './support.js';

test('a watched interceptor follows its settings', async () => {
  const clock = new VirtualClock();
  const registry = createRegistry({ clock });
  const limit = registry.watch(rateLimit({ name: 'door', rate: 1, clock }));
  const { address, seen } = await serve({ Get: (_, callback) => callback(null, {}) }, serverInterceptor(limit));
  const { get } = plain(address);
  await get();
  registry.override({ command: 'door' }, { rateLimit: { rate: 2 }, force: 'open' });
  expect((await failureOf(get())).code).toBe(status.UNAVAILABLE);
  registry.undo({ command: 'door' }, 'force');
  await get();
  expect([(await failureOf(get())).code, seen.length]).toEqual([status.RESOURCE_EXHAUSTED, 2]);
});
