import { expect } from 'vitest';
import { test, times } from '../../../test/support/commands.js';
import { boom, script } from '../../../test/support/core.js';
import { command } from '../../commands/index.js';
import { selfTuningBudget } from './self-tuning-budget.js';

test('it is generous until five retries, and most of all, have failed; and again ten seconds later', async ({
  clock,
}) => {
  const budget = selfTuningBudget(clock);
  for (let call = 0; call < 100; call++) budget.deposit();
  for (let retry = 0; retry < 10; retry++) budget.withdraw();
  for (let retry = 0; retry < 5; retry++) budget.wasted?.();
  expect(budget.available).toBe(114);
  budget.wasted?.();
  expect(budget.available).toBe(7);
  await clock.advance(10_000);
  expect(budget.available).toBe(100);
});

test('turning sparing never grants more than the generous share', ({ clock }) => {
  const budget = selfTuningBudget(clock);
  for (let retry = 0; retry < 100; retry++) budget.withdraw();
  for (let retry = 0; retry < 100; retry++) budget.wasted?.();
  expect([budget.available, budget.withdraw()]).toEqual([0, false]);
});

test.for([
  [{ delay: 0 }, 112],
  [{ delay: 0, budget: true }, 112],
  [{ delay: 0, retries: 3 }, 210],
  [{ delay: [0, 0, 0] }, 210],
  [{ delay: 0, budget: { ratio: 0.1 } }, 210],
] as const)('with retry %j, 100 calls that fail make %i attempts', async ([retry, attempts], { registry }) => {
  const run = script(boom);
  await times(100, command({ name: 'a', registry, run, breaker: false, retry }));
  expect(run).toHaveBeenCalledTimes(attempts);
});
