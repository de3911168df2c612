import type { StoreErrorEvent } from '../../core/events.js';
import { finite } from '../../core/json.js';
import type { Clock } from '../../runtime/clock.js';
import { ignore } from '../../runtime/host.js';
import type { TimeoutPolicy } from '../timeout.js';
import type { Entry, Shelf } from './shelf.js';

/** A value with its dates, in milliseconds since 1970. All but `value` survives JSON. */
export interface CacheEntry extends Entry {
  readonly storedAt: number;
}

/** Keeps a cache's entries outside the process. Each method may return a promise. */
export interface CacheStore {
  get(key: string): CacheEntry | null | undefined | PromiseLike<CacheEntry | null | undefined>;
  /** The entry is of no use after `keepMs`, a whole number, and may be dropped then. */
  set(key: string, entry: CacheEntry, keepMs: number): unknown;
  delete(key: string): unknown;
  /** Without it, `clear()` only stops this cache from using what was stored before. */
  clear?(): unknown;
}

/** What is under way for one key. */
interface Traffic {
  operations: number;
  /** The newest write. Until the store has it, reads are answered from here, so that none sees an older state. */
  written?: { readonly entry: CacheEntry | undefined };
  /** Writes go out one at a time, so that a slow `set` cannot land after a `delete`. */
  lastWrite?: Promise<unknown>;
}

/** A user's store, with a time limit on every operation and its failures turned into events. */
export class StoreShelf implements Shelf {
  readonly #traffic = new Map<string, Traffic>();
  /** Entries stored before this were cleared. */
  #validFrom = 0;

  constructor(
    private readonly store: CacheStore,
    private readonly clock: Clock,
    readonly limit: TimeoutPolicy,
    private readonly report: (operation: StoreErrorEvent['operation'], error: unknown) => void,
  ) {}

  now(): number {
    return this.clock.wallTime();
  }

  get(id: string): Promise<Entry | undefined> {
    return this.#during(id, async (traffic) => {
      const stored = traffic.written ? undefined : await this.#ask('get', () => this.store.get(id)).catch(ignore);
      const entry = traffic.written ? traffic.written.entry : stored;
      return entry && entry.storedAt >= this.#validFrom ? entry : undefined;
    });
  }

  set(id: string, { value, ttlMs, freshUntil }: Entry, keepMs: number, renewal?: boolean): void {
    // Renewing from a write still under way would keep a busy key from ever being read from the store again.
    if (renewal && this.#traffic.get(id)?.written) return;
    const storedAt = Math.max(this.now(), this.#validFrom);
    const entry = { value, ttlMs: finite(ttlMs), freshUntil: finite(freshUntil), storedAt };
    this.#write(id, entry, async (traffic) => {
      const superseded = traffic.written?.entry !== entry || storedAt < this.#validFrom;
      if (!superseded) await this.#ask('set', () => this.store.set(id, entry, Math.ceil(finite(keepMs))));
    }).catch(ignore);
  }

  delete(id: string): Promise<void> {
    return this.#write(id, undefined, () => this.#ask('delete', () => this.store.delete(id)));
  }

  async clear(): Promise<void> {
    // The fraction tells entries stored just before from those stored just after, within one millisecond.
    this.#validFrom = Math.max(this.now(), this.#validFrom) + 0.01;
    await this.#ask('clear', () => this.store.clear?.());
  }

  #write(id: string, entry: CacheEntry | undefined, send: (traffic: Traffic) => Promise<unknown>): Promise<void> {
    return this.#during(id, async (traffic) => {
      traffic.written = { entry };
      const sent = traffic.lastWrite?.then(() => send(traffic)) ?? send(traffic);
      traffic.lastWrite = sent.catch(ignore);
      await sent;
    });
  }

  async #during<T>(id: string, operation: (traffic: Traffic) => Promise<T>): Promise<T> {
    const traffic = this.#traffic.get(id) ?? { operations: 0 };
    this.#traffic.set(id, traffic);
    traffic.operations++;
    try {
      return await operation(traffic);
    } finally {
      if (--traffic.operations === 0) this.#traffic.delete(id);
    }
  }

  async #ask<T>(operation: StoreErrorEvent['operation'], send: () => T | PromiseLike<T>): Promise<T> {
    try {
      return await this.limit.execute(send);
    } catch (error) {
      this.report(operation, error);
      throw error;
    }
  }
}
