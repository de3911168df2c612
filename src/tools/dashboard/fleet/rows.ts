import type { Snapshot } from '../../../commands/stats/snapshot.js';
import type { FleetSnapshot } from '../../../integrations/redis/stats/merge.js';
import type { ProcessRow } from '../fleet-view.js';
import { rounded } from '../history.js';
import type { Diagnosis } from './ailments.js';
import { namesOf } from './words.js';

export const MAX_ROWS = 50;

/** Only the counts, since adding up the histograms of every command in every process takes too long. */
function trafficOf({ commands }: Snapshot): Pick<ProcessRow, 'ratePerSecond' | 'errorRate'> {
  let [rate, errors, judged] = [0, 0, 0];
  for (const { inner, calls, ratePerSecond, errorRate, outcomes } of Object.values(commands)) {
    if (inner || calls === 0) continue;
    rate += ratePerSecond;
    const own = calls - outcomes.cancelled - outcomes.ignored;
    judged += own;
    errors += errorRate * own;
  }
  return { ratePerSecond: rounded(rate), errorRate: rounded(errors / Math.max(1, judged)) };
}

/** The ill first, then those whose settings differ. Ranks are coarse, so that rows do not keep changing places. */
export function processRows(
  { processes, roll }: FleetSnapshot,
  diagnoses: ReadonlyMap<string, readonly Diagnosis[]>,
  outliers: ReadonlyMap<string, Diagnosis>,
  dissenters: ReadonlyMap<string, readonly string[]>,
): ProcessRow[] {
  const differing = new Map<string, string[]>();
  for (const [command, ids] of dissenters)
    for (const id of ids) if (!differing.get(id)?.push(command)) differing.set(id, [command]);
  const refuses = (id: string): boolean => !!roll.members[id]?.refused.length;
  const rankOf = (id: string): number => {
    const worst = diagnoses.get(id)?.[0];
    if (worst) return (outliers.has(id) ? 10 : 2) + Math.floor(worst.severity);
    return differing.has(id) || refuses(id) ? 1 : 0;
  };
  return Object.entries(processes)
    .sort(([a], [b]) => rankOf(b) - rankOf(a))
    .slice(0, MAX_ROWS)
    .map(([id, snapshot]) => {
      const [found = [], commands] = [diagnoses.get(id), differing.get(id)];
      return {
        id,
        ...trafficOf(snapshot),
        ailment: outliers.get(id) ?? found[0],
        ill: found.length,
        differing: commands && namesOf(commands),
        refuses: refuses(id),
        old: !roll.members[id]?.profile,
      };
    });
}
