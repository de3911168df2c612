import { describe, expect, test } from 'vitest';
import { command, createRegistry } from '../../../commands/index.js';
import { asRegistry } from '../../../commands/registry/registry.js';
import { VirtualClock } from '../../../engine/testing/virtual-clock.js';
import { NOTHING } from '../../../integrations/redis/settings/stored.js';
import { mergeSnapshots } from '../../../integrations/redis/stats/merge.js';
import { Profiler } from '../../../integrations/redis/stats/profile.js';
import type { Publication } from '../../../integrations/redis/stats/publisher.js';
import { bulkhead } from '../../../policies/bulkhead/bulkhead.js';
import { commandFleetOf } from './command.js';
import { listedOverrides } from './own-overrides.js';
import { FleetWatch, type Observed } from './watch.js';

/** Real registries, read once a virtual second as the dashboard would read them from Redis. */
class Rig {
  readonly clock = new VirtualClock();
  readonly watch = new FleetWatch();
  readonly members = new Map<string, { publish(): Publication; run: string }>();
  readonly farewells: string[] = [];
  record = NOTHING;
  uptimeMs = 86_400_000;
  /** Alive, but without statistics in Redis. */
  unheard = false;
  /** Whether someone has the command's page open. */
  viewing = false;
  last!: Observed;

  start(id: string, settings: object = {}, { old = false } = {}) {
    const registry = asRegistry(createRegistry({ clock: this.clock }));
    registry.configure({ defaults: { statsWindowMs: 3_600_000 } });
    const run = (_: unknown, step?: () => unknown): unknown => step?.();
    const breaker = { consecutiveFailures: 5, breakMs: 3_600_000 };
    const pay = command({ name: 'pay', registry, run, breaker, ...settings });
    const profiler = new Profiler(registry.catalog);
    const publish = (): Publication => ({
      snapshot: registry.snapshot(),
      details: this.viewing ? [['pay', registry.details('pay')]] : [],
      refused: [],
      profile: old ? undefined : profiler.read(),
    });
    this.members.set(id, { publish, run: profiler.run });
    const call = async (count: number, step?: () => unknown): Promise<void> => {
      for (let index = 0; index < count; index++) await pay(step).catch(() => undefined);
    };
    const fail = (count: number) => call(count, () => Promise.reject(new Error('no route to the bank')));
    return { registry, pay, call, fail };
  }

  kill(id: string): void {
    this.members.delete(id);
  }

  close(id: string): void {
    this.farewells.push(String(this.members.get(id)?.run));
    this.kill(id);
  }

  /** Reads every second, unless told to do so less often. */
  async pass(seconds: number, every = 1): Promise<void> {
    for (let second = 0; second < seconds; second += every) {
      await this.clock.advance(1_000 * every);
      this.uptimeMs += 1_000 * every;
      const all = new Map(Array.from(this.unheard ? [] : this.members, ([id, each]) => [id, each.publish()]));
      const farewells = { runs: this.farewells, uptimeMs: this.uptimeMs };
      const alive = [...this.members.keys()];
      this.last = this.watch.observe(mergeSnapshots(all, this.record, this.clock.wallTime(), farewells, alive));
    }
  }

  get notices(): string[] {
    return this.last.view.notices.map(({ tone, text }) => `${tone}: ${text}`);
  }

  get timeline(): string[] {
    const entries = this.last.timeline?.filter(({ kind }) => kind === 'fleet') ?? [];
    return entries.map(({ text, repeats }) => (repeats ? `${text} ×${repeats.count}` : text));
  }
}

async function rigOf(...ids: string[]) {
  const rig = new Rig();
  const members = ids.map((id) => rig.start(id));
  await rig.pass(70, 35);
  return { rig, members };
}

