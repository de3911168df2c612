import { AsyncLocalStorage } from 'node:async_hooks';
import { once } from 'node:events';
import { createServer } from 'node:http';
import { setImmediate as nextTurn, setTimeout as sleep } from 'node:timers/promises';
import { handle, SeawallError } from 'seawall';
import { command } from 'seawall/commands';
import { resilientFetch } from 'seawall/fetch';
import { withRequestScope } from 'seawall/scope';
import { expect, Limit, Rate } from './checks.mjs';
import { chance, pick, random } from './random.mjs';

export const caller = new AsyncLocalStorage();
/** A signal that many calls share, and that never aborts. */
export const longLived = new AbortController().signal;

const FAULT = new Error('a planted fault');
class CallersFault extends Error {}
export const isPlanted = (error) => error === FAULT || error instanceof CallersFault || error instanceof SeawallError;

/** Healthy most of the time, with outages that open the breakers. */
export const weather = { faults: 0.02, stalledBodies: 0 };
export const limits = {
  Local: new Limit('Local', Infinity),
  Streams: new Limit('Streams', Infinity),
  Shared: new Limit('Shared', 40),
};

/** Quick as a rule, sometimes slow, and sometimes deaf to its signal. */
export async function behave(context, id) {
  expect(caller.getStore() === id, 'work ran in the context of another call');
  const luck = random();
  if (luck < 0.001) await sleep(150);
  else if (luck < 0.003)
    await sleep(500, undefined, { signal: context.signal }).catch(() => context.signal.throwIfAborted());
  else if (luck < 0.3) await nextTurn();
  if (chance(weather.faults)) throw chance(0.1) ? new CallersFault() : FAULT;
  return id;
}

export const under = (limit, rate) => async (context, id) => {
  limit.enter();
  rate?.take();
  try {
    return await behave(context, id);
  } finally {
    limit.leave();
  }
};

