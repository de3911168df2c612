// Two cases of the outage benchmark, shortened: the simulator against real sockets, through dist/.

import { expect, test } from 'vitest';
import { CASES } from '../../bench/outage/cases.mjs';
import { measure, predict } from '../../bench/outage/run.mjs';

// The rates are low and the deadline long, so that a busy machine changes little.
const SHORT = {
  down: {
    traffic: { ratePerSecond: 40, deadlineMs: 2_000 },
    incidents: [{ fromMs: 2_000, toMs: 6_000, failureRate: 1 }],
  },
  overload: {
    traffic: { ratePerSecond: 10, deadlineMs: 2_000 },
    dependency: { capacity: 8, latencyMs: { median: 375, p99: 750 } },
    incidents: [{ fromMs: 2_000, toMs: 8_000, ratePerSecond: 50 }],
  },
};

test.concurrent.for(['down', 'overload'] as const)(
  "the simulator predicts the default fetch's goodput within 10 points: %s",
  { timeout: 90_000 },
  async (name) => {
    const { scenario, contestants } = CASES[name];
    const short = {
      scenario: { ...scenario, durationMs: 15_000, ...SHORT[name] },
      contestants: { seawall: contestants.seawall },
    };
    const predicted = (await predict(short)).seawall.successRate;
    const measured = (await measure(short)).seawall.successRate;
    expect(measured).toBeLessThan(0.8);
    expect(Math.abs(predicted - measured)).toBeLessThanOrEqual(0.1);
  },
);
