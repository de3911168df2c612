import type { Clock } from '../../engine/runtime/clock.js';
import { RecentMap } from '../../engine/runtime/recent-map.js';

export interface Entry {
  readonly value: unknown;
  /** The lifetime that a sliding hit restarts. */
  readonly ttlMs: number;
  /** It was stale already in the cache that it came from. */
  readonly stale?: boolean | undefined;
  /** When the value was stored. This and `freshUntil` are on the clock of whatever keeps the entry. */
  readonly storedAt: number;
  readonly freshUntil: number;
}

/** One string per pair, whatever characters either holds. A plain key stays as it is, to be easy to find in a store. */
export function entryId(key: string | number, partition: string | number | undefined): string {
  const id = typeof key === 'string' ? key : String(key);
  return partition === undefined && id[0] !== '[' ? id : JSON.stringify([partition?.toString(), id]);
}

export class MemoryShelf extends RecentMap<string, Entry> {
  readonly #clock: Clock;

  constructor(clock: Clock, maxEntries: number) {
    super(maxEntries);
    this.#clock = clock;
  }

  now(): number {
    return this.#clock.now();
  }
}
