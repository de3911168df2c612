// Simulated calls in a second of real time, on a scenario with an outage, retries and an adaptive pool.
import { simulate } from 'seawall/simulate';
import { median, report } from './report.mjs';

const VARIANTS = {
  naive: { retry: { retries: 3, delay: 0, budget: false }, breaker: false },
  guarded: { retry: { retries: 3 }, pool: { maxConcurrent: 'adaptive' } },
};

async function callsPerSecond(variants) {
  const start = performance.now();
  const result = await simulate({
    durationMs: 120_000,
    traffic: { ratePerSecond: 500, deadlineMs: 1_000 },
    dependency: { capacity: 20, latencyMs: { median: 20, p99: 80 } },
    incidents: [{ fromMs: 20_000, toMs: 40_000, failureRate: 1 }],
    variants,
  });
  return (
    Object.values(result.variants).reduce((total, { calls }) => total + calls, 0) /
    ((performance.now() - start) / 1_000)
  );
}

const samples = [];
for (let round = 0; round < 5; round++) samples.push(await callsPerSecond(VARIANTS));
report('Simulator', [{ name: 'calls a second', value: median(samples), atLeast: 100_000 }]);
