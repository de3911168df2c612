import { isIP } from 'node:net';
import { type ConnectionOptions, checkServerIdentity } from 'node:tls';
import { ignore } from '../../engine/runtime/host.js';
import type { RedisClient } from '../../integrations/redis/client.js';
import { timeout } from '../../policies/timeout.js';
import { UsageError } from './terminal.js';

export interface Connection {
  readonly client: RedisClient;
  close(): void;
}

interface Opening extends Connection {
  readonly events: { on(event: string, listener: (error: Error) => void): unknown };
  connect(): Promise<unknown>;
}

const CONNECT_MS = 5_000;

function credentialsOf({ username, password }: URL): { username?: string; password?: string } {
  return {
    ...(username && { username: decodeURIComponent(username) }),
    ...(password && { password: decodeURIComponent(password) }),
  };
}

function readUrl(address: string): URL {
  try {
    const url = new URL(address);
    credentialsOf(url);
    // After a bare / ? or # in a password, its start would be taken for the host, and shown as that.
    const whole = /^(\/\d*)?$/.test(url.pathname) && !`${url.search}${url.hash}`.includes('@');
    if (url.hostname && /^rediss?:$/.test(url.protocol) && whole) return url;
  } catch {
    // The parser's own error quotes the address.
  }
  throw new UsageError(
    '--redis must be a URL such as redis://localhost:6379, with special characters in a password percent-encoded',
  );
}

const hostOf = ({ hostname }: URL): string => hostname.replace(/^\[|\]$/g, '');

function tlsOf(url: URL, cluster: boolean): ConnectionOptions | undefined {
  if (url.protocol !== 'rediss:') return undefined;
  const host = hostOf(url);
  // Neither client sends the name, and a hosted Redis may be found by it.
  if (!cluster) return isIP(host) ? {} : { servername: host };
  // Nodes are often announced by their addresses, while their certificate is for the name in the URL.
  return { checkServerIdentity: (node, cert) => checkServerIdentity(node, cert) && checkServerIdentity(host, cert) };
}

async function withIoRedis(url: URL, cluster: boolean): Promise<Opening> {
  const ioredis = await import('ioredis');
  // In its early releases the class is only the module's default.
  const [Redis, Cluster] = [ioredis.default as unknown as typeof ioredis.Redis, ioredis.Cluster];
  const tls = tlsOf(url, cluster);
  const redisOptions = { ...credentialsOf(url), ...(tls && { tls }) };
  const seed = { host: hostOf(url), port: Number(url.port || 6379) };
  const client = cluster
    ? new Cluster([seed], { lazyConnect: true, redisOptions, slotsRefreshTimeout: CONNECT_MS })
    : new Redis(url.href, { lazyConnect: true, ...(tls && { tls }) });
  return { client, events: client, connect: () => client.connect(), close: () => client.disconnect() };
}

async function withNodeRedis(url: URL, cluster: boolean): Promise<Opening> {
  const { createClient, createCluster } = await import('redis');
  const tls = tlsOf(url, cluster);
  const secure = tls && { socket: { ...tls, tls: true as const } };
  const client = cluster
    ? createCluster({ rootNodes: [{ url: url.href }], defaults: { ...credentialsOf(url), ...secure } })
    : createClient({ url: url.href, ...secure });
  // Version 4 has no `destroy`.
  const close = (): unknown =>
    'destroy' in client
      ? client.isOpen && client.destroy()
      : (client as { disconnect(): Promise<void> }).disconnect().catch(ignore);
  return { client, events: client, connect: () => client.connect(), close };
}

function unlessMissing<T>(instead: () => T): (error: NodeJS.ErrnoException) => T {
  return (error) => {
    if (!error.code?.endsWith('MODULE_NOT_FOUND')) throw error;
    return instead();
  };
}

function adviceOn({ message, code = '' }: NodeJS.ErrnoException, url: URL): string {
  if (/SELF_SIGNED|UNABLE_TO_(GET_ISSUER|VERIFY)/.test(code))
    return "; to trust it, set NODE_EXTRA_CA_CERTS to the file of its authority's certificate";
  const hungUp = /ECONNRESET|EPIPE|Connection is closed|closed unexpectedly/.test(message);
  return hungUp && url.protocol === 'redis:' ? '; if it speaks TLS, begin the URL with rediss://' : '';
}

async function open(url: URL, cluster: boolean): Promise<Connection> {
  const opening = await withIoRedis(url, cluster)
    .catch(unlessMissing(() => withNodeRedis(url, cluster)))
    .catch(
      unlessMissing(() => {
        throw new Error('it needs a Redis client; run npm install ioredis, or npm install redis');
      }),
    );
  const failed = new Promise<never>((_, reject) => opening.events.on('error', reject));
  failed.catch(ignore);
  // A cluster's own error only says that no node answered, or that time ran out.
  let nodeError: Error | undefined;
  for (const event of ['node error', 'node-error']) opening.events.on(event, (error) => (nodeError ??= error));
  try {
    await timeout({ name: 'connecting', ms: CONNECT_MS }).execute(() => Promise.race([failed, opening.connect()]));
    return opening;
  } catch (error) {
    opening.close();
    const cause = (nodeError ?? (error as { lastNodeError?: unknown }).lastNodeError ?? error) as NodeJS.ErrnoException;
    throw new Error(`cannot connect to Redis at ${url.host}: ${cause.message || cause.code}${adviceOn(cause, url)}`);
  }
}

/** Connects with whichever client is installed. After that the client reconnects by itself. */
export async function connect(address: string, cluster: boolean): Promise<Connection> {
  const url = readUrl(address);
  // The client of a cluster hides a wrong password or certificate behind "Connection is closed".
  if (cluster) (await open(url, false)).close();
  return open(url, cluster);
}
