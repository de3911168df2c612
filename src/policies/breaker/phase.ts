import type { Call } from '../../engine/call.js';
import { type Subject, subjectOf } from '../../engine/errand.js';
import type { Sighting, Vigil } from './vigil.js';

/** The state of a circuit. A closed circuit lets calls through, and an open one refuses them. */
export type CircuitState = 'closed' | 'open' | 'half-open' | 'isolated';

/** One stay in a state. Under thresholds, a call counts only in the phase that admitted it. */
export interface Phase {
  readonly state: CircuitState;
  /** In a half-open phase: the probes that block the next, and the number that have succeeded. */
  readonly probes: Set<Pass>;
  passed: number;
}

/** An admitted call. */
export class Pass implements Sighting {
  phase: Phase;
  /** When it went to the dependency. `Infinity` where nothing needs it. */
  startedAt: number;
  /** Set if the breaker tunes itself. */
  readonly vigil: Vigil | undefined;
  number = 0;
  term = 0;
  /** Unset once it has ended, so that a vigil keeps nothing of it alive. */
  call: Call | undefined;
  /** Who made it and what for, if an ending may still come after the call. */
  declare kept?: Subject | undefined;
  /** Let in by a circuit that was not closed. */
  declare probe?: true;
  declare firstItemAt?: number;
  /** Already counted as a success, though its end was still to come. */
  declare passed?: true;
  /** Set once it has joined a queue further in. */
  declare wait?: Wait;

  constructor(phase: Phase, startedAt: number, vigil?: Vigil, call?: Call) {
    this.phase = phase;
    this.startedAt = startedAt;
    this.vigil = vigil;
    this.call = call;
  }

  get subject(): Subject | undefined {
    return this.call ? subjectOf(this.call) : this.kept;
  }
}

export interface Wait {
  /** Among those to turn away if the circuit opens. */
  readonly place: { cancel(): void };
  readonly since: number;
  /** How often the work had been started by then. */
  readonly attempts: number;
  /** How many successes the breaker had seen when the wait ended. */
  successes: number;
}

const NO_PROBES: Set<Pass> = /* @__PURE__ */ new Set();

export const phaseOf = (state: CircuitState): Phase => ({
  state,
  probes: state === 'half-open' ? new Set() : NO_PROBES,
  passed: 0,
});
