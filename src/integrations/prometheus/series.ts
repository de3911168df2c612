// Prometheus's names and rows. It loads no client, so that `register` can write the same without one.

import { countUpTo } from '../../commands/stats/histogram.js';
import type { Snapshot } from '../../commands/stats/snapshot.js';
import { DURATION_BOUNDS_MS, type FAMILIES, type Labels, labelsOf } from '../metric-families.js';

export const DEFAULT_PREFIX = 'seawall_';

export interface Row {
  readonly metricName: string;
  readonly labels: Labels;
  readonly value: number;
}

export const familyName = (prefix: string, { words, type }: (typeof FAMILIES)[number]): string =>
  `${prefix}${words.join('_')}${type === 'counter' ? '_total' : ''}`;

export const durationName = (prefix: string): string => `${prefix}call_duration_seconds`;

const BUCKETS = [...DURATION_BOUNDS_MS.map((ms) => ({ ms, le: String(ms / 1_000) })), { ms: Infinity, le: '+Inf' }];

export function durations(name: string, { commands }: Snapshot): Row[] {
  const rows: Row[] = [];
  const [bucket, sum, count] = [`${name}_bucket`, `${name}_sum`, `${name}_count`];
  for (const command of Object.values(commands)) {
    const labels = labelsOf(command);
    const { histogram } = command.totals;
    for (const { ms, le } of BUCKETS)
      rows.push({ metricName: bucket, labels: labelsOf(command, 'le', le), value: countUpTo(histogram, ms) });
    rows.push(
      { metricName: sum, labels, value: histogram.sumMs / 1_000 },
      { metricName: count, labels, value: histogram.count },
    );
  }
  return rows;
}
