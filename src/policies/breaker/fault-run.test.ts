import { expect, test } from 'vitest';
import { FaultRun } from './fault-run.js';

/** Fails calls one after another, `gapMs` apart, and gives how many it took to make an outage. */
function faultsNeeded(run: FaultRun, gapMs = 0): number {
  let faults = 1;
  while (!run.failed(run.sent(), faults * gapMs)) faults++;
  return faults;
}

/** A run that has seen the pattern fifty times: `.` is an answer and `x` a fault. */
function usedTo(pattern: string): FaultRun {
  const run = new FaultRun();
  for (const letter of pattern.repeat(50)) letter === 'x' ? run.failed(run.sent(), 0) : run.answered(run.sent());
  return run;
}

test('eight quick faults are an outage, or five that take a second', () => {
  expect([0, 249, 250, 60_000].map((gapMs) => faultsNeeded(new FaultRun(), gapMs))).toEqual([8, 6, 5, 5]);
});

test('an answer ends the run', () => {
  const run = new FaultRun();
  for (let fault = 0; fault < 3; fault++) run.failed(run.sent(), 0);
  expect([run.answered(run.sent()), run.length, faultsNeeded(run)]).toEqual([true, 0, 8]);
});

test('the more calls usually fail, the longer the run must be', () => {
  const needed = ['x.........', 'x.', 'xxx.'].map((pattern) => faultsNeeded(usedTo(pattern)));
  expect(needed).toEqual([8, 16, 38]);
});

test('a late answer to a call from before the run does not end it', () => {
  const run = new FaultRun();
  const early = run.sent();
  run.failed(run.sent(), 0);
  expect([run.answered(early), run.length]).toEqual([false, 1]);
});

test('faults of calls from before the newest answer are no run', () => {
  const run = new FaultRun();
  const early = Array.from({ length: 20 }, () => run.sent());
  run.answered(run.sent());
  expect([early.some((call) => run.failed(call, 0)), run.length]).toEqual([false, 0]);
});

test('quick faults among calls that are still under way are no outage, unless those were withdrawn', () => {
  for (const withdrawn of [false, true]) {
    const run = new FaultRun();
    let outage = false;
    for (let pair = 0; pair < 20; pair++) {
      const [failing, slow] = [run.sent(), run.sent()];
      outage ||= run.failed(failing, 0);
      if (withdrawn) run.withdraw(slow);
    }
    expect(outage).toBe(withdrawn);
  }
});

test('a real outage does not make the next harder to tell', () => {
  const needed = [false, true].map((real) => {
    const run = new FaultRun();
    for (let fault = 0; fault < 100; fault++) run.failed(run.sent(), 0);
    if (real) run.unlearn();
    run.restart();
    return run.needed;
  });
  expect(needed).toEqual([225, 8]);
});
