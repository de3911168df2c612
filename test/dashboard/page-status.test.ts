import type { Page } from 'playwright-core';
import { expect } from 'vitest';
import { command, createRegistry } from '../../src/commands/index.js';
import { VirtualClock } from '../../src/engine/testing/index.js';
import { times } from '../support/commands.js';
import { throws } from '../support/core.js';
import { button, eventually, link, names, panel, shop, shows, test, visit } from './page.js';
import { serveDashboard, TOKEN } from './support.js';

const PHONE = { viewport: { width: 390, height: 800 } };
const verdict = (page: Page) => shows(page.locator('.verdict h2'));

test('the first screen tells a fallback’s answers from errors that reach users, and says why', async ({ registry }) => {
  const run = (_: unknown, error?: string) => error && throws(new Error(error))();
  const list = command({ name: 'list', registry, run, breaker: false, fallback: () => 'old' });
  const pay = command({ name: 'pay', registry, run, breaker: false, fallback: throws(new Error('no queue')) });
  const page = await visit((await serveDashboard({ registry })).url);
  await verdict(page).toBe('No recent calls');
  await times(4, list);
  await times(3, pay);
  await shows(panel(page, 'Status')).toBe('All is well No alerts · Users get no errors');

  await list('the index is down');
  await verdict(page).toBe('Fallbacks answer for list');
  await shows(page.locator('.problem')).toMatch(
    /^list A fallback answers 20% of calls since [\d:]+ Why Error: the index is down$/,
  );

  await times(1, () => pay('the bank is down'));
  await shows(page.locator('.verdict')).toMatch(/^Users get errors from pay No alerts · Since [\d:]+, \d+ \w+ ago$/);
  await shows(page.locator('.problem').first()).toMatch(
    /^pay Users get errors on 25% of calls since [\d:]+ Why Error: the bank is down Fallback Error: no queue$/,
  );
  registry.override({ command: 'pay' }, { force: 'open' });
  await shows(panel(page, 'Timeline')).toMatch(/pay: Set force.*open/);
  await shows(page.locator('.tiles')).toContain('Open circuits 1 of 2');
  await eventually(() => page.title()).toBe('(1 open) seawall');
});

test.for([{}, PHONE])(
  'thirty overrides hide no alert, and the alert moves no Undo: %j',
  async (screen, { registry }) => {
    await shop(registry);
    for (let index = 0; index < 30; index++) {
      command({ name: `c${index}`, registry, run() {} });
      registry.override({ command: `c${index}` }, { timeoutMs: 900 });
    }
    const page = await visit(`${(await serveDashboard({ registry, token: TOKEN })).url}/#token=${TOKEN}`, screen);
    const undo = button(page, 'Undo timeoutMs of c0');
    const place = await undo.boundingBox();
    registry.configure({ alerts: { bad: { when: 'errorRate', above: 0.05, forMs: 0 } } });
    const onTop = (alert: Element): boolean => {
      const { left, bottom } = alert.getBoundingClientRect();
      return alert.contains(document.elementFromPoint(left + 2, bottom - 2));
    };
    await eventually(() => page.locator('.alert').evaluate(onTop)).toBe(true);
    expect(await undo.boundingBox()).toEqual(place);
    await page.evaluate(() => location.assign('#command=c1'));
    await verdict(page).toBe('No recent calls');
    await eventually(() => page.locator('.alert').evaluate(onTop)).toBe(true);
  },
);

