import type { Branch } from '../../engine/branch.js';
import type { Frame } from '../../engine/frame.js';
import { check, decide } from '../../engine/options.js';
import {
  causeOf,
  type Failure,
  finalFailure,
  isCallersFault,
  type Result,
  type Success,
  toOutcome,
} from '../../engine/result.js';
import { dateRule, keyRule, nonNegative } from '../../engine/rules.js';
import { ignore } from '../../engine/runtime/host.js';
import type { Place } from '../../engine/runtime/list.js';
import { SinglePolicy } from '../../engine/single-policy.js';
import type { CallOptions, Policy, Source, Updatable } from '../../engine/types.js';
import { isPersonal, withdraws } from './faults.js';
import type { Claim } from './fence.js';
import { Load, Loads } from './loads.js';
import {
  type AnyCacheOptions,
  type CacheEvent,
  type CacheOptions,
  type CacheSettings,
  cacheDescription,
} from './options.js';
import { type Entry, entryId, MemoryShelf } from './shelf.js';
import { StoreShelf } from './store-shelf.js';

/** The policy that `cache` returns. */
export interface CachePolicy<T = unknown>
  extends Policy<never, T | null | undefined, CacheEvent>,
    Updatable<AnyCacheOptions<T>> {
  /**
   * Forgets an entry at once, and any load of it in progress. The promise resolves when the `store` has deleted it too.
   * If it rejects, the delete is sent again until it succeeds.
   */
  delete(key: string | number, options?: Pick<CallOptions, 'partition'>): Promise<void>;
  /** Forgets every entry, as `delete` does for one. */
  clear(): Promise<void>;
}

/** How long a refresh may hang before another replaces it, if no timeout outside says sooner. */
const REFRESH_PATIENCE_MS = 30_000;

interface Lookup {
  readonly id: string;
  readonly key: string | number;
  /** An expired entry that may yet stand in for a failed load. */
  expired?: Entry | undefined;
  claim?: Claim | undefined;
  load?: Load | undefined;
  place?: Place<() => void> | undefined;
}

/** A caller who does not await an invalidation still learns of its failure through the `storeError` event. */
function awaitable(done: void | Promise<void>): Promise<void> {
  const promise = Promise.resolve(done);
  promise.catch(ignore);
  return promise;
}

export class Cache extends SinglePolicy<AnyCacheOptions, typeof cacheDescription.fields, Lookup> {
  readonly shares = true;
  readonly #loads = new Loads();
  #shelf = this.#newShelf();

  constructor(options: AnyCacheOptions) {
    super(cacheDescription, options);
  }

  get waits(): boolean {
    return !!this.settings.store || this.settings.staleWhileRevalidateMs > 0;
  }

  get busy(): boolean {
    return this.#loads.size > 0 || (this.#shelf instanceof StoreShelf && this.#shelf.owes);
  }

  delete(key: string | number, options?: Pick<CallOptions, 'partition'>): Promise<void> {
    return this.#forget(this.#idOf(key, options?.partition));
  }

