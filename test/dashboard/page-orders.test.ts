import type { Locator, Page } from 'playwright-core';
import { expect } from 'vitest';
import { command, createRegistry, type Registry } from '../../src/commands/index.js';
import { rateLimit } from '../../src/index.js';
import { heard, statsOf } from '../support/commands.js';
import { button, eventually, panel, shop, shows, test, visit } from './page.js';
import { serveDashboard, TOKEN } from './support.js';

const USER = { command: 'getUser' };
const toast = (page: Page) => shows(page.locator('.toast'));
const valuesOf = (registry: Registry) =>
  Object.fromEntries(registry.snapshot().overrides.map(({ setting, value }) => [setting, value]));

async function tab(url: string, route: string, failing?: RegExp): Promise<Page> {
  const page = await visit(`${url}/?token=${TOKEN}#${route}`, { failing });
  await button(page, 'Lock controls').waitFor();
  return page;
}

async function type(page: Page, setting: string, value: string): Promise<void> {
  await page.getByLabel('Name of the setting').fill(setting);
  await page.getByLabel('Value').fill(value);
}

/** The second click comes where the first did, but only once all that the first set off is over: the worst case. */
async function slowDoubleClick(target: Locator, over: () => Promise<unknown>): Promise<void> {
  const { mouse } = target.page();
  await target.click();
  await over();
  await mouse.down({ clickCount: 2 });
  await mouse.up({ clickCount: 2 });
}

/** Counts the actions that a page sends. */
function sentBy(page: Page): () => number {
  let count = 0;
  page.on('request', (request) => request.method() === 'POST' && count++);
  return () => count;
}

test('of two tabs, the second to force is told, and a form that kept its text is a conflict', async ({ registry }) => {
  await shop(registry);
  const { url } = await serveDashboard({ registry, token: TOKEN });
  const [first, second] = await Promise.all([tab(url, 'command=getUser'), tab(url, 'command=getUser', /409/)]);
  await first.getByLabel('Your name').fill('day shift');
  await type(second, 'timeoutMs', '300');
  await button(first, 'Force open').click();
  await shows(second.getByRole('button', { name: 'Force open', pressed: true })).toBe('Force open');
  await button(second, 'Force open').click();
  await toast(second).toMatch(/^No change Force getUser open .*already set to "open" by day shift \(127.0.0.1\)/);
  expect(statsOf(registry, 'getUser').state).toBe('forced-open');

  registry.override(USER, { timeoutMs: 700 });
  await button(second, 'Set').click();
  await toast(second).toMatch(/^Conflict .*timeoutMs was set to 700/);
  await button(first, 'Undo timeoutMs of getUser').click();
  // The message was about an override that is gone.
  await toast(second).toBe('');
  await button(second, 'Set').click();
  await toast(second).toMatch(/^Conflict .*timeoutMs was undone by day shift/);
  expect(valuesOf(registry)).toEqual({ force: 'open' });
  await button(second, 'Set').click();
  await toast(second).toMatch(/^Done Set timeoutMs of getUser to 300/);
  expect([valuesOf(registry).timeoutMs, await second.getByLabel('Value').inputValue()]).toEqual([300, '']);
});

test('a double click acts once, whatever has come under the pointer', async ({ registry }) => {
  await shop(registry);
  registry.override(USER, { priority: 'low', pacing: false });
  const page = await tab((await serveDashboard({ registry, token: TOKEN })).url, 'command=getUser', /409/);
  const [actions, sent] = [heard(registry, 'action'), sentBy(page)];
  await slowDoubleClick(button(page, 'Undo priority of getUser'), async () => {
    await toast(page).toContain('Done Undo priority');
    await eventually(() => button(page, 'Undo pacing of getUser').isEnabled()).toBe(true);
  });
  await slowDoubleClick(button(page, 'Reset'), () => toast(page).toContain('Done Reset'));
  await button(page, 'Force open').dblclick();
  await toast(page).toContain('Done Force');

  // The second click must not be the repeat that overwrites the other's change.
  await type(page, 'timeoutMs', '300');
  registry.override(USER, { timeoutMs: 700 });
  await slowDoubleClick(button(page, 'Set'), () => toast(page).toContain('Conflict'));
  await button(page, 'Shed below high').click();
  await toast(page).toContain('Done Shed');
  expect(valuesOf(registry)).toEqual({ pacing: false, force: 'open', timeoutMs: 700, shedBelow: 'high' });
  expect([actions.map(({ action }) => action), sent()]).toEqual([['undo', 'reset', 'set', 'set', 'set'], 5]);
});

test('an Undo that has just slid under the pointer takes no click', async ({ registry }) => {
  await shop(registry);
  registry.override(USER, { priority: 'low', pacing: false });
  const page = await tab((await serveDashboard({ registry, token: TOKEN })).url, 'command=getUser');
  const sent = sentBy(page);
  await button(page, 'Undo pacing of getUser').click({ trial: true });
  // In the page itself, so that the click comes at once however slow the machine is.
  const watching = await panel(page, 'Overrides').evaluateHandle((card) => ({
    clicked: new Promise<void>((resolve) => {
      const observer = new MutationObserver(() => {
        if (card.querySelectorAll('li').length > 1) return;
        observer.disconnect();
        card.querySelector('li button')?.dispatchEvent(new MouseEvent('click', { detail: 1, bubbles: true }));
        resolve();
      });
      observer.observe(card, { childList: true, subtree: true });
    }),
  }));
  registry.undo(USER, 'priority');
  await watching.evaluate(({ clicked }) => clicked);
  await button(page, 'Undo pacing of getUser').click({ trial: true });
  expect([sent(), valuesOf(registry)]).toEqual([0, { pacing: false }]);
});

