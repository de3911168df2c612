import { readdirSync, readFileSync } from 'node:fs';
import { createClient } from 'redis';
import { createClient as createOldClient } from 'redis-lowest';
import { expect } from 'vitest';
import { redisFleet } from '../../src/integrations/redis/index.js';
import { LOGIN, manualsAcl } from './acl.js';
import { getJson, installedWith, ROOT, runDashboard } from './program.js';
import { CLIENTS, OLD_CLIENTS, test, useEverything } from './support.js';

const manifest = (folder: string) => JSON.parse(readFileSync(`${ROOT}/${folder}/package.json`, 'utf8'));

test.for(['ioredis', 'redis'])('the peer range of %s starts at the release that is tested', (name) => {
  const lowest = manifest(`node_modules/${name}-lowest`);
  expect(lowest.name).toBe(name);
  expect(manifest('.').peerDependencies[name]).toBe(`>=${lowest.version.replace(/(\.0)+$/, '')}`);
  expect(manifest('.').devDependencies[`${name}-lowest`]).toBe(`npm:${name}@${lowest.version}`);
});

test.for(OLD_CLIENTS)('everything works with %s', (kind, { world }) => useEverything(world, { kind }));

test.for(['ioredis-lowest', 'redis-lowest'])('the program runs and stops with %s', async (client, { world, redis }) => {
  await world.service({ id: 'web-1' });
  const program = runDashboard(['--redis', redis.url], {}, installedWith(client));
  expect(Object.keys((await getJson(`${await program.url()}/api/snapshot`)).processes)).toEqual(['web-1']);
  expect(await program.stop()).toMatchObject({ code: 0, err: '' });
});

test('a client that answers only through callbacks is refused by name', () => {
  for (const client of [createOldClient({ legacyMode: true }), createClient().legacy()])
    expect(() => redisFleet({ client: client as never })).toThrow(/answers through callbacks.*legacyMode/);
});

test.for(CLIENTS)("with %s, the manual's ACL is enough", async (kind, { world, redis }) => {
  await redis.call(...manualsAcl());
  const url = redis.url.replace('//', `//${LOGIN.username}:${LOGIN.password}@`);
  await useEverything(world, { kind, via: { url } });
  // A client says who it is when it connects, and goes on if it may not.
  const denied = ((await redis.call('ACL', 'LOG')) as string[][]).map((entry) => entry[entry.indexOf('object') + 1]);
  expect(denied.filter((command) => !command.startsWith('client|'))).toEqual([]);
});

test("the manual's ACL has each command that a script can run, and no other but the clients' own", () => {
  const folder = `${ROOT}/src/integrations/redis`;
  const files = readdirSync(folder, { recursive: true, encoding: 'utf8' }).filter((name) => name.endsWith('.ts'));
  const source = files.map((name) => readFileSync(`${folder}/${name}`, 'utf8')).join();
  const used = Array.from(source.matchAll(/(?:redis\.p?call|fits)\('(\w+)'/g), ([, name]) => `+${name.toLowerCase()}`);
  const allowed = manualsAcl().filter((word) => word.startsWith('+'));
  const byClients = '+eval +evalsha +subscribe +select +quit +asking +cluster|slots +cluster|nodes +cluster|info'.split(
    ' ',
  );
  expect(new Set(allowed)).toEqual(new Set([...used, ...byClients]));
});
