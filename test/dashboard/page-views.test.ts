import { expect } from 'vitest';
import { command } from '../../src/commands/index.js';
import { circuitBreaker } from '../../src/index.js';
import { times } from '../support/commands.js';
import { hang, throws } from '../support/core.js';
import { NARROW, USUAL, WIDE } from '../support/font.js';
import { button, eventually, link, names, panel, shop, shows, test, textsOf, visit } from './page.js';
import { serveDashboard, TOKEN } from './support.js';

test('the overview has every command, the worst first, and every pool', async ({ registry }) => {
  const { getUser } = await shop(registry);
  const stuck = command({ name: 'stuck', registry, timeoutMs: 1, pool: { maxConcurrent: 1 }, run: hang });
  await times(1, stuck);
  const page = await visit((await serveDashboard({ registry })).url);
  const row = (name: string) => page.getByRole('row').filter({ has: link(page, name) });

  await names(page).toEqual(['charge', 'stuck', 'search', 'getUser', 'addUser']);
  await shows(row('charge')).toMatch(
    /^charge Payments Open [\d.]+ 100% 0% – – Error: the bank is down 4 short-circuited$/,
  );
  await shows(row('search')).toMatch(
    /^search Catalog Closed [\d.]+ 10% 10% [\d.]+ ms [\d.]+ ms Error: slip 9 ok · 1 failed$/,
  );
  await shows(row('addUser')).toBe('addUser Accounts Closed 0 0% 0% – – no calls');
  await shows(panel(page, 'Pools').locator('tbody tr').first()).toBe('stuck 1 of 1 0 1 0');
  await shows(page.locator('.tiles')).toContain('Open circuits 1 of 5 Running 1 Queued 0 Abandoned 1');
  await eventually(() => page.title()).toBe('(1 open) seawall');

  await getUser();
  await shows(row('getUser')).toContain('61 ok');
  await eventually(() => row('getUser').locator('.calls').getAttribute('d')).toMatch(/^M(\d+,\d+ )+59,\d+$/);
});

test('commands can be searched and sorted, and that outlasts a look at one', async ({ registry }) => {
  await shop(registry);
  const page = await visit((await serveDashboard({ registry })).url);
  await page.getByLabel('Sort by').selectOption('Call rate');
  await names(page).toEqual(['getUser', 'search', 'charge', 'addUser']);
  await page.getByLabel('Sort by').selectOption('Name');
  await names(page).toEqual(['addUser', 'charge', 'getUser', 'search']);
  await page.getByLabel('Sort by').selectOption('Group');
  await names(page).toEqual(['addUser', 'getUser', 'search', 'charge']);
  for (const [text, found] of [
    ['open', ['charge']],
    ['BANK', ['charge']],
    ['(nothing', []],
    ['accounts GET', ['getUser']],
  ] as const) {
    await page.getByLabel('Search').fill(text);
    await names(page).toEqual(found);
  }
  await link(page, 'getUser').click();
  await shows(page.locator('h1')).toBe('getUser');
  await page.goBack();
  await names(page).toEqual(['getUser']);
});

test('one command has charts, changes with their fault, policies, and settings with their layers', async ({
  registry,
}) => {
  await shop(registry);
  registry.configure({ groups: { Payments: { totalTimeoutMs: 500, timeoutMs: 1_000 } } });
  const page = await visit(`${(await serveDashboard({ registry })).url}/#command=charge`);
  await shows(panel(page, 'Timeline')).toMatch(/\d Circuit opened after too many faults Error: the bank is down/);
  await shows(page.locator('.policies b')).toBe(
    'fallback | timeout | retry | circuitBreaker | timeout | pacer | adaptiveLimit',
  );
  await shows(panel(page, 'Policies')).toContain('Worst-case latency 500 ms');
  await shows(page.locator('.notice.warn')).toContain(registry.details('charge').explanation.findings[0]?.cure);
  await shows(page.locator('.facts:has(.outcomes)')).toContain(
    'Fallbacks 4 answered Extra attempts 1 retry · 0 hedges',
  );
  await shows(page.locator('.legend').last()).toBe('running 0');
  expect(await page.locator('.chart canvas').count()).toBe(3);

  const settings = page.locator('.settings tbody tr');
  expect(await textsOf(settings)).toEqual(
    expect.arrayContaining([
      'timeoutMs 1000 group (app)',
      'pacing true built-in',
      'pool.maxConcurrent adaptive built-in',
      'totalTimeoutMs 500 group (app)',
      'breaker.consecutiveFailures 1 code',
      'retry.budget.ratio 0.1 built-in',
    ]),
  );
  await page.getByLabel('built-in too').uncheck();
  await shows(settings).not.toContain('built-in');

  await page.evaluate(() => location.assign('#command=getUser'));
  await shows(panel(page, 'Policies')).toMatch(/Suggested timeoutMs \d+ The timeout .* The pool finds its own size\.$/);
  expect(await textsOf(settings)).toEqual(
    expect.arrayContaining(['timeoutMs 10000 built-in', 'breaker {} tunes itself built-in']),
  );
  registry.configure({ pools: { Accounts: { maxConcurrent: 100 } } });
  await shows(panel(page, 'Policies')).toMatch(/Suggested timeoutMs \d+, pool maxConcurrent 5/);
  await page.evaluate(() => location.assign('#command=gone'));
  await shows(page.locator('.empty h2')).toBe('There is no command gone');
});

