import { type AlertRule, alertFields } from '../../settings/alert-rules.js';
import type { Activity } from '../stats/activity.js';
import { isOpen, type Snapshot } from '../stats/snapshot.js';
import { fallbackError, lastCause, mainError, mergeTrouble } from '../stats/trouble.js';
import type { Alert, Breach } from './alert.js';

export type Statistics = Pick<Snapshot, 'commands' | 'groups' | 'pools'>;

function measure(
  { when, minimumCalls = alertFields.minimumCalls.default }: AlertRule,
  activity: Activity,
  names: readonly string[],
  { commands, pools }: Statistics,
): number {
  switch (when) {
    case 'circuitOpen':
      return names.filter((name) => isOpen(commands[name]?.state ?? 'none')).length;
    case 'poolSaturation':
      return names.reduce((worst, name) => {
        const pool = pools[commands[name]?.pool ?? ''];
        // Waiting calls count, so that a full pool with a queue is above any share.
        return Math.max(worst, pool ? (pool.running + pool.queued) / pool.limit : 0);
      }, 0);
    case 'p99':
      return activity.histogram.count >= minimumCalls ? activity.latency.p99Ms : 0;
    default:
      return activity.calls >= minimumCalls ? activity[when] : 0;
  }
}

export function breachesOf(rule: AlertRule, statistics: Statistics): Breach[] {
  const { commands, groups } = statistics;
  const breach = (
    subject: Omit<Breach, 'value'>,
    activity: Activity | undefined,
    names: readonly string[],
  ): Breach[] => {
    const value = activity ? measure(rule, activity, names, statistics) : 0;
    const limit = rule.above ?? 0;
    // A share cannot be above 1, so that threshold means "all".
    return value > limit || (value === 1 && limit === 1 && rule.when !== 'p99') ? [{ ...subject, value }] : [];
  };
  if (rule.group !== undefined)
    return breach({ group: rule.group }, groups[rule.group], groups[rule.group]?.commands ?? []);
  const names = rule.command === undefined ? Object.keys(commands) : [rule.command];
  return names.flatMap((command) => breach({ command }, commands[command], [command]));
}

/** Why the subject of a breach is in trouble, and what its callers get. */
export function diagnosisOf(
  { command, group = '' }: Breach,
  { commands, groups }: Statistics,
): Pick<Alert, 'error' | 'fallbackError' | 'userErrorRate'> {
  const names = command === undefined ? (groups[group]?.commands ?? []) : [command];
  const members = names.flatMap((name) => commands[name] ?? []);
  const trouble = mergeTrouble(members);
  // An open circuit may have had no call for a while.
  const error = (members.some(({ state }) => state === 'open' || state === 'half-open') ? lastCause : mainError)(
    trouble,
  );
  const ofFallback = fallbackError(trouble);
  const { userErrorRate = 0, rescueRate = 0 } = (command === undefined ? groups[group] : members[0]) ?? {};
  // Another endpoint may answer for one that fails.
  const told = userErrorRate + rescueRate > 0 && !members.every(({ inner }) => inner);
  return {
    ...(error && { error: error.message }),
    ...(ofFallback && { fallbackError: ofFallback.message }),
    ...(told && { userErrorRate }),
  };
}
