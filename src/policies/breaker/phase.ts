export type CircuitState = 'closed' | 'open' | 'half-open' | 'isolated';

/** One stay in a state. A call counts only in the phase that admitted it. */
export interface Phase {
  readonly state: CircuitState;
  /** In a half-open phase: the probes that block the next, and the number that have succeeded. */
  readonly probes: Set<Pass>;
  passed: number;
  /** In a closed phase, the one pass of all calls that need no time of their own. */
  untimed?: Pass;
}

/** An admitted call. */
export interface Pass {
  readonly phase: Phase;
  /** `Infinity` where nothing needs it, which saves reading the clock. */
  readonly startedAt: number;
  firstItemAt?: number;
  /** Already counted as a good probe. */
  passed?: true;
}

export const phaseOf = (state: CircuitState): Phase => ({ state, probes: new Set(), passed: 0 });
