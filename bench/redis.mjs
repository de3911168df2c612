// The fleet on a Redis of its own: speed beside rate-limiter-flexible, accuracy, delays, and the load of limits and
// caches. fleet.mjs has the load of breakers, settings and statistics.
import { setTimeout as sleep } from 'node:timers/promises';
import { RateLimiterRedis } from 'rate-limiter-flexible';
import { cache } from 'seawall';
import { command, createRegistry } from 'seawall/commands';
import { redisFleet } from 'seawall/redis';
import { spawnMember } from '../test/redis/fixtures/spawn.mjs';
import { CLIENTS, connect, startProxy, startRedis } from '../test/support/redis.mjs';
import { median, report, table } from './report.mjs';

const redis = await startRedis();
const ignore = () => {};

/** Runs `use` with fleets that have a connection each, which to Redis makes them so many processes. */
async function withFleets(count, use, kind = 'ioredis') {
  const connections = await Promise.all(Array.from({ length: count }, () => connect(kind, redis)));
  // A call that went on without Redis would flatter every figure.
  const fleets = connections.map(({ client }) => redisFleet({ client, timeoutMs: 5_000, whenAway: 'refuse' }));
  const result = await use(fleets, connections[0].client);
  await Promise.all(fleets.map((fleet) => fleet.close()));
  for (const { close } of connections) close();
  await redis.call('FLUSHALL');
  return result;
}

async function perSecond(decide, inFlight, ms) {
  const from = performance.now();
  let count = 0;
  const caller = async () => {
    for (; performance.now() < from + ms; count++) await decide();
  };
  await Promise.all(Array.from({ length: inFlight }, caller));
  return (1_000 * count) / (performance.now() - from);
}

async function speed([fleet], client, kind, burst) {
  const ours = fleet.rateLimit({ name: 'speed', rate: 1e9, burst });
  const useRedisPackage = kind === 'node-redis';
  const theirs = new RateLimiterRedis({ storeClient: client, useRedisPackage, points: 1e9, duration: 1 });
  const contenders = [() => ours.execute(ignore), () => theirs.consume('speed')];
  const rows = [];
  for (const [inFlight, atLeast] of [
    [1, 0.9],
    [100, 5],
  ]) {
    for (const decide of contenders) await perSecond(decide, inFlight, 1_000);
    const rounds = [];
    for (let round = 0; round < 101; round++) {
      const rates = [];
      for (const index of round % 2 ? [0, 1] : [1, 0]) rates[index] = await perSecond(contenders[index], inFlight, 25);
      rounds.push(rates);
    }
    const [a, b] = [0, 1].map((index) => Math.round(median(rounds.map((rates) => rates[index]))).toLocaleString('en'));
    const value = median(rounds.map(([mine, other]) => mine / other));
    rows.push({
      name: `${kind}, ${burst ? 'bucket' : 'strict'}, ${inFlight} in flight`,
      value,
      unit: 'x',
      atLeast,
      note: `${a} and ${b} a second`,
    });
  }
  return rows;
}

async function useOfLimit() {
  const settings = { name: 'shared', rate: 1_000, burst: 100 };
  const members = await Promise.all([...CLIENTS, ...CLIENTS].map((kind) => spawnMember(redis, { kind })));
  const runs = await Promise.all(members.map((member) => member.ask('hammer', settings, 5_000)));
  await Promise.all(members.map((member) => member.kill()));
  const seconds = (Math.max(...runs.map(({ to }) => to)) - Math.min(...runs.map(({ from }) => from))) / 1_000;
  const counts = runs.map(({ admitted }) => admitted);
  const value = (100 * counts.reduce((a, b) => a + b)) / (settings.burst + settings.rate * seconds);
  return {
    name: "Four processes' use of a limit",
    value,
    unit: '%',
    atLeast: 95,
    atMost: 100,
    note: counts.join(' + '),
  };
}

/** On default settings, from a cold start. Each fleet is offered 100 calls a second. */
async function farAway() {
  const proxy = await startProxy(redis, 120);
  const connections = await Promise.all([...CLIENTS, CLIENTS[0]].map((kind) => connect(kind, proxy)));
  const fleets = connections.map(({ client }) => redisFleet({ client, prefix: 'far' }));
  const limits = fleets.map((fleet) => fleet.rateLimit({ name: 'far', rate: 20, burst: 20 }));
  const from = performance.now();
  let admitted = 0;
  const offer = setInterval(() => limits.map((limit) => limit.execute(() => admitted++).catch(ignore)), 10);
  await sleep(10_000);
  clearInterval(offer);
  const value = (100 * admitted) / (20 + (20 * (performance.now() - from)) / 1_000);
  const note = `${admitted} calls`;
  await Promise.all(fleets.map((fleet) => fleet.close()));
  for (const { close } of [...connections, proxy]) close();
  return { name: "Three processes' use of a limit, 120 ms away", value, unit: '%', atLeast: 90, atMost: 100, note };
}

async function joined(fleet) {
  const registry = createRegistry();
  command({ name: 'c0', registry, run: ignore });
  await fleet.join(registry);
  return registry;
}

