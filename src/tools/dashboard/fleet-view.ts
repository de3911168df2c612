// What the page is told of a fleet. `fleet/` works it out, and every list but `ids` has a limit.

import type { CommandState } from '../../commands/stats/snapshot.js';

/** Why a command is ill in one process. */
export interface Ailment {
  readonly command: string;
  /** Such as "circuit open". */
  readonly what: string;
  /** Its main error. */
  readonly error: string | undefined;
}

/** The first few of some names, and how many there are. */
export interface Names {
  readonly first: readonly string[];
  readonly count: number;
}

export interface ProcessRow {
  readonly id: string;
  readonly ratePerSecond: number;
  readonly errorRate: number;
  /** The worst, if any command is ill. */
  readonly ailment: Ailment | undefined;
  /** How many commands are ill. */
  readonly ill: number;
  /** The commands whose settings are not those of most processes. */
  readonly differing: Names | undefined;
  /** Whether it could not apply some stored setting. */
  readonly refuses: boolean;
  /** Whether it runs release 0.1, which publishes less. */
  readonly old: boolean;
}

export interface FleetNotice {
  readonly key: string;
  readonly label: string;
  /** `muted` is news that needs nobody to act. */
  readonly tone: 'bad' | 'warn' | 'muted';
  readonly text: string;
  /** When it happened. */
  readonly time?: number | undefined;
  /** The command whose page says more. */
  readonly command?: string | undefined;
}

export interface FleetView {
  /** Of all processes, in order. */
  readonly ids: readonly string[];
  /** The worst first. */
  readonly processes: readonly ProcessRow[];
  /** How many processes are ill. */
  readonly ill: number;
  readonly notices: readonly FleetNotice[];
  readonly refused: readonly string[];
}

/** One command in one process. */
export interface CommandProcess {
  readonly id: string;
  readonly state: CommandState;
  readonly ratePerSecond: number;
  readonly errorRate: number;
  readonly p99Ms: number | undefined;
  readonly ailment: Ailment | undefined;
  /** When its faults began. */
  readonly since: number | undefined;
  readonly heldBack: string | undefined;
  readonly differs: boolean;
}

export interface Difference {
  readonly path: string;
  /** Unset where there is no such setting. */
  readonly value: unknown;
  readonly usual: unknown;
  /** The layer and the source of `value`. */
  readonly from: string | undefined;
}

/** Processes that share settings which are not the most common. */
export interface Variant {
  readonly processes: Names;
  readonly differences: readonly Difference[];
  readonly moreDifferences: number;
}

/** One command over all processes that have it. */
export interface CommandFleet {
  readonly count: number;
  readonly ill: number;
  /** The worst first. */
  readonly processes: readonly CommandProcess[];
  /** Those with the most common settings. None until the processes have published them. */
  readonly usual: Names;
  readonly variants: readonly Variant[];
  readonly moreVariants: number;
}
