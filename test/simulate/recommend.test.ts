import { expect, test } from 'vitest';
import { type Scenario, simulate, type VariantResult } from '../../src/tools/simulate/index.js';
import { recommend } from '../../src/tools/simulate/recommend.js';
import { small } from './support.js';

const OUTAGE = small({ incidents: [{ fromMs: 1, toMs: 2, failureRate: 1 }] });
const USUAL = { calls: 50_000, successRate: 0.9, amplification: 1, peakSentPerSecond: 500, p99Ms: 100, recoveryMs: 0 };

function choose(variants: Record<string, Partial<VariantResult>>, scenario: Scenario = OUTAGE) {
  const results = Object.entries(variants).map(([name, own]) => [name, { ...USUAL, findings: [], ...own }]);
  return recommend(scenario, Object.fromEntries(results));
}

test('answers in time decide, and what the choice costs is told', () => {
  expect(choose({ quick: { successRate: 0.5, p99Ms: 1 }, sure: { amplification: 1.5 } })).toEqual({
    kind: 'clear',
    variants: ['sure'],
    headline: 'Choose "sure".',
    reasons: [
      'Compared with "quick", "sure" answers more calls in time (90.00% against 50.00%). But "quick" sends fewer requests per call (1.00 against 1.50) and has a lower p99 (1 ms against 100 ms).',
    ],
  });
});

test.for([
  [{ successRate: 0.895, p99Ms: 105, recoveryMs: 900 }, {}, 'tie', ['b', 'a']],
  [{ successRate: 0.88 }, {}, 'clear', ['b']],
  [{ successRate: 0.85, calls: 100 }, { calls: 100 }, 'tie', ['b', 'a']],
  [{ successRate: 0.995 }, { successRate: 0.999 }, 'clear', ['b']],
  [{ successRate: 0.895 }, { amplification: 2 }, 'clear', ['a']],
  [{ p99Ms: 50, amplification: 1.2 }, {}, 'trade-off', ['a', 'b']],
  [{ successRate: 0.95, recoveryMs: null }, {}, 'trade-off', ['a', 'b']],
] as const)('%j against %j is a %s', ([a, b, kind, variants]) => {
  expect(choose({ a, b })).toMatchObject({ kind, variants });
});

test('the best of a bad lot is called so', () => {
  const down = { recoveryMs: null, findings: [{}] as never };
  expect(choose({ a: { ...down, successRate: 0.2 }, b: { ...down, successRate: 0.1 } }).reasons.slice(1)).toEqual([
    'No variant does well: at best 20.00% of calls are answered in time.',
    'No variant has recovered when the run ends.',
    'First read the findings on the settings of "a".',
  ]);
});

test('a single variant is not called a choice, and equal settings tie', async () => {
  expect(choose({ a: {} }).headline).toBe('"a" is the only variant. Add another to compare it with.');
  const { recommendation } = await simulate(small({ variants: { a: {}, b: {} } }));
  expect(recommendation.headline).toBe('A tie: choose "a" or "b", whichever is simpler.');
});

test('the peaks are those of the busiest second, not the mean', async () => {
  const incidents = [{ fromMs: 2_000, toMs: 3_000, ratePerSecond: 2_000 }];
  const { variants } = await simulate(small({ incidents, dependency: { latencyMs: 100 }, variants: { a: {} } }));
  expect((variants.a?.peakSentPerSecond as number) / 2_000).toBeCloseTo(1, 1);
  expect((variants.a?.peakBacklog as number) / 200).toBeCloseTo(1, 0);
});
