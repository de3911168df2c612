import { expect, test } from 'vitest';
import { meanGap, Probes } from './probes.js';

/** The times of the calls that get through, of those that come every `gapMs`. */
function admitted(gapMs: number, untilMs: number): number[] {
  const probes = new Probes(0, gapMs, 0);
  const times = Array.from({ length: untilMs / gapMs }, (_, call) => (call + 1) * gapMs);
  return times.filter((now) => probes.admit(now, 100));
}

test('every seventh call is a probe, but they are at least 10 ms and at most 5 s apart', () => {
  expect(admitted(100, 2_100)).toEqual([700, 1_400, 2_100]);
  expect(admitted(1, 30)).toEqual([10, 20, 30]);
  expect(admitted(2_500, 10_000)).toEqual([5_000, 10_000]);
});

test('under heavy traffic they thin out as the outage ages, to one a second', () => {
  const [before, last] = admitted(1, 120_000).slice(-2) as [number, number];
  expect(last - before).toBe(1_000);
});

test('after a pause a whole burst goes, until one of it fails or an answer is overdue', () => {
  const [failing, hanging] = [new Probes(0, 100, 0), new Probes(0, 100, 0)];
  expect([10_001, 10_001, 10_100, 10_101].map((now) => hanging.admit(now, 100))).toEqual([true, true, true, false]);
  failing.admit(10_001, 100);
  failing.failed();
  expect(failing.admit(10_001, 100)).toBe(false);
});

test('one long pause does not make the traffic light', () => {
  expect(meanGap(1, 3_600_000)).toBeLessThan(40);
});
