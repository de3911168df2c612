// A response that nobody reads must go with the last reference to it, as it does without seawall. Node's fetch holds a
// signal until then, so nothing may lead from that signal to the response.

import { AsyncLocalStorage } from 'node:async_hooks';
import { createServer } from 'node:http';
import * as http2 from 'node:http2';
import { text } from 'node:stream/consumers';
import { expect, onTestFinished, test } from 'vitest';
import { map } from '../../src/commands/bulk/index.js';
import { command, createRegistry } from '../../src/commands/index.js';
import { batch } from '../../src/commands/scope/index.js';
import { clientSignal, guard } from '../../src/http/server/index.js';
import { bulkhead, type Context, timeout } from '../../src/index.js';
import * as grpc from '../../src/integrations/grpc/index.js';
import { type Handlers, plain, serve as serveGrpc } from '../grpc/support.js';
import { caller, collect, collectGarbage } from '../support/core.js';
import { open } from './drain-support.js';
import { client, listen, serve, until } from './support.js';

type Way = (url: string) => (signal: AbortSignal) => Promise<unknown>;

const get =
  (url: string) =>
  ({ signal }: Pick<Context, 'signal'>) =>
    fetch(url, { signal });

function inBatch(load: (context: Context) => Promise<unknown>, timeoutMs?: number): ReturnType<Way> {
  const run = async (context: Context, _keys: number[]) => [await load(context)];
  const one = batch(command({ name: 'list', registry: createRegistry(), run, timeoutMs }));
  return (signal) => timeout({ ms: 60_000 }).execute((outer) => one(1, { signal: outer.signal }), { signal });
}

const WAYS: Record<string, Way> = {
  'a policy': (url) => (signal) => timeout({ ms: 60_000 }).execute(get(url), { signal }),
  'a command': (url) => {
    const call = command({ name: 'get', registry: createRegistry(), run: get(url) });
    return (signal) => call.with({ signal })();
  },
  'a job in a policy': (url) => (signal) =>
    timeout({ ms: 60_000 }).execute(
      (outer) => collect(map([1], (_, item) => get(url)(item), { signal: outer.signal })),
      { signal },
    ),
  'a batch in a policy': (url) => inBatch(get(url)),
  'a batch with no time limit in a policy': (url) => inBatch(get(url), Infinity),
  'a batch of resilientFetch in a policy': (url) => {
    const { fetch } = client();
    return inBatch(({ signal }) => fetch(url, { signal }));
  },
  resilientFetch: (url) => {
    const { fetch } = client();
    return (signal) => fetch(url, { signal });
  },
  'resilientFetch, under a signal that lives on': (url) => {
    const { fetch } = client();
    const { signal } = caller();
    return () => fetch(url, { signal });
  },
  'resilientFetch, with its stream taken': (url) => {
    const { fetch } = client();
    return async (signal) => (await fetch(url, { signal })).body;
  },
};

/** Connections and timers keep the async context in which they were made, so a few may stay. */
async function expectToGo(make: () => Promise<WeakRef<object>>): Promise<void> {
  const made: WeakRef<object>[] = [];
  while (made.length < 40) made.push(await make());
  const left = async () => {
    await collectGarbage();
    return made.filter((each) => each.deref()).length;
  };
  await until(left).toBeLessThan(20);
}

test.for(Object.entries(WAYS))("one that came through %s goes with its caller's async context", async ([, way]) => {
  const call = way((await serve(200)).url);
  const requests = new AsyncLocalStorage<object>();
  onTestFinished(() => requests.disable());
  await expectToGo(async () => {
    const store: { kept?: unknown } = {};
    store.kept = await requests.run(store, call, caller().signal);
    return new WeakRef(store.kept as object);
  });
});

test('one that a handler has put on its request goes with that', async () => {
  const upstream = await serve(200);
  const guarded = guard(bulkhead({ maxConcurrent: 1 }), { timeoutMs: 60_000 });
  const made: WeakRef<object>[] = [];
  const server = createServer((request, response) =>
    guarded(request, response, async () => {
      const kept = await fetch(upstream.url, { signal: clientSignal(request) });
      Object.assign(request, { kept });
      made.push(new WeakRef(kept));
      response.end('done');
    }),
  );
  const { url } = await listen(server);
  await expectToGo(async () => {
    expect(await (await fetch(url)).text()).toBe('done');
    return made.pop() as WeakRef<object>;
  });
});

test('one in the async context of a guarded HTTP/2 request goes with that context', async () => {
  const upstream = await serve(200);
  const guarded = guard(bulkhead({ maxConcurrent: 1 }));
  const requests = new AsyncLocalStorage<object>();
  onTestFinished(() => requests.disable());
  const made: WeakRef<object>[] = [];
  const server = http2.createServer((request, response) =>
    requests.run({}, guarded, request, response, async () => {
      const kept = await fetch(upstream.url, { signal: clientSignal(request) });
      Object.assign(requests.getStore() as object, { kept });
      made.push(new WeakRef(kept));
      response.end('done');
    }),
  );
  const session = http2.connect(`http://127.0.0.1:${(await open(server)).port}`);
  onTestFinished(() => session.destroy());
  await expectToGo(async () => {
    expect(await text(session.request())).toBe('done');
    return made.pop() as WeakRef<object>;
  });
});

test('one that a gRPC handler has put on its call goes with that', async () => {
  const upstream = await serve(200);
  const made: WeakRef<object>[] = [];
  const Get: Handlers['Get'] = async (call, callback) => {
    const kept = await fetch(upstream.url, { signal: grpc.clientSignal(call) });
    Object.assign(call, { kept });
    made.push(new WeakRef(kept));
    callback(null, {});
  };
  const { address, seen } = await serveGrpc({ Get }, grpc.serverInterceptor(bulkhead({ maxConcurrent: 1 })));
  const { get } = plain(address);
  await expectToGo(async () => {
    await get();
    seen.length = 0;
    return made.pop() as WeakRef<object>;
  });
});
