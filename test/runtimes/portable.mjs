// What the entry points without Node built-ins must do on every runtime. It needs only web standards.
import * as seawall from 'seawall';
import { injectError } from 'seawall/chaos';
import { command, createRegistry } from 'seawall/commands';
import { resilientFetch } from 'seawall/fetch';
import { VirtualClock } from 'seawall/testing';
import { replay } from '../polly/replay.mjs';

const { bulkhead, retry, TimeoutError, timeout, wrap } = seawall;
const errorOf = (promise) =>
  promise.then(
    () => undefined,
    (error) => error,
  );
const hang = () => new Promise(() => {});

/** Each gives what it got and what it should have. `server` is the one of `server.mjs`. */
const CHECKS = {
  async 'a timeout on the real clock aborts the signal'() {
    let signal;
    const error = await errorOf(
      timeout({ ms: 20 }).execute((context) => {
        signal = context.signal;
        return hang();
      }),
    );
    return [
      [error instanceof TimeoutError, signal.reason === error],
      [true, true],
    ];
  },

  async 'a caller who leaves a queue gets their own reason'() {
    const policy = bulkhead({ maxConcurrent: 1, maxQueue: 1 });
    const controller = new AbortController();
    void policy.execute(hang);
    const waiting = errorOf(policy.execute(hang, { signal: controller.signal }));
    controller.abort('left');
    return [
      [await waiting, policy.queued],
      ['left', 0],
    ];
  },

  async 'a stream is retried before its first item'() {
    const items = [];
    const source = async function* ({ attempt }) {
      if (attempt === 1) throw new Error('not yet');
      yield* [attempt, 'end'];
    };
    for await (const item of wrap(retry({ delay: 1 }), timeout({ ms: 5_000 })).stream(source)) items.push(item);
    return [items, [2, 'end']];
  },

  async 'an injected fault is a fault'() {
    return [(await errorOf(injectError({ rate: 1 }).execute(() => 1))).name, 'ChaosError'];
  },

  async 'a command follows live settings and is counted'() {
    const registry = createRegistry();
    const call = command({ name: 'call', registry, run: () => 'real', fallback: () => 'substitute' });
    const before = await call();
    registry.configure({ commands: { call: { force: 'open' } } });
    const after = await call();
    const { outcomes } = registry.snapshot().commands.call;
    return [
      [before, after, outcomes.success, outcomes.shortCircuited],
      ['real', 'substitute', 1, 1],
    ];
  },

  async 'fetch sends the same body again after a 503, and gives a real response'({ server, id }) {
    const fetch = resilientFetch({ registry: createRegistry() });
    const response = await fetch(new Request(`${server}/flaky/${id}`, { method: 'PUT', body: 'payload' }));
    const copy = response.clone();
    return [
      [response instanceof Response, copy.url, await copy.text(), await response.text()],
      [true, `${server}/flaky/${id}`, '2 payload', '2 payload'],
    ];
  },

  async 'fetch does not repeat a POST'({ server, id }) {
    const response = await resilientFetch({ registry: createRegistry() })(`${server}/flaky/post-${id}`, {
      method: 'POST',
      body: 'once',
    });
    return [
      [response.status, await response.text()],
      [503, '1 once'],
    ];
  },

  async 'fetch moves on from a dead endpoint'({ server, deadServer, id }) {
    const fetch = resilientFetch({ registry: createRegistry(), endpoints: [deadServer, server], balance: 'ordered' });
    return [(await fetch(`/flaky/failover-${id}`, { method: 'HEAD' })).status, 200];
  },

  async 'a network error does not hold the query'({ deadServer }) {
    const error = await errorOf(
      resilientFetch({ registry: createRegistry(), retry: false })(`${deadServer}/?key=hunter2`),
    );
    return [
      [
        error instanceof Error,
        JSON.stringify([error.message, error.stack, { ...error }, String(error.cause)]).includes('hunter2'),
      ],
      [true, false],
    ];
  },

  async 'a body that stalls fails after idleMs'({ server }) {
    const response = await resilientFetch({ registry: createRegistry(), idleMs: 50 })(`${server}/stall`);
    return [(await errorOf(response.text())) instanceof Error, true];
  },
};

/** Gives the number of checks, and a line for each that failed. */
export async function run({ server, deadServer }) {
  const failures = [];
  const traces = (await (await fetch(`${server}/traces.jsonl`)).text())
    .trim()
    .split('\n')
    .map((line) => JSON.parse(line));
  for (const scenario of traces) {
    const difference = await replay(seawall, VirtualClock, scenario);
    if (difference) failures.push(`${scenario.name}: ${difference}`);
  }
  for (const [name, check] of Object.entries(CHECKS)) {
    const [got, expected] = await check({ server, deadServer, id: Math.random().toString(36).slice(2) }).catch(
      (error) => [String(error)],
    );
    if (JSON.stringify(got) !== JSON.stringify(expected)) failures.push(`${name}: got ${JSON.stringify(got)}`);
  }
  return { checks: traces.length + Object.keys(CHECKS).length, failures };
}
