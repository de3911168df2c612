// What the server tells its own page. Unlike `/api/snapshot`, this may change with any release.

import type { Alert } from '../../commands/alerts/alert.js';
import type { CommandDetails } from '../../commands/registry/report.js';
import type { Activity, Shares } from '../../commands/stats/activity.js';
import type { CommandSnapshot, CommandState, PoolSnapshot, Snapshot } from '../../commands/stats/snapshot.js';
import type { CommandFleet, FleetView } from './fleet-view.js';

/** A sparkline is text, with a character for each second: `zero` plus a height up to `height`, or `gap`. */
export const SPARK = { seconds: 60, height: 26, zero: '@', gap: ' ' } as const;

/** A refused request: the server throws it to answer so, and the page when it gets that answer. */
export class HttpError extends Error {
  readonly status: number;

  constructor(status: number, message: string) {
    super(message);
    this.status = status;
  }
}

export type Figures = Omit<CommandSnapshot, 'histogram' | 'totals'>;

/** One reason why calls are being held back. */
export interface Hold {
  readonly why: string;
  /** In a fleet, how many processes give such a reason. Its figures are those of one of them. */
  readonly in?: readonly [some: number, of: number];
}

/** The errors behind a command's error rate. */
export interface TroubleRow {
  /** When the present run of errors began. Unset if it has ended. */
  readonly since: number | undefined;
  /** Since when some of them reach users. */
  readonly usersSince: number | undefined;
  readonly error: string | undefined;
  readonly fallbackError: string | undefined;
  /** The same for commands whose errors differ only by ids or numbers. */
  readonly kind: string;
  /** In a fleet, how many processes have such a run, if not all. */
  readonly in: readonly [some: number, of: number] | undefined;
}

export interface CommandRow extends Pick<Activity, 'calls' | 'ratePerSecond'>, Omit<Shares, 'fallbackRate'> {
  readonly name: string;
  readonly group: string;
  readonly pool: string | undefined;
  /** Its calls are attempts of another command, and so are left out of sums. */
  readonly inner: true | undefined;
  readonly state: CommandState;
  /** In a fleet, how many processes have that state, if not all. */
  readonly stateIn: readonly [some: number, of: number] | undefined;
  /** Its own reasons, without its pool's. */
  readonly holds?: readonly Hold[];
  readonly heldByPool?: true;
  /** Only those above 0. */
  readonly outcomes: Partial<Activity['outcomes']>;
  /** Unset if no call ran. */
  readonly p50Ms: number | undefined;
  readonly p99Ms: number | undefined;
  readonly trouble: TroubleRow | undefined;
  readonly spark: Spark;
}

export interface PoolRow
  extends Pick<PoolSnapshot, 'name' | 'limit' | 'adaptive' | 'shared' | 'running' | 'queued' | 'abandoned'> {
  readonly rejected: number;
  readonly hold: Hold | undefined;
}

/** Its errors are those of its commands' rows. */
export interface AlertRow extends Omit<Alert, 'error' | 'fallbackError' | 'userErrorRate'> {
  /** Its condition no longer holds, and it is waiting out `forMs`. */
  readonly recovering: boolean;
}

/** One value for each time; `null` where there was nothing to measure. */
export type Series = Readonly<Record<'rate' | 'errorRate' | 'p50Ms' | 'p99Ms' | 'running', readonly (number | null)[]>>;
/** The last minute's calls, and the errors among them if there were any. */
export type Spark = readonly [calls: string, errors?: string];

export interface Overview extends Pick<Snapshot, 'time' | 'overrides' | 'unmatched' | 'timeline'> {
  readonly alerts: readonly AlertRow[];
  readonly commands: readonly CommandRow[];
  readonly pools: readonly PoolRow[];
  /** Whether the server has a token at all. */
  readonly controls: boolean;
  /** The source whose overrides this dashboard can undo. */
  readonly ownSource: string;
  /** Of the overrides on show. A change is sent with it. */
  readonly revision: number;
  /** They know nothing of revisions before this one, as after a restart. */
  readonly firstRevision: number;
  readonly fleet: FleetView | undefined;
  /** Set while the figures cannot be renewed. */
  readonly problem: string | undefined;
}

export interface Suggestion {
  readonly timeoutMs?: number;
  readonly poolSize?: number;
  /** How they were worked out, or why they were not. */
  readonly basis: string;
}

export interface CommandView {
  readonly figures: Figures;
  readonly windowMs: number;
  readonly times: readonly number[];
  readonly series: Series;
  readonly details: CommandDetails | undefined;
  /** Set when all processes of a fleet are shown. */
  readonly fleet?: CommandFleet;
  readonly suggestion: Suggestion;
}
