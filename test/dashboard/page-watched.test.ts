import { expect } from 'vitest';
import { bulkhead, partitioned, rateLimit, wrap } from '../../src/index.js';
import { loadShed } from '../../src/policies/load-shed.js';
import { times } from '../support/commands.js';
import { button, panel, shows, test, visit } from './page.js';
import { serveDashboard, TOKEN } from './support.js';

test('an operator changes a watched policy, and is told of a setting that it lacks', async ({ registry }) => {
  registry.on('configError', () => {});
  const each = partitioned(() => rateLimit({ rate: 5, perMs: 3_600_000 }));
  const door = registry.watch(wrap(each, bulkhead({ maxConcurrent: 9 })), { name: 'door' });
  const page = await visit(`${(await serveDashboard({ registry, token: TOKEN })).url}/?token=${TOKEN}#command=door`);
  const toast = shows(page.locator('.toast'));
  const set = async (setting: string, value: string): Promise<void> => {
    await page.getByLabel('Name of the setting').fill(setting);
    await page.getByLabel('Value', { exact: true }).fill(value);
    await button(page, 'Set').click();
  };
  await set('rateLimit.rate', '2');
  await toast.toContain('Done');
  expect(each.get('acme').tokens).toBe(2);
  await set('retry.retries', '1');
  await shows(page.locator('.toast')).toContain('it has no retry');
  await button(page, 'Force open').click();
  await shows(panel(page, 'Overrides')).toMatch(/force/i);
  await expect(door.execute(() => 1)).rejects.toThrow('forced open');
});

test('a guard’s page says that its rate limit is what refuses calls', async ({ registry }) => {
  const door = registry.watch(wrap(loadShed(), rateLimit({ rate: 1, perMs: 3_600_000 })), { name: 'door' });
  registry.configure({ commands: { door: { statsWindowMs: 3_600_000, loadShed: { maxDelayMs: 3_600_000 } } } });
  await times(4, () => door.execute(() => {}));
  const page = await visit(`${(await serveDashboard({ registry })).url}/#command=door`);
  await shows(panel(page, 'Protection')).toMatch(/Shedding Refuses no calls .* Rate limit Refuses 75% of calls 1 /);
});
