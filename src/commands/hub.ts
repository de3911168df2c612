import type { Call } from '../engine/call.js';
import type { Layer } from '../engine/layer.js';
import { warn } from '../engine/listeners.js';
import type { Clock } from '../engine/runtime/clock.js';
import { List } from '../engine/runtime/list.js';
import type { Member } from '../engine/single-policy.js';
import type { CacheStore } from '../policies/cache/store-shelf.js';
import type { PartName } from '../settings/parts.js';
import { RegistryEvents } from './events.js';
import { Timeline } from './stats/timeline.js';

/** A policy whose settings a command replaces in place. */
export interface Part extends Member {
  replace(options: never): void;
}

/** Makes the policies for settings that say `shared: true`. */
export interface SharedParts extends Partial<Record<PartName, (options: never) => Part>> {
  bulkhead(options: never): Part;
  cacheStore(options: { readonly name: string }): CacheStore;
}

/** Layers around each call and each attempt of a command. */
export type Tracer = (command: { readonly name: string; readonly group: string }) => {
  readonly call: Member;
  readonly attempt: Member;
};

/** What the commands and pools of one registry have in common. */
export class Hub {
  readonly clock: Clock;
  readonly events: RegistryEvents;
  readonly timeline: Timeline;
  /** The calls that have not ended for their callers. */
  readonly calls = new List<Call>();
  /** Set once a shutdown has begun. It makes the layer that then stands before a command. */
  closing: ((name: string) => Layer) | undefined;
  /** What a shutdown must stop once the calls have ended. */
  readonly closers = new Set<() => unknown>();

  // What other entry points plug in. After a change, `rewire` must be called.
  chaosAllowed = false;
  /** Each gives the members that it has now, which live settings may change. */
  readonly shedders = new Set<() => readonly Member[]>();
  fleet: SharedParts | undefined;
  tracer: Tracer | undefined;
  readonly rewire: () => void;

  constructor(clock: Clock, rewire: () => void) {
    this.clock = clock;
    this.rewire = rewire;
    this.events = new RegistryEvents(rewire);
    this.timeline = new Timeline(clock);
  }

  get closed(): boolean {
    return !!this.closing;
  }

  /** For a refusal that has no caller to throw to. It must not go unseen. */
  reportConfigError(source: string, error: Error): void {
    this.timeline.add({
      kind: 'config',
      text: `Settings from ${source} were refused`,
      detail: error.message,
      tone: 'bad',
    });
    if (this.events.wants('configError')) this.events.emit({ type: 'configError', source, error });
    else warn(`Settings were refused: ${error.message}`, error);
  }
}
