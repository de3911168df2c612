// What each guard adds to a server's CPU time for a request, under real HTTP load on loopback. The handler does next to
// nothing, so no real server has a higher ratio. Arguments choose frameworks and cases: `Fastify bulkhead`.
import { fork } from 'node:child_process';
import { once } from 'node:events';
import { connectAll } from './guards/load.mjs';
import { median, report } from './report.mjs';

const TARGET = 1.05;
const CONNECTIONS = 20;
/** The cases take short turns, in a random order. Several turns make a block, so that it has its share of collections. */
const [BLOCKS, TURNS] = [7, 8];
/** For one turn. Express takes several times as long for each. */
const REQUESTS = { 'node:http': 300, Express: 120, Fastify: 300, Hono: 300 };
const WARM_UP_BLOCKS = 5;
const PEERS = { Express: 'express-rate-limit', Fastify: '@fastify/rate-limit' };
const GUARDS = [
  'loadShed',
  'bulkhead',
  'adaptive limit',
  'rate limit, no headers',
  'rate limit',
  'limit for each client',
  "the manual's three",
];

function chosen(names) {
  const named = names.filter((name) => process.argv.includes(name));
  return named.length > 0 ? named : names;
}

const shuffled = (items) =>
  items
    .map((item) => [Math.random(), item])
    .sort(([a], [b]) => a - b)
    .map(([, item]) => item);

/** For each case, the microseconds of a request in each block. Processes differ by more than guards do, so all share one. */
async function measure(framework, names) {
  const child = fork(new URL('./guards/server.mjs', import.meta.url), [framework, ...names]);
  const reply = async () => (await once(child, 'message'))[0];
  const ports = await reply();
  const senders = await Promise.all(ports.map((port) => connectAll(port, CONNECTIONS)));
  const cases = names.map((name, index) => ({ name, send: senders[index], times: [] }));
  const amount = REQUESTS[framework];
  let used = 0;
  for (let block = 0; block < WARM_UP_BLOCKS + BLOCKS; block++) {
    for (let turn = 0; turn < TURNS; turn++) {
      for (const { name, send, times } of shuffled(cases)) {
        const statuses = await send(amount);
        if (block > 0 && statuses[name.endsWith('refusal') ? 429 : 200] !== amount)
          throw new Error(`${framework}, ${name}: the answers were ${JSON.stringify(statuses)}`);
        const before = used;
        child.send('cpu');
        used = await reply();
        times[block] = (times[block] ?? 0) + (used - before) / amount / TURNS;
      }
    }
  }
  child.disconnect();
  return cases.map(({ name, times }) => ({ name, times: times.slice(WARM_UP_BLOCKS) }));
}

for (const framework of chosen(Object.keys(REQUESTS))) {
  const peer = PEERS[framework];
  const cases = [
    ...GUARDS,
    'empty middleware',
    'its headers alone',
    'refusal',
    ...(peer ? ['peer', "peer's refusal"] : []),
  ];
  const [none, ...others] = await measure(framework, ['none', ...chosen(cases), 'no guard again, to show the noise']);
  const labels = { peer, "peer's refusal": `${peer}'s refusal`, 'its headers alone': 'no guard, but the two headers' };
  report(
    `${framework}: the CPU time of a request, as a multiple of the ${median(none.times).toFixed(1)} µs without a guard`,
    others.map(({ name, times }) => ({
      name: labels[name] ?? name,
      value: median(times.map((time, index) => time / none.times[index])),
      unit: 'x',
      atMost: GUARDS.includes(name) ? TARGET : undefined,
      note: `${median(times).toFixed(1)} µs`,
    })),
  );
}
