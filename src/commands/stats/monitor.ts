import type { BreakEvent, PolicyEvent, ResetEvent } from '../../engine/events.js';
import { combine } from '../../engine/options.js';
import type { Member } from '../../engine/single-policy.js';
import { commandFields } from '../../settings/command-settings.js';
import type { Hub } from '../hub.js';
import type { Gauges } from './activity.js';
import { faultText } from './error-log.js';
import { HEDGES, Meter, RETRIES } from './meter.js';
import { type Recorded, Recorder, Verdict } from './recorder.js';
import type { CommandSnapshot, CommandState } from './snapshot.js';
import { CIRCUIT_NEWS } from './timeline.js';
import { TroubleLog } from './trouble-log.js';

/** One change of a command's circuit, such as from closed to open. */
export interface StateChange {
  /** Milliseconds since 1970. */
  readonly time: number;
  readonly state: CommandState;
  /** What made the circuit open. */
  readonly reason?: string | undefined;
  /** The error that did, or the silence, as text. */
  readonly fault?: string | undefined;
}

const MAX_CHANGES = 20;

/** The statistics and history of one command or watched policy. */
export class Monitor implements Recorded {
  readonly hub: Hub;
  readonly name: string;
  readonly group: string;
  readonly semaphore: Member | undefined;
  readonly drained: boolean;
  readonly meter = new Meter(commandFields.statsWindowMs.default);
  readonly recorder: Recorder;
  readonly verdict: Verdict;
  /** The latest last. */
  readonly changes: StateChange[] = [];
  #troubleLog: TroubleLog | undefined;

  constructor(hub: Hub, name: string, group: string, semaphore?: Member, drained = false) {
    this.drained = drained;
    this.hub = hub;
    this.name = name;
    this.group = group;
    this.semaphore = semaphore;
    this.recorder = new Recorder(this);
    this.verdict = new Verdict(this);
  }

  get troubleLog(): TroubleLog {
    this.#troubleLog ??= new TroubleLog(this.hub.clock, this.meter);
    return this.#troubleLog;
  }

  /** Listens to a policy of this command. */
  readonly hear = (event: PolicyEvent): void => {
    const { clock, events, timeline } = this.hub;
    if (event.type === 'retry') this.meter.add(clock.now(), RETRIES);
    else if (event.type === 'hedge') this.meter.add(clock.now(), HEDGES);
    else if (event.type === 'halfOpen') this.changed('half-open');
    else if (event.type === 'reset' || event.type === 'break') this.#turned(event);
    else if (event.type === 'hold' || event.type === 'release') timeline.hear({ command: this.name }, event);
    if (events.wants(event.type)) events.emit(combine(event, { command: this.name, group: this.group }));
  };

  changed(state: CommandState, reason?: string, fault?: string): void {
    if (this.changes.push({ time: this.hub.clock.wallTime(), state, reason, fault }) > MAX_CHANGES)
      this.changes.shift();
  }

  snapshot(state: CommandState, gauges: Gauges, heldBack: readonly string[], pool?: string): CommandSnapshot {
    const { name, group, meter } = this;
    return {
      name,
      group,
      pool,
      state,
      ...(heldBack.length > 0 && { heldBack }),
      windowMs: meter.windowMs,
      ...meter.activity(this.hub.clock.now(), gauges),
      ...this.#troubleLog?.trouble,
      totals: meter.totals,
    };
  }

  #turned(event: BreakEvent | ResetEvent): void {
    const entry = { kind: 'state', target: { command: this.name } } as const;
    if (event.type === 'reset') {
      this.changed('closed');
      this.hub.timeline.add({ ...entry, text: CIRCUIT_NEWS.closed, tone: 'good' });
    } else {
      const { reason, outcome, why } = event;
      const fault = outcome ? faultText(outcome) : why;
      this.changed(reason === 'isolated' ? 'isolated' : 'open', reason, fault);
      this.hub.timeline.add({ ...entry, text: CIRCUIT_NEWS[reason], detail: fault, tone: 'bad' });
    }
  }
}
