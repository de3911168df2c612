import { describe, expect, test } from 'vitest';
import { Estimator } from './estimator.js';
import { type Reading, Round, spreadOf } from './round.js';
import { Rounds } from './rounds.js';

/** An estimator whose baseline is 100 ms at a load of 10, and a way to feed it readings 100 ms apart. */
function taught() {
  const estimator = new Estimator();
  let now = 0;
  const read = (ms: number, load: number, more: Partial<Reading> = {}): number => {
    now += 100;
    const times = { ms: 0, answers: 0, logs: 0, squares: 0 };
    const reading = {
      at: now,
      ms,
      load,
      calls: 24,
      spread: 0.5,
      times,
      perSecond: 100,
      pressed: false,
      cutShort: false,
    };
    estimator.answered(ms, now + ms);
    estimator.read({ ...reading, ...more }, now + ms, load);
    return Math.round(estimator.limit);
  };
  for (let round = 0; round < 20; round++) read(100, 10);
  /** The dependency serves 20 calls at once, and queues the rest. */
  const queue = (load: number): number => read(Math.max(100, 5 * load), load, { spread: 10 / load, pressed: true });
  return { estimator, read, queue };
}

describe('the limit', () => {
  test('floats at four times the load, and at 100 at least', () => {
    const { read } = taught();
    expect([read(100, 10), read(100, 300), read(110, 5_000)]).toEqual([100, 1_200, 20_000]);
  });

  test('stops the load from growing once calls are late, and lets go when they were not slow after all', () => {
    const { estimator, read } = taught();
    estimator.watch(219, 20);
    expect(estimator.limit).toBe(100);
    estimator.watch(220, 20);
    expect(estimator.limit).toBe(20);
    estimator.watch(880, 20);
    expect([estimator.limit, estimator.holding, read(100, 10)]).toEqual([40, false, 100]);
  });

  test('goes a little above the knee when the latency follows the load, and sheds only once that has helped', () => {
    const { estimator, queue } = taught();
    expect([60, 80, 110, 150].map(queue).at(-1)).toBe(29);
    expect([estimator.saturated, estimator.provenAt(3_200)]).toEqual([true, false]);
    expect([queue(29), estimator.provenAt(3_200)]).toEqual([29, true]);
  });

  test('never holds when the latency stays the same as the load grows, and takes that for the baseline', () => {
    const { estimator, read } = taught();
    for (const load of [12, 20, 35, 60]) {
      read(1_500, load);
      expect(estimator.holding).toBe(false);
    }
    expect(estimator.baseline.ms).toBe(1_500);
  });

  test('gives that baseline up if the latency then rises with the load as in a queue', () => {
    const { estimator, read } = taught();
    for (const load of [12, 20, 35]) read(400, load, { spread: 0.25 });
    expect(estimator.baseline.ms).toBe(400);
    for (const load of [80, 100]) read(10 * load, load, { spread: 0.05 });
    expect([estimator.baseline.ms, estimator.saturated]).toEqual([100, true]);
  });

  test('falls while calls hang, and is back at the first prompt answer', () => {
    const { estimator } = taught();
    const hung = { at: 3_000, ms: 10_000, load: 40, cutShort: true } as Reading;
    estimator.read(hung, 13_000, 40);
    expect(estimator.limit).toBe(10);
    estimator.answered(100, 14_000);
    expect([estimator.limit, estimator.holding]).toEqual([100, false]);
  });

  test('floats again when calls have not had to wait for a while', () => {
    const { estimator, read, queue } = taught();
    for (const load of [60, 80, 110, 150, 29]) queue(load);
    for (let round = 0; round < 5; round++) read(100, 10);
    expect(estimator.holding).toBe(true);
    read(100, 10);
    expect(estimator.holding).toBe(false);
  });
});

describe('trials', () => {
  function held() {
    const all = taught();
    for (const load of [60, 80, 110, 150, 29, 29]) all.queue(load);
    all.estimator.beginTrial(0, 1);
    return all;
  }

  test('begin on the beats of the wall clock, a rise and a dip in turn', () => {
    const { estimator, queue } = held();
    expect([estimator.beginTrial(0, 4_095), estimator.beginTrial(0, 4_096)]).toEqual([false, true]);
    expect([52, 52].map(queue)).toEqual([52, 29]);
    expect([estimator.beginTrial(0, 8_192), estimator.limit]).toEqual([true, 16]);
    expect([queue(16), estimator.baseline.ms]).toEqual([29, 100]);
  });

  test('a rise that adds no wait ends the hold', () => {
    const { estimator, read } = held();
    estimator.beginTrial(0, 4_096);
    for (const load of [52, 52]) read(145, load, { pressed: true });
    expect([estimator.holding, estimator.baseline.ms]).toEqual([false, 145]);
  });
});

describe('a round', () => {
  test('is read from its quicker calls, without waiting for those that hang', () => {
    const round = new Round(0, 1);
    for (let call = 0; call < 8; call++) round.add(0, call + 1, false);
    round.time(0, 10, 'answered');
    round.time(4, 20, 'answered');
    expect(round.reading(20)).toBeUndefined();
    round.time(2, 30, 'answered');
    expect(round.reading(30)).toMatchObject({ ms: 30, load: 4.5, calls: 8, cutShort: false });
  });

  test('has no spread when its times only grow or only fall', () => {
    expect([spreadOf([1, 2, 4, 8], 9), spreadOf([8, 4, 2, 1], 9)]).toEqual([0, 0]);
    expect(spreadOf([4, 2, Infinity, 4], 4)).toBeCloseTo(Math.log(2) / 0.35);
  });

  test('stops counting as load once much later calls are answered', () => {
    const rounds = new Rounds();
    const hung = Array.from({ length: 8 }, () => rounds.admit(0, false, 10));
    rounds.end(rounds.admit(100, false, 10), 110, 'answered', 10);
    expect([rounds.load, rounds.hanging]).toEqual([8, 0]);
    rounds.end(rounds.admit(111, false, 10), 121, 'answered', 10);
    expect([rounds.load, rounds.hanging]).toEqual([0, 8]);
    for (const sample of hung) rounds.end(sample, 10_000, 'cut short', 10);
    expect([rounds.load, rounds.hanging]).toEqual([0, 0]);
  });
});
