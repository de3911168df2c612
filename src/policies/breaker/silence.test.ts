import { expect, test } from 'vitest';
import { Silence } from './silence.js';

function after(...answersMs: number[]): Silence {
  const silence = new Silence();
  for (const ms of answersMs) silence.answered(ms);
  return silence;
}

test('it starts with the third unanswered call, and any sign of life ends it', () => {
  const silence = after(10);
  const since = [100, 200, 300, 400].map((now) => silence.sent(now, true) && silence.since);
  expect(since).toEqual([Infinity, Infinity, 300, 300]);
  silence.heard();
  expect(silence.since).toBe(Infinity);
});

test('it must last two seconds, eight usual answers, and half as long again as the slowest', () => {
  const oneSlow = after(...Array(99).fill(10), 4_000);
  expect([after(10).limitMs, after(500).limitMs, oneSlow.limitMs]).toEqual([2_000, 4_000, 6_000]);
});

test('work that takes its time is no witness, nor is a call that was withdrawn', () => {
  const silence = after(10);
  for (let call = 0; call < 9; call++) silence.sent(0, false);
  const terms = [1, 2, 3].map((now) => silence.sent(now, true));
  silence.withdraw(terms[0] as number);
  expect([silence.witnesses, silence.since]).toEqual([2, Infinity]);
});

test.for([
  [[], 49, false],
  [[], 50, true],
  [[100], 299, false],
  [[100], 300, true],
] as const)('after answers in %j ms, three callers who leave at %i ms desert it: %s', ([answers, ms, deserted]) => {
  const silence = after(...answers);
  for (let call = 0; call < 3; call++) silence.gaveUp(silence.sent(0, true), 0, ms);
  expect([silence.deserted, silence.since]).toEqual([deserted, deserted ? 0 : Infinity]);
});

test('before the first answer, only callers who gave up can tell', () => {
  const silence = new Silence();
  const terms = [0, 0, 0].map((now) => silence.sent(now, true));
  expect(silence.limitMs).toBe(Infinity);
  for (const term of terms) silence.gaveUp(term, 0, 100);
  expect(silence.limitMs).toBe(2_000);
});

test('a caller who gives up shows nothing if another was answered meanwhile', () => {
  const silence = after(10);
  const term = silence.sent(0, true);
  silence.answered(10);
  expect(silence.gaveUp(term, 0, 9_000)).toBe(false);
});
