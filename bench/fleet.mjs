// What a large fleet costs Redis, by Redis's own count of CPU time, and how soon all of it hears of a change.
// Each member is a fleet with connections of its own, so to Redis it is a process. An argument gives their number. They
// share one thread, which cannot keep up with many more. Scaling to 1,000 errs high, since only a sample of them reports.
import { setTimeout as sleep } from 'node:timers/promises';
import { command, createRegistry } from 'seawall/commands';
import { redisFleet } from 'seawall/redis';
import { CLIENTS, connect, startRedis } from '../test/support/redis.mjs';
import { median, report } from './report.mjs';

const PROCESSES = Number(process.argv[2] ?? 200);
const CALLS_PER_SECOND = 50;
const MANY = 20;
/** Half a core for 1,000 processes. */
const MOST_CORES = 0.5;
const DOWN = new Error('down');
// Millions of refusals would spend this thread on their stacks.
Error.stackTraceLimit = 0;
const ignore = () => {};
const range = (length, make) => Array.from({ length }, (_, index) => make(index));

const redis = await startRedis();
const connections = [];
let outages = 0;

async function member(index) {
  const connection = await connect(CLIENTS[index % CLIENTS.length], redis);
  connections.push(connection);
  // A member that went on without Redis would flatter every figure.
  const fleet = redisFleet({ client: connection.client, timeoutMs: 20_000 });
  fleet.on(({ type }) => type === 'away' && outages++);
  return fleet;
}

async function service(index) {
  const [fleet, registry] = [await member(index), createRegistry()];
  const commands = range(5, (each) => command({ name: `c${each}`, registry, run: ignore }));
  await fleet.join(registry);
  return { fleet, registry, commands, breakers: [fleet.circuitBreaker({ name: 'unused' })] };
}

async function usage() {
  const info = await redis.call('INFO', 'cpu', 'commandstats');
  const read = (name) => Number(new RegExp(`${name}([\\d.]+)`).exec(info)?.[1] ?? 0);
  return {
    seconds: performance.now() / 1_000,
    calls: read('cmdstat_evalsha:calls=') + read('cmdstat_eval:calls='),
    cpu: read('used_cpu_sys:') + read('used_cpu_user:'),
  };
}

/** Redis's load while `during` runs: script calls a second for each process, and cores for 1,000 of them. */
async function loadOf(during) {
  const before = await usage();
  await during();
  const after = await usage();
  const each = (name) => (after[name] - before[name]) / (after.seconds - before.seconds) / PROCESSES;
  return { calls: each('calls'), cores: 1_000 * each('cpu') };
}

/** Has every service do `step` so many times a second, each at its own moment. Gives the function that ends that. */
function drive(services, perSecond, step) {
  let [at, due, done] = [performance.now(), 0, 0];
  const timer = setInterval(() => {
    // Catching up on a long stall would only cause the next.
    due += (Math.min(50, performance.now() - at) / 1_000) * perSecond * services.length;
    at = performance.now();
    for (; done < due; done++) step(services[done % services.length]);
  }, 2);
  return () => clearInterval(timer);
}

let faultRate = 0;
const work = () => (Math.random() < faultRate ? Promise.reject(DOWN) : undefined);
const call = (breaker) => void breaker.execute(work).catch(ignore);
const callAny = ({ breakers }) => call(breakers[Math.floor(Math.random() * breakers.length)]);

let names = 0;
/** Real processes are not in step, so they get their breakers over a second. */
async function equip(services, count, settings) {
  const name = `b${names++}`;
  for (const [index, each] of services.entries()) {
    each.breakers = range(count, (place) => each.fleet.circuitBreaker({ name: `${name}.${place}`, ...settings }));
    if (index % 10 === 0) await sleep(10_000 / PROCESSES);
  }
}

const rows = [];
async function measure(name, during = () => sleep(3_000)) {
  const { calls, cores } = await loadOf(during);
  rows.push({ name, value: cores, atMost: MOST_CORES, note: `${calls.toFixed(2)} script calls a second each` });
  return calls;
}

async function busy(name, services, faults, { perSecond = CALLS_PER_SECOND, warmMs = 2_000 } = {}) {
  faultRate = faults;
  const stop = drive(services, perSecond, callAny);
  await sleep(warmMs);
  await measure(name);
  stop();
}

async function timeUntil(holds) {
  const from = performance.now();
  while (!holds()) {
    if (performance.now() - from > 30_000) throw new Error(`This never held: ${holds}`);
    await sleep(2);
  }
  return performance.now() - from;
}

