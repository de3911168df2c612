import { pathToFileURL } from 'node:url';
import type { Browser } from 'playwright-core';
import { afterAll, beforeAll, expect, onTestFinished, test } from 'vitest';
import { renderReport, simulate } from '../../src/tools/simulate/index.js';
import { newFolder } from '../config/folder.js';
import { launchBrowser } from '../support/browser.js';
import { NARROW, USUAL, useFont, WIDE } from '../support/font.js';
import { small } from './support.js';

const MARKUP = '</script><b>bold';
let browser: Browser;
let html: string;

beforeAll(async () => {
  const scenario = small({
    name: MARKUP,
    incidents: [{ fromMs: 2_000, toMs: 4_000, latencyMs: Infinity }],
    config: { defaults: { timeoutMs: 123_456 } },
    variants: {
      stuck: { timeoutMs: 100, retry: { delay: [1, 2] }, breaker: { consecutiveFailures: 1, breakMs: 60_000 } },
      [MARKUP]: { timeoutMs: Infinity, breaker: { failureRate: 0.5 } },
      plain: {},
    },
  });
  html = renderReport(await simulate(scenario));
  browser = await launchBrowser();
});
afterAll(() => browser.close());

async function open(width = 1_200, colorScheme: 'light' | 'dark' = 'light', ems = USUAL, text = html) {
  const page = await browser.newPage({ viewport: { width, height: 800 }, colorScheme });
  const url = pathToFileURL(newFolder().write('report.html', text)).href;
  const problems: string[] = [];
  page.on('pageerror', ({ message }) => problems.push(message));
  page.on('console', (message) => message.type() === 'error' && problems.push(message.text()));
  page.on('request', (request) => request.url() === url || problems.push(request.url()));
  onTestFinished(async () => {
    await page.close();
    expect(problems).toEqual([]);
  });
  await useFont(page, ems);
  await page.goto(url);
  await page.waitForSelector('canvas');
  return page;
}

test('the page needs nothing else, and shows the scenario, the variants and four charts', async () => {
  const page = await open();
  expect(await page.locator('.facts p').allTextContents()).toEqual([
    'Traffic: 100 calls a second from 1 client for 10 s, with a deadline of 1 s. Seed 1.',
    'Dependency: 10 ms a request.',
    'Incident #1: from 2 s to 4 s, hangs.',
  ]);
  expect(await page.locator('tbody th').allTextContents()).toEqual(['stuck', MARKUP, 'plain']);
  expect(await page.locator('.settings').allTextContents()).toEqual([
    'timeoutMs: 100, retry: { delay: [1, 2] }, breaker: { consecutiveFailures: 1, breakMs: 60000 }',
    'timeoutMs: Infinity, breaker: { failureRate: 0.5 }',
    'the defaults',
  ]);
  expect(await page.locator('td.bad').allTextContents()).toEqual(['never']);
  expect(await page.locator('.notice b').allTextContents()).toEqual([MARKUP]);
  expect(await page.locator('canvas').count()).toBe(4);
});

test('the incident is marked on the charts', async () => {
  const page = await open();
  const tinted = (): Promise<boolean[]> =>
    page
      .locator('.chart')
      .last()
      .evaluate((chart) => {
        const canvas = chart.querySelector('canvas') as HTMLCanvasElement;
        const plot = chart.querySelector('.u-over') as HTMLElement;
        return [0.1, 0.22, 0.7].map((share) => {
          const at = [plot.offsetLeft + share * plot.offsetWidth, plot.offsetTop + 6] as const;
          return Number(canvas.getContext('2d')?.getImageData(...at, 1, 1).data[3]) > 0;
        });
      });
  await expect.poll(tinted).toEqual([false, true, false]);
});

test('a variant can be taken out of the charts and put back', async () => {
  const page = await open();
  const picture = () =>
    page
      .locator('canvas')
      .first()
      .evaluate((canvas: HTMLCanvasElement) => canvas.toDataURL());
  const legend = page.locator('.legend li').nth(1);
  const [before, figure] = [await picture(), await legend.textContent()];
  await page.getByLabel('stuck').uncheck();
  await expect.poll(() => legend.textContent()).toBe('stuck –');
  await expect.poll(async () => (await picture()) === before).toBe(false);
  await page.getByLabel('stuck').check();
  await expect.poll(() => legend.textContent()).toBe(figure);
});

test('on a phone in the dark theme, the whole table fits', async () => {
  const page = await open(380, 'dark');
  const seen = await page.locator('.scroll').evaluate((card) => ({
    theme: document.documentElement.dataset.theme,
    overflow: [card, document.documentElement].map((box) => box.scrollWidth - box.clientWidth),
  }));
  expect(seen).toEqual({ theme: 'dark', overflow: [0, 0] });
});

