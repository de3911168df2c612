import type { Layer } from '../engine/layer.js';
import { combine } from '../engine/options.js';
import type { Member } from '../engine/single-policy.js';
import { AdaptiveLimit } from '../policies/adaptive/adaptive-limit.js';
import type { Bulkhead } from '../policies/bulkhead/bulkhead.js';
import type { QueuedCall } from '../policies/bulkhead/queued-call.js';
import { Slots } from '../policies/bulkhead/slots.js';
import { type Node, plainValue } from '../settings/layers.js';
import type { EffectivePool } from '../settings/pool-settings.js';
import { newSection, type Section } from '../settings/section.js';
import { FixedPool } from './fixed-pool.js';
import type { Hub } from './hub.js';
import { type Maker, Parts } from './parts.js';
import { addActivities, addGauges } from './stats/activity.js';
import type { CommandSnapshot, PoolSnapshot } from './stats/snapshot.js';

/** The other half is left for the work, so that a local backlog ends in refusals and not in timeouts. */
const queueTimeoutMs = (remainingMs: number): number => remainingMs / 2;

/** The threads behind a pool, which `seawall/workers` provides. */
export interface Threads {
  /** The pool's settings may have changed. */
  refresh(): void;
  close(): Promise<void>;
}

/** The capacity that some commands share. Work in threads is counted apart from work on the event loop. */
export class Pool {
  readonly name: string;
  /** What the definitions of its commands say about it, by command. */
  claims: Map<string, Section> | undefined;
  /** All of the claims together. */
  code: Section = newSection();
  settings!: EffectivePool;
  threads: Threads | undefined;
  /** How many commands use it: on the event loop, and in threads. */
  readonly users = { loop: 0, threads: 0 };
  readonly #hub: Hub;
  readonly #parts: Parts;
  /** They outlive a change between a fixed and an adaptive limit, so that running and waiting calls stay counted. */
  readonly #slots: Slots<QueuedCall>;
  readonly #fixed: Maker = (options) => new FixedPool(options, this.#slots);
  readonly #adaptive: Maker = (options) => new AdaptiveLimit(options, this.#slots);

  constructor(hub: Hub, name: string) {
    this.name = name;
    this.#hub = hub;
    this.#slots = new Slots(hub.clock);
    this.#parts = new Parts({ name, clock: hub.clock }, (event) => {
      hub.timeline.hear({ pool: name }, event);
      if (hub.events.wants(event.type)) hub.events.emit(combine(event, { pool: name }));
    });
  }

  apply(tree?: Node): void {
    if (tree) this.settings = plainValue(tree) as EffectivePool;
    const { maxConcurrent, maxQueue, threads, shared } = this.settings;
    const { fleet, events } = this.#hub;
    const queue = { maxQueue, queueTimeoutMs };
    const adaptive = maxConcurrent === 'adaptive';
    this.#parts.fit(
      'local',
      adaptive ? this.#adaptive : this.#fixed,
      adaptive ? { maxQueue } : { ...queue, maxConcurrent },
      adaptive || events.busy,
    );
    const leased = shared && fleet && !adaptive && maxConcurrent < Infinity && { ...queue, maxConcurrent };
    this.#parts.fit('fleet', fleet?.bulkhead as Maker, leased, events.busy);
    this.#parts.fit('threads', FixedPool, this.users.threads > 0 && { ...queue, maxConcurrent: threads }, events.busy);
    this.threads?.refresh();
  }

  get busy(): boolean {
    return this.#limiters.some(({ busy }) => busy);
  }

  /** The one that new calls go through. */
  limiter(inWorker: boolean): Member {
    return (inWorker ? this.#parts.get('threads') : (this.#parts.get('fleet') ?? this.#parts.get('local'))) as Member;
  }

  /** Counts the waiting calls by the semaphore they came through, which is to say by command. */
  countWaiting(counts: Map<Layer, number>): void {
    for (const { slots } of this.#limiters) {
      for (const { frame } of slots.waiting()) {
        if (frame.outer) counts.set(frame.outer.layer, (counts.get(frame.outer.layer) ?? 0) + 1);
      }
    }
  }

  snapshot(commands: readonly CommandSnapshot[]): PoolSnapshot {
    const { maxConcurrent, threads } = this.settings;
    const loopLimit = maxConcurrent === 'adaptive' ? (this.#parts.get('local') as AdaptiveLimit).limit : maxConcurrent;
    return {
      name: this.name,
      commands: commands.map(({ name }) => name),
      limit: (this.users.loop > 0 ? loopLimit : 0) + (this.users.threads > 0 ? threads : 0),
      maxQueue: this.settings.maxQueue,
      adaptive: maxConcurrent === 'adaptive',
      heldBack: this.#parts.get('local')?.heldBack,
      shared: !!this.#parts.get('fleet'),
      ...addActivities(commands, addGauges(this.#limiters)),
    };
  }

  get #limiters(): Bulkhead[] {
    return ['local', 'fleet', 'threads'].flatMap((role) => (this.#parts.get(role) as Bulkhead | undefined) ?? []);
  }
}
