// What one update of the dashboard costs, for 50 processes with 1,000 commands each: in Chromium, and on the server.
// All times are CPU time. The processes are made of real registries, and their snapshots skip the trip through Redis.
import { once } from 'node:events';
import { createServer } from 'node:http';
import { setTimeout as sleep } from 'node:timers/promises';
import { chromium } from 'playwright-core';
import { command, createRegistry } from '../dist/esm/commands/index.js';
import { DASHBOARD_SCRIPT, DASHBOARD_STYLE } from '../dist/esm/embedded/dashboard.js';
import { toJson } from '../dist/esm/engine/json.js';
import { NOTHING } from '../dist/esm/integrations/redis/settings/stored.js';
import { mergeSnapshots } from '../dist/esm/integrations/redis/stats/merge.js';
import { Feed } from '../dist/esm/tools/dashboard/feed.js';
import { pageOf } from '../dist/esm/tools/dashboard/page.js';
import { fleetSource } from '../dist/esm/tools/dashboard/source.js';
import { commandViewOf, overviewOf } from '../dist/esm/tools/dashboard/views.js';
import { pathOf } from '../scripts/programs.mjs';
import { median, report } from './report.mjs';

const [COMMANDS, PROCESSES] = [1_000, 50];
const [WARM_UP, UPDATES] = [8, 9];
const SCRIPT = ['FunctionCall', 'RunMicrotasks', 'TimerFire', 'EventDispatch', 'FireAnimationFrame'];
const DRAWING = ['UpdateLayoutTree', 'Layout', 'PrePaint', 'Paint'];
const SHOWN = 'service7.getItem';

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
    while (failureRate > 0 && registry.snapshot().alerts.length < COMMANDS / 2) await sleep(500);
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

const feedOf = (snapshot) => {
  const feed = new Feed(fleetSource(fleetOf(snapshot)));
  feed.close();
  return feed;
};

/** The server's answers for some seconds, written beforehand, so that each request of the page gets new numbers. */
async function record(next) {
  const feed = feedOf(async () => {
    const snapshot = await next();
    return merge(() => snapshot);
  });
  const frames = [];
  for (let round = 0; round < 4; round++) {
    await feed.refresh();
    if (feed.problem) throw new Error(feed.problem);
    for (let second = 0; second < 75; second++)
      feed.history().add({ ...feed.latest, time: 1_000 * (75 * round + second) });
    const command = toJson(await commandViewOf(feed, SHOWN, undefined));
    frames.push({ overview: toJson(overviewOf(feed, undefined, true)), command });
  }
  return frames;
}

async function replay(frames) {
  let turn = 0;
  const server = createServer(({ url }, response) => {
    const [, asked] = /^\/api\/(overview|command)/.exec(url) ?? [];
    if (asked === 'overview') turn++;
    response.setHeader('content-type', asked ? 'application/json' : 'text/html');
    response.end(asked ? frames[turn % frames.length][asked] : pageOf('', DASHBOARD_SCRIPT, DASHBOARD_STYLE).html);
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  return { url: `http://127.0.0.1:${server.address().port}`, close: () => server.close().closeAllConnections() };
}

/** CPU time in these events of a trace, without counting twice what lies inside another. */
function msIn(events, names) {
  let [total, end] = [0, 0];
  for (const { ts, dur, tdur = 0 } of events.filter(({ name }) => names.includes(name))) {
    if (ts >= end) [total, end] = [total + tdur, ts + dur];
  }
  return total / 1_000;
}

/** From a trace, since Chromium's own ScriptDuration leaves out what follows an `await`, where the page parses. */
async function inBrowser(browser, frames, route) {
  const { url, close } = await replay(frames);
  const page = await browser.newPage({ viewport: { width: 1_280, height: 900 } });
  const updates = async (count) => {
    for (let seen = 0; seen < count; seen++) await page.waitForRequest(/api\/overview/, { timeout: 0 });
  };
  await page.goto(`${url}/${route}`);
  await updates(WARM_UP);
  await browser.startTracing(page, { categories: ['devtools.timeline', 'v8.execute'] });
  await updates(UPDATES + 2);
  const { traceEvents } = JSON.parse(await browser.stopTracing());
  if ((await page.locator('.connection').innerText()) !== 'Live') throw new Error('The page got no updates');
  await Promise.all([page.close(), close()]);

  traceEvents.sort((a, b) => a.ts - b.ts || b.dur - a.dur);
  const asked = traceEvents.filter(
    ({ name, args }) => name === 'ResourceSendRequest' && /overview/.test(args.data.url),
  );
  const seconds = asked
    .slice(1)
    .map((to, index) =>
      traceEvents.filter(
        ({ pid, tid, ts, dur }) => pid === to.pid && tid === to.tid && dur && ts >= asked[index].ts && ts < to.ts,
      ),
    );
  const middle = (names) => median(seconds.map((events) => msIn(events, names)));
  return { value: middle(SCRIPT), note: `${middle([...SCRIPT, ...DRAWING]).toFixed(1)} ms with layout and painting` };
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
  const feed = feedOf(async () => merge(() => parsed.pop()));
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
const [calm, incident] = [await record(well), await record(ill)];
const rows = [
  { name: 'the overview, all well', ...(await inBrowser(browser, calm, '')) },
  { name: 'the overview, all failing', ...(await inBrowser(browser, incident, '')) },
  { name: 'one command, all failing', ...(await inBrowser(browser, incident, `#command=${SHOWN}`)) },
];
await browser.close();
const inMs = (more) => (row) => ({ ...row, ...more, unit: ' ms' });
report('Dashboard: script time of an update in Chromium, parsing included', rows.map(inMs({ atMost: 16 })));
report('Dashboard: the server, all well', (await onServer(well)).map(inMs()));
report('Dashboard: the server, all failing', (await onServer(ill)).map(inMs()));
