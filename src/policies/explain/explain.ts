import { asPolicy } from '../../engine/base-policy.js';
import { flatten, type Member, traitsOf } from '../../engine/single-policy.js';
import { duration } from '../../engine/words.js';
import { type Finding, findMistakes } from './findings.js';
import { type Step, worstAmplification, worstAttempts, worstLatencyMs } from './worst-case.js';

/** What `explain` returns: the policies in order, their worst case, and the mistakes in their settings. */
export interface Explanation {
  readonly name: string;
  /** Outermost first. */
  readonly policies: readonly { readonly kind: string; readonly name: string; readonly summary: string }[];
  /** The longest that a caller can wait before an answer or a fallback; `Infinity` if nothing bounds it. */
  readonly worstLatencyMs: number;
  /** The most requests that one call can send. */
  readonly worstAttempts: number;
  /** The most requests per call over heavy traffic, where a budget holds them back. */
  readonly worstAmplification: number;
  readonly findings: readonly Finding[];
  /** All of it as text. */
  toString(): string;
}

/** What `explain` reads of a policy or a command. */
export interface Explainable {
  readonly name: string;
  readonly members: readonly Member[];
  /** Mistakes that do not show in the policies, such as a setting that has no effect. */
  readonly findings?: readonly Finding[];
}

const requests = (count: number): string => (count === Infinity ? 'no limit' : String(Math.round(count * 100) / 100));

function render(explanation: Explanation): string {
  const { name, policies, worstAttempts, worstAmplification, findings } = explanation;
  const width = Math.max(0, ...policies.map(({ kind }) => kind.length));
  const sustained =
    worstAmplification < worstAttempts ? `, ${requests(worstAmplification)} per call under heavy traffic` : '';
  return [
    name,
    ...policies.map(({ kind, summary }, index) => `  ${index + 1}. ${kind.padEnd(width)}  ${summary}`.trimEnd()),
    `  Worst-case latency: ${duration(explanation.worstLatencyMs)}`,
    `  Worst-case requests: ${requests(worstAttempts)} for one call${sustained}`,
    ...findings.map(({ problem, cure }) => `  ! ${problem}\n    ${cure}`),
  ].join('\n');
}

/**
 * Says what a policy or a command will do in the worst case with its current settings, and what is wrong with those
 * settings.
 * @example
 * console.log(String(explain(wrap(timeout({ ms: 1_000 }), retry(), circuitBreaker()))));
 */
export function explain(subject: { readonly name: string }): Explanation {
  const { name, members, findings = [] }: Explainable = asPolicy('explain', 'the argument', subject);
  const steps = flatten(members)
    .map((member) => ({ ...traitsOf(member), kind: member.kind, name: member.name }))
    .filter((step): step is Step => !!step.summary);
  return {
    name,
    policies: steps.map(({ kind, name, summary }) => ({ kind, name, summary })),
    worstLatencyMs: worstLatencyMs(steps),
    worstAttempts: worstAttempts(steps),
    worstAmplification: worstAmplification(steps),
    findings: [...findings, ...findMistakes(steps)],
    toString() {
      return render(this);
    },
  };
}
