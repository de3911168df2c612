import type { Page } from 'playwright-core';
import { expect } from 'vitest';
import { command, createRegistry, type Registry } from '../../src/commands/index.js';
import { heard, statsOf } from '../support/commands.js';
import { button, eventually, link, names, panel, shop, shows, test, visit } from './page.js';
import { serveDashboard, TOKEN } from './support.js';

async function unlocked(registry: Registry, route = '', failing?: RegExp): Promise<Page> {
  const { url } = await serveDashboard({ registry, token: TOKEN });
  const page = await visit(`${url}/?token=${TOKEN}#${route}`, { failing });
  await button(page, 'Lock controls').waitFor();
  return page;
}

const overrides = (registry: Registry) =>
  eventually(() => Object.fromEntries(registry.snapshot().overrides.map(({ setting, value }) => [setting, value])));

async function set(page: Page, setting: string, value: string): Promise<void> {
  await shows(page.locator('.toast')).not.toContain('Sending');
  await page.getByLabel('Name of the setting').fill(setting);
  await page.getByLabel('Value').fill(value);
  await button(page, 'Set').click();
}

test('forcing, shedding and resetting act, show, and can be undone', async ({ registry }) => {
  await shop(registry);
  const actions = heard(registry, 'action');
  const page = await unlocked(registry, 'command=charge');
  const state = page.locator('main > header .state');
  await button(page, 'Force closed').click();
  await shows(state).toBe('Forced closed');
  await button(page, 'Force open').click();
  await shows(state).toBe('Forced open');
  await button(page, 'Shed below high').click();
  await shows(page.locator('.notices li')).toBe(
    'charge force = open by 127.0.0.1 Undo | charge shedBelow = high by 127.0.0.1 Undo',
  );
  await shows(page.getByRole('button', { pressed: true })).toBe('Force open | high');

  await button(page, 'Undo force of charge').click();
  await shows(state).toBe('Open');
  await button(page, 'Stop shedding').click();
  await overrides(registry).toEqual({});
  await button(page, 'Reset').click();
  await shows(state).toBe('Closed');
  expect(actions.map(({ action }) => action)).toEqual(['set', 'set', 'set', 'undo', 'undo', 'reset']);
});

test('a setting is read as in a file, and a bad one is refused with the reason', async ({ registry }) => {
  await shop(registry);
  const page = await unlocked(registry, 'command=getUser', /400/);
  await set(page, 'timeoutMs', '2s');
  await shows(page.locator('.settings')).toContain('timeoutMs 2000 override (operator)');
  await set(page, 'breaker.failureRate', '30%');
  await set(page, 'retry', '{ "retries": 1 }');
  await overrides(registry).toEqual({ timeoutMs: 2_000, 'breaker.failureRate': 0.3, 'retry.retries': 1 });
  await shows(page.locator('.toast')).toContain('Done Set retry');
  await set(page, 'timeoutMs', 'soon');
  await shows(page.locator('.toast')).toMatch(/^Refused .*timeoutMs must be.*soon/);

  await page.locator('.links a').last().click();
  await shows(page.locator('h1')).toBe('Pool Accounts');
  await set(page, 'maxConcurrent', '7');
  await shows(panel(page, 'Pools')).toContain('0 of 7');
});

test('pacing is among the settings on offer, and can be turned off', async ({ registry }) => {
  await shop(registry);
  const page = await unlocked(registry, 'command=getUser');
  await shows(page.locator('.policies b')).toContain('pacer');
  expect(await page.locator('datalist option[value="pacing"]').count()).toBe(1);
  await set(page, 'pacing', 'false');
  await overrides(registry).toEqual({ pacing: false });
  await shows(page.locator('.policies b')).not.toContain('pacer');
});

