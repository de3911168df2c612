import { duration, roughly } from '../../engine/words.js';
import { canRecover, type VariantResult } from './results.js';
import type { Scenario } from './types.js';

/** Which variant to choose, and why. */
export interface Recommendation {
  /** `clear`: one is best. `tie`: several are equally good. `trade-off`: each of several is better at something. */
  readonly kind: 'clear' | 'tie' | 'trade-off';
  /** Their names. */
  readonly variants: readonly string[];
  readonly headline: string;
  /** Sentences: what speaks for the choice, and what it costs. */
  readonly reasons: readonly string[];
}

type Entrant = VariantResult & { readonly name: string };

interface Measure {
  /** Lower is better. */
  readonly of: (variant: Entrant) => number;
  /** The largest difference from the better of two variants that says nothing. */
  readonly slack: (better: Entrant, worse: Entrant) => number;
  readonly advantage: string;
  readonly show: (variant: Entrant) => string;
}

const variance = ({ successRate, calls }: Entrant): number => (successRate * (1 - successRate)) / Math.max(1, calls);

const IN_TIME: Measure = {
  of: ({ successRate }) => -successRate,
  // Calls fail in bursts, so two seeds differ by more than the two standard errors of independent calls.
  slack: (better, worse) =>
    Math.max(
      2 * Math.sqrt(variance(better) + variance(worse)),
      Math.min(0.01, better.successRate / 10, (1 - better.successRate) / 10),
    ),
  advantage: 'answers more calls in time',
  show: ({ successRate }) => `${(100 * successRate).toFixed(2)}%`,
};

const RECOVERY: Measure = {
  of: ({ recoveryMs }) => recoveryMs ?? Infinity,
  slack: ({ recoveryMs }) => Math.max(1_000, (recoveryMs ?? 0) / 4),
  advantage: 'recovers sooner',
  show: ({ recoveryMs }) => (recoveryMs === null ? 'never' : duration(recoveryMs)),
};

const COSTS: readonly Measure[] = [
  {
    of: ({ amplification }) => amplification,
    slack: ({ amplification }) => Math.max(0.02, amplification / 20),
    advantage: 'sends fewer requests per call',
    show: ({ amplification }) => amplification.toFixed(2),
  },
  {
    of: ({ peakSentPerSecond }) => peakSentPerSecond,
    slack: ({ peakSentPerSecond }) => Math.max(2 * Math.sqrt(peakSentPerSecond), peakSentPerSecond / 5),
    advantage: 'has a lower peak load',
    show: ({ peakSentPerSecond }) => `${peakSentPerSecond.toLocaleString('en')}/s`,
  },
  {
    of: ({ p99Ms }) => p99Ms,
    // Each percentile is within 5%.
    slack: ({ p99Ms }) => Math.max(1, p99Ms / 8),
    advantage: 'has a lower p99',
    show: ({ p99Ms }) => roughly(p99Ms),
  },
];

const beats = (one: Entrant, other: Entrant, { of, slack }: Measure): boolean =>
  of(other) - of(one) > slack(one, other);

const quoted = ({ name }: Entrant): string => `"${name}"`;

const listed = (parts: readonly string[], word = 'and'): string =>
  parts.length > 1 ? `${parts.slice(0, -1).join(', ')} ${word} ${parts.at(-1)}` : parts.join('');

/** Such as `recovers sooner (1 s against 9 s) and has a lower p99 (…)`, or nothing. */
const edge = (one: Entrant, other: Entrant, measures: readonly Measure[]): string =>
  listed(
    measures
      .filter((measure) => beats(one, other, measure))
      .map(({ advantage, show }) => `${advantage} (${show(one)} against ${show(other)})`),
  );

function comparison(one: Entrant, other: Entrant, measures: readonly Measure[]): string {
  const [pro, contra] = [edge(one, other, measures), edge(other, one, measures)];
  const level = !beats(one, other, IN_TIME) && !beats(other, one, IN_TIME);
  const shares = `${IN_TIME.show(one)} and ${IN_TIME.show(other)}`;
  return [
    level && `${quoted(one)} and ${quoted(other)} answer about as many calls in time (${shares}).`,
    pro && `${level ? '' : `Compared with ${quoted(other)}, `}${quoted(one)} ${pro}.`,
    contra && `${pro ? 'But ' : ''}${quoted(other)} ${contra}.`,
    !pro && !contra && 'Nothing else tells them apart.',
  ]
    .filter(Boolean)
    .join(' ');
}

/** Those that answer the most calls in time, less any that another beats at something and loses to at nothing. */
function finalists(ranking: readonly Entrant[], measures: readonly Measure[]): Entrant[] {
  const leaders = ranking.filter((each) => !beats(ranking[0] as Entrant, each, IN_TIME));
  // A variant that stays down would lose its lead in a longer run.
  const recovers = (each: Entrant): boolean => measures.includes(RECOVERY) && each.recoveryMs !== null;
  const field = leaders.some(recovers)
    ? leaders.filter(recovers)
    : [...leaders, ...ranking.filter(recovers).slice(0, 1)];
  const outdoes = (one: Entrant, other: Entrant): boolean =>
    !!edge(one, other, measures) && !edge(other, one, measures);
  const left = field.filter((each) => !field.some((other) => outdoes(other, each)));
  // With slack, three can outdo each other in a ring.
  return left.length > 0 ? left : field;
}

function warnings(chosen: readonly Entrant[], ranking: readonly Entrant[], scenario: Scenario): string[] {
  const best = ranking[0] as Entrant;
  const flawed = chosen.filter(({ findings }) => findings.length > 0);
  const down = canRecover(scenario) && ranking.every(({ recoveryMs }) => recoveryMs === null);
  return [
    best.successRate < 0.5 && `No variant does well: at best ${IN_TIME.show(best)} of calls are answered in time.`,
    down && 'No variant has recovered when the run ends.',
    flawed.length > 0 && `First read the findings on the settings of ${listed(flawed.map(quoted))}.`,
  ].filter((sentence): sentence is string => !!sentence);
}

/** Answers in time decide. Where they are too close to call, recovery, load and latency do, unless they disagree. */
export function recommend(scenario: Scenario, results: Readonly<Record<string, VariantResult>>): Recommendation {
  const measures = [IN_TIME, ...(canRecover(scenario) ? [RECOVERY] : []), ...COSTS];
  const ranking = Object.entries(results)
    .map(([name, result]) => ({ ...result, name }))
    .sort((a, b) => b.successRate - a.successRate);
  const chosen = finalists(ranking, measures);
  const [first, ...equals] = chosen as [Entrant, ...Entrant[]];
  const differ = chosen.some((one) => chosen.some((other) => edge(one, other, measures)));
  const kind = equals.length === 0 ? 'clear' : differ ? 'trade-off' : 'tie';
  const names = listed(chosen.map(quoted), 'or');
  const headline = {
    clear: ranking.length > 1 ? `Choose ${names}.` : `${names} is the only variant. Add another to compare it with.`,
    tie: `A tie: choose ${names}, whichever is simpler.`,
    'trade-off': `A trade-off: choose ${names}, by what matters more to you.`,
  }[kind];
  // The runner-up, and the next that is better at anything.
  const [runnerUp, ...rest] = ranking.filter((each) => !chosen.includes(each));
  const rivals = [...equals, runnerUp ?? [], rest.find((each) => edge(each, first, measures)) ?? []].flat();
  const reasons = [
    ...rivals.map((rival) => comparison(first, rival, measures)),
    ...warnings(chosen, ranking, scenario),
  ];
  return { kind, variants: chosen.map(({ name }) => name), headline, reasons };
}
