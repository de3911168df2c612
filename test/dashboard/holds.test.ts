import { describe, expect } from 'vitest';
import { command, createRegistry, type Registry } from '../../src/commands/index.js';
import type { Snapshot } from '../../src/commands/stats/snapshot.js';
import { NOTHING } from '../../src/integrations/redis/settings/stored.js';
import { mergeSnapshots } from '../../src/integrations/redis/stats/merge.js';
import { mergeReasons } from '../../src/integrations/redis/stats/reasons.js';
import type { Overview } from '../../src/tools/dashboard/protocol.js';
import { test, times } from '../support/commands.js';
import { ask, serveDashboard } from './support.js';
import { FAILED, OVERLOADED, outage, overload, quota, TOLD_TO_WAIT } from './troubles.js';

const overviewAt = async (url: string): Promise<Overview> => (await ask(`${url}/api/overview`)).json;

test('/api/snapshot has the reasons, and none for what is healthy', async ({ registry, clock }) => {
  await outage(registry, clock, 'down');
  await quota(registry, clock, 'rationed');
  await overload(registry, clock, 'Stock', ['busy']);
  command({ name: 'well', registry, run() {} });
  const { commands, pools } = (await ask(`${(await serveDashboard({ registry })).url}/api/snapshot`)).json;
  expect(commands.down.heldBack).toEqual([expect.stringMatching(FAILED)]);
  expect(commands.rationed.heldBack).toEqual([expect.stringContaining(TOLD_TO_WAIT)]);
  expect(pools.Stock.heldBack).toContain(OVERLOADED);
  expect([commands.well.heldBack, pools.well.heldBack]).toEqual([undefined, undefined]);
});

test('the page is told a pool’s reason once, however many commands it holds back', async ({ registry, clock }) => {
  await overload(registry, clock, 'Stock', ['check', 'reserve', 'list']);
  const overview = await overviewAt((await serveDashboard({ registry })).url);
  expect(JSON.stringify({ ...overview, timeline: undefined }).split(OVERLOADED)).toHaveLength(2);
  expect(overview.pools[0]?.hold).toEqual({ why: expect.stringContaining(OVERLOADED) });
  expect(overview.commands.map(({ heldByPool }) => heldByPool)).toEqual([true, true, true]);
});

test('nothing is suggested while calls are held back, though few of them fail', async ({ registry, clock }) => {
  await overload(registry, clock, 'Stock', ['check']);
  const { figures, suggestion } = (await ask(`${(await serveDashboard({ registry })).url}/api/command?name=check`))
    .json;
  expect(figures.errorRate).toBeLessThan(0.01);
  expect(suggestion).toEqual({ basis: expect.stringContaining('held back') });
});

describe('in a fleet', () => {
  const merge = (...snapshots: Snapshot[]) =>
    mergeSnapshots(
      new Map(snapshots.map((snapshot, id) => [`p${id}`, { snapshot, details: [], refused: [] }])),
      NOTHING,
      0,
    );

  test('reasons that differ only in their figures are one, and the most common is first', () => {
    const held = (time: string) => `calls are held for ${time} more`;
    const silent = 'nothing has been answered for 2 s';
    expect(mergeReasons([silent, held('990 ms'), held('1.5 s'), held('30 s')])).toEqual([held('990 ms'), silent]);
    expect(mergeReasons([silent, `${silent}, and answers usually take 9 ms`])).toEqual([silent]);
  });

  test('every process’s reasons count, and one that gives none hides nothing', async ({ clock }) => {
    const [old, down, rationed, alike, busy] = Array.from({ length: 5 }, () => createRegistry({ clock })) as [
      Registry,
      Registry,
      Registry,
      Registry,
      Registry,
    ];
    await times(1, command({ name: 'a', registry: old, pool: { maxConcurrent: 100 }, run() {} }));
    await outage(down, clock, 'a');
    await quota(rationed, clock, 'a', 600);
    await quota(alike, clock, 'a', 900);
    await overload(busy, clock, 'a', ['a']);
    const { commands, pools } = merge(...[old, down, rationed, alike, busy].map((each) => each.snapshot()));
    expect(commands.a?.heldBack).toEqual([
      expect.stringContaining(TOLD_TO_WAIT),
      expect.stringMatching(FAILED),
      expect.stringContaining(OVERLOADED),
    ]);
    expect(pools.a).toMatchObject({ adaptive: true, heldBack: expect.stringContaining(OVERLOADED) });
    expect(merge(old.snapshot(), old.snapshot()).commands.a).not.toHaveProperty('heldBack');
  });
});
