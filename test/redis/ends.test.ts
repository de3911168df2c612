import { expect } from 'vitest';
import { heard } from '../support/commands.js';
import { cutOff, eventually, HOUR, type Server, test, until } from './support.js';

const KEY = 'seawall:v1:{control}:settings';
const WORK = { command: 'work' };
const recordIn = async (redis: Server) => JSON.parse(String(await redis.call('HGET', KEY, 'body')));

test('an override ends on time in a process that cannot reach Redis, and is told of once', async ({ world, time }) => {
  const { fleet, registry, setting } = await world.service();
  const [events, operator] = [heard(registry, 'action'), await world.member()];
  await operator.override(WORK, { force: 'open' }, { forMs: 5_000, by: 'on call' });
  const reachedMs = await time.until(() => setting('force') === 'open');
  await operator.close();
  const mend = cutOff(fleet.client);
  const endedMs = reachedMs + (await time.until(() => setting('force') === 'none'));
  expect([fleet.away, Math.abs(endedMs - 5_000) <= 100]).toEqual([true, true]);

  mend();
  await time.until(() => !fleet.away);
  await fleet.override(WORK, { priority: 'low' });
  expect(events.map(({ action, by, ended }) => [action, by ?? ended])).toEqual([
    ['set', 'on call'],
    ['undo', true],
    ['set', undefined],
  ]);
});

test('the end is stored as an undo, which is all that 0.1.0 needs', async ({ world, redis }) => {
  const services = await Promise.all([0, 1, 2].map(() => world.service()));
  await services[0].fleet.override(WORK, { force: 'open' }, { forMs: 200 });
  await eventually(async () => (await recordIn(redis)).overrides).toEqual([]);
  const { format, revision, history, actions } = await recordIn(redis);
  expect([format, history.length]).toEqual([1, 2]);
  expect(actions.slice(1)).toMatchObject([{ revision, action: { action: 'undo', target: WORK, setting: 'force' } }]);
});

test('what ended while no process ran is never applied', async ({ world, redis }) => {
  const chaos = { errorRate: 1, expiresAt: 1_760_000_000_000 };
  const overrides = [
    { setting: 'force', value: 'open', expiresAt: 1_760_000_000_000 },
    ...Object.entries(chaos).map(([name, value]) => ({ setting: `chaos.${name}`, value })),
    { setting: 'timeoutMs', value: 7 },
  ].map((override) => ({ revision: 1, target: WORK, ...override }));
  const record = { format: 1, revision: 1, history: [1], config: {}, configRevision: 0, overrides, actions: [] };
  await redis.call('HSET', KEY, 'stamp', 'old', 'body', JSON.stringify(record));
  const { fleet, registry } = await world.service();
  expect(registry.snapshot().timeline?.filter(({ kind }) => kind === 'state')).toEqual([]);
  expect((await fleet.settings()).overrides).toEqual([{ target: WORK, setting: 'timeoutMs', value: 7 }]);
  await eventually(async () => (await recordIn(redis)).overrides).toHaveLength(1);
});

test('ends and authors outlive a flush, and a change made before the settings are put back', async ({
  world,
  redis,
}) => {
  const { fleet } = await world.service();
  await fleet.override(WORK, { force: 'open' }, { forMs: HOUR, by: 'first' });
  const [before] = (await fleet.settings()).overrides;
  const mend = cutOff(fleet.client);
  await redis.call('FLUSHALL');
  const operator = await world.member();
  await operator.override(WORK, { timeoutMs: 2 }, { by: 'second' });
  mend();
  await until(() => fleet.events.includes('restored'));
  const { overrides, timeline = [] } = await operator.snapshot();
  expect(overrides[0]).toEqual({ ...before, source: 'fleet' });
  expect(timeline.filter(({ kind }) => kind === 'change').map(({ text, by }) => [text, by])).toEqual([
    ['Set force = open for 1 h', 'first'],
    ['Set timeoutMs = 2', 'second'],
  ]);
});

test('an override that does not fit a process does not keep it from making others', async ({ world }) => {
  const { fleet, registry, setting } = await world.service();
  const errors = heard(registry, 'configError');
  await (await world.member()).override(WORK, { rateLimit: { burst: 5 } });
  await until(() => errors.length);
  await fleet.override(WORK, { force: 'open' });
  expect(setting('force')).toBe('open');
});
