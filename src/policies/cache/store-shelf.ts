import { detached } from '../../engine/caller.js';
import type { StoreErrorEvent } from '../../engine/events.js';
import { finite } from '../../engine/json.js';
import type { Clock } from '../../engine/runtime/clock.js';
import { ignore } from '../../engine/runtime/host.js';
import { keepAlive } from '../../engine/runtime/keep-alive.js';
import { Timeout } from '../timeout.js';
import { ALL, type Debt, Debts } from './debts.js';
import { type Claim, FENCE, type Fence } from './fence.js';
import type { Entry } from './shelf.js';

/** A value with its dates, in milliseconds since 1970. Every field except `value` is safe to store as JSON. */
export interface CacheEntry extends Omit<Entry, 'stale'> {}

/** Keeps a cache's entries outside the process. Each method may return a promise. */
export interface CacheStore {
  get(key: string): CacheEntry | null | undefined | PromiseLike<CacheEntry | null | undefined>;
  /** The entry is of no use after `keepMs`, a whole number, and may be dropped then. */
  set(key: string, entry: CacheEntry, keepMs: number): unknown;
  delete(key: string): unknown;
  /** Without it, `clear()` only stops this cache from using what was stored before. */
  clear?(): unknown;
}

type Operation = StoreErrorEvent['operation'];

/** The cache that a shelf belongs to. */
export interface Owner {
  readonly name: string;
  readonly clock: Clock;
  timeoutMs(neededMs: number): number;
  report(operation: Operation, error: unknown): void;
}

interface Write {
  /** Unset for a delete. */
  readonly entry?: CacheEntry;
  readonly version?: string | undefined;
  readonly stamp: number;
}

/** What is under way for one key. */
interface Traffic {
  operations: number;
  /** The newest write. Reads that begin before it has ended are answered from it, so that none sees an older state. */
  write?: Write;
  ended?: Write;
  /** Writes go out one at a time, so that a slow `set` cannot land after a `delete`. */
  lastWrite?: Promise<unknown>;
}

const debtsByStore = new WeakMap<CacheStore, Debts>();

const inBackground = (clock: Clock): Clock => ({
  now: () => clock.now(),
  wallTime: () => clock.wallTime(),
  random: () => clock.random(),
  setTimer: (ms, callback) => clock.setTimer(ms, callback, true),
});

/** A store, with a time limit on every operation and its failures turned into events. `read` and `set` never fail. */
export class StoreShelf {
  readonly #store: CacheStore;
  readonly #fence: Fence<CacheEntry> | undefined;
  readonly #owner: Owner;
  readonly #debts: Debts;
  readonly #limit: Timeout;
  /** For what nobody waits for, and must not keep the process alive. */
  readonly #backgroundLimit: Timeout;
  readonly #traffic = new Map<string, Traffic>();
  /** Entries stored before this were cleared. */
  #validFrom = 0;

