// What the server tells its own page. Unlike `/api/snapshot`, this may change with any release.

import type { Alert } from '../../commands/alerts/alert.js';
import type { CommandDetails } from '../../commands/registry/report.js';
import type { Activity } from '../../commands/stats/activity.js';
import type { CommandState, PoolSnapshot, Snapshot } from '../../commands/stats/snapshot.js';
import type { FleetView } from './fleet-view.js';

/** How many seconds a sparkline shows. */
export const SPARK_POINTS = 60;

/** A refused request: the server throws it to answer so, and the page when it gets that answer. */
export class HttpError extends Error {
  readonly status: number;

  constructor(status: number, message: string) {
    super(message);
    this.status = status;
  }
}

export type Figures = Omit<Activity, 'histogram'>;

/** One reason why calls are being held back. */
export interface Hold {
  readonly why: string;
  /** In a fleet, how many processes give such a reason. Its figures are those of one of them. */
  readonly in?: readonly [some: number, of: number];
}

export interface CommandRow extends Pick<Activity, 'calls' | 'ratePerSecond' | 'errorRate' | 'fallbackRate'> {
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
}

export interface PoolRow
  extends Pick<PoolSnapshot, 'name' | 'limit' | 'adaptive' | 'shared' | 'running' | 'queued' | 'abandoned'> {
  readonly rejected: number;
  readonly hold: Hold | undefined;
}

export interface AlertRow extends Alert {
  /** Its condition no longer holds, and it is waiting out `forMs`. */
  readonly recovering: boolean;
}

/** One value for each time; `null` where there was nothing to measure. */
export type Series = Readonly<Record<'rate' | 'errorRate' | 'p50Ms' | 'p99Ms' | 'running', readonly (number | null)[]>>;
export type Spark = Pick<Series, 'rate' | 'errorRate'>;

export interface Overview extends Pick<Snapshot, 'time' | 'overrides' | 'unmatched'> {
  readonly alerts: readonly AlertRow[];
  readonly commands: readonly CommandRow[];
  readonly pools: readonly PoolRow[];
  /** Whether the server has a token at all. */
  readonly controls: boolean;
  /** The source whose overrides this dashboard can undo. */
  readonly ownSource: string;
  readonly fleet: FleetView | undefined;
  /** Set while the figures cannot be renewed. */
  readonly problem: string | undefined;
  /** In a client's first message: the last minute of each command. */
  readonly sparks?: readonly (readonly [name: string, series: Spark])[];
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
  readonly suggestion: Suggestion;
}
