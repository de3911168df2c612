import { buffer } from 'node:stream/consumers';
import { gunzipSync } from 'node:zlib';
import { expect, vi } from 'vitest';
import { command } from '../../src/commands/index.js';
import { History } from '../../src/tools/dashboard/history.js';
import { nameText } from '../../src/tools/ui/format.js';
import { test } from '../support/commands.js';
import { act, ask, begin, serveDashboard, TOKEN } from './support.js';

test('the overview is renewed each second and at once after an action, whatever is asked', async ({
  registry,
  clock,
}) => {
  const call = command({ name: 'a', registry, run() {} });
  const { url } = await serveDashboard({ registry, token: TOKEN });
  const seen = async () => {
    const [{ calls, state }] = (await ask(`${url}/api/overview`)).json.commands;
    return [calls, state];
  };
  expect(await seen()).toEqual([0, 'closed']);
  const readings = vi.spyOn(registry, 'snapshot');
  await call();
  expect([await seen(), readings.mock.calls.length]).toEqual([[0, 'closed'], 0]);
  await clock.advance(1_000);
  expect(await seen()).toEqual([1, 'closed']);
  await act(url, { action: 'set', target: {}, settings: { force: 'open' } });
  expect(await seen()).toEqual([1, 'forced-open']);
});

test('the overview is compressed only for a client that accepts that', async ({ registry }) => {
  const url = `${(await serveDashboard({ registry })).url}/api/overview`;
  const plain = await ask(url, { headers: { 'accept-encoding': 'gzip;q=0' } });
  const zipped = await begin(url, { headers: { 'accept-encoding': 'gzip, br' } });
  expect([plain.headers['content-encoding'], zipped.headers['content-encoding']]).toEqual([undefined, 'gzip']);
  expect(String(gunzipSync(await buffer(zipped)))).toBe(plain.body);
});

test('seconds without a reading are a gap in the charts and the sparkline', async ({ registry, clock }) => {
  await command({ name: 'a', registry, run() {} })();
  const { url } = await serveDashboard({ registry });
  await clock.advance(2_000);
  const away = vi.spyOn(registry, 'snapshot').mockImplementation(() => {
    throw new Error('away');
  });
  await clock.advance(3_000);
  const calls = async () => (await ask(`${url}/api/command?name=a`)).json.series.rate.map((rate: unknown) => rate && 1);
  expect((await ask(`${url}/api/command?name=a`)).status).toBe(503);
  away.mockRestore();
  await clock.advance(2_000);
  expect(await calls()).toEqual([1, 1, null, null, null, 1, 1]);
  expect((await ask(`${url}/api/overview`)).json.commands[0].spark).toEqual([expect.stringMatching(/^\S\S {3}\S\S$/)]);
});

test('a sparkline is a minute, however seldom the source was read', ({ registry }) => {
  command({ name: 'a', registry, run() {} });
  const history = new History();
  const { commands } = registry.snapshot();
  for (let second = 0; second <= 900; second += 30) {
    const a = { ...commands.a, calls: 1, ratePerSecond: second < 870 ? 10 : 20, errorRate: 0.5 };
    history.add({ time: 1_000 * second, commands: { a } } as never);
  }
  expect(history.sparks()('a')).toEqual(['M'.repeat(29) + 'Z'.repeat(31), 'G'.repeat(29) + 'M'.repeat(31)]);
});

test.for([
  ['GET /users/:id 😀 é', 'GET /users/:id 😀 é'],
  ['a  b', '"a␣␣b"'],
  ['a b ', '"a b␣"'],
  ['a\u00a0b\n', '"a\\u{a0}b\\u{a}"'],
  ['half \ud83d', '"half \\u{d83d}"'],
  ['e\u0301', '"e\\u{301}"'],
  ['"a␣␣b"', '"\\"a\\u{2423}\\u{2423}b\\""'],
] as const)('the name %j is shown as %s', ([name, text]) => {
  expect(nameText(name)).toBe(text);
});