  constructor(store: CacheStore & { readonly [FENCE]?: Fence<CacheEntry> }, owner: Owner) {
    const { clock } = owner;
    const name = `${owner.name} store`;
    this.#store = store;
    this.#fence = store[FENCE];
    this.#owner = owner;
    this.#limit = new Timeout({ name, ms: Infinity, clock });
    this.#backgroundLimit = new Timeout({ name, ms: Infinity, clock: inBackground(clock) });
    this.#debts = debtsByStore.get(store) ?? new Debts(clock, store.clear && this.#clearing());
    debtsByStore.set(store, this.#debts);
  }

  get owes(): boolean {
    return this.#debts.owing;
  }

  now(): number {
    return this.#owner.clock.wallTime();
  }

  /** Calls back in the same step as its last check, so that no delete can come between the two. */
  read(id: string, serve: (entry: Entry | undefined, claim: Claim | undefined) => void): void {
    void this.#during(id, async (traffic) => {
      const owed = this.#debts.covers(id);
      // A write to a fenced store may be turned back, so there only the store knows what it holds.
      const before = this.#fence ? traffic.write : traffic.ended;
      const known = !this.#fence && (owed || traffic.write !== before);
      let claim: Claim | undefined;
      const get = async (): Promise<CacheEntry | null | undefined> => {
        if (!this.#fence) return this.#store.get(id);
        const read = await this.#fence.read(id);
        claim = read.claim;
        return read.entry();
      };
      const stored = known ? undefined : await this.#ask('get', get).catch(ignore);
      const { write } = traffic;
      let entry = owed || this.#debts.covers(id) ? undefined : stored;
      const mayBeNewer = claim && write?.entry && entry && entry.freshUntil > this.now();
      if (write && write !== before && !mayBeNewer) entry = write.version === claim?.version ? write.entry : undefined;
      serve(entry && !this.#outdated(id, entry) ? entry : undefined, claim);
    });
  }

  /** `keepMs` is how long the entry can be of any use. A `renewal` only extends a lifetime, and may be skipped. */
  set(id: string, { value, ttlMs, freshUntil }: Entry, keepMs: number, claim?: Claim, renewal?: boolean): void {
    const under = this.#traffic.get(id);
    // Renewing from a write still under way would keep a busy key from ever being read from the store again.
    if (renewal && under?.write !== under?.ended) return;
    // The read failed, so nothing says that the value is not older than a delete.
    if (this.#fence && !claim) return;
    const stamp = this.#debts.stamp(this.now());
    const entry = { value, ttlMs: finite(ttlMs), freshUntil: finite(freshUntil), storedAt: stamp };
    const wholeMs = Math.ceil(finite(keepMs));
    const write = { entry, version: claim?.version, stamp };
    this.#write(id, write, async (traffic, after) => {
      if (after) await after;
      if (traffic.write !== write || this.#outdated(id, entry)) return;
      if (claim) await this.#ask('set', () => claim.write(entry, wholeMs, renewal));
      else await this.#setUnfenced(id, entry, wholeMs, traffic);
    }).catch(ignore);
  }

  delete(id: string): Promise<void> {
    const debt: Debt = (again) => this.#ask('delete', () => this.#store.delete(id), again);
    return this.#write(id, { stamp: this.#debts.stamp(this.now()) }, (_, after) => this.#debts.owe(id, debt, after));
  }

  async clear(): Promise<void> {
    this.#validFrom = this.#debts.stamp(this.now() + 0.001);
    if (!this.#store.clear) return;
    const cleared = this.#debts.owe(ALL, this.#clearing());
    keepAlive(cleared);
    await cleared;
  }

  #clearing(): Debt {
    return (again) => this.#ask('clear', () => this.#store.clear?.(), again);
  }

  #outdated(id: string, { storedAt }: CacheEntry): boolean {
    return storedAt < this.#validFrom || this.#debts.outdates(id, storedAt);
  }

  /** Such a store takes whatever comes last, so a write that has outlasted a newer one or a clear is taken back. */
  async #setUnfenced(id: string, entry: CacheEntry, keepMs: number, traffic: Traffic): Promise<void> {
    const debt = this.#debts.of(id);
    const sent = (async () => this.#store.set(id, entry, keepMs))().then(ignore);
    try {
      await this.#ask('set', () => sent);
      this.#debts.settle(id, debt);
    } catch {
      this.#debts.doubt(id, (traffic.write as Write).stamp);
    }
    const takeBack = (): unknown => this.#outdated(id, entry) && this.delete(id).catch(ignore);
    sent.then(takeBack, takeBack);
  }

  #write(id: string, write: Write, send: (traffic: Traffic, after?: Promise<unknown>) => Promise<void>): Promise<void> {
    return this.#during(id, async (traffic) => {
      traffic.write = write;
      this.#debts.wrote(id, write.stamp);
      const sent = send(traffic, traffic.lastWrite);
      traffic.lastWrite = sent.catch(ignore).then(() => {
        traffic.ended = write;
      });
      await traffic.lastWrite;
      await sent;
    });
  }

  async #during(id: string, operation: (traffic: Traffic) => Promise<void>): Promise<void> {
    const traffic = this.#traffic.get(id) ?? { operations: 0 };
    this.#traffic.set(id, traffic);
    traffic.operations++;
    try {
      const done = operation(traffic);
      keepAlive(done);
      await done;
    } finally {
      if (--traffic.operations === 0) this.#traffic.delete(id);
    }
  }

  /** Only the first failure of what is sent `again` is an event. */
  async #ask<T>(operation: Operation, send: () => T | PromiseLike<T>, again = false): Promise<T> {
    const limit = again ? this.#backgroundLimit : this.#limit;
    const ms = this.#owner.timeoutMs(this.#fence?.neededMs ?? 0);
    if (ms !== limit.settings.ms) limit.update({ ms });
    try {
      return (await detached(() => limit.execute(send))) as T;
    } catch (error) {
      if (!again) this.#owner.report(operation, error);
      throw error;
    }
  }
}
