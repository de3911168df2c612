import { expect, test } from 'vitest';
import { createRegistry } from '../../src/commands/index.js';
import { VirtualClock } from '../../src/engine/testing/index.js';
import { partitioned, rateLimit } from '../../src/index.js';
import { FRAMEWORKS, start } from './frameworks.js';

test.for(FRAMEWORKS)('on %s a watched guard follows its settings, and tells clients of them', async (framework) => {
  const clock = new VirtualClock();
  const registry = createRegistry({ clock });
  const door = { command: 'door' };
  const policy = partitioned(() => rateLimit({ rate: 1, clock }));
  const site = await start(framework, policy, { always: 200 });
  const told = async (): Promise<unknown[]> => {
    const { status, headers } = await site.get({ 'x-partition': 'acme' });
    return [status, headers.get('ratelimit-policy')];
  };
  expect(await told()).toEqual([200, '"default";q=1;w=1']);
  registry.configure({ commands: { door: { rateLimit: { rate: 2 } } } });
  registry.watch(policy, { name: 'door' });
  expect([await told(), await told()]).toEqual([200, 429].map((status) => [status, '"default";q=2;w=1']));
  registry.override(door, { rateLimit: false });
  expect(await told()).toEqual([200, null]);
  registry.override(door, { force: 'open' });
  expect(await told()).toEqual([503, null]);
  registry.undo(door);
  registry.configure({});
  expect(await told()).toEqual([429, '"default";q=1;w=1']);
});