describe('processes that go', () => {
  test('a death is told once the process has stayed away, and for ten minutes', async () => {
    const { rig } = await rigOf('a', 'b', 'c');
    rig.kill('b');
    await rig.pass(4);
    expect(rig.notices).toEqual([]);
    await rig.pass(1);
    expect(rig.notices).toEqual([
      'bad: b went silent. Crashed, killed, stalled or cut off from Redis. The fleet has 2 processes.',
    ]);
    await rig.pass(594, 594);
    expect(rig.notices).toHaveLength(1);
    await rig.pass(1);
    expect([rig.notices, rig.timeline]).toEqual([[], ['b went silent']]);
  });

  test('a clean leave is calm news, unless nobody is left', async () => {
    const { rig } = await rigOf('a', 'b');
    rig.close('a');
    await rig.pass(1);
    expect(rig.notices).toEqual(['muted: a left cleanly. The fleet has 1 process.']);
    rig.close('b');
    await rig.pass(1);
    expect(rig.notices).toEqual(['warn: a and b left cleanly. The fleet has 0 processes.']);
  });

  test.for([
    ['close', false, 'before'],
    ['kill', false, 'before'],
    ['kill', false, 'after'],
    ['kill', true, 'before'],
  ] as const)('a rolling deploy is never an alarm: %s, from 0.1: %s, new ones %s', async ([stop, old, order]) => {
    const rig = new Rig();
    const ids = Array.from({ length: 8 }, (_, index) => `old-${index}`);
    for (const id of ids) rig.start(id, {}, { old });
    await rig.pass(70, 35);
    const tones = new Set<string>();
    for (const id of ids) {
      const steps = [() => rig.start(`new-${id}`, { timeoutMs: 700 }), () => rig[stop](id)];
      for (const step of order === 'before' ? steps : steps.reverse()) {
        step();
        for (let second = 0; second < 3; second++) {
          await rig.pass(1);
          for (const { tone } of rig.last.view.notices) tones.add(tone);
        }
      }
    }
    await rig.pass(10);
    expect([...tones]).toEqual(['muted']);
    expect(rig.timeline.filter((text) => !text.startsWith('Settings')).sort()).toEqual([
      'A process joined ×8',
      stop === 'close' ? 'A process left cleanly ×8' : 'A process stopped without notice, and was replaced ×8',
    ]);
  });

  test('processes that have only just started together do not replace each other', async () => {
    const { rig } = await rigOf();
    for (const id of ['a', 'b', 'c']) {
      rig.start(id);
      await rig.pass(1);
    }
    await rig.pass(5);
    rig.kill('a');
    await rig.pass(5);
    expect(rig.notices).toEqual([expect.stringMatching(/^bad: a went silent\./)]);
  });

  test('a restart under the same id is seen, and a second one soon after is a crash loop', async () => {
    const { rig } = await rigOf('a', 'b');
    rig.start('a');
    await rig.pass(10);
    expect(rig.notices).toEqual(['muted: a stopped without notice, and 1 process joined. The fleet has 2 processes.']);
    rig.start('a');
    await rig.pass(10);
    expect(rig.notices[0]).toMatch(/^bad: a went silent soon after replacing another\. This may be a crash loop/);
  });

  test('a process that was only stalled comes back', async () => {
    const { rig } = await rigOf('a', 'b');
    const stalled = [...rig.members][0];
    rig.kill('a');
    await rig.pass(8);
    rig.members.set(...(stalled as NonNullable<typeof stalled>));
    await rig.pass(1);
    expect([rig.notices, rig.timeline]).toEqual([[], ['a went silent', 'a came back']]);
  });

  test.for(['flush', 'restart', 'outage'])('a %s of Redis is not the death of every process', async (what) => {
    const { rig } = await rigOf('a', 'b');
    const members = [...rig.members];
    if (what === 'restart') rig.uptimeMs = 0;
    if (what === 'outage') await expect(rig.watch.read(Promise.reject(new Error('away')))).rejects.toThrow('away');
    rig.members.clear();
    await rig.pass(what === 'flush' ? 2 : 8);
    for (const [id, member] of members) rig.members.set(id, member);
    rig.unheard = true;
    await rig.pass(6);
    rig.unheard = false;
    await rig.pass(1);
    expect([rig.notices, rig.timeline]).toEqual([[], []]);
  });
});

describe('ill processes', () => {
  test('one that is ill among the well is named with its error, and comes first', async () => {
    const { rig, members } = await rigOf('a', 'b', 'c');
    await Promise.all(members.map(({ call }) => call(20)));
    await members[2]?.fail(5);
    await rig.pass(4);
    expect(rig.notices).toEqual([
      'bad: c is ill while others are well. pay: circuit open (Error: no route to the bank)',
    ]);
    expect(rig.last.view.processes.map(({ id, ill }) => [id, ill]).join(' ')).toBe('c,1 a,0 b,0');
    members[2]?.registry.reset({ command: 'pay' });
    await members[2]?.call(100);
    await rig.pass(1);
    expect([rig.notices, rig.timeline]).toEqual([[], ['c fell ill', 'c recovered']]);
  });

  test('a dependency that fails for all is not blamed on the processes', async () => {
    const { rig, members } = await rigOf('a', 'b', 'idle');
    await Promise.all(members.slice(0, 2).map(({ fail }) => fail(5)));
    await rig.pass(4);
    expect([rig.notices, rig.last.view.ill]).toEqual([[], 2]);
  });

  test('one that is much slower than the fleet is ill, and one that is forced open is not', async () => {
    const { rig, members } = await rigOf('fast', 'slow', 'forced');
    await members[0]?.call(50);
    const slow = Promise.all(Array.from({ length: 10 }, () => members[1]?.pay(() => rig.clock.sleep(400))));
    members[2]?.registry.override({ command: 'pay' }, { force: 'open' });
    await members[2]?.call(10);
    await rig.pass(5);
    await slow;
    expect(rig.last.view.processes.map(({ id, ailment }) => [id, ailment?.what.slice(0, 4)])).toEqual([
      ['slow', 'slow'],
      ['forced', undefined],
      ['fast', undefined],
    ]);
  });
});

