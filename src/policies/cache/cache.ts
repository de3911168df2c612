import type { Branch } from '../../engine/branch.js';
import type { Work } from '../../engine/call.js';
import type { AcceptedOptions } from '../../engine/call-options.js';
import type { Frame } from '../../engine/frame.js';
import { decide } from '../../engine/options.js';
import {
  amended,
  causeOf,
  type Failure,
  finalFailure,
  isCallersFault,
  type Result,
  type Success,
  toOutcome,
} from '../../engine/result.js';
import type { Place } from '../../engine/runtime/list.js';
import type { CallOptions, Policy, Source, Updatable } from '../../engine/types.js';
import { isPersonal, withdraws } from './faults.js';
import type { Claim } from './fence.js';
import { Load } from './loads.js';
import type { AnyCacheOptions, CacheEvent, CacheOptions } from './options.js';
import { type Entry, MemoryShelf } from './shelf.js';
import { type Spot, Stock } from './stock.js';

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

interface Lookup extends Spot {
  readonly key: string | number;
  /** An expired entry that may yet stand in for a failed load. */
  expired?: Entry | undefined;
  load?: Load | undefined;
  place?: Place<() => void> | undefined;
}

/** `replaces` is the fault of the load that the caller waited for, if there was one. */
function answer({ value, storedAt, stale }: Entry, source: Source, now: number, replaces?: Result): Success {
  const ageMs = Math.max(0, now - storedAt);
  return { ok: true, value, source: stale ? 'stale' : source, ageMs, cached: !replaces, replaces };
}

/** How calls are answered: from the stock, or by a load that they may share. */
export class Cache extends Stock<Lookup> {
  readonly shares = true;

  shortcut(_work: Work, { key, partition }: AcceptedOptions): Promise<unknown> | undefined {
    const { shelf } = this;
    if (key === undefined || this.emit || this.settings.sliding || !(shelf instanceof MemoryShelf)) return undefined;
    const entry = shelf.get(this.idOf(key, partition));
    return entry && shelf.now() < entry.freshUntil ? Promise.resolve(entry.value) : undefined;
  }

  enter(frame: Frame<Lookup>): void {
    const { key, partition } = frame.call.options;
    if (key === undefined || frame.call.streaming) {
      frame.inward();
      return;
    }
    const lookup = { id: this.idOf(key, partition), key };
    frame.state = lookup;
    const shelf = this.shelf;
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
    if (lookup.load.branch.cancelled) this.loads.remove(lookup.id, lookup.load);
  }

  /** Whether the fault of a shared load was about its first caller, so that a joiner must ask for itself. */
  protected isPersonal(fault: Result, first: Frame, joiner: Frame): boolean {
    return isPersonal(fault, first, joiner);
  }

  #hasStale({ expired, load }: Lookup): boolean {
    return !!expired && !load?.revoked && this.shelf.now() - expired.freshUntil < this.settings.staleIfErrorMs;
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
    frame.outward(answer(expired as Entry, 'stale', this.shelf.now(), fault));
  }

  #serveStored(frame: Frame<Lookup>, lookup: Lookup, entry: Entry | undefined, claim: Claim | undefined): void {
    const running = this.loads.get(lookup.id);
    if (running && claim?.version !== undefined && claim.version !== running.version) {
      // Another process has deleted the entry since that load began, or may have.
      if (running.version === undefined) running.joinable = false;
      else this.loads.revoke(lookup.id);
    }
    lookup.claim = claim;
    this.#serve(frame, lookup, entry);
  }

  #serve(frame: Frame<Lookup>, lookup: Lookup, entry: Entry | undefined): void {
    const { key } = lookup;
    frame.branch.stopWaiting();
    const { call } = frame;
    const now = entry ? this.shelf.now() : 0;
    if (entry && now < entry.freshUntil) {
      if (this.settings.sliding) this.put(lookup, entry, now, true);
      this.emit?.({ type: 'hit', key }, call);
      frame.outward(answer(entry, 'cache', now));
    } else if (entry && now - entry.freshUntil < this.settings.staleWhileRevalidateMs) {
      const refresh = this.#startRefresh(frame, lookup);
      this.emit?.({ type: 'stale', reason: 'revalidate', key }, call);
      frame.outward(answer(entry, 'stale', now));
      refresh?.start();
    } else {
      lookup.expired = entry;
      this.emit?.({ type: 'miss', key }, call);
      this.#load(frame, lookup);
    }
  }

  #startRefresh(frame: Frame<Lookup>, lookup: Lookup): Load | undefined {
    const now = this.clock.now();
    const running = this.loads.get(lookup.id);
    if (running && (running.joinable || now < (running.patienceEndsAt ?? now))) return undefined;
    lookup.load = new Load(frame, lookup.claim, now + Math.min(frame.branch.leftMs(false), REFRESH_PATIENCE_MS));
    this.loads.add(lookup.id, lookup.load, this.settings.maxEntries);
    return lookup.load;
  }

  #load(frame: Frame<Lookup>, lookup: Lookup, alone = !!frame.call.sync): void {
    lookup.place = undefined;
    const running = this.loads.get(lookup.id);
    if (frame.branch.cancelled) frame.outward(frame.branch.cancelled);
    else if (running?.joinable && !alone) {
      lookup.load = running;
      lookup.place = running.join(frame);
    } else {
      lookup.load = new Load(frame, lookup.claim);
      this.loads.add(lookup.id, lookup.load, this.settings.maxEntries);
      lookup.load.start();
    }
  }

  #loaded(frame: Frame<Lookup>, lookup: Lookup, load: Load, result: Result): void {
    const { id, key } = lookup;
    const counts = !load.branch.cancelled && !load.revoked;
    const newest = this.loads.remove(id, load);
    const { handle } = this.settings;
    let [shared, own] = [result, result];
    // If user code throws on an answer, that answer has still replaced the old one.
    let withdrawn = result.ok || isCallersFault(result);
    try {
      const judges = handle && (result.ok || (counts && !result.final));
      const handled = judges ? decide(this.name, 'handle', handle, toOutcome(result)) : undefined;
      if (result.ok && handled) shared = own = amended(result, { fault: true });
      if (!shared.ok || shared.fault) withdrawn = withdraws(shared, handled);
      else if (counts) withdrawn = !this.keep(lookup, shared, newest);
    } catch (error) {
      own = finalFailure(error);
    }
    if (counts && withdrawn) {
      load.revoked = true;
      void this.forget(id);
    }
    load.finish(shared);
    if (frame.current) frame.branch.receive(own);
    else if (!own.ok && load.patienceEndsAt !== undefined && !load.branch.cancelled) {
      frame.absorb(own);
      this.emit?.({ type: 'refreshError', key, error: own.error }, frame.call);
    }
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
