// Scores the default settings in virtual time, so the figures do not depend on the machine.
// Usage: node bench/defaults/main.mjs [fetch,command,none] [--random 350] [--seed 1] [--seeds 3] [--only REGEXP]
// With the clients `none` and `fetch`, `--chart FILE` draws the README's chart.
import { writeFileSync } from 'node:fs';
import { parseArgs } from 'node:util';
import { command, createRegistry } from '../../dist/esm/commands/index.js';
import { seededRandom } from '../../dist/esm/engine/runtime/random.js';
import { ensureOk, resilientFetch } from '../../dist/esm/http/fetch/index.js';
import { SimulationClock } from '../../dist/esm/tools/simulate/clock.js';
import { report, table } from '../report.mjs';
import { CASES } from './cases.mjs';
import { chart } from './chart.mjs';
import { CLIENTS, play } from './play.mjs';
import { randomCases } from './random-cases.mjs';

const library = { command, createRegistry, ensureOk, resilientFetch, seededRandom, SimulationClock };
const option = (value) => ({ type: 'string', default: value });
const options = { random: option('350'), seed: option('1'), seeds: option('3'), only: option(''), chart: option('') };
const { values, positionals } = parseArgs({ options, allowPositionals: true });
const clients = (positionals[0] ?? 'fetch,command').split(',');
const unknown = clients.find((name) => !Object.hasOwn(CLIENTS, name));
if (unknown !== undefined) {
  console.error(`There is no client "${unknown}". There are: ${Object.keys(CLIENTS).join(', ')}`);
  process.exit(2);
}

if (values.chart && !(clients.includes('none') && clients.includes('fetch'))) {
  console.error('The chart needs the clients none and fetch');
  process.exit(2);
}

const percent = (share) => `${(100 * share).toFixed(1)}%`;
const meanGoodput = (rows) => (100 * rows.reduce((sum, { goodput }) => sum + Math.min(1, goodput), 0)) / rows.length;
const met = (rows) => rows.filter(({ misses }) => misses.length === 0).length;

async function playAll(client, cases) {
  const rows = [];
  for (const [name, given] of Object.entries(cases)) {
    if (new RegExp(values.only).test(name))
      rows.push({ name, given, ...(await play(library, client, given, Number(values.seeds))) });
  }
  return rows;
}

function print(title, rows) {
  console.log();
  table(
    [title, 'processes', 'goodput', 'lost wait', 'requests', 'while dead', 'misses'],
    rows.map(({ name, given, goodput, lostWaitMs, requests, whileDead, misses }) => [
      name,
      given.processes ?? 1,
      percent(goodput),
      `${Math.round(lostWaitMs)} ms`,
      requests.toFixed(2),
      whileDead > 0 ? whileDead.toFixed(2) : '',
      misses.join(', '),
    ]),
  );
}

const targets = [];
const fixedBy = {};
for (const client of clients) {
  const fixed = await playAll(client, CASES);
  fixedBy[client] = fixed;
  const drawn = await playAll(client, randomCases(Number(values.random), seededRandom(Number(values.seed))));
  const target = (name, value, atLeast, unit) =>
    targets.push({ name: `${client}: ${name}`, value, unit, atLeast: client === 'none' ? undefined : atLeast });
  if (fixed.length > 0) {
    print(`${client}, fixed cases`, fixed);
    target('fixed cases that meet every target', met(fixed), fixed.length);
    target('their mean goodput', meanGoodput(fixed), 97, '%');
  }
  if (drawn.length > 0) {
    const worst = drawn.toSorted((a, b) => a.goodput - b.goodput).slice(0, Math.ceil(drawn.length / 10));
    const others = drawn.filter((row) => row.misses.length > 0 && !worst.includes(row));
    print(`${client}, the worst tenth`, worst);
    if (others.length > 0) print(`${client}, other misses`, others);
    target(`random cases that meet every target, of ${drawn.length}`, met(drawn));
    target('their mean goodput', meanGoodput(drawn), 97, '%');
    target('that of the worst tenth', meanGoodput(worst), 90, '%');
  }
}
report('Targets', targets);
if (values.chart) writeFileSync(values.chart, chart(fixedBy.none, fixedBy.fetch));
