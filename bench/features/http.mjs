const json = (response) => response.json();
async function drain({ body }) {
  for await (const _ of body);
}
const posting = (body) => () => ({ method: 'POST', headers: { 'content-type': 'application/json' }, body: body() });

function fetches(path, read, initOf = () => undefined, more = {}) {
  const clients = {
    seawall: async () => (await import('seawall/fetch')).resilientFetch(),
    bare: async () => fetch,
    ky: async () => (await import('ky')).default,
    ...more,
  };
  const contestant =
    (load) =>
    async ({ http }) => {
      const [client, init] = [await load(), initOf()];
      return () => client(http + path, init).then(read);
    };
  return Object.fromEntries(Object.entries(clients).map(([name, load]) => [name, contestant(load)]));
}

/** What a time limit costs when it is written by hand. */
const abortable = {
  'bare with a signal': async () => (url, init) => fetch(url, { ...init, signal: new AbortController().signal }),
};

function requests(path, read) {
  const contestant =
    (compose) =>
    async ({ http }) => {
      const undici = await import('undici');
      const dispatcher = await compose(new undici.Agent(), undici);
      return () => undici.request(http + path, { dispatcher }).then(read);
    };
  return {
    seawall: contestant(async (agent) => agent.compose((await import('seawall/undici')).interceptor())),
    bare: contestant((agent) => agent),
    "undici's retry": contestant((agent, { interceptors }) => agent.compose(interceptors.retry())),
  };
}

const small = { calls: 12_000, width: 20 };

export const http = {
  GET: { ...small, atMost: 1.25, contestants: fetches('/users/7', json, undefined, abortable) },
  POST: {
    ...small,
    atMost: 1.25,
    contestants: fetches(
      '/users/7',
      json,
      posting(() => '{"a":1}'),
      abortable,
    ),
  },
  'GET of 230 kB of JSON': { calls: 400, width: 4, atMost: 1.25, contestants: fetches('/users', json) },
  'GET of 16 MB, read whole': {
    calls: 30,
    atMost: 1.25,
    contestants: fetches('/file', (response) => response.arrayBuffer()),
  },
  'GET of 16 MB, streamed': { calls: 30, atMost: 1.25, contestants: fetches('/file', drain) },
  // With a heap of about 10 MB, V8 answers this many buffers with full collections, whichever client is used.
  'GET of 16 MB, streamed, with a larger heap': {
    calls: 30,
    heapMb: 32,
    atMost: 1.25,
    contestants: fetches('/file', drain),
  },
  'GET of 1,000 events': { calls: 60, atMost: 1.25, contestants: fetches('/events', drain) },
  'POST of 4 MB': {
    calls: 100,
    atMost: 1.25,
    contestants: fetches(
      '/users/7',
      json,
      posting(() => JSON.stringify('a'.repeat(4_000_000))),
    ),
  },
  'undici request': { calls: 30_000, width: 20, contestants: requests('/users/7', ({ body }) => body.json()) },
  'undici request of 16 MB': { calls: 40, atMost: 1.25, contestants: requests('/file', drain) },
};
