// Each feature beside the library that users pick for that one job, or beside no protection at all. Every sample is the
// CPU time of a fresh process, after a warm-up of half as many calls. Arguments choose the cases whose names contain them.
import { execFile, fork } from 'node:child_process';
import { once } from 'node:events';
import { fileURLToPath } from 'node:url';
import { promisify } from 'node:util';
import { GROUPS } from './features/cases.mjs';
import { median, report } from './report.mjs';

const ROUNDS = 3;
const pathOf = (file) => fileURLToPath(new URL(`./features/${file}`, import.meta.url));
const filters = process.argv.slice(2);

const server = fork(pathOf('server.mjs'));
const [addresses] = await once(server, 'message');

async function sample(name, contestant) {
  const args = [pathOf('sample.mjs'), name, contestant, JSON.stringify(addresses)];
  return Number((await promisify(execFile)(process.execPath, args, { timeout: 300_000 })).stdout);
}

const time = (ns) => (ns < 10_000 ? `${Math.round(ns)} ns` : `${Math.round(ns / 1_000)} µs`);

/** With a contestant named `bare` the figure is seawall's cost over that. Without, it is its speed over the fastest peer. */
async function measure(name, { contestants, atLeast, atMost }) {
  const samples = Object.keys(contestants).map((contestant) => [contestant, []]);
  for (let round = 0; round < ROUNDS; round++)
    for (const [contestant, taken] of samples) taken.push(await sample(name, contestant));
  const times = samples.map(([contestant, taken]) => [contestant, median(taken)]);
  const { seawall, bare, ...peers } = Object.fromEntries(times);
  return {
    name,
    value: bare ? seawall / bare : Math.min(...Object.values(peers)) / seawall,
    unit: bare ? 'x the cost' : 'x the speed',
    atLeast,
    atMost,
    note: times.map(([contestant, ns]) => `${contestant} ${time(ns)}`).join(', '),
  };
}

try {
  for (const [title, cases] of Object.entries(GROUPS)) {
    const rows = [];
    for (const [name, each] of Object.entries(cases))
      if (filters.length === 0 || filters.some((part) => name.includes(part))) rows.push(await measure(name, each));
    if (rows.length > 0) report(title, rows);
  }
} finally {
  server.disconnect();
}
