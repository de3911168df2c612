import { Branch } from '../../engine/branch.js';
import { unhurried } from '../../engine/caller.js';
import type { Frame } from '../../engine/frame.js';
import { type Failure, type Result, unwanted } from '../../engine/result.js';
import { captureContext, continuation, onWorkerd } from '../../engine/runtime/host.js';
import { keepAlive } from '../../engine/runtime/keep-alive.js';
import { List, type Place } from '../../engine/runtime/list.js';
import { RecentMap } from '../../engine/runtime/recent-map.js';
import type { Claim } from './fence.js';

/** One run of the work for one entry. It runs in the async context of its first caller, but outlives that caller. */
export class Load {
  readonly branch: Branch;
  /** Once the first caller has left, the load may well be hanging, so nobody else should count on it. */
  joinable: boolean;
  /** The entry was deleted meanwhile, so what was known of it before must not be served. */
  revoked = false;
  /** For a refresh that nobody waits for: when another may replace it. */
  readonly patienceEndsAt: number | undefined;
  /** The entry's version in a store when the load began. */
  readonly version: string | undefined;
  readonly hold: { cancel(): void } | undefined;
  #joiners: List<() => void> | undefined;
  readonly #context = captureContext();
  #callers = 1;
  #result: Result | undefined;
  #letGo: (() => void) | undefined;

  constructor(first: Frame, claim: Claim | undefined, patienceEndsAt?: number) {
    this.version = claim?.version;
    this.hold = claim?.hold();
    this.branch = new Branch(first.call, first);
    this.patienceEndsAt = patienceEndsAt;
    this.joinable = patienceEndsAt === undefined;
  }

  start(): void {
    if (this.patienceEndsAt !== undefined) this.#outliveRequest();
    unhurried(() => this.branch.enter(this.branch.owner?.route.next));
  }

  join(frame: Frame): Place<() => void> {
    this.#callers++;
    this.#joiners ??= new List();
    return this.#joiners.add(continuation(() => frame.current && frame.branch.receive(this.#result as Result)));
  }

  /**
   * Lets a cancelled caller go. The last one cancels the work and stays with it, as it would without a cache, so that
   * a slot held outside is not freed while the work runs.
   */
  leave(frame: Frame, place: Place<() => void> | undefined, reason: Failure): void {
    if (frame === this.branch.owner) this.joinable = false;
    if (--this.#callers === 0 && !this.#result) {
      this.cancel(reason);
      return;
    }
    if (frame === this.branch.owner && !this.#result) this.#outliveRequest();
    place?.cancel();
    frame.outward(reason);
  }

  /** The work hears of it in its own context, whoever is the last to leave. */
  cancel(reason: Failure): void {
    this.#letGo?.();
    this.#context.runInAsyncScope(() => this.branch.cancel(reason));
  }

  finish(result: Result): void {
    const shares = this.#joiners && result.ok && !result.fault;
    this.#result = shares ? { source: 'cache', ageMs: 0, ...result, cached: true } : result;
    for (let place = this.#joiners?.first; place; place = place.next) place.value();
    this.#letGo?.();
  }

  /** The work runs in its first caller's request, which no longer waits for it. */
  #outliveRequest(): void {
    if (!onWorkerd) return;
    keepAlive(
      new Promise<void>((resolve) => {
        this.#letGo = resolve;
      }),
    );
  }
}

/** The newest load of each entry: the only one that may be joined, and the only one that is stored. */
export class Loads {
  readonly #newest = new Map<string, Load>();
  /** Those that no caller will ever cancel. */
  readonly #refreshes = new RecentMap<string, Load>(Infinity, (_, id) => this.#drop(id));
  /** Those that were replaced while callers still wait for them. */
  readonly #superseded = new Map<string, Set<Load>>();

  get size(): number {
    return this.#newest.size;
  }

  get(id: string): Load | undefined {
    return this.#newest.get(id);
  }

  add(id: string, load: Load, maxRefreshes: number): void {
    this.#drop(id);
    this.#newest.set(id, load);
    if (load.patienceEndsAt === undefined) return;
    this.#refreshes.resize(maxRefreshes);
    this.#refreshes.set(id, load);
  }

  /** Says whether the load was still the newest. */
  remove(id: string, load: Load): boolean {
    const older = this.#superseded.get(id);
    if (older?.delete(load) && older.size === 0) this.#superseded.delete(id);
    if (this.#newest.get(id) !== load) return false;
    load.hold?.cancel();
    this.#refreshes.delete(id);
    return this.#newest.delete(id);
  }

  revoke(id: string): void {
    const newest = this.#newest.get(id);
    this.#drop(id);
    for (const load of [newest, ...(this.#superseded.get(id) ?? [])]) if (load) load.revoked = true;
    this.#superseded.delete(id);
  }

  revokeAll(): void {
    for (const id of [...this.#newest.keys(), ...this.#superseded.keys()]) this.revoke(id);
  }

  dropRefreshes(): void {
    for (const [id] of this.#refreshes.entries()) this.#drop(id);
  }

  #drop(id: string): void {
    const load = this.#newest.get(id);
    if (!load) return;
    this.remove(id, load);
    if (load.patienceEndsAt !== undefined) load.cancel(unwanted('The refresh is no longer needed'));
    else this.#superseded.set(id, (this.#superseded.get(id) ?? new Set<Load>()).add(load));
  }
}
