// Starts real Redis servers on loopback, for the tests, the benchmarks and the soak.
import { spawn } from 'node:child_process';
import { randomInt } from 'node:crypto';
import { once } from 'node:events';
import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { createConnection, createServer } from 'node:net';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { pathOf } from '../../scripts/programs.mjs';

const HOST = '127.0.0.1';
const SLOTS = 16_384;
const ignore = () => {};

export const CLIENTS = ['ioredis', 'node-redis'];

const running = new Set();
process.once('exit', () => {
  for (const child of running) child.kill('SIGKILL');
});

/** Below the ports that the system hands out, so that none is taken while its server is stopped. */
const somePort = () => randomInt(10_000, 32_000);

function launch(args) {
  const child = spawn(pathOf('redis'), args, { stdio: ['ignore', 'pipe', 'pipe'] });
  running.add(child);
  return new Promise((resolve, reject) => {
    let log = '';
    const read = (chunk) => {
      log = (log + chunk).slice(-4_000);
      if (/ready to accept connections/i.test(log)) resolve(child);
    };
    child.stdout.on('data', read);
    child.stderr.on('data', read);
    child.on('error', reject).on('close', () => {
      running.delete(child);
      reject(new Error(`Redis did not start:\n${log}`));
    });
  });
}

/** Aliases in package.json: the lower ends of the peer ranges, and a release that routes pipelines its own way. */
export const OLD_CLIENTS = ['ioredis-lowest', 'ioredis-5.8', 'redis-lowest'];

/**
 * Connects one of `CLIENTS` or `OLD_CLIENTS` to `{ url, cluster? }` with its default options, as a user would. Gives
 * `{ client, close }`.
 */
export async function connect(kind, { url, cluster = false }, options = {}) {
  if (kind.startsWith('ioredis')) {
    const { default: Redis } = await import(kind);
    const all = { lazyConnect: true, ...options };
    const client = cluster ? new Redis.Cluster([url], all) : new Redis(url, all);
    await client.on('error', ignore).connect();
    return { client, close: () => client.disconnect() };
  }
  const { createClient, createCluster } = await import(kind === 'node-redis' ? 'redis' : kind);
  const client = cluster ? createCluster({ rootNodes: [{ url }], ...options }) : createClient({ url, ...options });
  await client.on('error', ignore).connect();
  const close = () => void (client.destroy ? client.isOpen && client.destroy() : client.disconnect().catch(ignore));
  return { client, close };
}

/** A way to a server on which every round trip takes `delayMs` longer, and whose connections can be broken. */
export async function startProxy(server, delayMs = 0) {
  const sockets = new Set();
  let losing = false;
  const proxy = createServer({ noDelay: true }, (near) => {
    const far = createConnection({ port: server.port, host: HOST, noDelay: true });
    for (const [from, to] of [
      [near, far],
      [far, near],
    ]) {
      sockets.add(from);
      from.on('data', (data) => (losing && from === near) || setTimeout(() => to.write(data), delayMs / 2));
      from.on('error', ignore).on('close', () => sockets.delete(from) && to.destroy());
    }
  });
  await once(proxy.listen(0, HOST), 'listening');
  const cut = () => {
    losing = false;
    for (const socket of sockets) socket.destroy();
  };
  return {
    url: `redis://${HOST}:${proxy.address().port}`,
    /** Commands go nowhere, until the next `cut()`. */
    lose() {
      losing = true;
    },
    cut,
    close() {
      proxy.close();
      cut();
    },
  };
}

function tlsArgs(port, pem) {
  const files = ['cert', 'key', 'ca-cert'].flatMap((kind) => [`--tls-${kind}-file`, pem]);
  // A machine may resolve the certificate's name to either address.
  const bind = ['--bind', HOST, '-::1'];
  return [
    '--port',
    '0',
    '--tls-port',
    `${port}`,
    ...bind,
    '--tls-auth-clients',
    'no',
    '--tls-cluster',
    'yes',
    ...files,
  ];
}

/**
 * One server that keeps nothing on disk unless it is told to `SAVE`. End it with `close()`. With `tls`, a certificate
 * for `localhost` and its key, it speaks nothing else.
 * @param {{ password?: string, clustered?: boolean, tls?: { cert: string, key: string } }} options
 */
export async function startRedis({ password = '', clustered = false, tls } = {}) {
  const dir = mkdtempSync(join(tmpdir(), 'seawall-redis-'));
  const pem = join(dir, 'tls.pem');
  if (tls) writeFileSync(pem, tls.cert + tls.key);
  const argsFor = (port, busPort) => [
    ...(tls ? tlsArgs(port, pem) : ['--port', `${port}`, '--bind', HOST]),
    ...['--dir', dir, '--save', '', '--appendonly', 'no'],
    ...(password ? ['--requirepass', password] : []),
    ...(clustered ? ['--cluster-enabled', 'yes', '--cluster-port', `${busPort}`] : []),
  ];
  let port, busPort, child, admin;
  for (let tries = 1; !child; tries++) {
    [port, busPort] = [somePort(), somePort()];
    child = await launch(argsFor(port, busPort)).catch((error) => {
      if (tries === 10 || !/already in use/i.test(error.message)) throw error;
    });
  }

  const server = {
    port,
    busPort,
    url: `redis${tls ? 's' : ''}://${password && `:${encodeURIComponent(password)}@`}${tls ? 'localhost' : HOST}:${port}`,
    /** Sends a command on a connection of its own. Replies are as in RESP2. */
    async call(...command) {
      admin ??= connect('ioredis', server, { protocol: 2, ...(tls && { tls: { ca: tls.cert } }) });
      return (await admin).client.call(...command);
    },
    /** As a crash does. */
    async stop() {
      (await admin)?.close();
      admin = undefined;
      if (running.has(child) && child.kill('SIGKILL')) await once(child, 'close');
    },
    /** On the same port. */
    async start() {
      if (!running.has(child)) child = await launch(argsFor(port, busPort));
    },
    async restart() {
      await server.stop();
      await server.start();
    },
    /** Connections stay open, and nothing is answered. */
    freeze: () => void child.kill('SIGSTOP'),
    thaw: () => void child.kill('SIGCONT'),
    async close() {
      await server.stop();
      rmSync(dir, { recursive: true, force: true });
    },
  };
  return server;
}

/** Three masters, each with a third of the slots. */
export async function startCluster(options = {}) {
  const nodes = await Promise.all([0, 1, 2].map(() => startRedis({ ...options, clustered: true })));
  const firstSlot = (index) => Math.floor((index * SLOTS) / nodes.length);
  for (const [index, node] of nodes.entries()) {
    await node.call('CLUSTER', 'ADDSLOTSRANGE', firstSlot(index), firstSlot(index + 1) - 1);
    await node.call('CLUSTER', 'SET-CONFIG-EPOCH', index + 1);
    for (const other of nodes.slice(0, index)) await node.call('CLUSTER', 'MEET', HOST, other.port, other.busPort);
  }
  for (const node of nodes) while (!(await node.call('CLUSTER', 'INFO')).includes('cluster_state:ok')) await sleep(50);
  return { url: nodes[0].url, cluster: true, nodes, close: () => Promise.all(nodes.map((node) => node.close())) };
}
