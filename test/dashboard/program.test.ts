// `seawall dashboard` as it is deployed, seen through a browser.
import { once } from 'node:events';
import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { type AddressInfo, createConnection } from 'node:net';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { createServer, type TLSSocket } from 'node:tls';
import { afterAll, beforeAll, describe, expect, onTestFinished } from 'vitest';
import { installedWith, runDashboard } from '../redis/program.js';
import { World } from '../redis/support.js';
import { certify } from '../support/certificate.js';
import { statsOf, times } from '../support/commands.js';
import { startNginx } from '../support/nginx.js';
import { startCluster, startRedis } from '../support/redis.mjs';
import { button, eventually, link, shows, test, visit } from './page.js';
import { ask, bearer, follow, TOKEN } from './support.js';

const PASSWORD = 'hunter2/#@ %';
const tls = certify('localhost');
const folder = mkdtempSync(join(tmpdir(), 'seawall-ca-'));
const TRUST = { NODE_EXTRA_CA_CERTS: join(folder, 'ca.pem') };
writeFileSync(TRUST.NODE_EXTRA_CA_CERTS, tls.cert);

type Address = { readonly url: string; readonly cluster?: boolean; close(): unknown };
let servers: Record<'plain' | 'secure' | 'cluster' | 'secureCluster', Address>;
let fleets = 0;

beforeAll(async () => {
  const locked = { password: PASSWORD, tls };
  const [plain, secure, cluster, secureCluster] = await Promise.all([
    startRedis(),
    startRedis(locked),
    startCluster(),
    startCluster(locked),
  ]);
  servers = { plain, secure, cluster, secureCluster };
});
afterAll(async () => {
  await Promise.all(Object.values(servers).map((server) => server.close()));
  rmSync(folder, { recursive: true });
});

/** Two processes with 3 and 4 calls, and the program with only `client` installed. */
async function deploy(server: Address, client: string, args: string[] = []) {
  const world = new World(server);
  world.prefix = `fleet${++fleets}`;
  onTestFinished(() => world.close());
  const login = server.url.startsWith('rediss') && {
    password: PASSWORD,
    tls: { ca: tls.cert, servername: 'localhost' },
  };
  const clientOptions = (server.cluster ? login && { redisOptions: login } : login) || {};
  const member = async (id: string, calls: number) => {
    const service = await world.service({ id, kind: 'ioredis', clientOptions }, { statsWindowMs: 3_600_000 });
    await times(calls, service.work);
    return service;
  };
  const members = await Promise.all([member('web-1', 3), member('web-2', 4)]);
  const flags = ['--prefix', world.prefix, ...(server.cluster ? ['--cluster'] : []), ...args];
  const env = { SEAWALL_REDIS_URL: server.url, SEAWALL_TOKEN: TOKEN, ...TRUST };
  const program = runDashboard(flags, env, installedWith(client));
  return { members, program, url: await program.url() };
}

/** Reads the numbers and forces the command open. No answer and no output may hold the password. */
async function operate({ members, program }: Awaited<ReturnType<typeof deploy>>, address: string): Promise<void> {
  // The page itself comes with a 401 where reading needs the token.
  const page = await visit(`${address}#token=${TOKEN}`, { failing: /401/ });
  const answers: Promise<string>[] = [];
  page.on('requestfinished', (request) => answers.push(request.response().then((each) => each?.text() ?? '')));
  const row = page.locator('.commands tbody tr');
  await shows(row).toMatch(/^work .* 7 ok$/);
  await link(row, 'work').click();
  await button(page, 'Force open').click();
  await eventually(() => members.map(({ registry }) => statsOf(registry, 'work').state).join()).toBe(
    'forced-open,forced-open',
  );
  await shows(page.locator('.notice.manual')).toContain('force');
  page.removeAllListeners('requestfinished');
  const seen = [await page.content(), ...(await Promise.all(answers))];
  await page.goto('about:blank');
  const { code, out, err } = await program.stop();
  expect({ code, err }).toEqual({ code: 0, err: '' });
  expect([...seen, out].join()).not.toContain('hunter2');
}

