import { expect, test } from 'vitest';
import { Growth } from './growth.js';

/** After how many intervals it would first shed, or -1. */
function shedsAfter(levelAt: (interval: number) => number): number {
  const growth = new Growth();
  return Array.from({ length: 200 }).findIndex((_, interval) => {
    growth.observe(levelAt(interval), levelAt(interval));
    return growth.lasting;
  });
}

test.for<[string, (interval: number) => number, number]>([
  ['a queue that keeps growing', (interval) => 50 * interval, 4],
  ['one that grows slowly and unevenly', (interval) => (interval >> 1) + 3 * (interval % 3), 11],
  ['a batch', (interval) => (interval === 0 ? 1 : 5_000 - 20 * interval), -1],
  ['a fixed set of workers', (interval) => 200 - (interval % 3), -1],
])('%s', ([, levelAt, expected]) => {
  expect(shedsAfter(levelAt)).toBe(expected);
});
