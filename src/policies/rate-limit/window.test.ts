import { expect, test } from 'vitest';
import { boom, errorOf } from '../../../test/support/core.js';
import { rateLimit } from '../../index.js';
import { Window } from './window.js';

test.for([
  ['whole', (step: number) => 1 + (step % 7)],
  ['fractional', (step: number) => 0.1 * (1 + (step % 7))],
  ['tiny beside vast', (step: number) => (step % 150 === 0 ? 1e18 : 1)],
] as const)('with %s amounts, what is used is exactly the sum of the last period', ([, amountAt]) => {
  const window = new Window(0.5, 1_000);
  const amounts: number[] = [];
  for (let step = 0; step < 1_000; step++) {
    const now = 10 * step;
    expect(window.tokens(now)).toBe(0.5 - amounts.slice(-99).reduce((sum, amount) => sum + amount, 0));
    window.overdraw(amountAt(step), now);
    amounts.push(amountAt(step));
  }
  expect(window.tokens(1e6)).toBe(0.5);
});

test('a refund does not go into an entry that has expired', () => {
  const window = new Window(100, 1_000);
  for (let now = 0; now < 1_000; now += 100) window.take(1, now);
  expect(window.tokens(1_000)).toBe(91);
  window.giveBack(1, 0);
  expect(window.tokens(1_000)).toBe(91);
  window.giveBack(1, 500);
  expect([window.tokens(1_000), window.tokens(1_500), window.tokens(1_900)]).toEqual([92, 96, 100]);
});

test('a lone limit, which does not follow the work, still gives its value, its error and its charge', async () => {
  const limit = rateLimit({ rate: 10, perMs: 1e9 });
  const value = await limit.execute(async ({ charge }) => {
    await null;
    charge(4);
    return 'done';
  });
  expect([value, limit.tokens]).toEqual(['done', 6]);
  expect(await errorOf(limit.execute(() => Promise.reject(boom)))).toBe(boom);
});
