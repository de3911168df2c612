import { expect } from 'vitest';
import { command } from '../../src/commands/index.js';
import { statsOf, times } from '../support/commands.js';
import { fail } from '../support/core.js';
import { button, eventually, link, panel, shows, test, visit } from './page.js';
import { ask, serveDashboard, startFleet, TOKEN } from './support.js';

/** Two processes with one command, which fails in `sick` alone. */
async function fleetPage(failing?: RegExp) {
  const { redis, member, viewer, expectOutage } = await startFleet();
  const { url } = await serveDashboard({ fleet: viewer, token: TOKEN });
  const page = await visit(`${url}/#token=${TOKEN}`, { failing });
  await shows(page.locator('.empty h2')).toBe('No commands in this fleet');
  const [well, sick] = [await member('well'), await member('sick')];
  const breaker = { consecutiveFailures: 2, breakMs: 3_600_000 };
  const pool = { maxConcurrent: 100 };
  await times(6, command({ name: 'pay', registry: well.registry, breaker, pool, run() {} }));
  await times(2, command({ name: 'pay', registry: sick.registry, breaker, pool, run: fail }));
  await Promise.all([well.join(), sick.join()]);
  const row = page.locator('.commands tbody tr');
  await shows(row).toMatch(/^pay Open in 1\/2 [\d.]+ 25% .* 6 ok · 2 failed$/);
  return { redis, expectOutage, url, page, row, well, sick };
}

test('a fleet shows as one and by process, and its controls act on all', async () => {
  const { url, page, row, well, sick } = await fleetPage();
  await shows(panel(page, 'Processes').locator('tbody tr')).toMatch(
    /^sick [\d.]+ 100% pay: circuit open Error: boom \| well [\d.]+ 0% Well$/,
  );
  await shows(panel(page, 'Pools')).toContain('0 of 200');
  expect((await ask(`${url}/api/snapshot?process=well`)).json.commands.pay.calls).toBe(6);

  await page.getByLabel('Process', { exact: true }).selectOption('well');
  await shows(row).toMatch(/^pay Closed .* 6 ok$/);
  await page.getByLabel('Process', { exact: true }).selectOption('sick');
  await shows(row).toMatch(/^pay Open .* 2 failed$/);
  await link(row, 'pay').click();
  await shows(panel(page, 'Timeline')).toContain('Error: boom');

  const states = () => eventually(() => [well, sick].map(({ registry }) => statsOf(registry, 'pay').state));
  await button(page, 'Force open').click();
  await states().toEqual(['forced-open', 'forced-open']);
  await button(page, 'Undo force of pay').click();
  await states().toEqual(['closed', 'open']);
  await button(page, 'Reset').click();
  await states().toEqual(['closed', 'closed']);

  await sick.fleet.close();
  await link(page, '← All commands').click();
  await shows(page.locator('.empty h2')).toBe('Nothing from this process');
});

test('a change made while an operator was typing is not overwritten unseen', async () => {
  const { page, row, well } = await fleetPage(/409/);
  await link(row, 'pay').click();
  await page.locator('.settings').waitFor();
  await page.getByLabel('Name of the setting').fill('timeoutMs');
  await page.getByLabel('Value').fill('300');
  await well.fleet.override({ command: 'pay' }, { timeoutMs: 700 });
  await shows(page.locator('.notices')).toContain('timeoutMs = 700');
  await button(page, 'Set').click();
  await shows(page.locator('.toast')).toMatch(/^Conflict .*timeoutMs/);
  expect(well.registry.settings('pay').timeoutMs.value).toBe(700);
  await button(page, 'Set').click();
  await eventually(() => well.registry.settings('pay').timeoutMs.value).toBe(300);
});

test('while Redis is away the figures are marked as stale', async () => {
  const { redis, expectOutage, url, page, row } = await fleetPage();
  const bePatient = await expectOutage();
  redis.freeze();
  await shows(page.getByRole('alert')).toMatch(/^Stale .*Redis.* These figures are from \d/);
  await shows(row).toContain('6 ok');
  expect((await ask(`${url}/api/snapshot`)).status).toBe(503);
  bePatient();
  redis.thaw();
  await shows(page.locator('.connection')).toBe('Live');
});
