import { expect, vi } from 'vitest';
import { heard, statsOf, test } from '../../test/support/commands.js';
import { command, type Registry } from '../commands/index.js';

const A = { command: 'a' };
const run = () => 'real';
const changes = (registry: Registry) => registry.snapshot().timeline?.filter(({ kind }) => kind === 'change');
const settingsOf = (registry: Registry) => registry.snapshot().overrides.map(({ setting }) => setting);

test('an override ends exactly when its time is up, with an event and an entry', async ({ registry, clock }) => {
  command({ name: 'a', registry, run });
  const [events, time] = [heard(registry, 'action'), clock.wallTime()];
  registry.override(A, { force: 'open' }, { forMs: 90_000, by: 'on call' });
  const marks = { by: 'on call', expiresAt: time + 90_000, source: 'operator' };
  await clock.advance(89_999);
  expect(registry.snapshot().overrides).toEqual([{ target: A, setting: 'force', value: 'open', ...marks }]);
  await clock.advance(1);
  expect([statsOf(registry, 'a').state, registry.snapshot().overrides]).toEqual(['closed', []]);
  registry.reset(A, { by: 'a script' });
  expect(events).toEqual([
    { type: 'action', action: 'set', target: A, settings: { force: 'open' }, ...marks },
    { type: 'action', action: 'undo', target: A, setting: 'force', source: 'operator', ended: true },
    { type: 'action', action: 'reset', target: A, source: 'operator', by: 'a script' },
  ]);
  expect(changes(registry)).toEqual([
    { kind: 'change', target: A, time, text: 'Set force = open for 1.5 min', by: 'on call' },
    { kind: 'change', target: A, time: time + 90_000, text: 'The override of force ended' },
    { kind: 'change', target: A, time: time + 90_000, text: 'Reset the breakers', by: 'a script' },
  ]);
});

test('each override has its own end, which setting it again replaces', async ({ registry, clock }) => {
  command({ name: 'a', registry, run });
  registry.override(A, { force: 'open', priority: 'low', timeoutMs: 5 }, { forMs: 100 });
  registry.override(A, { force: 'open' });
  registry.override(A, { priority: 'low' }, { forMs: 200 });
  await clock.advance(100);
  expect(settingsOf(registry)).toEqual(['force', 'priority']);
  await clock.advance(100);
  expect(settingsOf(registry)).toEqual(['force']);
});

test('an override ends even if another cannot do without it', async ({ registry, clock }) => {
  command({ name: 'a', registry, run });
  const errors = heard(registry, 'configError');
  registry.override({}, { rateLimit: { rate: 1 } }, { forMs: 100 });
  registry.override(A, { rateLimit: { burst: 5 } });
  await clock.advance(100);
  expect([registry.settings('a').rateLimit.value, errors.length]).toEqual([false, 1]);
  registry.override(A, { force: 'open' });
  expect([settingsOf(registry), errors.length]).toEqual([['force'], 1]);
});

test('an experiment that has ended is no override', async ({ registry, clock }) => {
  registry.allowChaos();
  const a = command({ name: 'a', registry, run });
  registry.override(A, { chaos: { result: 'odd', expiresAt: clock.wallTime() + 100 } });
  await clock.advance(99);
  expect([await a(), settingsOf(registry)]).toEqual(['odd', ['chaos.result', 'chaos.expiresAt']]);
  await clock.advance(1);
  registry.override(A, { chaos: { result: 'secret' } }, { forMs: 50 });
  expect(await a()).toBe('secret');
  await clock.advance(50);
  expect([await a(), settingsOf(registry)]).toEqual(['real', []]);
  expect(changes(registry)?.map(({ text }) => text)).toEqual([
    'Set chaos.result',
    'The override of chaos ended',
    'Set chaos.result for 50 ms',
    'The override of chaos ended',
  ]);
});

test('an expiry that stops a configured experiment early keeps it stopped', async ({ registry, clock }) => {
  registry.allowChaos();
  const a = command({ name: 'a', registry, run, chaos: { result: 'odd', expiresAt: clock.wallTime() + 1_000 } });
  registry.override(A, { chaos: { expiresAt: clock.wallTime() + 10 } });
  await clock.advance(20);
  expect(await a()).toBe('real');
});

test('what changes nothing is no event and no entry', ({ registry }) => {
  command({ name: 'a', registry, run });
  const events = heard(registry, 'action');
  for (const _ of ['once', 'again']) registry.override(A, { timeoutMs: Infinity });
  for (const _ of ['once', 'again']) registry.undo(A);
  expect([events.length, changes(registry)?.length]).toEqual([2, 2]);
});

test.for([
  [{ forMs: 0 }, 'forMs must be'],
  [{ forMs: Infinity }, 'forMs must be'],
  [{ by: 'x'.repeat(201) }, 'by must be a name of 1 to 200 characters'],
  [{ until: 5 }, 'until'],
] as const)('the options %o are refused', ([options, message], { registry }) => {
  expect(() => registry.override(A, { force: 'open' }, options as never)).toThrow(message);
  expect(registry.snapshot().overrides).toEqual([]);
});

test('a clock that is set back revives nothing, and ends nothing early', async ({ registry, clock }) => {
  registry.allowChaos();
  const a = command({ name: 'a', registry, run });
  registry.override(A, { force: 'open' }, { forMs: 100 });
  await clock.advance(100);
  const wallTime = clock.wallTime.bind(clock);
  vi.spyOn(clock, 'wallTime').mockImplementation(() => wallTime() - 3_600_000);
  registry.override(A, { chaos: { result: 'odd', expiresAt: clock.wallTime() + 100 } });
  expect(await a()).toBe('odd');
});
