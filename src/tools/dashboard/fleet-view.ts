import { addActivities } from '../../commands/stats/activity.js';
import { isOpen, type Snapshot } from '../../commands/stats/snapshot.js';
import { rounded } from './history.js';
import type { Reading } from './source.js';

export interface ProcessRow {
  readonly id: string;
  readonly ratePerSecond: number;
  readonly errorRate: number;
  readonly open: number;
}

export interface FleetView {
  readonly processes: readonly ProcessRow[];
  readonly revision: number;
  readonly refused: readonly string[];
}

function processRow([id, { commands }]: [string, Snapshot]): ProcessRow {
  const all = Object.values(commands);
  const { ratePerSecond, errorRate } = addActivities(all.filter(({ inner }) => !inner));
  return {
    id,
    ratePerSecond: rounded(ratePerSecond),
    errorRate: rounded(errorRate),
    open: all.filter(({ state }) => isOpen(state)).length,
  };
}

export function fleetViewOf(reading: Reading | undefined): FleetView | undefined {
  if (!reading?.processes) return undefined;
  const { processes, revision = 0, refused = [] } = reading;
  return { processes: Object.entries(processes).map(processRow), revision, refused };
}
