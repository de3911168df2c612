import { disposable, notify, warn } from '../../engine/listeners.js';
import { oneOf, type Rule } from '../../engine/rules.js';
import { nextTurn, systemClock } from '../../engine/runtime/clock.js';
import type { Unsubscribe } from '../../engine/types.js';
import { Channel, type Connection, REST_MS } from './channel.js';
import type { RedisClient } from './client.js';
import { Distance } from './distance.js';
import type { FleetEvent } from './events.js';
import type { Keys } from './keys.js';

/** What a limit does while Redis is away: go on with this process's share of it, or refuse every call. */
export type WhenAway = 'local' | 'refuse';
export const whenAwayRule: Rule = oneOf('local', 'refuse');

export interface LinkOptions {
  readonly client: RedisClient;
  readonly keys: Keys;
  readonly id: string;
  /** Unset, it follows the distance to Redis. */
  readonly timeoutMs: number | undefined;
  readonly whenAway: WhenAway;
  readonly processes: number;
}

/** Long enough for a use that still fails to fail again, so that a partial outage is one event and not many. */
const QUIET_MS = 2 * REST_MS;
const EVICTING_EVERY_MS = 60_000;

/** This process's connection to its fleet: who it is, how many there are, and whether Redis is there. */
export class Link implements Connection {
  readonly client: RedisClient;
  readonly keys: Keys;
  readonly id: string;
  readonly whenAway: WhenAway;
  /** As last counted. */
  processes: number;
  closed = false;
  away = false;
  /** Whether it has a limit or a breaker. To a cache, eviction is no harm. */
  hasLimits = false;
  /** Whether some process announces no changes: it runs release 0.1.0, or its ACL forbids that. */
  mixed = false;
  readonly #timeoutMs: number | undefined;
  readonly #distance = new Distance();
  #evictingAt = -Infinity;
  #failedAt = 0;
  #holders = 0;
  readonly #listeners = new Set<{ readonly listener: (event: FleetEvent) => unknown }>();
  readonly #channels = new Map<string, WeakRef<Channel>>();
  readonly #unused = new FinalizationRegistry<string>(
    (use) => this.#channels.get(use)?.deref() ?? this.#channels.delete(use),
  );

  constructor(options: LinkOptions) {
    this.client = options.client;
    this.keys = options.keys;
    this.id = options.id;
    this.whenAway = options.whenAway;
    this.processes = options.processes;
    this.#timeoutMs = options.timeoutMs;
  }

  get timeoutMs(): number {
    return this.#timeoutMs ?? this.#distance.timeoutMs;
  }

  /** What the distance calls for, within the fleet's own limit. */
  get neededMs(): number {
    return Math.min(this.timeoutMs, this.#distance.timeoutMs);
  }

  readonly measured = (ms: number): void => this.#distance.measured(ms);

  /** The partitions of one policy share a channel, so that Redis's absence is found out once and not by each. */
  channel(use: string): Channel {
    let channel = this.#channels.get(use)?.deref();
    if (!channel) {
      channel = new Channel(this);
      this.#channels.set(use, new WeakRef(channel));
      this.#unused.register(channel, use);
    }
    return channel;
  }

  /** Two policies of one name in one process each have their own permits, and their own right to probe. */
  newHolder(): string {
    return `${this.id}/${++this.#holders}`;
  }

  /** Waits for what is being said to Redis, and for what was waiting its turn behind that. */
  async drain(): Promise<void> {
    for (let round = 0; round < 2; round++) {
      await new Promise<void>(nextTurn);
      await Promise.all(Array.from(this.#channels.values(), (channel) => channel.deref()?.settled));
    }
  }

  failed(error: unknown): void {
    this.#failedAt = systemClock.now();
    if (this.away || this.closed) return;
    this.away = true;
    if (this.#listeners.size === 0) warn(`Redis is away, and the fleet's policies go on without it: ${String(error)}`);
    this.emit({ type: 'away', error });
  }

  answered(): void {
    if (!this.away) return;
    // A use that waits for a silent node of a cluster sends nothing, and so has no new failures to show.
    if ([...this.#channels.values()].some((channel) => channel.deref()?.overdue)) this.#failedAt = systemClock.now();
    if (systemClock.now() - this.#failedAt < QUIET_MS) return;
    this.away = false;
    this.emit({ type: 'back' });
  }

  evicting(): void {
    const now = systemClock.now();
    if (!this.hasLimits || now - this.#evictingAt < EVICTING_EVERY_MS) return;
    if (this.#listeners.size === 0 && this.#evictingAt === -Infinity)
      warn("Redis is evicting keys, so the fleet's limits may not hold. Give it more memory, or set noeviction");
    this.#evictingAt = now;
    this.emit({ type: 'evicting' });
  }

  on(listener: (event: FleetEvent) => unknown): Unsubscribe {
    const entry = { listener };
    this.#listeners.add(entry);
    return disposable(() => void this.#listeners.delete(entry));
  }

  emit(event: FleetEvent): void {
    for (const { listener } of [...this.#listeners]) notify(listener, event, 'fleet');
  }
}
