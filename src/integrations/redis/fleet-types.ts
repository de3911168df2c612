import type { Registry } from '../../commands/registry/registry-types.js';
import type { CommandDetails } from '../../commands/registry/report.js';
import type { Unsubscribe } from '../../engine/types.js';
import type { CircuitBreakerPolicy } from '../../policies/breaker/breaker.js';
import type { CacheStore } from '../../policies/cache/store-shelf.js';
import type { CommandSettings } from '../../settings/command-settings.js';
import type { ActionOptions, OverrideOptions } from '../../settings/decide.js';
import type { Target } from '../../settings/overrides.js';
import type { PoolSettings } from '../../settings/pool-settings.js';
import type { Configuration } from '../../settings/types.js';
import type { WatchedSettings } from '../../settings/watched/sections.js';
import type { FleetBreakerOptions } from './breaker/breaker.js';
import type { FleetBulkheadOptions, FleetBulkheadPolicy } from './bulkhead.js';
import type { CacheStoreOptions } from './cache-store.js';
import type { RedisClient } from './client.js';
import type { FleetEvent } from './events.js';
import type { WhenAway } from './link.js';
import type { FleetRateLimitOptions, FleetRateLimitPolicy } from './rate-limit.js';
import type { StoredSettings } from './settings/stored.js';
import type { FleetSnapshot } from './stats/merge.js';

/** The options of `redisFleet`. */
export interface FleetOptions {
  /** Yours to connect and to close. */
  readonly client: RedisClient;
  /** Processes with the same prefix are one fleet. Default: `'seawall'`. */
  readonly prefix?: string | undefined;
  /** For each call to Redis. Default: 100, and up to 750 if Redis is far away. */
  readonly timeoutMs?: number | undefined;
  /** What rate limits and bulkheads do while Redis is away. Default: `'local'`, this process's share of the limit. */
  readonly whenAway?: WhenAway | undefined;
  /** How many processes share the limits, until Redis has been reached and they are counted. Default: 1. */
  readonly processes?: number | undefined;
  /** Names this process on the dashboard. It must be unique. Default: the host, the pid and a random ending. */
  readonly id?: string | undefined;
  /** Whether to open a second connection, on which changes are announced. Without it the process polls. Default: true. */
  readonly subscribe?: boolean | undefined;
}

/** The options of a change to the settings that are stored in Redis. */
export interface ChangeOptions extends ActionOptions {
  /** The revision that the change is based on. Default: the last that this process has read. */
  readonly revision?: number | undefined;
}

/**
 * State that processes share through Redis. A change of settings gives the new revision, and rejects with a
 * `ConflictError` if the same thing was set, undone or reset after the revision it is based on.
 */
export interface Fleet {
  readonly id: string;
  /** Whether some use of Redis is failing now. */
  readonly away: boolean;
  /** Processes in the fleet, as last counted. */
  readonly processes: number;

  /** One rate limit for the fleet. Made inside `partitioned`, it is one for each partition; so are the next three. */
  rateLimit(options: FleetRateLimitOptions): FleetRateLimitPolicy;
  bulkhead(options: FleetBulkheadOptions): FleetBulkheadPolicy;
  /** Opens everywhere when several processes see faults, and here alone when only this one does. */
  circuitBreaker<T = unknown>(options: FleetBreakerOptions<T>): CircuitBreakerPolicy<T>;
  cacheStore(options: CacheStoreOptions): CacheStore;

  /**
   * Gives a registry the stored settings, makes its `shared: true` settings count, and publishes its statistics.
   * It resolves without Redis too, and catches up when that is back. Default: the shared `registry`.
   */
  join(registry?: Registry): Promise<void>;

  settings(): Promise<StoredSettings>;
  /** Replaces the stored configuration. */
  configure(configuration: Configuration, options?: Pick<ChangeOptions, 'revision'>): Promise<number>;
  override(
    target: { readonly pool: string },
    settings: PoolSettings,
    options?: ChangeOptions & OverrideOptions,
  ): Promise<number>;
  override(
    target: Target & { readonly pool?: never },
    settings: CommandSettings & WatchedSettings,
    options?: ChangeOptions & OverrideOptions,
  ): Promise<number>;
  undo(target: Target, setting?: string, options?: ChangeOptions): Promise<number>;
  /** Closes the target's breakers in every process. */
  reset(target: Target, options?: ChangeOptions): Promise<number>;

  /** Up to 10 s old at first; while it is asked for, the processes publish each second, or less often if there are over 200. */
  snapshot(): Promise<FleetSnapshot>;
  /** From one process that has the command. Nothing at first: the processes publish it once it is asked for. */
  details(command: string, process?: string): Promise<CommandDetails | undefined>;

  on(listener: (event: FleetEvent) => unknown): Unsubscribe;
  /** Leaves the fleet. Its policies then act as if Redis were away, and the client stays open. */
  close(): Promise<void>;
}