  clear(): Promise<void> {
    this.#loads.revokeAll();
    return awaitable(this.#shelf.clear());
  }

  stopRefreshing(): void {
    this.#loads.dropRefreshes();
  }

  enter(frame: Frame<Lookup>): void {
    const { key, partition } = frame.call.options;
    if (key === undefined || frame.call.streaming) {
      frame.inward();
      return;
    }
    const lookup = { id: this.#idOf(key, partition), key };
    frame.state = lookup;
    const shelf = this.#shelf;
    if (shelf instanceof MemoryShelf) {
      this.#serve(frame, lookup, shelf.get(lookup.id));
      return;
    }
    frame.waitFor();
    shelf.read(lookup.id, (entry, claim) => frame.current && this.#serveStored(frame, lookup, entry, claim));
  }

  override exit(frame: Frame<Lookup>, result: Result, branch: Branch): void {
    const lookup = frame.state;
    if (lookup?.load?.branch === branch) {
      this.#loaded(frame, lookup, lookup.load, result);
      return;
    }
    if (!lookup?.load || (result.ok && !result.fault)) {
      frame.outward(result);
      return;
    }
    const { load } = lookup;
    if (load.revoked) lookup.expired = undefined;
    frame.call.spent ||= load.branch.call.spent;
    if (lookup.place && !frame.branch.cancelled && this.isPersonal(result, load.branch.owner as Frame, frame)) {
      // Were these to share again, each would wait for the refusals of all those before it.
      this.#load(frame, lookup, isCallersFault(result));
    } else if (this.#hasStale(lookup) && frame.isFault(result, this.settings.handle, isCallersFault)) {
      this.#serveStale(frame, lookup, result);
    } else frame.outward(result);
  }

  cancel(frame: Frame<Lookup>, reason: Failure): void {
    const lookup = frame.state;
    if (!lookup?.load || lookup.load.patienceEndsAt !== undefined) return;
    // A caller whose time is up is still there to be answered.
    if (reason.overdue && this.#hasStale(lookup) && this.#handles(reason)) this.#serveStale(frame, lookup, reason);
    lookup.load.leave(frame, lookup.place, reason);
    if (lookup.load.branch.cancelled) this.#loads.remove(lookup.id, lookup.load);
  }

  protected override updated(previous: CacheSettings): void {
    const { store, maxEntries } = this.settings;
    if (store !== previous.store) {
      this.#loads.revokeAll();
      this.#shelf = this.#newShelf();
    } else if (this.#shelf instanceof MemoryShelf && maxEntries !== previous.maxEntries) this.#shelf.resize(maxEntries);
  }

  /** "Not found" is likely to change soon, and a store cannot tell it from a miss. */
  protected canStore(value: unknown): boolean {
    return value !== null && value !== undefined;
  }

  /** Whether the fault of a shared load was about its first caller, so that a joiner must ask for itself. */
  protected isPersonal(fault: Result, first: Frame, joiner: Frame): boolean {
    return isPersonal(fault, first, joiner);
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

  #forget(id: string): Promise<void> {
    this.#loads.revoke(id);
    return awaitable(this.#shelf.delete(id));
  }

  #idOf(key: string | number, partition: CallOptions['partition']): string {
    check(this.name, 'key', key, keyRule);
    if (partition !== undefined) check(this.name, 'partition', partition, keyRule);
    return entryId(key, partition);
  }

  /** Time since the entry expired; negative while it is fresh. */
  #age(entry: Entry): number {
    return this.#shelf.now() - entry.freshUntil;
  }

  #hasStale({ expired, load }: Lookup): boolean {
    return !!expired && !load?.revoked && this.#age(expired) < this.settings.staleIfErrorMs;
  }

  /** Nothing is left to fail with the error of a `handle` that throws. */
  #handles(timeout: Failure): boolean {
    const { handle } = this.settings;
    try {
      return !handle || decide(this.name, 'handle', handle, toOutcome(timeout));
    } catch {
      return false;
    }
  }

  #serveStale(frame: Frame, { key, expired }: Lookup, fault: Result): void {
    this.emit?.({ type: 'stale', reason: 'error', key, error: causeOf(fault) }, frame.call);
    frame.outward({ ...this.#answer(expired as Entry, 'stale'), replaces: fault });
  }

  #answer({ value, storedAt, stale }: Entry, source: Source): Success {
    return { ok: true, value, source: stale ? 'stale' : source, ageMs: Math.max(0, this.#shelf.now() - storedAt) };
  }

  #serveStored(frame: Frame<Lookup>, lookup: Lookup, entry: Entry | undefined, claim: Claim | undefined): void {
    const running = this.#loads.get(lookup.id);
    if (running && claim?.version !== undefined && claim.version !== running.version) {
      // Another process has deleted the entry since that load began, or may have.
      if (running.version === undefined) running.joinable = false;
      else this.#loads.revoke(lookup.id);
    }
    lookup.claim = claim;
    this.#serve(frame, lookup, entry);
  }

  #serve(frame: Frame<Lookup>, lookup: Lookup, entry: Entry | undefined): void {
    const { key } = lookup;
    frame.branch.stopWaiting();
    const { call } = frame;
    const age = entry ? this.#age(entry) : Infinity;
    if (entry && age < 0) {
      if (this.settings.sliding) this.#put(lookup, entry, true);
      this.emit?.({ type: 'hit', key }, call);
      frame.outward({ ...this.#answer(entry, 'cache'), cached: true });
    } else if (entry && age < this.settings.staleWhileRevalidateMs) {
      const refresh = this.#startRefresh(frame, lookup);
      this.emit?.({ type: 'stale', reason: 'revalidate', key }, call);
      frame.outward({ ...this.#answer(entry, 'stale'), cached: true });
      refresh?.start();
    } else {
      lookup.expired = entry;
      this.emit?.({ type: 'miss', key }, call);
      this.#load(frame, lookup);
    }
  }

  #startRefresh(frame: Frame<Lookup>, lookup: Lookup): Load | undefined {
    const now = this.clock.now();
    const running = this.#loads.get(lookup.id);
    if (running && (running.joinable || now < (running.patienceEndsAt ?? now))) return undefined;
    lookup.load = new Load(frame, lookup.claim, now + Math.min(frame.branch.leftMs(false), REFRESH_PATIENCE_MS));
    this.#loads.add(lookup.id, lookup.load, this.settings.maxEntries);
    return lookup.load;
  }

  #load(frame: Frame<Lookup>, lookup: Lookup, alone = !!frame.call.sync): void {
    lookup.place = undefined;
    const running = this.#loads.get(lookup.id);
    if (frame.branch.cancelled) frame.outward(frame.branch.cancelled);
    else if (running?.joinable && !alone) {
      lookup.load = running;
      lookup.place = running.join(frame);
    } else {
      lookup.load = new Load(frame, lookup.claim);
      this.#loads.add(lookup.id, lookup.load, this.settings.maxEntries);
      lookup.load.start();
    }
  }

  #loaded(frame: Frame<Lookup>, lookup: Lookup, load: Load, result: Result): void {
    const { id, key } = lookup;
    const counts = !load.branch.cancelled && !load.revoked;
    const newest = this.#loads.remove(id, load);
    const { handle } = this.settings;
    let [shared, own] = [result, result];
    // If user code throws on an answer, that answer has still replaced the old one.
    let withdrawn = result.ok || isCallersFault(result);
    try {
      const judges = handle && (result.ok || (counts && !result.final));
      const handled = judges ? decide(this.name, 'handle', handle, toOutcome(result)) : undefined;
      if (result.ok && handled) shared = own = { ...result, fault: true };
      if (!shared.ok || shared.fault) withdrawn = withdraws(shared, handled);
      else if (counts) withdrawn = !this.#store(lookup, shared, newest);
    } catch (error) {
      own = finalFailure(error);
    }
    if (counts && withdrawn) {
      load.revoked = true;
      void this.#forget(id);
    }
    load.finish(shared);
    if (frame.current) frame.branch.receive(own);
    else if (!own.ok && load.patienceEndsAt !== undefined && !load.branch.cancelled) {
      frame.absorb(own);
      this.emit?.({ type: 'refreshError', key, error: own.error }, frame.call);
    }
  }

  /** Says whether the value is one to keep. Only that of the `newest` load is kept. */
  #store(lookup: Lookup, { value, source, ageMs = 0 }: Success, newest: boolean): boolean {
    const { ttlMs, expiresAt, when } = this.settings;
    if (!this.canStore(value) || (when && !decide(this.name, 'when', when, value))) return false;
    if (!newest) return true;
    const option = ttlMs ?? expiresAt;
    const lifetime = typeof option === 'function' ? option(value) : option;
    if (ttlMs === undefined) check(this.name, 'the result of expiresAt', lifetime, dateRule);
    else check(this.name, 'the result of ttlMs', lifetime, nonNegative);
    const leftMs = Number(lifetime) - (ttlMs === undefined ? this.clock.wallTime() : 0);
    return this.#put(lookup, {
      value,
      ttlMs: leftMs,
      storedAt: this.#shelf.now() - ageMs,
      ...(source === 'stale' && { stale: true }),
    });
  }

  #put({ id, claim }: Lookup, given: Omit<Entry, 'freshUntil'>, renewal?: boolean): boolean {
    const { ttlMs } = given;
    const keepMs = ttlMs + Math.max(this.settings.staleIfErrorMs, this.settings.staleWhileRevalidateMs);
    const entry = { ...given, freshUntil: this.#shelf.now() + ttlMs };
    if (keepMs > 0) this.#shelf.set(id, entry, keepMs, claim, renewal);
    return keepMs > 0;
  }
}

/**
 * Remembers values by the `key` of the call, and lets calls that miss together share one load.
 * Errors are never stored. Every hit gets the same object, so treat it as read-only.
 * @example
 * await cache({ ttlMs: 60_000 }).execute(() => loadUser(id), { key: id });
 */
export function cache<T = unknown>(options: CacheOptions<T>): CachePolicy<T> {
  return new Cache(options as AnyCacheOptions);
}
