// The part of the workload that goes through guards, interceptors, jobs and batches.
import { once } from 'node:events';
import { createServer } from 'node:http';
import { bulkhead, partitioned, rateLimit, wrap } from 'seawall';
import { map } from 'seawall/bulk';
import { command } from 'seawall/commands';
import { resilientFetch } from 'seawall/fetch';
import { batch } from 'seawall/scope';
import { guard, sendError } from 'seawall/server';
import { interceptor } from 'seawall/undici';
import { Agent, errors, request } from 'undici';
import { expect, Limit } from './checks.mjs';
import { chance, pick } from './random.mjs';
import { behave, caller, limits, longLived, under } from './workload.mjs';

const MOST_AT_GATE = 16;
limits.Gate = new Limit('Gate', MOST_AT_GATE);

/** A watched guard with a quota for each tenant, whose handler calls a command under the request's deadline. */
async function startService(registry) {
  const behind = command({ name: 'behind', registry, run: under(limits.Gate), pool: { maxConcurrent: MOST_AT_GATE } });
  const quotas = partitioned(() => rateLimit({ rate: 3, perMs: 100 }));
  const policy = registry.watch(wrap(quotas, bulkhead({ maxConcurrent: 8, maxQueue: 20 })), { name: 'gate' });
  const guarded = guard(policy, { propagate: true, partition: ({ headers }) => headers['x-tenant'] });
  const server = createServer((request, response) =>
    guarded(request, response, () => {
      const id = Number(request.url.slice(1));
      caller.run(id, behind, id).then(
        () => response.end(String(id)),
        (error) => sendError(error, request, response, () => response.writeHead(500).end()),
      );
    }),
  );
  await once(server.listen(0, '127.0.0.1'), 'listening');
  return { url: `http://127.0.0.1:${server.address().port}`, close: () => server.close().closeAllConnections() };
}

export async function createServices(registry) {
  const { url, close } = await startService(registry);
  const quick = { registry, propagate: true, totalTimeoutMs: 300, retry: { delay: 1 }, pool: { maxConcurrent: 8 } };
  const fetch = resilientFetch({ ...quick, name: 'chain' });
  const agent = new Agent();
  const dispatcher = agent.compose(interceptor({ ...quick, name: 'undici' }));
  const headersOf = (id) => ({ 'x-tenant': `tenant ${id % 3}` });
  const checkAnswer = (id, status, text) =>
    expect(status !== 200 || text === String(id), 'a service gave a wrong body');

  async function throughFetch(id, { signal, priority }) {
    const call = fetch.with({ priority, timeoutMs: pick(20, 200) });
    const response = await call(`${url}/${id}`, { signal, headers: headersOf(id) });
    // Some are dropped unread, and some are read as a stream.
    if (!chance(0.05))
      checkAnswer(id, response.status, await (chance(0.2) ? new Response(response.body) : response).text());
  }

  async function throughUndici(id, options) {
    // undici adds a listener for each request, and Node warns of more than ten on one signal.
    const signal = options.signal === longLived ? undefined : options.signal;
    const { statusCode, body } = await request(`${url}/${id}`, { dispatcher, signal, headers: headersOf(id) });
    checkAnswer(id, statusCode, await body.text());
  }

  async function job(_id, { signal }) {
    const items = Array.from({ length: 10 }, (_, index) => index);
    const work = (item, context) => caller.run(item, behave, context, item);
    const seen = [];
    for await (const { item, ok, value } of map(items, work, { signal, giveUpMs: 500 })) {
      expect(!ok || value === item, 'a job gave the answer of another item');
      seen.push(item);
    }
    expect(String(seen.sort()) === String(items), 'a job lost or repeated an item');
  }

  const load = batch(command({ name: 'many', registry, run: async (_, ids) => ids.map((id) => -id) }), {
    scope: 'global',
  });

  return {
    kinds: [
      { command: `chain:${url}`, name: 'chain', share: 0.004, call: throughFetch, alsoThrows: TypeError },
      { name: 'undici', share: 0.004, call: throughUndici, alsoThrows: errors.SocketError },
      { name: 'job', share: 0.002, call: job },
      {
        name: 'batch',
        share: 0.03,
        call: async (id, { signal }) => expect((await load(id, { signal })) === -id, 'a batch gave a wrong answer'),
      },
    ],
    close: () => Promise.all([agent.destroy(), close()]),
  };
}

/** Operators resize the guard, and set overrides that end by themselves. */
export function operate(registry) {
  registry.override(
    { command: 'gate' },
    { bulkhead: { maxConcurrent: pick(2, 8, MOST_AT_GATE) } },
    { forMs: 150, by: 'soak' },
  );
  if (chance(0.1)) registry.override({ command: 'behind' }, { force: 'open' }, { forMs: 50, by: 'soak' });
}
