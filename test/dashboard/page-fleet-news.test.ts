import { readFileSync } from 'node:fs';
import { gzipSync } from 'node:zlib';
import type { Page } from 'playwright-core';
import { expect, onTestFinished } from 'vitest';
import { command } from '../../src/commands/index.js';
import { World } from '../redis/support.js';
import { times } from '../support/commands.js';
import { fail } from '../support/core.js';
import { startRedis } from '../support/redis.mjs';
import { link, panel, shows, test, visit } from './page.js';
import { serveDashboard, startFleet } from './support.js';

const PHONE = { viewport: { width: 390, height: 800 } };
const notice = (page: Page, label: string) => page.locator('.notice.fleet', { hasText: new RegExp(`^${label}`) });
const timeline = (page: Page) => page.locator('.timeline');
const widthOf = (page: Page) => page.evaluate('document.documentElement.scrollWidth');

test('on a phone the pages say which process is ill and why, and whose settings differ in what', async () => {
  const { member, viewer } = await startFleet();
  const breaker = { consecutiveFailures: 2, breakMs: 3_600_000 };
  for (const [id, timeoutMs, run] of [
    ['a-first', 50_000, () => {}],
    ['b-well', 90_000, () => {}],
    ['c-sick', 90_000, fail],
  ] as const) {
    const { registry, join } = await member(id);
    await times(2, command({ name: 'pay', registry, breaker, timeoutMs, run }));
    await join();
  }
  const page = await visit((await serveDashboard({ fleet: viewer })).url, PHONE);
  await shows(notice(page, 'Process')).toContain(
    'c-sick is ill while others are well. pay: circuit open (Error: boom)',
  );
  await shows(notice(page, 'Settings')).toContain('The settings of pay differ in a-first.');
  await shows(timeline(page)).toContain('c-sick fell ill');
  expect(await widthOf(page)).toBe(390);

  await link(notice(page, 'Process'), 'Compare').click();
  await shows(panel(page, 'Processes').locator('tbody tr')).toMatch(
    /^c-sick .* Open Error: boom since [\d:]+ \| a-first .* Closed Settings differ \| b-well .* Closed$/,
  );
  await shows(page.locator('.variants')).toContain('timeoutMs is 50000 from code, and 90000 in 2 others');
  await shows(panel(page, 'Settings')).toMatch(/as in 2 of 3 processes.* timeoutMs 90000 /);
  expect(await widthOf(page)).toBe(390);
});

test('a process that is killed is an alarm, and one that closes its fleet is not', async () => {
  const redis = await startRedis();
  const world = new World(redis);
  onTestFinished(() => world.close().then(redis.close));
  const [killed, closed] = await Promise.all([world.process({ id: 'killed' }), world.service({ id: 'closed' })]);
  await Promise.all([killed.ask('join'), world.service({ id: 'stays' })]);
  const page = await visit((await serveDashboard({ fleet: await world.member() })).url);
  await shows(panel(page, 'Processes')).toContain('3 processes');
  await Promise.all([killed.kill(), closed.registry.shutdown()]);
  await shows(notice(page, 'Left').and(page.locator('.muted'))).toContain('closed left cleanly.');
  await shows(notice(page, 'Gone').and(page.locator('.bad'))).toMatch(/killed went silent\..* has 1 process\./);
  await shows(timeline(page)).toMatch(/killed went silent .* A process left cleanly closed/);
});

test('overrides are restored after a flush, and listed as lost once everything has restarted', async () => {
  async function start(port: number) {
    const redis = await startRedis();
    const world = new World(redis);
    const { fleet } = await world.service({ id: 'web-1' });
    const dashboard = await serveDashboard({ fleet: await world.member(), port });
    const stop = () =>
      dashboard
        .close()
        .then(() => world.close())
        .then(redis.close);
    onTestFinished(stop);
    return { redis, fleet, url: dashboard.url, stop };
  }
  const before = await start(0);
  await before.fleet.override({ command: 'work' }, { force: 'open', timeoutMs: 700 });
  const page = await visit(before.url, { failing: /ERR_|503/ });
  await shows(page.locator('.notice.manual')).toContain('700');
  await before.fleet.undo({ command: 'work' }, 'timeoutMs');
  await shows(page.locator('.notice.manual')).not.toContain('700');
  await before.redis.call('FLUSHALL');
  await shows(notice(page, 'Restored')).toContain('a process put them back');
  await shows(timeline(page)).toContain('Redis lost the stored settings and overrides');
  expect(await notice(page, 'Lost').count()).toBe(0);

  await before.stop();
  const after = await start(Number(new URL(before.url).port));
  await shows(notice(page, 'Lost')).toContain('No longer in force: force = open on work.');
  await page.reload();
  await shows(notice(page, 'Lost')).toContain('force = open on work');
  await shows(notice(await visit(after.url), 'Redis')).toContain('any earlier overrides are gone');
  await after.fleet.override({ command: 'work' }, { force: 'open' });
  await shows(notice(page, 'Lost')).toBe('');
  await after.fleet.undo({ command: 'work' });
  await shows(panel(page, 'Overrides')).toBe('No overrides');
  expect(await notice(page, 'Lost').count()).toBe(0);
  await shows(timeline(page)).toContain('1 override was lost force = open on work');
});

test('a process of release 0.1.0 shows beside the others, with the error that opened its circuit', async () => {
  const { redis, member, viewer } = await startFleet();
  const { registry, join } = await member('new');
  await times(5, command({ name: 'pay', registry, run() {} }));
  await join();
  const published = readFileSync(new URL('../redis/fixtures/publication-0.1.0.json', import.meta.url));
  await redis.call('SET', 'seawall:v1:{stats:old}', gzipSync(published).toString('base64'));
  await redis.call('ZADD', 'seawall:v1:{control}:processes', Date.now() + 3_600_000, 'old');
  const page = await visit((await serveDashboard({ fleet: viewer })).url);
  const rows = panel(page, 'Processes').locator('tbody tr');
  await shows(page.locator('.commands tbody tr')).toContain('8 ok · 2 failed');
  await shows(rows).toMatch(/^old \S+ 40% pay: circuit open Runs seawall 0\.1 \| new \S+ 0% Well$/);
  await link(page.locator('.commands'), 'pay').click();
  await shows(rows.first()).toMatch(/^old .* Open Error: the bank is down since .* Settings differ$/);
  await link(rows, 'old').click();
  await shows(panel(page, 'Settings')).toContain('timeoutMs 300');
  expect(await page.locator('main').innerText()).not.toMatch(/NaN|undefined/);
});
