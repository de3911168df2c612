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
const client = (options) => resilientFetch({ registry: createRegistry(), retry: { delay: 0 }, ...options });
const textOf = async (url) => (await fetch(url)).text();
const runsOf = async (server, path) => Number(await textOf(`${server}/count?of=${encodeURIComponent(path)}`));
const POST = { method: 'POST', body: 'pay' };
/** A browser does not say why a request failed, and may itself send one again on a connection that it has reused. */
const inBrowser = 'document' in globalThis;
/** Deno cannot be kept from sending a request with no body twice, so its errors prove nothing about one. */
const inDeno = 'Deno' in globalThis;
/** workerd does not tell a refused connection from a dropped one. */
const inWorkerd = 'WebSocketPair' in globalThis;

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
    return [(await errorOf(response.text())) instanceof TimeoutError, true];
  },

  async 'a POST moves on from a refused connection or a failed handshake, where the runtime tells of it'(urls) {
    const { server, deadServer } = urls;
    const got = [];
    for (const first of [deadServer, server.replace('http:', 'https:')]) {
      for (const args of [['/echo', POST], ['/echo', { method: 'POST' }], [new Request(`${first}/echo`, POST)]])
        got.push(!(await errorOf(client({ endpoints: [first, server], balance: 'ordered' })(...args))));
    }
    return [got, [!inBrowser && !inWorkerd, !inBrowser].flatMap((told) => [told, told && !inDeno, told])];
  },

  async 'a write whose reused connection is dropped runs once, even if its server then refuses'({ server, id }) {
    const conditional = { method: 'PUT', body: 'pay', headers: { 'if-match': '"1"' } };
    const cases = [POST, { method: 'POST' }, conditional].flatMap((init) => [
      [init, '&die'],
      [init, ''],
    ]);
    const got = [];
    for (const [init, fate] of inBrowser ? cases.slice(0, 1) : cases) {
      const [first, path] = [await textOf(`${server}/new`), `/drop?${id}${got.length}${fate}`];
      await textOf(first);
      await errorOf(client({ endpoints: [first, `${server}/second`], balance: 'ordered' })(path, init));
      const mayResend = inBrowser || (inDeno && !init.body);
      got.push([mayResend || (await runsOf(server, path)) === 1, await runsOf(server, `/second${path}`)]);
    }
    return [got, got.map(() => [true, 0])];
  },

  async 'a POST that is redirected to a dead server runs once'({ server, deadServer, id }) {
    const runs = [];
    for (const asRequest of [false, true]) {
      const path = `/redirect?status=303&to=${deadServer}&${id}${asRequest}`;
      await errorOf(asRequest ? client()(new Request(server + path, POST)) : client()(server + path, POST));
      runs.push(await runsOf(server, path));
    }
    return [runs, [1, 1]];
  },

  async 'each kind of body arrives, and is redirected, as through the bare fetch'({ server }) {
    const other = await textOf(`${server}/new`);
    const form = new FormData();
    form.set('a', 'é');
    const bodies = [undefined, 'é', new URLSearchParams('a=é'), new Blob(['a'], { type: 'text/plain' }), form];
    const paths = ['/echo', '/redirect?status=307&to=/echo', `/redirect?status=303&to=${other}/echo`];
    const ours = client();
    const observe = async (send) => {
      const seen = [];
      for (const body of bodies) {
        // Node 20's own fetch sends a form again under the wrong boundary.
        for (const url of paths.filter((path) => body !== form || !path.includes('307')).map((path) => server + path)) {
          for (const args of [[url, { method: 'POST', body }], [new Request(url, { method: 'POST', body })]]) {
            const response = await send(...args);
            let echo = await response.text();
            // workerd's own fetch keeps the type of a body that a 303 has dropped.
            if (inWorkerd && send !== ours) echo = echo.replace(/(?<="GET"),"type":"[^"]*"/, '');
            const boundary = /boundary=([^"]+)/.exec(echo)?.[1] ?? 'none';
            seen.push([response.url, response.redirected, response.type, echo.replaceAll(boundary, '')].join());
          }
        }
      }
      return seen;
    };
    const [got, bare] = [await observe(ours), await observe((...args) => fetch(...args))];
    return [got.flatMap((each, index) => (each === bare[index] ? [] : `${each} for ${bare[index]}`)), []];
  },

  async 'a POST in the mode same-origin is not redirected elsewhere'({ server }) {
    const to = `${await textOf(`${server}/new`)}/echo`;
    const error = await errorOf(client()(`${server}/redirect?status=307&to=${to}`, { ...POST, mode: 'same-origin' }));
    return [error?.name, 'TypeError'];
  },

  async 'a redirect loop is not tried again, where the runtime tells of it'({ server }) {
    let retries = 0;
    await errorOf(client({ retry: { delay: 0, beforeRetry: () => retries++ } })(`${server}/redirect?status=302`));
    return [retries, inBrowser ? 3 : 0];
  },

  async 'an abort before or after the headers gives its reason'({ server }) {
    const controller = new AbortController();
    const [reason, { signal }] = [new Error('left'), controller];
    const reading = errorOf((await client()(`${server}/stall`, { signal })).text());
    controller.abort(reason);
    const ends = [await reading, await errorOf(client()(server, { signal }))];
    return [ends.map((end) => end === reason), [true, true]];
  },

  async 'a relative URL is read against the base of the page, or refused where there is none'({ server }) {
    const base = inBrowser && Object.assign(document.createElement('base'), { href: '/folder/' });
    if (base) document.head.append(base);
    const got = await client()('file').then(
      ({ url }) => url,
      ({ name }) => name,
    );
    if (base) base.remove();
    return [got, inBrowser ? `${server}/folder/file` : 'TypeError'];
  },

  async 'a proxy of Bun or Deno carries redirects, and no endpoint is reached past it'({ server, deadServer }) {
    const { Bun, Deno } = globalThis;
    // The test server answers for any origin, so only what goes through it gets an answer from the dead one.
    const carrier = Deno ? { client: Deno.createHttpClient({ proxy: { url: server } }) } : Bun && { proxy: server };
    const url = `${deadServer}/redirect?status=307&to=/echo`;
    const send = client({ endpoints: [server, deadServer], balance: 'ordered' });
    const init = { ...POST, ...carrier };
    const calls = carrier
      ? [client()(url, init), send(url, init), ...(Deno ? [send(new Request(url, init))] : [])]
      : [];
    const ways = await Promise.all(calls.map(async (call) => (await (await call).json()).proxied));
    return [ways, calls.map(() => true)];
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

/** What the reader of a body that never ends gets, when garbage is collected and the caller then aborts. */
export async function readThroughCollections({ server }) {
  const caller = new AbortController();
  const call = client({ idleMs: Infinity })(`${server}/stall`, { signal: caller.signal });
  const got = call.then((response) => response.text()).catch((error) => error);
  await call;
  // It is a minor collection that drops a script's view of what the browser still uses.
  for (const type of ['minor', 'minor', 'major', 'minor', 'major']) {
    globalThis.gc({ type });
    await new Promise((resolve) => setTimeout(resolve, 10));
  }
  caller.abort('aborted');
  return got;
}