test('faults are injected for a time, as one override, and only where code allows it', async ({ registry }) => {
  const { getUser } = await shop(registry);
  const page = await unlocked(registry, 'command=getUser');
  await page.getByLabel('% errors').fill('100');
  await page.getByLabel('ms delay').fill('5');
  await button(page, 'Start').click();
  await shows(page.locator('.notices li')).toMatch(
    /^getUser chaos: 100% errors, 5 ms delay until [\d:]+, by 127.0.0.1 Undo$/,
  );
  await expect(getUser()).rejects.toMatchObject({ code: 'SEAWALL_CHAOS' });
  registry.override({ command: 'getUser' }, { chaos: { expiresAt: Date.now() } });
  await overrides(registry).toEqual({});

  const strict = createRegistry();
  command({ name: 'a', registry: strict, run() {} });
  const other = await unlocked(strict, 'command=a');
  await other.locator('.settings').waitFor();
  expect(await button(other, 'Start').count()).toBe(0);
});

test('what reaches a group or every command is asked first, but its undo is not', async ({ registry }) => {
  await shop(registry);
  const actions = heard(registry, 'action');
  const page = await unlocked(registry);
  const dialog = page.getByRole('dialog');
  await button(page, 'Force open').click();
  await shows(dialog).toBe('Force every command open? This concerns 4 commands. Cancel Confirm');
  await page.keyboard.press('Enter');
  await shows(dialog).toBe('');
  await button(page, 'Force open').click();
  await button(page, 'Confirm').click();
  await shows(page.locator('.commands .state')).toBe(Array(4).fill('Forced open').join(' | '));
  await button(page, 'Undo force of every command').click();
  await overrides(registry).toEqual({});

  await link(panel(page, 'Commands'), 'Accounts').first().click();
  await shows(page.locator('h1')).toBe('Group Accounts');
  await set(page, 'timeoutMs', '1');
  await shows(dialog).toContain('Set timeoutMs of group Accounts to 1? This concerns 2 commands.');
  await page.keyboard.press('Escape');
  await shows(dialog).toBe('');
  expect(actions.map(({ action }) => action)).toEqual(['set', 'undo']);
});

const focused = (page: Page) =>
  page.evaluate(() => document.activeElement?.ariaLabel ?? document.activeElement?.textContent);

test('the keyboard alone unlocks, finds a command, forces it and undoes that', async ({ registry }) => {
  await shop(registry);
  const page = await visit((await serveDashboard({ registry, token: TOKEN })).url);
  async function choose(name: string, key = 'Tab'): Promise<void> {
    for (let presses = 0; presses < 30 && (await focused(page)) !== name; presses++) await page.keyboard.press(key);
    expect(await focused(page)).toBe(name);
    expect(await page.evaluate(() => getComputedStyle(document.activeElement as Element).outlineStyle)).toBe('solid');
    await page.keyboard.press('Enter');
  }
  await names(page).toHaveLength(4);
  await choose('Unlock controls');
  await eventually(() => focused(page)).toBe('Token');
  await page.keyboard.type(`${TOKEN}\n`);
  await button(page, 'Lock controls').waitFor();
  await page.keyboard.type('/getu');
  await names(page).toEqual(['getUser']);
  await choose('getUser');
  await page.locator('.settings').waitFor();
  await choose('Force open');
  await button(page, 'Undo force of getUser').waitFor();
  expect(statsOf(registry, 'getUser').state).toBe('forced-open');
  await shows(page.locator('.toast')).toContain('Done');
  await choose('Undo force of getUser', 'Shift+Tab');
  await overrides(registry).toEqual({});
  expect(await focused(page)).toBe('Overrides');
});

test('a row keeps the focus when it moves up or down', async ({ registry }) => {
  await shop(registry);
  const page = await unlocked(registry);
  await link(page, 'getUser').focus();
  registry.override({ command: 'getUser' }, { force: 'open' });
  await names(page).toEqual(['charge', 'getUser', 'search', 'addUser']);
  expect(await focused(page)).toBe('getUser');
  registry.undo({ command: 'getUser' });
  await names(page).toEqual(['charge', 'search', 'getUser', 'addUser']);
  expect(await focused(page)).toBe('getUser');
});
