import { expect } from 'vitest';
import { boom, errorOf, eventsOf, fail, test } from '../../../test/support/core.js';
import { hedge, retry, retryBudget, timeout, wrap } from '../../index.js';

const times = (count: number, step: () => unknown): unknown[] => Array.from({ length: count }, step);

test('by default it allows 10 a second over 10 s, and a tenth of first attempts', ({ clock }) => {
  const budget = retryBudget({ clock });
  expect(budget.available).toBe(100);
  times(9, budget.deposit);
  expect(budget.available).toBe(100);
  budget.deposit();
  expect(budget.available).toBe(101);
  expect(retryBudget().available).toBe(100);
});

test('withdrawals stop when nothing is left, and a refused one costs nothing', ({ clock }) => {
  const budget = retryBudget({ ratio: 1, minPerSecond: 1, windowMs: 2_000, clock });
  expect(times(3, budget.withdraw)).toEqual([true, true, false]);
  budget.deposit();
  expect(budget.available).toBe(1);
});

test('rounding loses no attempt', ({ clock }) => {
  const budget = retryBudget({ ratio: 0.29, minPerSecond: 0, clock });
  times(100, budget.deposit);
  expect(budget.available).toBe(29);
});

test('deposits and withdrawals are each forgotten after windowMs', async ({ clock }) => {
  const budget = retryBudget({ ratio: 1, minPerSecond: 1, windowMs: 1_000, clock });
  await clock.advance(200);
  times(5, budget.deposit);
  await clock.advance(500);
  times(2, budget.withdraw);
  await clock.advance(499);
  expect(budget.available).toBe(4);
  await clock.advance(1);
  expect(budget.available).toBe(0);
  await clock.advance(499);
  expect(budget.available).toBe(0);
  await clock.advance(1);
  expect(budget.available).toBe(1);
});

test('an infinite minimum is no limit', ({ clock }) => {
  const budget = retryBudget({ minPerSecond: Infinity, clock });
  expect([budget.withdraw(), budget.available]).toEqual([true, Infinity]);
});

test('a retry without budget gives up with the fault it has', async ({ clock }) => {
  const policy = retry({ delay: 0, budget: retryBudget({ ratio: 0.5, minPerSecond: 0, clock }) });
  const events = eventsOf(policy);
  await expect(policy.execute(fail)).rejects.toBe(boom);
  await expect(policy.execute(fail)).rejects.toBe(boom);
  expect(events).toMatchObject([
    { type: 'giveUp', reason: 'budget', attempt: 1 },
    { type: 'retry', attempt: 1 },
    { type: 'giveUp', reason: 'budget', attempt: 2 },
  ]);
});

test('giving up for another reason spends nothing', async ({ clock }) => {
  const budget = retryBudget({ ratio: 0, clock });
  await errorOf(retry({ retries: 0, budget }).execute(fail));
  await errorOf(wrap(timeout({ ms: 5, clock }), retry({ delay: 9, fitDeadline: true, budget, clock })).execute(fail));
  expect(budget.available).toBe(100);
});

test('a call earns once from a budget that its retry and hedge share', async ({ clock }) => {
  const budget = retryBudget({ ratio: 1, minPerSecond: 0, clock });
  await wrap(retry({ budget }), hedge({ delayMs: 5, budget, clock })).execute(() => 'done');
  expect(budget.available).toBe(1);
});

test('a call earns once from each budget, in whatever order they occur', async ({ clock }) => {
  const [budget, other] = [1, 2].map(() => retryBudget({ ratio: 1, minPerSecond: 0, clock }));
  await wrap(retry({ budget }), retry({ budget: other }), hedge({ delayMs: 5, budget, clock })).execute(() => 'done');
  expect([budget?.available, other?.available]).toEqual([1, 1]);
});

test.for([
  { ratio: -1 },
  { ratio: Infinity },
  { minPerSecond: -1 },
  { windowMs: 0 },
  { windowMs: Infinity },
  { clock: {} },
])('%o is refused', (options) => {
  expect(() => retryBudget(options as never)).toThrow(`retryBudget: ${Object.keys(options)[0]} must be`);
});