describe('settings', () => {
  test('a difference is told once it has lasted, whichever layer made it', async () => {
    const { rig, members } = await rigOf('a', 'b', 'c');
    members[0]?.registry.override({ pool: 'pay' }, { maxConcurrent: 3 });
    await rig.pass(3);
    expect(rig.notices).toEqual([]);
    await rig.pass(1);
    expect(rig.notices).toEqual(['warn: The settings of pay differ in a.']);
    for (const each of members.slice(1))
      each.registry.configure({ defaults: { statsWindowMs: 3_600_000 }, pools: { pay: { maxConcurrent: 3 } } });
    await rig.pass(1);
    expect([rig.notices, rig.timeline]).toEqual([
      [],
      ['Settings differ between processes', 'Settings no longer differ'],
    ]);
  });

  test('a watched policy is compared too, also after its code has updated it', async () => {
    const { rig, members } = await rigOf('a', 'b', 'c');
    const limits = members.map(({ registry }) => {
      const limit = bulkhead({ maxConcurrent: 5, clock: rig.clock });
      registry.watch(limit, { name: 'uploads' });
      return limit;
    });
    await rig.pass(4);
    expect(rig.notices).toEqual([]);
    limits[1]?.update({ maxConcurrent: 6 });
    await rig.pass(4);
    expect(rig.notices).toEqual(['warn: The settings of uploads differ in b.']);
  });

  test("a command's page has the most common settings and the fleet's history, not the first process's", async () => {
    const rig = new Rig();
    rig.start('a', { group: 'Old', timeoutMs: 50, hedge: { delayMs: 5 }, idempotent: true });
    const [b, c] = [rig.start('b', { timeoutMs: 900 }), rig.start('c', { timeoutMs: 900 }, { old: true })];
    rig.start('d', { timeoutMs: 900 });
    await c.fail(5);
    await rig.pass(1);
    await b.fail(5);
    await rig.pass(1);
    c.registry.reset({ command: 'pay' });
    rig.viewing = true;
    await rig.pass(1);
    const { fleet, details } = commandFleetOf(rig.last, 'pay');
    expect(details?.settings.find(({ path }) => path === 'timeoutMs')?.value).toBe(900);
    expect(details?.changes.map(({ state }) => state)).toEqual(['open']);
    expect([fleet.usual.count, rig.last.commands.pay?.group]).toEqual([3, 'pay']);
    expect(fleet.variants).toMatchObject([
      {
        processes: { first: ['a'], count: 1 },
        differences: [
          { path: 'hedge', value: { delayMs: 5 }, usual: false, from: 'code' },
          { path: 'timeoutMs', value: 50, usual: 900, from: 'code' },
        ],
      },
    ]);
    expect(fleet.processes.map(({ id, ailment, differs }) => [id, ailment?.what, differs])).toEqual([
      ['b', 'circuit open', false],
      ['c', '100% errors', false],
      ['a', undefined, true],
      ['d', undefined, false],
    ]);
  });

  test('overrides that many processes have made for themselves share a line', async () => {
    const { rig, members } = await rigOf(...'abcdefghijk');
    for (const [index, { registry }] of members.entries())
      registry.override({ command: 'pay' }, { timeoutMs: Math.max(4, index) });
    await rig.pass(1);
    const lines = (process?: string) =>
      listedOverrides(rig.last.overrides, process).map(({ value, source }) => `${value} in ${source}`);
    expect(lines()).toEqual(['4 in a, b, c and 2 more', '5 in f', '6 in g', '7 in h', 'other values in i, j and k']);
    expect(lines('k')).toEqual(['10 in k']);
  });

  test('a dashboard that finds Redis new and empty says so, and one that finds it old does not', async () => {
    const [fresh, old] = [new Rig(), new Rig()];
    fresh.uptimeMs = 5_000;
    await Promise.all([fresh.pass(2), old.pass(2)]);
    const text = 'Redis started without stored settings, so any earlier overrides are gone';
    expect([fresh.notices, fresh.timeline, old.notices]).toEqual([[`muted: ${text}.`], [text], []]);
  });
});

test('what a page gets stays small with 1,000 processes that all differ, half of them ill or dead', async () => {
  const rig = new Rig();
  const members = Array.from({ length: 1_000 }, (_, index) => rig.start(`web-${index}`, { timeoutMs: 100 + index }));
  for (const [index, each] of members.entries()) await (index % 4 ? each.call(1) : each.fail(5));
  await rig.pass(1);
  for (let index = 0; index < 250; index++) rig.kill(`web-${4 * index + 1}`);
  await rig.pass(1);
  rig.viewing = true;
  await rig.pass(10, 10);
  const { ids, ...view } = rig.last.view;
  expect([ids.length, view.ill, view.notices.map(({ key }) => key)]).toEqual([750, 250, ['silent', 'ill', 'differ']]);
  const { fleet } = commandFleetOf(rig.last, 'pay');
  for (const part of [view, fleet, rig.last.timeline]) expect(JSON.stringify(part).length).toBeLessThan(20_000);
});