describe.each(['ioredis', 'redis'])('with only %s installed', (client) => {
  test.for(['cluster', 'secure', 'secureCluster'] as const)('it shows and changes a fleet on %s', async (name) => {
    const deployed = await deploy(servers[name], client);
    await operate(deployed, `${deployed.url}/`);
  });

  test('it refuses a certificate that it cannot trust, or a wrong password, and says which', async () => {
    const root = installedWith(client);
    const failure = async (url: string, env: object, ...args: string[]): Promise<string> => {
      const { code, out, err } = await runDashboard(['--redis', url, ...args], env, root).ended;
      expect({ code, out }).toEqual({ code: 1, out: '' });
      expect(err).not.toContain('hunter');
      return err;
    };
    const { secure, secureCluster } = servers;
    expect(
      await Promise.all([
        failure(secure.url, {}),
        failure(secureCluster.url, {}, '--cluster'),
        failure(secureCluster.url.replace('localhost', '127.0.0.1'), TRUST, '--cluster'),
        failure(secureCluster.url.replace('hunter2', 'hunter3'), TRUST, '--cluster'),
        failure(secure.url.replace('rediss', 'redis'), TRUST),
      ]),
    ).toEqual([
      expect.stringMatching(/self.signed certificate.*NODE_EXTRA_CA_CERTS/),
      expect.stringMatching(/self.signed certificate.*NODE_EXTRA_CA_CERTS/),
      expect.stringContaining('does not match certificate'),
      expect.stringContaining('WRONGPASS'),
      expect.stringContaining('rediss://'),
    ]);
  });

  test('it names the host in its TLS greeting, by which a hosted Redis is found', async () => {
    const names = new Set<unknown>();
    const front = createServer(tls, (near: TLSSocket) => {
      names.add(near.servername);
      const far = createConnection(Number(new URL(servers.plain.url).port), '127.0.0.1');
      near.pipe(far).pipe(near);
      for (const socket of [near, far]) socket.on('error', () => {}).on('close', () => [near.destroy(), far.destroy()]);
    });
    await once(front.listen(0, 'localhost'), 'listening');
    onTestFinished(() => void front.close());
    const url = `rediss://localhost:${(front.address() as AddressInfo).port}`;
    await runDashboard(['--redis', url], TRUST, installedWith(client)).url();
    expect([...names]).toEqual(['localhost']);
  });
});

describe('behind nginx, under a path', () => {
  test('it works with no more than proxy_pass, and streams are not held back', async () => {
    const deployed = await deploy(servers.plain, 'redis');
    const port = await startNginx(`location /ops/seawall/ { proxy_pass ${deployed.url}/; }`);
    const stream = await follow(`http://127.0.0.1:${port}/ops/seawall/hystrix.stream`);
    await eventually(() => stream.events().map(({ name }) => name)).toContain('work');
    await operate(deployed, `http://ops.localhost:${port}/ops/seawall`);
  });

  test('with the Host header passed on, reading needs the token', async () => {
    const deployed = await deploy(servers.plain, 'ioredis', ['--allow-host', 'other.localhost, ops.localhost']);
    const port = await startNginx(
      `location /ops/seawall/ { proxy_pass ${deployed.url}/; proxy_set_header Host $http_host; }`,
    );
    const status = async (headers: object) =>
      (
        await ask(`http://127.0.0.1:${port}/ops/seawall/api/snapshot`, {
          headers: { host: 'ops.localhost', ...headers },
        })
      ).status;
    expect([await status({}), await status(bearer()), await status({ host: 'unlisted.localhost' })]).toEqual([
      401, 200, 403,
    ]);
    await operate(deployed, `http://ops.localhost:${port}/ops/seawall/`);
  });
});
