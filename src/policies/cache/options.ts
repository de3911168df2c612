import type { Description, Fields } from '../../engine/description.js';
import type {
  HitEvent,
  Hooks,
  MissEvent,
  RefreshErrorEvent,
  StaleEvent,
  StoreErrorEvent,
} from '../../engine/events.js';
import type { Resolved } from '../../engine/options.js';
import {
  callback,
  count,
  dateRule,
  either,
  flag,
  hooks,
  optional,
  predicate,
  span,
  wait,
  withMethods,
} from '../../engine/rules.js';
import type { CommonOptions, Handle } from '../../engine/types.js';
import { duration } from '../../engine/words.js';
import type { CacheStore } from './store-shelf.js';

export type CacheEvent = HitEvent | MissEvent | StaleEvent | RefreshErrorEvent | StoreErrorEvent;

/** Each option by itself, as in an update. */
export interface AnyCacheOptions<T = unknown> extends CommonOptions, Hooks<CacheEvent> {
  /** How long a value is fresh once stored: a number, or `(value) => ms`. */
  readonly ttlMs?: number | ((value: T) => number) | undefined;
  /** Each hit restarts `ttlMs`. @default `false` */
  readonly sliding?: boolean | undefined;
  /**
   * When a value stops being fresh: a `Date`, milliseconds since 1970, or a function of the value that gives either.
   */
  readonly expiresAt?: Date | number | ((value: T) => Date | number) | undefined;
  /** How long after expiry a value may still be served if loading a new one fails. */
  readonly staleIfErrorMs?: number | undefined;
  /** How long after expiry a value is served at once, while a load refreshes it in the background. */
  readonly staleWhileRevalidateMs?: number | undefined;
  /**
   * The faults after which a stale value may be served. A returned value that matches is not stored.
   * @default Any error
   */
  readonly handle?: Handle<T> | undefined;
  /** `(value) => boolean`: whether to store a value. `null` and `undefined` are never stored. @default Every value */
  readonly when?: ((value: T) => boolean) | undefined;
  /** How many entries are kept in memory. The least recently used is dropped first. */
  readonly maxEntries?: number | undefined;
  /** Keeps the entries outside the process. @default Memory */
  readonly store?: CacheStore | undefined;
  /** The time limit for each operation of the store. With a distant [Redis](docs/redis.md), the default is higher. */
  readonly storeTimeoutMs?: number | undefined;
}

/** The options of `cache`. It needs exactly one of `ttlMs` and `expiresAt`. */
export type CacheOptions<T = unknown> = AnyCacheOptions<T> &
  (
    | { readonly ttlMs: NonNullable<AnyCacheOptions<T>['ttlMs']>; readonly expiresAt?: undefined }
    | {
        readonly expiresAt: NonNullable<AnyCacheOptions<T>['expiresAt']>;
        readonly ttlMs?: undefined;
        readonly sliding?: false | undefined;
      }
  );

const fields = {
  ttlMs: either(wait, callback),
  sliding: flag,
  expiresAt: either(dateRule, callback),
  staleIfErrorMs: optional(wait, 0),
  staleWhileRevalidateMs: optional(wait, 0),
  handle: predicate,
  when: callback,
  maxEntries: optional(count(1), 10_000),
  store: withMethods('get', 'set', 'delete'),
  storeTimeoutMs: optional(span, 250),
  ...hooks('onHit', 'onMiss', 'onStale', 'onRefreshError', 'onStoreError'),
} satisfies Fields<AnyCacheOptions>;

export type CacheSettings = Resolved<AnyCacheOptions, typeof fields>;

const time = (ms: number): string => (ms === Infinity ? 'ever' : duration(ms));

export const cacheDescription: Description<AnyCacheOptions, typeof fields> = {
  kind: 'cache',
  fields,
  exclusive: [['ttlMs', 'expiresAt']],
  conflict: ({ ttlMs, expiresAt, sliding }) =>
    ttlMs === undefined &&
    (expiresAt === undefined ? 'give one of ttlMs and expiresAt' : !!sliding && 'sliding needs ttlMs, not expiresAt'),
  traits: ({ ttlMs, staleIfErrorMs, staleWhileRevalidateMs, store, storeTimeoutMs, when, handle }) => ({
    summary: [
      typeof ttlMs === 'number' ? `fresh for ${time(ttlMs)}` : 'each value has its own expiry',
      staleWhileRevalidateMs && `stale for ${time(staleWhileRevalidateMs)} while it is refreshed`,
      staleIfErrorMs && `stale for ${time(staleIfErrorMs)} after a fault`,
    ]
      .filter(Boolean)
      .join(', '),
    answers: 'stored',
    selective: !!(when || handle),
    waitMs: store ? storeTimeoutMs : 0,
    // A refresh has no caller. A load lasts until its last caller leaves, who may have joined as the first one left.
    outlastsMs: (callerMs) => (staleWhileRevalidateMs ? Infinity : 2 * callerMs),
  }),
};
