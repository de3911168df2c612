import { getEventListeners } from 'node:events';
import { setImmediate as nextTurn, setTimeout as sleep } from 'node:timers/promises';
import { pino } from 'pino';
import { createRegistry } from 'seawall/commands';
import { startDashboard } from 'seawall/dashboard';
import { logEvents } from 'seawall/log';
import { redisFleet } from 'seawall/redis';
import { CLIENTS, connect, startRedis } from '../support/redis.mjs';
import { expect, violations } from './checks.mjs';
import { CALLS, pick, random, SEED } from './random.mjs';
import { createServices, operate } from './services.mjs';
import { caller, changeSettings, createWorkload, isPlanted, limits, longLived, weather } from './workload.mjs';

const LAPS = 10;
const WARM_LAPS = 2;
const LANES = 300;
const STUCK_MS = 20_000;

const redis = await startRedis();
const kind = pick(...CLIENTS);
const connection = await connect(kind, redis);
const registry = createRegistry();
const fleet = redisFleet({ client: connection.client });
const counts = { aborts: 0, changes: 0, restarts: 0, away: 0, lines: 0 };
fleet.on(({ type }) => type === 'away' && counts.away++);
const workload = await createWorkload(registry);
const services = await createServices(registry);
const kinds = [...workload.kinds, ...services.kinds];
await fleet.join(registry);
logEvents(registry, pino({}, { write: () => counts.lines++ }));
const dashboard = await startDashboard({ registry, port: 0 });

const LEFT = new Error('the caller left');
const made = new Map(kinds.flatMap(({ command }) => (command ? [[command, 0]] : [])));
const counted = new Map(made);
registry.on('call', ({ command }) => counted.set(command, counted.get(command) + 1));
const startedAt = new Array(LANES).fill(Infinity);
let nextId = 0;

function signalFor(luck) {
  if (luck > 0.05) return luck < 0.3 ? longLived : undefined;
  const controller = new AbortController();
  (luck < 0.04 ? setImmediate : setTimeout)(() => controller.abort(LEFT), 3);
  return controller.signal;
}

async function makeCall(id) {
  let luck = random();
  const {
    command,
    name = command,
    call,
    alsoThrows,
  } = kinds.find(({ share }) => {
    luck -= share;
    return luck < 1e-9;
  });
  const signal = signalFor(random());
  if (command) made.set(command, made.get(command) + 1);
  try {
    await call(id, { signal, priority: pick('low', 'normal', 'normal', 'critical') });
  } catch (error) {
    if (error === LEFT) counts.aborts++;
    expect(
      error === LEFT ? signal?.aborted : isPlanted(error) || error.constructor === alsoThrows,
      `${name} threw ${error}`,
    );
  }
  expect(caller.getStore() === id, 'a caller went on in the context of another');
}

async function lane(index, until) {
  while (nextId < until) {
    const id = nextId++;
    startedAt[index] = performance.now();
    await caller.run(id, makeCall, id);
    // Refusals take no time, and a lane of them would starve the event loop.
    if (id % 4 === 0) await nextTurn();
  }
  startedAt[index] = Infinity;
}

async function disturb(running) {
  for (let step = 1; !running.aborted; step++) {
    await sleep(100);
    weather.faults = step % 30 < 3 ? 0.9 : 0.02;
    changeSettings(registry);
    operate(registry);
    if (step % 10 === 0) await (await fetch(new URL('api/snapshot', dashboard.url))).json();
    counts.changes++;
    if (performance.now() - Math.min(...startedAt) > STUCK_MS) throw new Error('A call has not settled');
  }
}

async function disturbRedis() {
  await fleet.override({ command: 'shared' }, { timeoutMs: 90 }).catch(() => {});
  await sleep(500);
  redis.freeze();
  await sleep(300);
  redis.thaw();
  await sleep(1_000);
  await redis.restart();
  counts.restarts++;
}

async function rest() {
  // Until abandoned work, idle sockets and shared timers have gone.
  await sleep(5_000);
  gc();
  await sleep(100);
  gc();
  const { commands, pools, overrides } = registry.snapshot();
  expect(overrides.length <= 1, 'an override outlived its end');
  for (const { name, running, queued } of [...Object.values(commands), ...Object.values(pools)])
    expect(running + queued === 0, `${name} kept a slot`);
  for (const { name, running } of Object.values(limits)) expect(running === 0, `work of ${name} never ended`);
  expect(getEventListeners(longLived, 'abort').length === 0, 'a listener stayed on the signal');
  return { megabytes: process.memoryUsage().heapUsed / 1e6, handles: process.getActiveResourcesInfo().length };
}

const samples = [];
for (let lap = 1; lap <= LAPS; lap++) {
  const running = new AbortController();
  const lanes = Promise.all(startedAt.map((_, index) => lane(index, (CALLS * lap) / LAPS))).finally(() =>
    running.abort(),
  );
  await Promise.all([lanes, disturb(running.signal), disturbRedis()]);
  const sample = await rest();
  if (lap > WARM_LAPS) samples.push(sample);
  console.log(
    `${nextId.toLocaleString('en').padStart(11)} calls  heap ${sample.megabytes.toFixed(1)} MB  ${sample.handles} handles  ${Math.round(performance.now() / 1_000)} s`,
  );
}

const growth = (field) =>
  Math.min(...samples.slice(-3).map((sample) => sample[field])) -
  Math.max(...samples.slice(0, 3).map((sample) => sample[field]));
expect(growth('megabytes') < 1, 'the heap grew');
expect(growth('handles') <= 0, 'the handles grew');
expect(!fleet.away, 'the fleet did not rejoin Redis');
expect((await fleet.settings()).overrides.length === 1, 'the restarts lost an override');
const { commands } = registry.snapshot();
const outcomes = {};
for (const [command, calls] of made) {
  const totals = Object.entries(commands[command].totals.outcomes);
  for (const [outcome, amount] of totals) outcomes[outcome] = (outcomes[outcome] ?? 0) + amount;
  // A total cannot fall, so a success whose body then breaks off is in it twice.
  const twice = totals.reduce((sum, [, amount]) => sum + amount, 0) - calls;
  expect(
    counted.get(command) === calls && twice >= 0 && twice <= (command === 'http' ? weather.stalledBodies : 0),
    `the calls of ${command} were not counted once each`,
  );
}
for (const [outcome, amount] of Object.entries(outcomes)) expect(amount > 0, `no call ended as ${outcome}`);

await registry.shutdown();
await Promise.all([workload.close(), services.close()]);
connection.close();
await redis.close();
console.log(`Seed ${SEED}, Redis client ${kind}`, counts, outcomes);
for (const [what, times] of violations) console.error(`FAILED ${times} times: ${what}`);
console.log(violations.size === 0 ? 'Every check held.' : '');
process.exitCode = violations.size === 0 ? 0 : 1;
process.disconnect?.();