async function delays(fleets) {
  const times = { opens: [], closes: [], setting: [] };
  async function time(list, act, seen) {
    // At no fixed point between two beats.
    await sleep(Math.random() * 80);
    const from = performance.now();
    await act();
    while (!seen()) await sleep(1);
    list.push(performance.now() - from);
  }
  const registries = [];
  for (const fleet of fleets) registries.push(await sleep(Math.random() * 320).then(() => joined(fleet)));
  // Until they have heard an announcement, processes poll.
  await sleep(2_000);
  for (let timeoutMs = 1; timeoutMs <= 11; timeoutMs++) {
    const seen = () => registries.every((registry) => registry.settings('c0').timeoutMs.value === timeoutMs);
    await time(times.setting, () => fleets[0].override({ command: 'c0' }, { timeoutMs }), seen);
  }
  const breakers = fleets.map((fleet) => fleet.circuitBreaker({ name: 'delay', consecutiveFailures: 2 }));
  const allAre = (state) => () => breakers.every((breaker) => breaker.state === state);
  const fail = (breaker) => breaker.execute(() => Promise.reject(new Error('down'))).catch(ignore);
  for (let round = 0; round < 21; round++) {
    await time(times.opens, () => Promise.all(breakers.slice(0, 2).map(fail)), allAre('open'));
    await time(times.closes, () => breakers[0].reset(), allAre('closed'));
  }
  const row = (name, list, atMost) => {
    const note = `median ${Math.round(median(list))} ms`;
    return { name: `${name}, worst of ${list.length}`, value: Math.max(...list), unit: ' ms', atMost, note };
  };
  return [
    row('From faults to open everywhere', times.opens, 250),
    row('From reset to closed everywhere', times.closes, 250),
    row('A setting in force everywhere', times.setting, 1_000),
  ];
}

const LOAD_PROCESSES = 20;
const CALLS_PER_SECOND = 50;
const through =
  (policy, work = ignore, options) =>
  () =>
    policy.execute(work, options);
const cacheOf = (fleet, ttlMs) => cache({ ttlMs, storeTimeoutMs: 5_000, store: fleet.cacheStore({ name: 'a' }) });
const VALUE = { text: 'x'.repeat(200) };
let keys = 0;

/** Each sets a process up, and gives the call that keeps it busy, if any. */
const LOADS = {
  'Idle: limits and caches': (fleet) => void fleet.rateLimit({ name: 'a', rate: 1 }),
  'Busy: rate limit': (fleet) => through(fleet.rateLimit({ name: 'a', rate: 1e6 })),
  'Busy: bulkhead': (fleet) => through(fleet.bulkhead({ name: 'a', maxConcurrent: 1e6 }), () => sleep(5)),
  'Full bulkhead, calls queued': (fleet) => {
    const slots = fleet.bulkhead({ name: 'a', maxConcurrent: 1, maxQueue: 1 });
    slots.execute(() => new Promise(ignore)).catch(ignore);
  },
  'Busy: cache hits': (fleet) => through(cacheOf(fleet, 60_000), () => VALUE, { key: 1 }),
  'Busy: cache misses': (fleet) => {
    const cached = cacheOf(fleet, 60_000);
    return () => cached.execute(() => VALUE, { key: keys++ });
  },
};

async function usage() {
  const info = await redis.call('INFO', 'everything');
  const read = (pattern) => Number(new RegExp(`${pattern}([\\d.]+)`).exec(info)?.[1] ?? 0);
  return {
    at: performance.now() / 1_000,
    calls: read('cmdstat_evalsha:calls=') + read('cmdstat_eval:calls='),
    cpuMs: 1_000 * (read('used_cpu_sys:') + read('used_cpu_user:')),
    scriptMs: read('cmdstat_evalsha:calls=\\d+,usec=') / 1_000,
  };
}

async function usagePerSecond() {
  const before = await usage();
  const after = await sleep(3_000).then(usage);
  return (name) => (after[name] - before[name]) / (after.at - before.at);
}

async function loadOf(fleets, setUp, unused) {
  const timers = [];
  let running = 0;
  for (const fleet of fleets) {
    const call = setUp(fleet);
    const tick = async () => {
      running++;
      await call();
      running--;
    };
    if (call) timers.push(setInterval(tick, 1_000 / CALLS_PER_SECOND));
    // Real processes are not in step.
    await sleep(17);
  }
  await sleep(1_200);
  const used = await usagePerSecond();
  for (const timer of timers) clearInterval(timer);
  while (running > 0) await sleep(5);
  const each = (name) => Math.max(0, used(name) - unused(name)) / fleets.length;
  return [each('calls').toFixed(1), each('cpuMs').toFixed(2), each('scriptMs').toFixed(2)];
}

try {
  const [, version] = /(?:valkey|redis)_version:(\S+)(?![\s\S]*valkey_version)/.exec(
    await redis.call('INFO', 'server'),
  );
  const speeds = [];
  for (const kind of CLIENTS) {
    for (const burst of [1e9, undefined])
      speeds.push(...(await withFleets(1, (...args) => speed(...args, kind, burst), kind)));
  }
  report(`Decisions on one key, against rate-limiter-flexible (server ${version})`, speeds);
  report('A small fleet', [await useOfLimit(), await farAway(), ...(await withFleets(4, delays))]);

  console.log(
    `\nLoad on Redis each second, per process (of ${LOAD_PROCESSES}; busy is ${CALLS_PER_SECOND} calls a second)`,
  );
  const unused = await usagePerSecond();
  const rows = [];
  for (const [name, setUp] of Object.entries(LOADS))
    rows.push([name, ...(await withFleets(LOAD_PROCESSES, (fleets) => loadOf(fleets, setUp, unused)))]);
  table(['', 'script calls', 'CPU ms', 'of it in scripts'], rows);
} finally {
  await redis.close();
}
