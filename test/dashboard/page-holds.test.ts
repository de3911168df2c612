import type { Page } from 'playwright-core';
import { expect } from 'vitest';
import { command, createRegistry } from '../../src/commands/index.js';
import { VirtualClock } from '../../src/engine/testing/index.js';
import { fail } from '../support/core.js';
import { button, eventually, link, names, panel, shows, test, textsOf, visit } from './page.js';
import { serveDashboard, startFleet, TOKEN } from './support.js';
import { FAILED, OVERLOADED, outage, overload, quota, silence, TOLD_TO_WAIT } from './troubles.js';

function virtual() {
  const clock = new VirtualClock();
  return { clock, registry: createRegistry({ clock }) };
}

async function troubledShop() {
  const { clock, registry } = virtual();
  command({ name: 'addUser', registry, run() {} });
  await outage(registry, clock, 'charge');
  await quota(registry, clock, 'translate');
  await overload(registry, clock, 'Stock', ['check', 'reserve']);
  return { clock, registry, url: (await serveDashboard({ registry, token: TOKEN })).url };
}

const holds = (page: Page) => eventually(() => textsOf(page.locator('.hold')));
const go = (page: Page, route: string) => page.evaluate((hash) => location.assign(hash), route);
const ofPool = expect.stringMatching(`^Held back ?pool Stock: ${OVERLOADED}`);

test('the overview says why calls are held back, and gives a pool’s reason once', async () => {
  const page = await visit((await troubledShop()).url);
  await holds(page).toEqual([
    expect.stringMatching(`^Held back ${FAILED.source}$`),
    expect.stringMatching(`^Held back ${TOLD_TO_WAIT}`),
    ofPool,
  ]);
  await shows(panel(page, 'Pools').locator('tbody')).toMatch(
    new RegExp(`^Stock ?adaptive [^a-z]*of[^a-z]* Held back: ${OVERLOADED}`),
  );
  await page.getByLabel('Search').fill('held');
  await page.getByLabel('Sort by').selectOption('Name');
  await names(page).toEqual(['charge', 'check', 'reserve', 'translate']);
  expect(await page.locator('.commands .mark').allTextContents()).toEqual(Array(4).fill('held back'));
});

test('the page of a command or a pool has the reasons that concern it', async () => {
  const page = await visit(`${(await troubledShop()).url}/#command=translate`);
  await holds(page).toEqual([expect.stringContaining(TOLD_TO_WAIT)]);
  await go(page, '#command=addUser');
  await shows(page.locator('h1')).toBe('addUser');
  await holds(page).toEqual([]);
  await go(page, '#command=reserve');
  await holds(page).toEqual([ofPool]);
  await link(panel(page, 'Status'), 'pool Stock').click();
  await shows(page.locator('h1')).toBe('Pool Stock');
  await holds(page).toEqual([ofPool]);
});

test('a reason goes when the hold ends, without moving the controls', async () => {
  const { url } = await troubledShop();
  const page = await visit(`${url}/?token=${TOKEN}#command=charge`);
  await holds(page).toEqual([expect.stringMatching(FAILED)]);
  await button(page, 'Lock controls').waitFor();
  const place = await button(page, 'Force open').boundingBox();
  await button(page, 'Reset').click();
  await holds(page).toEqual([]);
  expect(await button(page, 'Force open').boundingBox()).toEqual(place);
});

test('a circuit that opened on silence says so in its history', async () => {
  const { clock, registry } = virtual();
  await silence(registry, clock, 'quiet');
  const page = await visit(`${(await serveDashboard({ registry })).url}/#command=quiet`);
  await shows(panel(page, 'Timeline')).toMatch(
    /\d Circuit opened, as the dependency went silent nothing has been answered for [\d.]+ s/,
  );
});

test.for([
  [1_280, 720],
  [380, 800],
] as const)('with 300 circuits open, those that fail alike are one problem, at %i × %i', async ([width, height]) => {
  const { clock, registry } = virtual();
  await overload(registry, clock, 'Stock', ['check']);
  await quota(registry, clock, 'translate');
  const calls = Array.from({ length: 300 }, (_, index) => command({ name: `c${index}`, registry, run: fail }));
  for (let round = 0; round < 10; round++) {
    await Promise.allSettled(calls.map((call) => call()));
    await clock.advance(5);
  }
  const page = await visit((await serveDashboard({ registry })).url, { viewport: { width, height } });
  await holds(page).toEqual([expect.stringMatching(FAILED), expect.stringContaining(TOLD_TO_WAIT), ofPool]);
  await shows(page.locator('.problem').first()).toMatch(/^c\d+, c\d+, c\d+ and 297 more Open/);
  const box = await panel(page, 'Status').boundingBox();
  expect(Number(box?.y) + Number(box?.height)).toBeLessThan(height);
  expect(await page.locator('html').evaluate((html) => html.scrollWidth - html.clientWidth)).toBe(0);
});

test('a reason with markup stays text', async () => {
  const markup = '<img src=x onerror=alert(1)></script>&amp;';
  const { clock, registry } = virtual();
  await overload(registry, clock, markup, [markup]);
  // A fleet's reasons come from other processes, which may say anything.
  const real = registry.snapshot();
  registry.snapshot = () =>
    ({
      ...real,
      commands: { [markup]: { ...real.commands[markup], heldBack: [markup, `own ${markup}`] } },
      pools: { [markup]: { ...real.pools[markup], heldBack: markup } },
    }) as never;
  const page = await visit((await serveDashboard({ registry })).url);
  await holds(page).toEqual([`Held back own ${markup}`, `Held back pool ${markup}: ${markup}`]);
  await shows(page.locator('.why')).toBe(`Held back: ${markup}`);
  expect(await page.locator('img').count()).toBe(0);
});

test('a fleet says in how many processes a reason holds', async () => {
  const { member, viewer } = await startFleet();
  const members = [await member('a-well'), await member('b-told'), await member('c-told')];
  for (const [index, { registry, join }] of members.entries()) {
    if (index === 0) command({ name: 'translate', registry, run() {} });
    else await quota(registry, new VirtualClock(), 'translate', 600 * index);
    await join();
  }
  const page = await visit((await serveDashboard({ fleet: viewer })).url);
  await holds(page).toEqual([expect.stringMatching(`${TOLD_TO_WAIT}.* more \\(in 2 of 3 processes\\)$`)]);
  await page.getByLabel('Process', { exact: true }).selectOption('c-told');
  await holds(page).toEqual([expect.stringMatching(`${TOLD_TO_WAIT}.* more$`)]);
  await page.getByLabel('Process', { exact: true }).selectOption('a-well');
  await names(page).toEqual(['translate']);
  await holds(page).toEqual([]);
});
