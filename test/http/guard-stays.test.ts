import { createServer } from 'node:http';
import { expect, test } from 'vitest';
import { createRegistry } from '../../src/commands/index.js';
import { guard, loadShed } from '../../src/http/server/index.js';
import { type AnyPolicy, bulkhead, partitioned, rateLimit, wrap } from '../../src/index.js';
import { listen } from './support.js';

const limit = () => rateLimit({ rate: 100 });

test.for<[string, () => AnyPolicy, number]>([
  ['that only admits or refuses', () => wrap(loadShed({ maxDelayMs: Infinity }), partitioned(limit)), 0],
  ['with slots in its partitions', () => partitioned(() => wrap(limit(), bulkhead({ maxConcurrent: 1 }))), 1],
  ['that is watched', () => createRegistry().watch(limit()), 1],
])('a guard follows the response only for a policy that needs its end: one %s', async ([, policy, listeners]) => {
  const admit = guard(policy());
  const server = createServer((request, response) => {
    const before = response.listenerCount('finish');
    admit(request, response, () => response.end(String(response.listenerCount('finish') - before)));
  });
  const { url } = await listen(server);
  expect(await (await fetch(url)).json()).toBe(listeners);
});
