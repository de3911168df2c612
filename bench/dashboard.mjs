// What one update of the dashboard costs, for 50 processes with 1,000 commands each: in Chromium, and on the server.
// All times are CPU time. The processes are made of real registries, and their snapshots skip the trip through Redis.
import { chromium } from 'playwright-core';
import { command, createRegistry } from '../dist/esm/commands/index.js';
import { toJson } from '../dist/esm/engine/json.js';
import { NOTHING } from '../dist/esm/integrations/redis/settings/stored.js';
import { mergeSnapshots } from '../dist/esm/integrations/redis/stats/merge.js';
import { Feed } from '../dist/esm/tools/dashboard/feed.js';
import { startDashboard } from '../dist/esm/tools/dashboard/index.js';
import { fleetSource } from '../dist/esm/tools/dashboard/source.js';
import { overviewOf } from '../dist/esm/tools/dashboard/views.js';
import { pathOf } from '../scripts/programs.mjs';
import { median, report } from './report.mjs';

const [COMMANDS, PROCESSES] = [1_000, 50];
const [WARM_UP, UPDATES] = [5, 9];

/** Gives a function that makes some calls, so that every number changes, and then takes a snapshot. */
function service(failureRate) {
  const registry = createRegistry();
  registry.configure({ alerts: { degraded: { when: 'errorRate', above: 0.2, minimumCalls: 1, forMs: 0 } } });
  const commands = Array.from({ length: COMMANDS }, (_, index) => {
    const host = `${String.fromCharCode(97 + (index % 26))}.internal`;
    const run = () => {
      if (Math.random() < failureRate) throw new Error(`The service at ${host} answered 502 Bad Gateway`);
    };
    return command({ name: `service${index}.getItem`, group: `team${index % 100}`, registry, run });
  });
  return async () => {
    await Promise.allSettled(commands.flatMap((call) => Array.from({ length: 1 + 4 * Math.random() }, () => call())));
    return registry.snapshot();
  };
}

const merge = (snapshotOf) =>
  mergeSnapshots(
    new Map(
      Array.from({ length: PROCESSES }, (_, id) => [`web-${id}`, { snapshot: snapshotOf(), details: [], refused: [] }]),
    ),
    NOTHING,
    Date.now(),
  );

const unused = async () => undefined;
const fleetOf = (snapshot) => ({ snapshot, details: unused, act: unused });

/** The browser does not count parsing as script, so this is all of the page's thread but for style, layout and being asked. */
async function inBrowser(browser, next, route) {
  const fleet = fleetOf(async () => {
    const snapshot = await next();
    return merge(() => snapshot);
  });
  const { url, close } = await startDashboard({ fleet, port: 0 });
  const page = await browser.newPage({ viewport: { width: 1_280, height: 900 } });
  const session = await page.context().newCDPSession(page);
  await session.send('Performance.enable', { timeDomain: 'threadTicks' });
  await page.goto(`${url}/${route}`);
  const samples = [];
  let before;
  while (samples.length < WARM_UP + UPDATES) {
    await page.waitForRequest(/api\/overview/, { timeout: 0 });
    const { metrics } = await session.send('Performance.getMetrics');
    const ms = (wanted) => 1_000 * metrics.find(({ name }) => name === wanted).value;
    const whole = ms('TaskDuration') - ms('DevToolsCommandDuration');
    const now = { whole, script: whole - ms('LayoutDuration') - ms('RecalcStyleDuration') };
    if (before) samples.push({ whole: now.whole - before.whole, script: now.script - before.script });
    before = now;
  }
  if ((await page.locator('.connection').innerText()) !== 'Live') throw new Error('The page got no updates');
  await Promise.all([page.close(), close()]);
  const middle = (name) => median(samples.slice(WARM_UP).map((sample) => sample[name]));
  return { value: middle('script'), note: `${middle('whole').toFixed(1)} ms with style and layout` };
}

async function onServer(next) {
  const times = { parse: [], merge: [], write: [] };
  async function timed(name, work) {
    const before = process.cpuUsage();
    const result = await work();
    const { user, system } = process.cpuUsage(before);
    times[name].push((user + system) / 1_000);
    return result;
  }
  let [parsed, text] = [[], ''];
  const feed = new Feed(fleetSource(fleetOf(async () => merge(() => parsed.pop()))));
  feed.close();
  for (let round = 0; round < 5; round++) {
    const published = toJson(await next());
    parsed = await timed('parse', () => Array.from({ length: PROCESSES }, () => JSON.parse(published)));
    globalThis.gc?.();
    await timed('merge', () => feed.refresh());
    if (feed.problem) throw new Error(feed.problem);
    for (let age = 60; age > 0; age--) feed.history().add({ ...feed.latest, time: 60_000 * round - 1_000 * age });
    globalThis.gc?.();
    text = await timed('write', () => toJson(overviewOf(feed, undefined, false)));
  }
  return [
    { name: 'parsing what the processes publish', value: median(times.parse) },
    { name: 'merging it', value: median(times.merge) },
    { name: 'writing the update, once for all pages', value: median(times.write), note: `${text.length >> 10} KiB` },
  ];
}

const browser = await chromium.launch({
  executablePath: pathOf('chromium'),
  args: ['--disable-gpu', '--disable-background-networking', '--disable-component-update'],
});
const [well, ill] = [service(0), service(0.5)];
const rows = [
  { name: 'the overview, all well', ...(await inBrowser(browser, well, '')) },
  { name: 'the overview, all failing', ...(await inBrowser(browser, ill, '')) },
  { name: 'one command, all failing', ...(await inBrowser(browser, ill, '#command=service7.getItem')) },
];
await browser.close();
const inMs = (more) => (row) => ({ ...row, ...more, unit: ' ms' });
report('Dashboard: script time of an update in Chromium, parsing included', rows.map(inMs({ atMost: 16 })));
report('Dashboard: the server, all well', (await onServer(well)).map(inMs()));
report('Dashboard: the server, all failing', (await onServer(ill)).map(inMs()));
