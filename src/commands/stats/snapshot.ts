import type { CircuitState } from '../../policies/breaker/breaker.js';
import type { Override } from '../../settings/overrides.js';
import type { Unmatched } from '../../settings/sources.js';
import type { Alert } from '../alerts/alert.js';
import { type Activity, addActivities, type Counts } from './activity.js';
import type { TimelineEntry } from './timeline.js';
import type { Trouble } from './trouble.js';

/** `none` is a command without a breaker. Worst first. */
export const STATES = ['open', 'isolated', 'forced-open', 'half-open', 'forced-closed', 'closed', 'none'] as const;
/** The state of a command's circuit. It is `'none'` for a command without a breaker. */
export type CommandState = CircuitState | 'forced-open' | 'forced-closed' | 'none';

/** Whether ordinary calls are being turned away. A circuit that is waiting for its probe has not recovered yet. */
export const isOpen = (state: CommandState): boolean => STATES.indexOf(state) <= STATES.indexOf('half-open');

/** The statistics and the state of one command. */
export interface CommandSnapshot extends Activity, Trouble {
  readonly name: string;
  readonly group: string;
  /** Absent for a watched policy. */
  readonly pool?: string | undefined;
  /** Set for an endpoint of a `resilientFetch`. Its calls are attempts of another command, so its group leaves them out. */
  readonly inner?: true | undefined;
  readonly state: CommandState;
  /** Why calls are being held back, in words: one reason for each policy that tunes itself and does so. */
  readonly heldBack?: readonly string[] | undefined;
  readonly windowMs: number;
  /** Since the command was defined. */
  readonly totals: Counts;
}

/** The statistics of all the commands in one group. */
export interface GroupSnapshot extends Activity {
  readonly name: string;
  readonly commands: readonly string[];
}

/** The statistics of all the commands in one pool, with the pool's limits. */
export interface PoolSnapshot extends GroupSnapshot {
  /** Calls that may run at once: `maxConcurrent`, what an adaptive pool has found, or `threads`. */
  readonly limit: number;
  readonly maxQueue: number;
  readonly adaptive: boolean;
  /** Why an adaptive pool is holding calls back, in words, if it is. */
  readonly heldBack?: string | undefined;
  /** Whether the limit counts over all processes. */
  readonly shared: boolean;
}

/** Plain data: everything that a dashboard, an exporter or an alert needs to know. */
export interface Snapshot {
  /** Milliseconds since 1970. */
  readonly time: number;
  readonly commands: Readonly<Record<string, CommandSnapshot>>;
  readonly groups: Readonly<Record<string, GroupSnapshot>>;
  readonly pools: Readonly<Record<string, PoolSnapshot>>;
  /** The alerts that are firing. */
  readonly alerts: readonly Alert[];
  readonly overrides: readonly (Override & { readonly source: string })[];
  readonly unmatched: readonly Unmatched[];
  /** The last changes of state, alerts and operators' changes, oldest first. Release 0.1 publishes none. */
  readonly timeline?: readonly TimelineEntry[] | undefined;
}

/** Without a prototype, so that no name finds anything but its own entry. */
export function byName<T extends { readonly name: string }>(items: Iterable<T>): Record<string, T> {
  const table: Record<string, T> = Object.create(null);
  for (const item of items) table[item.name] = item;
  return table;
}

export function groupBy<T>(items: Iterable<T>, keyOf: (item: T) => string | undefined): Map<string, T[]> {
  const groups = new Map<string, T[]>();
  for (const item of items) {
    const key = keyOf(item);
    if (key !== undefined && !groups.get(key)?.push(item)) groups.set(key, [item]);
  }
  return groups;
}

export function groupsOf(commands: readonly CommandSnapshot[]): Record<string, GroupSnapshot> {
  const groups = groupBy(commands, ({ group }) => group);
  return byName(
    Array.from(groups, ([name, members]) => ({
      name,
      commands: members.map((each) => each.name),
      ...addActivities(members.filter(({ inner }) => !inner)),
    })),
  );
}
