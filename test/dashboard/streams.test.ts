import { expect, onTestFinished, vi } from 'vitest';
import { command } from '../../src/commands/index.js';
import { until } from '../http/support.js';
import { test } from '../support/commands.js';
import { act, ask, begin, follow, serveDashboard, statusOf, TOKEN } from './support.js';

const STREAMS = ['/api/stream', '/hystrix.stream'];

test.for(STREAMS)('%s sends headers and a heartbeat before any traffic or tick', async (path, { registry }) => {
  const stream = await follow((await serveDashboard({ registry })).url + path);
  expect(stream.response.headers).toMatchObject({
    'content-type': 'text/event-stream;charset=UTF-8',
    'cache-control': expect.stringContaining('no-cache, no-store'),
  });
  await until(() => stream.text).toMatch(/^ping: \n\n/);
});

test.for(STREAMS)('%s has room for maxClients, and one that vanishes frees its place', async (path, { registry }) => {
  const { url } = await serveDashboard({ registry, maxClients: 2 });
  const [first] = [await begin(url + path), await begin(url + path)];
  expect(await ask(url + path)).toMatchObject({ status: 503, json: { error: 'There are 2 stream clients already' } });
  expect(await statusOf(`${url}/api/snapshot`)).toBe(200);
  first.on('error', () => {}).socket.resetAndDestroy();
  await until(() => statusOf(url + path)).toBe(200);
});

test.for(STREAMS)(
  '%s drops a client that stops reading, and keeps one that reads',
  async (path, { registry, clock }) => {
    // Long names, to fill the system's buffers soon.
    for (let index = 0; index < 20; index++) command({ name: `${index}`.padEnd(2_000, 'x'), registry, run() {} });
    const { url } = await serveDashboard({ registry, maxClients: 2 });
    let readerEnded = false;
    const reader = (await begin(url + path)).on('error', () => {}).resume();
    reader.on('close', () => {
      readerEnded = true;
    });
    (await begin(url + path)).on('error', () => {}).pause();
    await until(async () => {
      await clock.advance(1_000);
      return statusOf(url + path);
    }).toBe(200);
    expect(readerEnded).toBe(false);
  },
);

test('an update comes each second, and at once after an action', async ({ registry, clock }) => {
  const call = command({ name: 'a', registry, run() {} });
  const { url } = await serveDashboard({ registry, token: TOKEN });
  const stream = await follow(`${url}/api/stream`);
  const seen = () => stream.events().map(({ commands: [row] }) => [row.calls, row.state]);
  await until(seen).toHaveLength(1);
  await call();
  await clock.advance(1_000);
  await act(url, { action: 'set', target: {}, settings: { force: 'open' } });
  await until(seen).toEqual([
    [0, 'closed'],
    [1, 'closed'],
    [1, 'forced-open'],
  ]);
});

test('an update that cannot be written ends the stream with a warning, and not the process', async ({
  registry,
  clock,
}) => {
  const warned = vi.spyOn(process, 'emitWarning').mockImplementation(() => {});
  onTestFinished(() => warned.mockRestore());
  const stream = await follow(`${(await serveDashboard({ registry })).url}/api/stream`);
  class Unwritable {
    toJSON(): never {
      throw new Error('no JSON');
    }
  }
  registry.override({}, { chaos: { result: new Unwritable(), expiresAt: clock.wallTime() + 60_000 } });
  await clock.advance(1_000);
  await until(() => stream.ended).toBe(true);
  expect(warned).toHaveBeenCalledOnce();
});
