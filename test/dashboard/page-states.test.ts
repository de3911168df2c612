import { createServer } from 'node:http';
import express from 'express';
import { expect, onTestFinished } from 'vitest';
import { command, createRegistry } from '../../src/commands/index.js';
import { dashboardHandler } from '../../src/tools/dashboard/index.js';
import { listen } from '../http/support.js';
import { button, eventually, names, panel, shop, shows, test, visit } from './page.js';
import { serveDashboard, TOKEN } from './support.js';

test('an empty dashboard says so, and fills by itself', async ({ registry }) => {
  const page = await visit((await serveDashboard({ registry })).url);
  await shows(page.locator('.empty h2')).toBe('No commands yet');
  command({ name: 'a', registry, run() {} });
  await names(page).toEqual(['a']);
  await shows(page.locator('.top')).toContain('Live Read-only');
  expect(await button(page, 'Force open').isDisabled()).toBe(true);
});

test('a mounted page shows nothing until it has the token, and keeps it over a reload', async ({ registry }) => {
  await shop(registry);
  const handler = dashboardHandler({ registry, token: TOKEN });
  onTestFinished(handler.close);
  const { url } = await listen(createServer(express().use('/admin/seawall', handler)));
  const page = await visit(`${url}/admin/seawall`, { failing: /401/ });
  const unlock = (token: string) =>
    page
      .getByLabel('Token')
      .fill(token)
      .then(() => button(page, 'Unlock').click());
  await shows(page.locator('main')).toBe('This dashboard needs its token Unlock');
  for (const _ of ['once', 'again']) {
    await unlock('wrong');
    await shows(page.locator('.toast')).toContain('The token is missing or wrong');
    await button(page, 'Close').click();
  }
  await unlock(TOKEN);
  await names(page).toHaveLength(4);
  await page.reload();
  await button(page, 'Lock controls').click();
  await shows(page.locator('main')).toBe('This dashboard needs its token Unlock');
});

test('a lost server is plain to see, and the page comes back with it', async ({ registry }) => {
  await shop(registry);
  const { url, close } = await serveDashboard({ registry, token: TOKEN });
  const page = await visit(`${url}/#token=${TOKEN}`, { failing: /net::ERR_|401/ });
  const usable = () => eventually(() => button(page, 'Force open').isEnabled());
  await usable().toBe(true);
  await close();
  await shows(page.getByRole('alert')).toMatch(/^Disconnected The server cannot be reached. These figures are from \d/);
  await names(page).toHaveLength(4);
  await usable().toBe(false);

  command({ name: 'newcomer', registry, run() {} });
  const port = Number(new URL(url).port);
  const again = await serveDashboard({ registry, token: TOKEN, port });
  await names(page).toContain('newcomer');
  await usable().toBe(true);

  await again.close();
  await shows(page.locator('.connection')).toBe('Disconnected');
  await serveDashboard({ registry, token: 'another', port });
  await button(page, 'Unlock controls').waitFor();
  await usable().toBe(false);
});

test('overrides that a restart took are listed, and no page says that all is well meanwhile', async ({ registry }) => {
  await shop(registry);
  registry.override({ command: 'getUser' }, { force: 'open' });
  const first = await serveDashboard({ registry });
  const page = await visit(`${first.url}/#command=getUser`, { failing: /net::ERR_/ });
  const status = () => shows(panel(page, 'Status'));
  await shows(panel(page, 'Overrides')).toContain('force = open');

  // The dashboard's own restart loses nothing, and nor does an undo that the page did not see.
  await first.close();
  registry.undo({ command: 'getUser' });
  registry.override({ command: 'getUser' }, { timeoutMs: 700 });
  const port = Number(new URL(first.url).port);
  const second = await serveDashboard({ registry, port });
  await shows(panel(page, 'Overrides')).toContain('timeoutMs = 700');
  await status().toMatch(/^All is well here No alerts · Users/);

  await second.close();
  const restarted = createRegistry();
  restarted.configure({ defaults: { statsWindowMs: 3_600_000 }, alerts: { open: { when: 'circuitOpen', forMs: 0 } } });
  await shop(restarted);
  await serveDashboard({ registry: restarted, port });
  const told =
    /^Something needs a look .* Lost The process has restarted. No longer in force: timeoutMs = 700 on getUser\..* Alerts of other commands charge/;
  await status().toMatch(told);
  await page.reload();
  await status().toMatch(told);
  await button(page, 'Dismiss').click();
  await status().toMatch(/^All is well here/);
});
