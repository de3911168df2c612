import { check, decide } from '../../engine/options.js';
import type { Success } from '../../engine/result.js';
import { dateRule, keyRule, nonNegative } from '../../engine/rules.js';
import { ignore } from '../../engine/runtime/host.js';
import { SinglePolicy } from '../../engine/single-policy.js';
import type { CallOptions } from '../../engine/types.js';
import type { Claim } from './fence.js';
import { Loads } from './loads.js';
import { type AnyCacheOptions, type CacheSettings, cacheDescription } from './options.js';
import { type Entry, entryId, MemoryShelf } from './shelf.js';
import { StoreShelf } from './store-shelf.js';

/** Where a value goes, and by what right if that is in a store. */
export interface Spot {
  readonly id: string;
  claim?: Claim | undefined;
}

/** A caller who does not await an invalidation still learns of its failure through the `storeError` event. */
function awaitable(done: void | Promise<void>): Promise<void> {
  const promise = Promise.resolve(done);
  promise.catch(ignore);
  return promise;
}

/** What a cache keeps, where and for how long. How calls are answered from it is `Cache`'s part. */
export abstract class Stock<State> extends SinglePolicy<AnyCacheOptions, typeof cacheDescription.fields, State> {
  protected readonly loads = new Loads();
  protected shelf = this.#newShelf();

  constructor(options: AnyCacheOptions) {
    super(cacheDescription, options);
  }

  get waits(): boolean {
    return !!this.settings.store || this.settings.staleWhileRevalidateMs > 0;
  }

  get busy(): boolean {
    return this.loads.size > 0 || (this.shelf instanceof StoreShelf && this.shelf.owes);
  }

  delete(key: string | number, options?: Pick<CallOptions, 'partition'>): Promise<void> {
    return this.forget(this.idOf(key, options?.partition));
  }

  clear(): Promise<void> {
    this.loads.revokeAll();
    return awaitable(this.shelf.clear());
  }

  stopRefreshing(): void {
    this.loads.dropRefreshes();
  }

  protected override updated(previous: CacheSettings): void {
    const { store, maxEntries } = this.settings;
    if (store !== previous.store) {
      this.loads.revokeAll();
      this.shelf = this.#newShelf();
    } else if (this.shelf instanceof MemoryShelf && maxEntries !== previous.maxEntries) this.shelf.resize(maxEntries);
  }

  /** "Not found" is likely to change soon, and a store cannot tell it from a miss. */
  protected canStore(value: unknown): boolean {
    return value !== null && value !== undefined;
  }

  protected forget(id: string): Promise<void> {
    this.loads.revoke(id);
    return awaitable(this.shelf.delete(id));
  }

  protected idOf(key: string | number, partition: CallOptions['partition']): string {
    if (typeof key !== 'string') check(this.name, 'key', key, keyRule);
    if (partition !== undefined) check(this.name, 'partition', partition, keyRule);
    return entryId(key, partition);
  }

  /** Says whether the value is one to keep. Only that of the `newest` load is kept. */
  protected keep(spot: Spot, { value, source, ageMs = 0 }: Success, newest: boolean): boolean {
    const { ttlMs, expiresAt, when } = this.settings;
    if (!this.canStore(value) || (when && !decide(this.name, 'when', when, value))) return false;
    if (!newest) return true;
    const option = ttlMs ?? expiresAt;
    const lifetime = typeof option === 'function' ? option(value) : option;
    if (ttlMs === undefined) check(this.name, 'the result of expiresAt', lifetime, dateRule);
    else check(this.name, 'the result of ttlMs', lifetime, nonNegative);
    const leftMs = Number(lifetime) - (ttlMs === undefined ? this.clock.wallTime() : 0);
    const now = this.shelf.now();
    return this.put(spot, { value, ttlMs: leftMs, stale: source === 'stale', storedAt: now - ageMs }, now);
  }

  /** Its `ttlMs` starts `now`, on the shelf's time. */
  protected put({ id, claim }: Spot, given: Omit<Entry, 'freshUntil'>, now: number, renewal?: boolean): boolean {
    const { value, ttlMs, stale, storedAt } = given;
    const keepMs = ttlMs + Math.max(this.settings.staleIfErrorMs, this.settings.staleWhileRevalidateMs);
    const entry = { value, ttlMs, stale, storedAt, freshUntil: now + ttlMs };
    if (keepMs > 0) this.shelf.set(id, entry, keepMs, claim, renewal);
    return keepMs > 0;
  }

  #newShelf(): MemoryShelf | StoreShelf {
    const { name, clock, settings } = this;
    if (!settings.store) return new MemoryShelf(clock, settings.maxEntries);
    return new StoreShelf(settings.store, {
      name,
      clock,
      timeoutMs: (neededMs) => this.given.storeTimeoutMs ?? Math.max(this.settings.storeTimeoutMs, neededMs),
      report: (operation, error) => this.emit?.({ type: 'storeError', operation, error }),
    });
  }
}
