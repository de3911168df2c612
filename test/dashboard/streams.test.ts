import { expect, onTestFinished, vi } from 'vitest';
import { command } from '../../src/commands/index.js';
import { until } from '../http/support.js';
import { test } from '../support/commands.js';
import { ask, begin, follow, serveDashboard, statusOf } from './support.js';

const PATH = '/hystrix.stream';

test('a stream sends headers and a heartbeat before any traffic or tick', async ({ registry }) => {
  const stream = await follow((await serveDashboard({ registry })).url + PATH);
  expect(stream.response.headers).toMatchObject({
    'content-type': 'text/event-stream;charset=UTF-8',
    'cache-control': expect.stringContaining('no-cache, no-store'),
  });
  await until(() => stream.text).toMatch(/^ping: \n\n/);
});

test('a stream has room for maxClients, and one that vanishes frees its place', async ({ registry }) => {
  const { url } = await serveDashboard({ registry, maxClients: 2 });
  const [first] = [await begin(url + PATH), await begin(url + PATH)];
  expect(await ask(url + PATH)).toMatchObject({ status: 503, json: { error: 'There are 2 stream clients already' } });
  expect(await statusOf(`${url}/api/snapshot`)).toBe(200);
  first.on('error', () => {}).socket.resetAndDestroy();
  await until(() => statusOf(url + PATH)).toBe(200);
});

test('a stream drops a client that stops reading, and keeps one that reads', async ({ registry, clock }) => {
  // Long names, to fill the system's buffers soon.
  for (let index = 0; index < 20; index++) command({ name: `${index}`.padEnd(2_000, 'x'), registry, run() {} });
  const { url } = await serveDashboard({ registry, maxClients: 2 });
  let readerEnded = false;
  const reader = (await begin(url + PATH)).on('error', () => {}).resume();
  reader.on('close', () => {
    readerEnded = true;
  });
  (await begin(url + PATH)).on('error', () => {}).pause();
  await until(async () => {
    await clock.advance(1_000);
    return statusOf(url + PATH);
  }).toBe(200);
  expect(readerEnded).toBe(false);
});

test('an update that cannot be written ends the stream with a warning, and not the process', async ({
  registry,
  clock,
}) => {
  const warned = vi.spyOn(process, 'emitWarning').mockImplementation(() => {});
  onTestFinished(() => warned.mockRestore());
  const stream = await follow((await serveDashboard({ registry })).url + PATH);
  const real = registry.snapshot();
  registry.snapshot = () => ({ ...real, pools: { broken: null } }) as never;
  await clock.advance(1_000);
  await until(() => stream.ended).toBe(true);
  expect(warned).toHaveBeenCalledOnce();
});