const allAre = (services, holds) => () => services.every(({ breakers }) => breakers.every(({ state }) => holds(state)));
const isClosed = (state) => state === 'closed';

/** Every dependency fails for everyone at once, stays down over a probe, and comes back. */
async function storm(name, services) {
  faultRate = 0;
  const stop = drive(services, CALLS_PER_SECOND, callAny);
  await sleep(2_000);
  await measure(name, async () => {
    faultRate = 1;
    await timeUntil(allAre(services, (state) => !isClosed(state)));
    await sleep(3_000);
    faultRate = 0;
    await timeUntil(allAre(services, isClosed));
  });
  stop();
}

async function watched(services, viewer) {
  faultRate = 0;
  const stops = [drive(services, CALLS_PER_SECOND, callAny), drive(services, 1, ({ commands }) => commands[0]())];
  let watching = true;
  const watch = (async () => {
    while (watching) await Promise.all([viewer.snapshot(), sleep(1_000)]);
  })();
  await sleep(3_000);
  await measure('The same, with a dashboard watching', () => sleep(5_000));
  watching = false;
  for (const stop of stops) stop();
  await watch;
}

/** Until the last member has it, though all share one thread here. */
async function delays(services, operator) {
  const times = { opens: [], closes: [], setting: [] };
  await equip(services, 1, { consecutiveFailures: 2, breakMs: 60_000 });
  const [[first], [second]] = services.map(({ breakers }) => breakers);
  faultRate = 1;
  for (let round = 1; round <= 7; round++) {
    await sleep(200 + Math.random() * 80);
    for (const breaker of [first, second]) call(breaker);
    times.opens.push(await timeUntil(allAre(services, (state) => state === 'open')));
    first.reset();
    times.closes.push(await timeUntil(allAre(services, isClosed)));
    void operator.override({ command: 'c0' }, { timeoutMs: round });
    let next = 0;
    const inForce = () => {
      while (services[next]?.registry.settings('c0').timeoutMs.value === round) next++;
      return next === services.length;
    };
    times.setting.push(await timeUntil(inForce));
  }
  const row = (name, list, atMost) => {
    const note = `worst of ${list.length}: ${Math.round(Math.max(...list))} ms`;
    return { name, value: median(list), unit: ' ms', atMost, note };
  };
  return [
    row('From faults to open everywhere', times.opens, 250),
    row('From reset to closed everywhere', times.closes, 250),
    row('A setting in force everywhere', times.setting, 1_000),
  ];
}

try {
  const services = [];
  while (services.length < PROCESSES) services.push(...(await Promise.all(range(10, service))));
  const operator = await member(0);
  await sleep(2_000);
  // Long enough for each to publish its statistics once.
  const idleCalls = await measure('Idle, joined, with a shared breaker', () => sleep(10_000));
  const [, clients] = /connected_clients:(\d+)/.exec(await redis.call('INFO', 'clients'));
  const delayRows = await delays(services, operator);

  await equip(services, 1, {});
  await busy('Busy through a breaker, with 20% faults', services, 0.2);
  await busy('The same with a tenth of the calls', services, 0.2, { perSecond: CALLS_PER_SECOND / 10 });
  await equip(services, 1, { failureRate: 0.5 });
  await busy('The same through a breaker with thresholds', services, 0.2);
  await equip(services, 1, { consecutiveFailures: 5, breakMs: 2_000 });
  await storm('An outage for all at once, and its end', services);
  await equip(services, MANY, { consecutiveFailures: 5, breakMs: 2_000 });
  // Breakers that all begin in the same second report more at first, until they have learned how many they are.
  await busy(`Busy through ${MANY} breakers, with 1% faults`, services, 0.01, { warmMs: 8_000 });
  await storm(`An outage of all ${MANY} at once, and its end`, services);
  await equip(services, 1, {});
  await busy('Busy through a breaker, with no faults', services, 0);
  await watched(services, operator);

  const fleet = `${PROCESSES} processes on ${clients} connections`;
  report(`Cores of Redis for 1,000 processes (${fleet}; busy is ${CALLS_PER_SECOND} calls a second)`, rows);
  report(fleet, [
    { name: 'Script calls a second of an idle process', value: idleCalls, atMost: 1 },
    ...delayRows,
    { name: 'Times that a process found Redis away', value: outages, atMost: 0 },
  ]);
  await Promise.all([operator, ...services.map(({ fleet }) => fleet)].map((fleet) => fleet.close()));
} finally {
  for (const { close } of connections) close();
  await redis.close();
}
