import type { Alert } from '../../../commands/alerts/alert.js';
import { ERRORS, sum } from '../../../commands/stats/activity.js';
import type { CommandSnapshot, Snapshot } from '../../../commands/stats/snapshot.js';
import { mainError } from '../../../commands/stats/trouble.js';
import type { Ailment } from '../fleet-view.js';

const ILL_ERROR_RATE = 0.1;
const WELL_ERROR_RATE = 0.02;
/** Fewer say nothing of a process. */
const MIN_ERRORS = 3;
const MIN_TIMED_CALLS = 10;
/** A process is slow if its median is this many times the fleet's, and longer by enough to matter. */
const SLOW_FACTOR = 5;
const SLOW_BY_MS = 50;

export interface Diagnosis extends Ailment {
  /** Higher is worse. */
  readonly severity: number;
}

function symptomOf(own: CommandSnapshot, whole: CommandSnapshot, alert: Alert | undefined): [number, string] | false {
  const { state, errorRate, outcomes, latency, histogram } = own;
  // Somebody has chosen that these refuse their calls.
  if (state === 'forced-open' || state === 'isolated') return false;
  if (state === 'open' || state === 'half-open') return [4, 'circuit open'];
  if (errorRate >= ILL_ERROR_RATE && sum(ERRORS, (name) => outcomes[name]) >= MIN_ERRORS)
    return [2 + errorRate, `${Math.round(100 * errorRate)}% errors`];
  const usualMs = whole.latency.p50Ms;
  if (histogram.count >= MIN_TIMED_CALLS && latency.p50Ms >= Math.max(SLOW_FACTOR * usualMs, usualMs + SLOW_BY_MS))
    return [1, `slow, with a p50 of ${Math.round(latency.p50Ms)} ms against the fleet’s ${Math.round(usualMs)} ms`];
  return !!alert && [0, `alert ${alert.alert}`];
}

/** Why a command is ill in one process, if it is. `whole` is that command over the fleet. */
export function diagnose(
  own: CommandSnapshot,
  whole: CommandSnapshot,
  alert: Alert | undefined,
): Diagnosis | undefined {
  const symptom = symptomOf(own, whole, alert);
  if (!symptom) return undefined;
  return { command: own.name, severity: symptom[0], what: symptom[1], error: mainError(own)?.message };
}

/** The ill commands of a process, the worst first. */
export function diagnoseAll({ commands, alerts }: Snapshot, fleet: Snapshot): Diagnosis[] {
  const alertOf = new Map(alerts.map((alert) => [alert.command, alert]));
  const found: Diagnosis[] = [];
  for (const own of Object.values(commands)) {
    const diagnosis = diagnose(own, fleet.commands[own.name] ?? own, alertOf.get(own.name));
    if (diagnosis) found.push(diagnosis);
  }
  return found.sort((a, b) => b.severity - a.severity);
}

/**
 * For each process, its worst command among those that are well in at least as many processes as they are ill in.
 * What is ill everywhere is the dependency's trouble, and the alerts tell of that.
 */
export function outliers(
  diagnoses: ReadonlyMap<string, readonly Diagnosis[]>,
  processes: Readonly<Record<string, Snapshot>>,
): Map<string, Diagnosis> {
  const illIn = new Map<string, Set<string>>();
  for (const [id, found] of diagnoses)
    for (const { command } of found) illIn.set(command, (illIn.get(command) ?? new Set<string>()).add(id));
  const all = Object.entries(processes);
  const peculiar = new Set<string>();
  for (const [command, ill] of illIn) {
    const isWell = ([id, { commands }]: [string, Snapshot]): boolean => {
      const own = commands[command];
      return !!own && own.outcomes.success > 0 && own.errorRate < WELL_ERROR_RATE && !ill.has(id);
    };
    if (2 * ill.size <= all.length && all.filter(isWell).length >= ill.size) peculiar.add(command);
  }
  const worst = new Map<string, Diagnosis>();
  for (const [id, found] of diagnoses) {
    const diagnosis = found.find(({ command }) => peculiar.has(command));
    if (diagnosis) worst.set(id, diagnosis);
  }
  return worst;
}
