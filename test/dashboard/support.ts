import { type IncomingHttpHeaders, type IncomingMessage, request } from 'node:http';
import { text } from 'node:stream/consumers';
import { onTestFinished } from 'vitest';
import { createRegistry } from '../../src/commands/index.js';
import { redisFleet } from '../../src/integrations/redis/index.js';
import { type DashboardOptions, startDashboard } from '../../src/tools/dashboard/index.js';
import { impatient, PATIENT_MS } from '../redis/patience.js';
import { connect, startRedis } from '../support/redis.mjs';

export const TOKEN = 'a-long-and-random-token';
export const bearer = (token = TOKEN) => ({ authorization: `Bearer ${token}` });

/** A dashboard on a free port, until the test ends. */
export async function serveDashboard(options: DashboardOptions) {
  const dashboard = await startDashboard({ port: 0, ...options });
  onTestFinished(dashboard.close);
  return dashboard;
}

interface Ask {
  readonly method?: string;
  readonly headers?: IncomingHttpHeaders;
  readonly body?: string;
}

/** Not `fetch`, which does not let a caller set `Host`. */
export const begin = (url: string, { method, headers, body }: Ask = {}): Promise<IncomingMessage> =>
  new Promise((resolve, reject) => {
    const outgoing = request(url, { method, headers, agent: false }, resolve).on('error', reject);
    onTestFinished(() => void outgoing.destroy());
    outgoing.end(body);
  });

export async function ask(url: string, options?: Ask) {
  const response = await begin(url, options);
  const body = await text(response);
  const json = response.headers['content-type']?.includes('json') ? JSON.parse(body) : undefined;
  return { status: response.statusCode, headers: response.headers, body, json };
}

export const statusOf = async (url: string, headers?: IncomingHttpHeaders) => {
  const response = await begin(url, { headers });
  response.destroy();
  return response.statusCode;
};

export const act = (url: string, action: unknown, headers: IncomingHttpHeaders = bearer()) =>
  ask(`${url}/api/actions`, {
    method: 'POST',
    headers: { 'content-type': 'application/json', ...headers },
    body: typeof action === 'string' ? action : JSON.stringify(action),
  });

/** Keeps reading an event stream. */
export async function follow(url: string, headers?: IncomingHttpHeaders) {
  const response = await begin(url, { headers });
  const stream = {
    response,
    text: '',
    ended: false,
    events: () =>
      stream.text
        .split('\n\n')
        .slice(0, -1)
        .filter((event) => event.startsWith('data: '))
        .map((event) => JSON.parse(event.slice(6))),
  };
  response.setEncoding('utf8').on('error', () => {});
  response.on('data', (chunk) => Object.assign(stream, { text: stream.text + chunk }));
  response.on('close', () => Object.assign(stream, { ended: true }));
  return stream;
}

/** A real Redis, with the means to add members to its fleet. The `viewer` has no registry. */
export async function startFleet() {
  const redis = await startRedis();
  onTestFinished(() => redis.close());
  const clients: { ping(): Promise<unknown> }[] = [];
  async function fleetOf(id: string) {
    const { client, close } = await connect('ioredis', redis);
    const fleet = redisFleet({ client, id, timeoutMs: PATIENT_MS });
    clients.push(client);
    // Without a listener, a stopped Redis is a warning.
    fleet.on(() => {});
    onTestFinished(() => {
      close();
      void fleet.close();
    });
    return fleet;
  }
  async function member(id: string) {
    const [fleet, registry] = [await fleetOf(id), createRegistry({ allowChaos: true })];
    registry.configure({ defaults: { statsWindowMs: 3_600_000 } });
    return { fleet, registry, join: () => fleet.join(registry) };
  }
  /** Call it before Redis is taken away, and the function that it gives before Redis comes back. */
  async function expectOutage(): Promise<() => void> {
    const bePatient = impatient();
    await Promise.all(clients.map((client) => client.ping()));
    return bePatient;
  }
  return { redis, member, expectOutage, viewer: await fleetOf('viewer'), viewerClient: clients[0] };
}