test('a sort ranks all of 300 commands, whatever their groups, and they come in pages', async () => {
  const clock = new VirtualClock();
  const registry = createRegistry({ clock });
  const run = (_: unknown, ms: number, fails = false) => clock.sleep(ms).then(() => fails && throws(new Error('no'))());
  const calls = Array.from({ length: 300 }, (_, index) =>
    command({ name: `c${index}`, group: `g${Math.floor(index / 25)}`, registry, run, breaker: false }),
  );
  for (const [index, ms, failures] of [
    [3, 900, 2],
    [140, 600, 9],
    [299, 300, 5],
  ] as const) {
    for (let made = 0; made < 10; made++) calls[index]?.(ms, made < failures).catch(() => {});
  }
  await clock.advance(1_000);
  const page = await visit((await serveDashboard({ registry })).url);
  const top = () => eventually(async () => (await page.locator('.commands .name a').allTextContents()).slice(0, 4));
  await top().toEqual(['c140', 'c299', 'c3', 'c0']);
  await page.getByLabel('Sort by').selectOption('p99');
  await top().toEqual(['c3', 'c140', 'c299', 'c0']);
  await page.getByLabel('Sort by').selectOption('Error rate');
  await top().toEqual(['c140', 'c299', 'c3', 'c0']);
  await names(page).toHaveLength(20);
  await button(panel(page, 'Commands'), 'Next page').click();
  await top().toEqual(['c18', 'c19', 'c20', 'c21']);
  await shows(panel(page, 'Commands').locator('.pager span')).toBe('21–40 of 300');
  await page.getByLabel('Search').fill('c29');
  await top().toEqual(['c299', 'c29', 'c290', 'c291']);
});

test('a control stays under the pointer when the table above it grows', async ({ registry }) => {
  await shop(registry);
  const page = await visit(`${(await serveDashboard({ registry, token: TOKEN })).url}/#token=${TOKEN}`);
  await button(page, 'Lock controls').waitFor();
  const control = button(page, 'Force open');
  await control.hover();
  const before = await control.boundingBox();
  for (const name of ['x', 'y', 'z']) command({ name, registry, run() {} });
  await names(page).toHaveLength(7);
  expect(Math.abs(Number((await control.boundingBox())?.y) - Number(before?.y))).toBeLessThan(1);
});

test('any name can be opened, and no two look alike', async ({ registry }) => {
  const long = (middle: string) => `${'a/'.repeat(10_000)}${middle}${'/z'.repeat(100)}`;
  const all = ['a  b', 'half \ud83d', long('1'), '"quoted"', 'a b', 'half \ud83e', long('2'), '../?#&=%+'];
  for (const [index, name] of all.entries()) await times(index + 1, command({ name, registry, run() {} }));
  const page = await visit((await serveDashboard({ registry })).url);
  await page.getByLabel('Sort by').selectOption('Call rate');
  await names(page).toContain('"a␣␣b"');
  const shown = await page.locator('.commands .name a').allInnerTexts();
  expect(new Set(shown).size).toBe(all.length);
  const opened: string[] = [];
  for (const text of shown) {
    await link(panel(page, 'Commands'), text).click();
    await shows(page.locator('h1')).toBe(text);
    opened.push(await page.locator('.facts .outcomes small').innerText());
    await page.goBack();
  }
  expect(opened.sort()).toEqual(all.map((_, index) => `${index + 1} ok`));
});

test('on a phone every button, field and row is at least 44 px each way', async ({ registry }) => {
  await shop(registry);
  registry.override({ command: 'search' }, { timeoutMs: 900 });
  const page = await visit(`${(await serveDashboard({ registry, token: TOKEN })).url}/#token=${TOKEN}`, PHONE);
  const small = () =>
    page.locator('button, select, input, .brand, .back, .pools .name a, .commands tbody tr').evaluateAll((all) =>
      all.flatMap((each) => {
        const { width, height } = (each.closest('label') ?? each).getBoundingClientRect();
        return width > 0 && Math.min(width, height) < 44 ? [each.outerHTML.slice(0, 80)] : [];
      }),
    );
  await button(page, 'Undo timeoutMs of search').waitFor();
  expect(await small()).toEqual([]);
  await page.locator('.commands tbody tr').first().click();
  await page.locator('.settings').waitFor();
  expect(await small()).toEqual([]);
});