test('a watched policy has figures, and all controls but that for faults', async ({ registry }) => {
  const breaker = registry.watch(circuitBreaker({ name: 'database' }));
  breaker.isolate();
  const page = await visit(
    `${(await serveDashboard({ registry, token: TOKEN })).url}/?token=${TOKEN}#command=database`,
  );
  await shows(page.locator('.policies b')).toBe('circuitBreaker');
  await shows(panel(page, 'Controls').getByRole('button')).toMatch(/Force open.*Reset.*Set$/);
  await button(page, 'Reset').click();
  await eventually(() => breaker.state).toBe('closed');
  expect(page.url()).not.toContain(TOKEN);
});

test('an alert comes and clears without moving the controls', async ({ registry }) => {
  const { search } = await shop(registry);
  const page = await visit(`${(await serveDashboard({ registry })).url}/#command=charge`);
  const notices = panel(page, 'Status');
  await shows(notices).toContain('No alerts');
  const place = await button(page, 'Force open').boundingBox();
  registry.configure({ alerts: { bad: { when: 'errorRate', above: 0.05, forMs: 0 } } });
  await shows(notices).toMatch(
    /1 alert .* search .* Alert error rate 10%, above 5% \(bad, since [\d:]+\) Why Error: slip$/,
  );
  expect(await button(page, 'Force open').boundingBox()).toEqual(place);
  registry.configure({ alerts: { bad: { when: 'errorRate', above: 0.05, forMs: 3_600_000 } } });
  await times(10, () => search(new Error('slip')));
  await shows(notices).toContain('error rate 55%');
  registry.override({ command: 'search' }, { statsWindowMs: 1_000 });
  await shows(notices).toContain('Clearing error rate back below 5%');
  expect(await button(page, 'Force open').boundingBox()).toEqual(place);
});

const MARKUP = `<img src=x onerror=alert(1)></script>"'&amp;#?%`;

test('names and messages with markup stay text', async ({ registry }) => {
  const run = throws(new Error(MARKUP));
  await times(1, command({ name: MARKUP, group: `<b>${MARKUP}`, registry, run, breaker: { consecutiveFailures: 1 } }));
  command({ name: '__proto__', registry, run });
  registry.configure({ alerts: { [MARKUP]: { when: 'errorRate', above: 0, minimumCalls: 1, forMs: 0 } } });
  const page = await visit(`${(await serveDashboard({ registry, token: TOKEN })).url}/#token=${TOKEN}`);
  await names(page).toEqual([MARKUP, '__proto__']);
  await shows(panel(page, 'Status')).toContain(`(${MARKUP}, since`);
  await link(panel(page, 'Commands'), MARKUP).click();
  await shows(page.locator('.errors code').first()).toBe(`Error: ${MARKUP.replace('?%', '')}`);
  await button(page, 'Force closed').click();
  await shows(page.locator('.toast')).toContain(`Force ${MARKUP} closed`);
  expect([await page.locator('h1').textContent(), await page.locator('img').count()]).toEqual([MARKUP, 0]);
});

const SCREENS = [380, 768, 1_000].flatMap((width) => [NARROW, USUAL, WIDE].map((ems) => ({ width, ems })));

test.for(SCREENS)('nothing is cut off at $width px, in letters $ems em wide', async ({ width, ems }, { registry }) => {
  await shop(registry);
  const long = 'api.payments.internal.example.com:8443'.repeat(2);
  command({ name: long, group: `${long}s`, registry, run() {}, cacheKey: () => 1, cache: { ttlMs: 1 } });
  registry.override({ command: long }, { force: 'closed' });
  const { url } = await serveDashboard({ registry, token: TOKEN });
  const page = await visit(`${url}/#token=${TOKEN}`, { viewport: { width, height: 2_000 }, ems });
  for (const [route, sign] of [
    ['#', 'h1.unseen'],
    [`#command=${long}`, '.settings'],
    [`#group=${long}s`, '.pools'],
  ] as const) {
    await page.evaluate((hash) => location.assign(hash), route);
    await page.locator(sign).waitFor();
    const overflowing = () =>
      page
        .locator('html, .card, .scroll, .listing ul, .tiles div')
        .evaluateAll((all) =>
          all.filter((each) => each.scrollWidth > each.clientWidth).map((each) => each.outerHTML.slice(0, 80)),
        );
    await eventually(overflowing).toEqual([]);
  }
});

test('the theme follows the system until one is chosen, and that is remembered', async ({ registry }) => {
  const page = await visit((await serveDashboard({ registry })).url, { colorScheme: 'dark' });
  const background = () => eventually(() => page.evaluate(() => getComputedStyle(document.body).backgroundColor));
  const [dark, light] = ['rgb(14, 20, 26)', 'rgb(244, 246, 248)'];
  await background().toBe(dark);
  await page.emulateMedia({ colorScheme: 'light' });
  await background().toBe(light);
  await button(page, 'Dark theme').click();
  await page.reload();
  await background().toBe(dark);
});