test('the forms give an end, reach the pool, and say what has no effect', async ({ registry }) => {
  await shop(registry);
  registry.watch(rateLimit({ rate: 5 }), { name: 'door' });
  const page = await tab((await serveDashboard({ registry, token: TOKEN })).url, 'command=getUser');
  await button(page, 'Start').click();
  await toast(page).toContain('Not sent Give a share of errors or a delay');
  await type(page, 'cache.ttlMs', '5s');
  await toast(page).toBe('');
  await button(page, 'Set').click();
  await toast(page).toMatch(/^No effect .*cache has no effect on getUser: it has no cacheKey/);

  await page.getByLabel('Overrides last').selectOption('15 min');
  await type(page, 'pool.maxConcurrent', '7');
  await button(page, 'Set').click();
  await shows(page.getByRole('dialog')).toContain('pool Accounts to 7 for 15 min? This concerns 2 commands.');
  await button(page, 'Confirm').click();
  await toast(page).toContain('Done');
  await shows(panel(page, 'Overrides')).toMatch(/pool Accounts maxConcurrent = 7 until [\d:]+, by 127.0.0.1/);
  const { pools, overrides, timeline = [] } = registry.snapshot();
  const setAt = Number(timeline.findLast(({ kind }) => kind === 'change')?.time);
  expect([pools.Accounts?.limit, overrides[1]?.expiresAt]).toEqual([7, setAt + 900_000]);

  await page.evaluate(() => location.assign('#command=door'));
  const offers = () =>
    page.locator('datalist option').evaluateAll((all) => all.map((each) => each.getAttribute('value')));
  await eventually(offers).toContain('rateLimit.perMs');
  expect(await offers()).not.toContain('retry');
  await button(page, 'Force open').click();
  await eventually(() => statsOf(registry, 'door').state).toBe('forced-open');
});

test('a lost answer is no refusal, and a form from before a restart is a conflict', async ({ registry }) => {
  await shop(registry);
  const { url, close } = await serveDashboard({ registry, token: TOKEN });
  const page = await tab(url, 'command=getUser', /net::ERR_|504|409/);
  await page.route('**/api/actions*', (route) => route.fulfill({ status: 504, body: 'Gateway Timeout' }), { times: 1 });
  await button(page, 'Reset').click();
  await toast(page).toMatch(/^Result unknown Reset getUser The server answered 504/);

  await type(page, 'timeoutMs', '300');
  await close();
  await shows(panel(page, 'Controls')).toContain('The page is disconnected');
  const restarted = createRegistry();
  command({ name: 'getUser', registry: restarted, run() {} });
  await serveDashboard({ registry: restarted, token: TOKEN, port: Number(new URL(url).port) });
  await button(page, 'Set').click();
  await toast(page).toMatch(/^Conflict .*before a restart/);
  expect(valuesOf(restarted)).toEqual({});
});

test('a token that no header can carry is a wrong token', async ({ registry }) => {
  const { url } = await serveDashboard({ registry, token: TOKEN });
  const page = await visit(`${url}/#token=密码`, { failing: /401/ });
  await toast(page).toContain('The token is missing or wrong');
  await shows(page.locator('.connection')).toBe('Live');
  await button(page, 'Unlock controls').click();
  await page.getByLabel('Token').fill(TOKEN);
  await button(page, 'Unlock').click();
  await button(page, 'Lock controls').waitFor();
  await toast(page).toBe('');
});

test('a command’s page lists its own overrides first, as they were typed', async ({ registry }) => {
  await shop(registry);
  registry.override({ command: 'search' }, { timeoutMs: 700 });
  registry.override({ group: 'Accounts' }, { force: 'closed' });
  registry.override(USER, { retry: true });
  const page = await visit(`${(await serveDashboard({ registry })).url}/#command=getUser`);
  await shows(panel(page, 'Overrides').locator('li')).toBe(
    'group Accounts force = closed | getUser retry = true | search timeoutMs = 700',
  );
});

test('on a phone an answer does not cover the button that is to be pressed again', async ({ registry }) => {
  await shop(registry);
  const page = await tab((await serveDashboard({ registry, token: TOKEN })).url, 'command=getUser', /400/);
  await page.setViewportSize({ width: 390, height: 700 });
  const set = button(page, 'Set');
  for (const block of ['end', 'center'] as const) {
    await type(page, 'timeoutMs', block);
    await set.evaluate((element, where) => element.scrollIntoView({ block: where }), block);
    await set.click();
    await toast(page).toMatch(new RegExp(`^Refused Set timeoutMs of getUser to ${block}`));
    const uncovered = await set.evaluate((element) => {
      const { x, y, width, height } = element.getBoundingClientRect();
      return document.elementFromPoint(x + width / 2, y + height / 2) === element;
    });
    expect(uncovered).toBe(true);
  }
});
