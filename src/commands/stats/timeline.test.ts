import { expect } from 'vitest';
import { test, times } from '../../../test/support/commands.js';
import { boom, fail, script } from '../../../test/support/core.js';
import { command } from '../index.js';
import { mergeTimelines, Timeline, type TimelineEntry, timelineOf } from './timeline.js';

const opened = (command: string) => ({ kind: 'state', target: { command }, text: 'Circuit opened' }) as const;
const change = { kind: 'change', target: { command: 'a' }, text: 'Forced open', by: 'ops' } as const;

test('it has the changes of state and the alerts, in order and with their causes', async ({ registry, clock }) => {
  const start = clock.wallTime();
  registry.configure({ alerts: { down: { when: 'circuitOpen', forMs: 0 } } });
  const a = command({ name: 'a', registry, run: script(boom, 1), breaker: { consecutiveFailures: 1, breakMs: 1_500 } });
  await times(1, a);
  await clock.advance(1_500);
  await a();
  await clock.advance(500);
  const detail = 'the circuit is open; users get errors in 100% of calls; main error: Error: boom';
  expect(registry.snapshot().timeline).toMatchObject([
    { time: start, kind: 'config', text: 'Settings from app were applied' },
    { time: start, target: { command: 'a' }, text: 'Circuit opened after too many faults', detail: 'Error: boom' },
    { time: start + 1_000, kind: 'alert', text: 'Alert "down" fired', detail },
    { time: start + 1_500, kind: 'state', text: 'Circuit closed' },
    { time: start + 2_000, text: 'Alert "down" resolved' },
  ]);
});

test('a thousand circuits that open at once are five entries', async ({ registry }) => {
  for (let index = 0; index < 1_000; index++)
    await times(1, command({ name: `c${index}`, registry, run: fail, breaker: { consecutiveFailures: 1 } }));
  expect(registry.snapshot().timeline?.map(({ others }) => others)).toEqual([...Array(4), 995]);
});

test('a circuit that flaps is two entries, the latest last', async ({ clock }) => {
  const [timeline, since] = [new Timeline(clock), clock.wallTime()];
  for (let flap = 0; flap < 201; flap++) {
    timeline.add({ ...opened('a'), text: flap % 2 ? 'Circuit closed' : 'Circuit opened' });
    await clock.advance(1_000);
  }
  expect(timeline.entries).toMatchObject([
    { text: 'Circuit closed', repeats: { count: 100 } },
    { text: 'Circuit opened', time: since + 200_000, repeats: { count: 101, since } },
  ]);
});

test('no flood pushes out an operator’s changes, and none of them is folded', async ({ clock }) => {
  const timeline = new Timeline(clock);
  for (let again = 0; again < 7; again++) timeline.add(change);
  for (let index = 0; index < 500; index++) {
    await clock.advance(11_000);
    for (const kind of ['state', 'alert'] as const) timeline.add({ ...opened(`c${index}`), kind });
  }
  const merged = mergeTimelines([['one', timeline.entries]]);
  expect([merged.length, timeline.entries.length]).toEqual([57, 57]);
  expect(merged.slice(0, 7)).toMatchObject(Array(7).fill(change));
});

test('what several processes tell of is one entry, and a process without a timeline is passed over', () => {
  const told = (time: number): TimelineEntry[] => [
    { ...opened('a'), time },
    { ...change, time: 50 },
    { ...change, time: 60 },
  ];
  const merged = mergeTimelines(Object.entries({ one: told(1), old: undefined, two: told(9), late: told(900_000) }));
  expect(merged.map(({ time, processes }) => [time, processes?.count, processes?.first])).toEqual([
    [9, 2, 'one'],
    [50, 3, 'one'],
    [60, 3, 'one'],
    [900_000, 1, 'late'],
  ]);
});

test('a command’s part has what concerns it, its group, its pool or all', () => {
  const targets = [
    { command: 'a' },
    { group: 'g' },
    { pool: 'p' },
    {},
    { command: 'g' },
    { group: 'a' },
    { pool: 'g' },
  ];
  const all = targets.map((target, time) => ({ ...change, target, time }));
  expect(timelineOf(all, { name: 'a', group: 'g', pool: 'p' })).toEqual(all.slice(0, 4));
});
