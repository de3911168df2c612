import { expect } from 'vitest';
import { command, createRegistry } from '../../src/commands/index.js';
import { VirtualClock } from '../../src/engine/testing/index.js';
import { times } from '../support/commands.js';
import { fail } from '../support/core.js';
import { panel, shows, test, textsOf, visit } from './page.js';
import { serveDashboard } from './support.js';
import { OVERLOADED, outage, overload, quota, TOLD_TO_WAIT } from './troubles.js';

const TIME = String.raw`\d\d:\d\d:\d\d`;

test.for([1_280, 390])('errors behind a closed circuit, and the fallback’s, at %i px', async (width, { registry }) => {
  const run = (_: unknown, id: number) => id % 5 || Promise.reject(new Error(`no answer for order ${id}`));
  const getOrder = command({ name: 'getOrder', registry, run, fallback: () => Promise.reject(new Error('no copy')) });
  for (let id = 1; id <= 50; id++) await getOrder(id).catch(() => {});
  const { url } = await serveDashboard({ registry });
  const page = await visit(`${url}/#command=getOrder`, { viewport: { width, height: 900 } });
  await shows(page.locator('.errors code')).toBe('Error: no answer for order 5 | Error: no copy');
  expect(await textsOf(page.locator('.errors p'))).toEqual([
    expect.stringMatching(`^Failed 10 times · first ${TIME} · last ${TIME}$`),
    expect.stringMatching('^Fallback failed 10 times'),
  ]);
  await shows(panel(page, 'Status')).toMatch(/Users get errors.*no answer for order 5.*no copy/);
  await shows(panel(page, 'Protection')).toContain('Lets calls through 20% of calls fail, which has not opened it.');
  expect(await page.evaluate(() => document.documentElement.scrollWidth)).toBe(width);
});

test('the breaker, the pacing and the limit each say what they do, and why', async () => {
  const clock = new VirtualClock();
  const registry = createRegistry({ clock });
  await outage(registry, clock, 'charge');
  await quota(registry, clock, 'translate');
  await overload(registry, clock, 'Stock', ['check']);
  const { url } = await serveDashboard({ registry });
  const page = await visit(url);
  const conduct = async (name: string, expected: string) => {
    await page.goto(`${url}/#command=${name}`);
    await shows(page.locator('.protections dd > :is(b, .reason)')).toMatch(new RegExp(expected, 'i'));
  };
  const [passes, sends, hasRoom] = ['Lets calls through', 'Sends calls as they come', 'Has room for every call'];
  const or = String.raw`[^|]* \| `;
  await conduct('charge', [`^Refuses calls since ${TIME}`, 'the circuit is open, since', sends, hasRoom].join(or));
  await conduct('translate', [passes, 'Holds calls back', TOLD_TO_WAIT, hasRoom].join(or));
  await conduct('check', [passes, sends, 'Makes calls wait', OVERLOADED].join(or));
});

test('a circuit that opened among hundreds has that in its timeline, beside the changes to its group', async () => {
  const clock = new VirtualClock();
  const registry = createRegistry({ clock });
  const breaker = { consecutiveFailures: 1, breakMs: 3_600_000 };
  for (let index = 0; index < 200; index++)
    await times(1, command({ name: `c${index}`, group: 'g', registry, run: fail, breaker }));
  await clock.advance(1_000);
  registry.override({ group: 'g' }, { timeoutMs: 500 });
  registry.override({ command: 'c0' }, { timeoutMs: 700 });
  const page = await visit(`${(await serveDashboard({ registry })).url}/#command=c199`);
  await shows(page.locator('.timeline li > div')).toMatch(
    /^group g: [^|]*500[^|]* \| Circuit opened after too many faults Error: boom$/,
  );
  await page.getByLabel('only operators’ changes').check();
  await shows(page.locator('.timeline li > div')).toMatch(/^group g: [^|]*$/);
});
