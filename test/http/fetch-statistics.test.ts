import { expect, test } from 'vitest';
import { createRegistry } from '../../src/commands/index.js';
import { resilientFetch } from '../../src/fetch/index.js';

test('with endpoints, the group counts each call once, and each endpoint its own attempts', async () => {
  const registry = createRegistry();
  const [down, up] = ['http://127.0.0.1:1', 'http://127.0.0.1:2'];
  const fetch = resilientFetch({
    name: 'api',
    registry,
    endpoints: [down, up],
    balance: 'ordered',
    retry: { delay: 0 },
    fetch: async (url) => new Response(null, { status: String(url).startsWith(down) ? 503 : 204 }),
  });
  await fetch('/');
  const { groups, commands } = registry.snapshot();
  expect([groups.api?.calls, groups.api?.errorRate]).toEqual([1, 0]);
  expect([commands[`api:${down}`]?.outcomes.failure, commands[`api:${up}`]?.outcomes.success]).toEqual([1, 1]);
});