test.for([NARROW, USUAL, WIDE])('on a narrow phone every figure fits whole, in letters %d em wide', async (ems) => {
  const page = await open(320, 'light', ems);
  const cutOff = await page
    .locator('html, .scroll, .summary :is(th, td)')
    .evaluateAll((all) => all.filter((box) => box.scrollWidth > box.clientWidth).map((box) => box.textContent));
  expect(cutOff).toEqual([]);
  const lines = await page.locator('td.bad').evaluate((cell) => {
    const range = new Range();
    range.selectNodeContents(cell);
    return [...range.getClientRects()].map(({ width }) => width / Number.parseFloat(getComputedStyle(cell).fontSize));
  });
  expect(lines).toEqual([expect.closeTo('never'.length * ems, 0)]);
});

test('a chain shows its services and the requests at each, also on a narrow phone in wide letters', async () => {
  const long = 'a-service-whose-name-is-longer-than-a-phone-is-wide'.replaceAll('-', '_');
  const eager = { retry: { retries: 1, delay: 0, budget: false }, breaker: false } as const;
  const scenario = small({
    durationMs: 1_000,
    services: [{ name: long }, { name: 'toString', processes: 2, capacity: 50, latencyMs: 1 }],
    dependency: { latencyMs: 10, failureRate: 1 },
    variants: { a: { ...eager, hops: { sendError: false }, services: { toString: eager } } },
  });
  const result = await simulate(scenario);
  const page = await open(320, 'light', WIDE, renderReport(result));
  expect((await page.locator('.facts p').allTextContents()).slice(1, 3)).toEqual([
    `Service ${long}: 1 process.`,
    'Service toString: 2 processes, each: serves 50 at once, 1 ms a request.',
  ]);
  const settings = 'retry: { retries: 1, delay: 0, budget: false }, breaker: false';
  expect(await page.locator('.settings code').allTextContents()).toEqual([
    `clients – ${settings}`,
    `${long} – the defaults`,
    `toString – ${settings}`,
    'every hop – sendError: false',
  ]);
  const { amplification = 0, services = {} } = result.variants.a ?? {};
  expect(await page.locator('.chain :is(dl > div, p)').allTextContents()).toEqual([
    `${long}2.00`,
    `toString${Object.values(services)[1]?.amplification.toFixed(2)}`,
    `dependency${amplification.toFixed(2)}`,
    "0.00% of the dependency's work was for callers who had left.",
  ]);
  const cutOff = await page
    .locator('html, .chain, .chain :is(dt, dd)')
    .evaluateAll((all) => all.filter((box) => box.scrollWidth > box.clientWidth).map((box) => box.textContent));
  expect(cutOff).toEqual([]);
});

test('the page is named for its scenario, and begins with the choice', async () => {
  const page = await open();
  expect([await page.title(), await page.locator('h1').textContent()]).toEqual([`${MARKUP} · seawall`, MARKUP]);
  expect(await page.locator('h1 + section h2').textContent()).toMatch(/[Cc]hoose .*"plain"/);
});

test('the legends give the figures of the whole run, as the table does, and say so', async () => {
  const page = await open();
  const [inTime, , peak, , p99] = await page.locator('tbody td.number').allTextContents();
  expect(await page.locator('.legend li:nth-child(-n + 2)').allTextContents()).toEqual([
    ...['Whole run:', `stuck ${inTime}`, 'Peak:', `stuck ${peak?.replace('/s', '')}`],
    ...['Whole run:', `stuck ${p99}`, 'Peak:', expect.stringMatching(/^stuck [1-9]/)],
  ]);
});

test.for(['light', 'dark'] as const)('20 variants have 20 colours in the %s theme, and fit a tablet', async (theme) => {
  const names = Array.from({ length: 20 }, (_, index) => `${'long'.repeat(index)}_`);
  const result = await simulate(
    small({ durationMs: 200, variants: Object.fromEntries(names.map((name) => [name, {}])) }),
  );
  const page = await open(830, theme, USUAL, renderReport(result));
  const strokes = await page
    .locator('.legend path')
    .evaluateAll((all) => all.map((path) => getComputedStyle(path).stroke).filter((stroke) => stroke !== 'none'));
  expect(new Set(strokes).size).toBe(20);
  expect(await page.locator('.scroll').evaluate((card) => card.scrollWidth - card.clientWidth)).toBe(0);
});

test('the configuration stays out of the page', () => {
  expect(html).not.toContain('123456');
});
