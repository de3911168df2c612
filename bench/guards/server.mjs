// A server of one framework for each case. The process answers each message with the CPU time that it has used.
import { once } from 'node:events';
import { createServer } from 'node:http';
import { adaptiveLimit, bulkhead, partitioned, rateLimit, wrap } from 'seawall';
import { addressKey, loadShed } from 'seawall/server';

const [framework, ...names] = process.argv.slice(2);
const BODY = { id: 7, name: 'Ada', roles: ['admin'] };
const MINUTE = 60_000;
const plenty = () => rateLimit({ rate: 1e9, perMs: MINUTE });
// A busy machine must not make it shed.
const patient = () => loadShed({ maxDelayMs: MINUTE });
const clientOf = (request) => request.headers?.['x-client'] ?? request.req.header('x-client');

/** The arguments of `guard`. */
const GUARDS = {
  'rate limit': () => [plenty()],
  'rate limit, no headers': () => [plenty(), { rateLimitHeaders: false }],
  'limit for each client': () => [partitioned(plenty), { partition: clientOf }],
  loadShed: () => [patient()],
  bulkhead: () => [bulkhead({ maxConcurrent: 100, maxQueue: 500 })],
  'adaptive limit': () => [adaptiveLimit()],
  "the manual's three": () => [
    wrap(patient(), partitioned(plenty), bulkhead({ maxConcurrent: 100, maxQueue: 500, queueTimeoutMs: 1_000 })),
    { partition: (request) => addressKey(clientOf(request)), priority: () => 'normal' },
  ],
  refusal: () => [partitioned(() => rateLimit({ rate: 1, perMs: 60 * MINUTE })), { partition: clientOf }],
};
const ours = async (entry, name) => GUARDS[name] && (await import(entry)).guard(...GUARDS[name]());
const PEER_LIMITS = { peer: 1e9, "peer's refusal": 1 };

/** What a rate limit's guard sends, set by hand: no guard that tells clients their quota can cost less. */
const HEADERS = [
  ['ratelimit-policy', '"default";q=1000000000;w=60'],
  ['ratelimit', '"default";r=999999999;t=60;a=999999999;w=60'],
];
const BY_HAND = { 'empty middleware': [], 'its headers alone': HEADERS };
const setHeaders = (headers) => (_, response, next) => {
  for (const [header, value] of headers) response.setHeader(header, value);
  next();
};

const SERVERS = {
  async 'node:http'(name) {
    const admit = BY_HAND[name] ? setHeaders(BY_HAND[name]) : await ours('seawall/server', name);
    const answer = (response) => response.setHeader('content-type', 'application/json').end(JSON.stringify(BODY));
    return createServer((request, response) =>
      admit ? admit(request, response, () => answer(response)) : answer(response),
    );
  },
  async Express(name) {
    const app = (await import('express')).default();
    const options = { limit: PEER_LIMITS[name], windowMs: 60 * MINUTE, keyGenerator: clientOf };
    const peer = PEER_LIMITS[name] && (await import('express-rate-limit')).rateLimit(options);
    const admit = peer ?? (BY_HAND[name] ? setHeaders(BY_HAND[name]) : await ours('seawall/server', name));
    if (admit) app.use(admit);
    return createServer(app.get('/', (_, response) => response.json(BODY)));
  },
  async Fastify(name) {
    const app = (await import('fastify')).default();
    const options = { max: PEER_LIMITS[name], timeWindow: 60 * MINUTE, keyGenerator: clientOf };
    if (PEER_LIMITS[name]) await app.register(import('@fastify/rate-limit'), options);
    const byHand = (_, reply, done) => {
      for (const [header, value] of BY_HAND[name]) reply.header(header, value);
      done();
    };
    const admit = BY_HAND[name] ? byHand : await ours('seawall/fastify', name);
    if (admit) app.addHook('onRequest', admit);
    await app.get('/', async () => BODY).ready();
    return app.server;
  },
  async Hono(name) {
    const app = new (await import('hono')).Hono();
    const byHand = (context, next) => {
      for (const [header, value] of BY_HAND[name]) context.header(header, value);
      return next();
    };
    const admit = BY_HAND[name] ? byHand : await ours('seawall/hono', name);
    if (admit) app.use(admit);
    app.get('/', (context) => context.json(BODY));
    return (await import('@hono/node-server')).createAdaptorServer({ fetch: app.fetch });
  },
};

const ports = [];
for (const name of names) {
  const server = await SERVERS[framework](name);
  // Its connections rest while the other servers have their rounds.
  server.keepAliveTimeout = 0;
  await once(server.listen(0, '127.0.0.1'), 'listening');
  ports.push(server.address().port);
}
process.on('message', () => {
  const { user, system } = process.cpuUsage();
  process.send(user + system);
});
process.on('disconnect', () => process.exit());
process.send(ports);
