// A shop's gateway under steady traffic, on default settings, through an overload, an outage and a quota.
import { setTimeout as sleep } from 'node:timers/promises';
import { parseArgs } from 'node:util';
import { createRegistry } from 'seawall/commands';
import { startDashboard } from 'seawall/dashboard';
import { createGateway, type ServiceName } from './gateway.js';
import { type Mood, QUOTA_PER_SECOND, startService } from './services.js';
import { followEvents, print, printSummary } from './timeline.js';
import { keptToken } from './token.js';

interface Incident {
  readonly title: string;
  readonly service: ServiceName;
  readonly mood: Mood;
  readonly what: string;
  readonly afterMs: number;
  readonly lastsMs: number;
}

const INCIDENTS: readonly Incident[] = [
  {
    title: 'OVERLOAD',
    service: 'inventory',
    mood: 'overloaded',
    what: 'has lost most of its workers, and gets more calls than it can answer',
    afterMs: 3_000,
    lastsMs: 11_000,
  },
  {
    title: 'OUTAGE',
    service: 'catalog',
    mood: 'failing',
    what: 'answers every call with 503',
    afterMs: 4_000,
    lastsMs: 6_000,
  },
  {
    title: 'QUOTA',
    service: 'recommendations',
    mood: 'rationing',
    what: `allows ${QUOTA_PER_SECOND} calls a second, and answers the rest with 429 and Retry-After`,
    afterMs: 4_000,
    lastsMs: 10_000,
  },
];
const VISITS_PER_SECOND = 120;

const DEFAULT_PORT = 7979;

function readArguments(): { readonly seconds: number; readonly port: number | undefined } {
  try {
    const { values } = parseArgs({ options: { seconds: { type: 'string' }, port: { type: 'string' } } });
    const { seconds = 'Infinity', port } = values;
    if (!(Number(seconds) > 0)) throw new Error(`--seconds must be a number above 0; got "${seconds}"`);
    if (port !== undefined && !(/^\d+$/.test(port) && Number(port) <= 65_535))
      throw new Error(`--port must be a whole number from 0 to 65535; got "${port}"`);
    return { seconds: Number(seconds), port: port === undefined ? port : Number(port) };
  } catch (error) {
    console.error(`${(error as Error).message}\nUsage: npm start -- [--seconds 20] [--port ${DEFAULT_PORT}]`);
    return process.exit(2);
  }
}

const { seconds, port } = readArguments();
const services = {
  catalog: await startService(15),
  recommendations: await startService(40),
  inventory: await startService(30),
  payments: await startService(120),
};
const { catalog, recommendations, inventory, payments } = services;
const registry = createRegistry({ allowChaos: true });
const gateway = createGateway(registry, {
  catalog: catalog.url,
  recommendations: recommendations.url,
  inventory: inventory.url,
  payments: payments.url,
});

const token = keptToken();
const { url } = await startDashboard({ registry, port: port ?? DEFAULT_PORT, token }).catch((error: Error) => {
  if (port !== undefined) {
    console.error(error.message);
    process.exit(1);
  }
  console.log(`Port ${DEFAULT_PORT} is not free, so this run takes another. Choose one with --port.`);
  return startDashboard({ registry, port: 0, token });
});
console.log(`Dashboard, with controls: ${url}/#token=${token}`);
console.log('A shop with no tuned numbers goes through an overload, an outage and a quota, in about 45 s.');
console.log(seconds < Infinity ? `It stops after ${seconds} s.\n` : 'Press Ctrl+C to stop.\n');
const tally = followEvents(registry);

const running = new AbortController();
const { signal } = running;
const stop = (): void => running.abort();
process.on('SIGINT', stop).on('SIGTERM', stop);
if (seconds < 2_000_000) setTimeout(stop, seconds * 1_000).unref();

async function stageIncidents(): Promise<void> {
  for (;;) {
    for (const { title, service, mood, what, afterMs, lastsMs } of INCIDENTS) {
      await sleep(afterMs, undefined, { signal });
      tally();
      services[service].setMood(mood);
      print(title, `the ${service} service ${what}`, 'bold');
      await sleep(lastsMs, undefined, { signal });
      tally();
      services[service].setMood('healthy');
      print(`${title} OVER`, `the ${service} service is healthy`, 'bold');
    }
    await sleep(10_000, undefined, { signal });
  }
}

async function sendShoppers(): Promise<void> {
  for (;;) {
    await sleep((-1_000 * Math.log(1 - Math.random())) / VISITS_PER_SECOND, undefined, { signal });
    const [id, choice] = [Math.floor(Math.random() * 60), Math.random()];
    const visit = choice < 0.8 ? gateway.viewProduct : choice < 0.93 ? gateway.search : gateway.buy;
    // A shopper's error is in the statistics.
    visit(id).catch(() => undefined);
  }
}

await Promise.all([stageIncidents(), sendShoppers()]).catch((error) => {
  if (!signal.aborted) throw error;
});
await registry.shutdown({ graceMs: 1_000 });
for (const service of Object.values(services)) service.close();
printSummary(registry);
