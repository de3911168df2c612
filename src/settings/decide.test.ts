import { expect, test } from 'vitest';
import { decide } from './decide.js';
import { type Ledger, newLedger } from './ledger.js';
import type { Action } from './overrides.js';

const target = { command: 'a' };
const set = (settings: object): Action => ({ action: 'set', target, settings });
const undo = (setting?: string): Action => ({ action: 'undo', target, setting });
const reset: Action = { action: 'reset', target };
const after = (ledger: Ledger, actions: readonly Action[]): Ledger =>
  actions.reduce((each, action) => decide(each, action, { by: 'first' }, 1).ledger, ledger);

const START = after(newLedger(1), [set({ timeoutMs: 1, breaker: { failureRate: 0.5 } })]);

function secondOf(others: readonly Action[], own: Action): string {
  try {
    return decide(after(START, others), own, { revision: START.revision }, 1).receipt.unchanged ?? 'done';
  } catch (error) {
    return `${Object(error).already ? 'already' : 'conflict'}: ${Object(error).message}`;
  }
}

test.for([
  [[set({ force: 'open' })], set({ force: 'open' }), /^already: commands.a.force was already set to "open" by first$/],
  [[set({ force: 'open' })], set({ force: 'closed' }), /^conflict: .*force was set to "open" by first meanwhile/],
  [[set({ timeoutMs: 2 })], undo('timeoutMs'), /^conflict: .*set to 2/],
  [[set({ force: 'open' })], undo(), /^conflict/],
  [[undo('timeoutMs')], set({ timeoutMs: 2 }), /^conflict: commands.a.timeoutMs was undone by first meanwhile/],
  [[undo()], set({ breaker: { failureRate: 0.1 } }), /^conflict/],
  [[undo('breaker.failureRate')], set({ breaker: false }), /^conflict/],
  [[set({ force: 'open' }), undo('force')], set({ force: 'open' }), /^conflict: .*undone/],
  [[undo('timeoutMs')], undo('timeoutMs'), /^already: .*already undone by first$/],
  [[reset], reset, /^already: a was already reset by first$/],
  [[undo('timeoutMs'), set({ priority: 'low' }), reset], set({ force: 'open' }), /^done$/],
  [[undo('timeoutMs')], undo(), /^done$/],
  [[], set({ timeoutMs: '1ms' }), /^commands.a.timeoutMs was already set to 1 by first$/],
  [[], undo('force'), /^There is no override of force for a to undo$/],
  [[], set({}), /^No setting was given$/],
] as const)('after %j unseen, %j gives %s', ([others, own, expected]) => {
  expect(secondOf(others, own)).toMatch(expected);
});

test('an old view is a conflict only once an undo that it has missed is forgotten', () => {
  const many = Array.from({ length: 60 }, (_, index) => set({ maxConcurrent: index + 1 }));
  expect(secondOf(many, set({ force: 'open' }))).toBe('done');
  expect(secondOf([undo('timeoutMs'), ...many], set({ timeoutMs: 2 }))).toMatch(/^conflict: .*too long ago/);
});

test('the log is bounded in entries and in size', () => {
  const sets = (result: string) => Array.from({ length: 60 }, (_, seed) => set({ chaos: { result, seed } }));
  expect(after(START, sets('')).actions).toHaveLength(50);
  expect(after(START, sets('x'.repeat(30_000))).actions).toHaveLength(3);
});