async function startUpstream() {
  const server = createServer((request, response) => {
    const luck = random();
    if (luck < 0.003) request.socket.destroy();
    else if (luck < 0.005) {
      weather.stalledBodies++;
      response.write('a body that stalls');
    } else if (luck > 0.007) response.writeHead(chance(weather.faults) ? 503 : 200).end(request.url);
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  return { url: `http://127.0.0.1:${server.address().port}`, close: () => server.close().closeAllConnections() };
}

/** Each kind of call with its share of the traffic, and the command that must count it once. */
export async function createWorkload(registry) {
  const breaker = { breakMs: 50, windowMs: 200 };
  const common = {
    registry,
    idempotent: true,
    timeoutMs: 100,
    breaker,
    ignore: handle(CallersFault),
    fallback: (_, id) => id,
  };
  const local = { ...common, group: 'Local', run: under(limits.Local) };
  const plain = command({ ...local, name: 'plain', fallback: undefined });
  const retried = command({
    ...local,
    name: 'retried',
    // The others have thresholds; this one and the endpoints tune themselves.
    breaker: true,
    retry: { retries: 2, delay: { baseMs: 1 } },
    totalTimeoutMs: 150,
  });
  const hedged = command({
    ...local,
    name: 'hedged',
    hedge: { delayMs: 5 },
    fallback: [() => Promise.reject(FAULT), (_, id) => id],
  });
  const paced = command({
    ...local,
    name: 'paced',
    run: under(limits.Local, new Rate('paced', 200)),
    rateLimit: { rate: 200, maxWaitMs: 10 },
  });
  const charged = command({
    ...local,
    name: 'charged',
    run(context, id) {
      context.charge(pick(0, 1, 8));
      return local.run(context, id);
    },
    rateLimit: { rate: 2_000, maxWaitMs: 10, also: { requests: { rate: 50, perMs: 100, counts: 'calls' } } },
  });
  const keyed = {
    cacheKey: (id) => id % 97,
    cache: { ttlMs: 20, staleIfErrorMs: 500, staleWhileRevalidateMs: 100, maxEntries: 80 },
  };
  const cached = command({ ...local, ...keyed, name: 'cached' });
  const shared = command({
    ...common,
    ...keyed,
    name: 'shared',
    group: 'Shared',
    run: under(limits.Shared),
    pool: { maxConcurrent: 40, shared: true },
    breaker: { ...breaker, shared: true },
    rateLimit: { rate: 300, shared: true },
    cache: { ttlMs: 20, shared: true },
  });
  const streamed = command({
    ...common,
    name: 'streamed',
    group: 'Streams',
    idleMs: 100,
    retry: { retries: 1, delay: 0 },
    async *stream(context, id) {
      limits.Streams.enter();
      try {
        for (let item = 0; item < 3; item++) yield await behave(context, id);
      } finally {
        limits.Streams.leave();
      }
    },
  });
  const upstreams = await Promise.all([startUpstream(), startUpstream()]);
  const endpoints = upstreams.map(({ url }) => url);
  const fetch = resilientFetch({
    name: 'http',
    registry,
    endpoints,
    timeoutMs: 300,
    idleMs: 100,
    retry: { delay: 1 },
    pool: { maxConcurrent: 16 },
  });

  const same = (call) => async (id, options) =>
    expect((await call.with(options)(id)) === id, `${call.name} gave the answer of another call`);
  async function captured(id, options) {
    const { ok, value, error, source } = await charged.with({ ...options, cost: 4, timeoutMs: 20 }).capture(id);
    if (!ok) throw error;
    expect(value === id && (source === 'run' || source === 'fallback'), 'a capture told of another call');
  }
  const byKey = (call) => async (id, options) =>
    expect((await call.with(options)(id)) % 97 === id % 97, `${call.name} gave the answer for another key`);
  async function read(id, options) {
    let items = 0;
    for await (const item of streamed.with(options)(id)) {
      expect(item === id && ++items <= 3, 'a stream gave a wrong item');
      if (chance(0.05)) break;
    }
  }
  async function request(id, { signal, priority }) {
    const response = await fetch.with({ priority })(`/${id}`, { signal });
    if (chance(0.05)) await response.body.cancel();
    else expect((await response.text()) === `/${id}`, 'fetch gave a wrong body');
  }
  return {
    kinds: [
      { command: 'plain', share: 0.23, call: same(plain) },
      { command: 'charged', share: 0.03, call: captured },
      { command: 'retried', share: 0.25, call: same(retried) },
      { command: 'hedged', share: 0.1, call: same(hedged) },
      { command: 'paced', share: 0.05, call: same(paced) },
      {
        command: 'cached',
        share: 0.19,
        call: (id, options) =>
          chance(0.1) ? withRequestScope(() => byKey(cached)(id, options)) : byKey(cached)(id, options),
      },
      { command: 'shared', share: 0.05, call: byKey(shared) },
      { command: 'streamed', share: 0.05, call: read },
      // A reset connection is fetch's own TypeError.
      { command: 'http', share: 0.01, call: request, alsoThrows: TypeError },
    ],
    close: () => Promise.all(upstreams.map(({ close }) => close())),
  };
}

/** Sizes the pools anew, and turns policies on and off. */
export function changeSettings(registry) {
  const sizes = { Local: pick(20, 100, 400, 'adaptive'), Streams: pick(10, 100) };
  for (const [pool, size] of Object.entries(sizes)) limits[pool].change(size === 'adaptive' ? Infinity : size);
  registry.configure({
    groups: { Local: { timeoutMs: pick(50, 100, 200), shedBelow: pick('none', 'none', 'none', 'normal') } },
    commands: {
      plain: {
        retry: pick(false, { retries: 1, delay: 0 }),
        maxConcurrent: pick(50, Infinity),
        statsWindowMs: pick(1_000, 10_000),
      },
      retried: { force: pick('none', 'none', 'none', 'open', 'closed') },
      hedged: {
        breaker: pick(false, { consecutiveFailures: 5 }, { failureRate: 0.3 }),
        fallbackMaxConcurrent: pick(1, 1_000),
      },
      cached: { cache: pick(false, { maxEntries: 20 }, { sliding: true }) },
      streamed: { hedge: pick(false, { delayMs: 5 }) },
    },
    pools: {
      Local: { maxConcurrent: sizes.Local, maxQueue: pick(0, 50, 1_000) },
      Streams: { maxConcurrent: sizes.Streams },
    },
  });
}
