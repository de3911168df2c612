/// <reference lib="esnext.disposable" preserve="true" />

import type { PolicyEvent } from './events.js';
import type { Clock } from './runtime/clock.js';

/** How some work ended: with a value or with an error. */
export type Outcome<T = unknown> =
  { readonly ok: true; readonly value: T } | { readonly ok: false; readonly error: unknown };

/** Says whether an outcome is a fault. `handle` and `handleResult` build one. */
export type Handle<T = unknown> = (outcome: Outcome<T>) => boolean;

/** How important a call is. A higher priority leaves a queue earlier and is shed later. */
export type Priority = 'critical' | 'high' | 'normal' | 'low';

/** Options where `undefined` means the same as leaving one out. */
export type Optional<T> = { readonly [K in keyof T]?: T[K] | undefined };

/** The options of one call through a policy. */
export interface CallOptions<Data = unknown> {
  /**
   * Cancels the call, which rejects at once with the signal's reason. A signal that seawall made also passes on its
   * deadline and priority.
   */
  readonly signal?: AbortSignal | undefined;
  /**
   * A time limit for the whole call, including waits and retries. In a stream it limits the wait for the first item.
   */
  readonly timeoutMs?: number | undefined;
  /** Names the cache entry. Without it the call skips every cache. */
  readonly key?: string | number | undefined;
  /** The tenant or host that the call belongs to, for `partitioned` and `cache`. 7 and `'7'` are the same. */
  readonly partition?: string | number | undefined;
  /** Tokens taken from a rate limit, which the work can correct with `charge`. Default: 1. */
  readonly cost?: number | undefined;
  /** A higher priority leaves a queue earlier and is shed later. Default: the inherited priority, or `'normal'`. */
  readonly priority?: Priority | undefined;
  /** Any value of yours. The work, fallbacks and events receive it. */
  readonly data?: Data;
}

/**
 * What the work is given. Read its fields by name, because `{ ...context }` drops `signal`, `remainingMs` and `charge`.
 */
export interface Context<Data = unknown> {
  /** Aborts when the result is no longer wanted, and never on success. */
  readonly signal: AbortSignal;
  /** 1 for the first run of the work in this call, then 2 and so on for each retry or hedge. */
  readonly attempt: number;
  readonly data: Data;
  /** The time left before the nearest timeout or deadline, including inherited ones. `Infinity` if there is none. */
  readonly remainingMs: number;
  /**
   * Replaces the `cost` that this attempt has taken from rate limits, up or down. It may be called again, and after the
   * call has ended.
   * @throws {TypeError} Unless the cost is a finite number, 0 or more.
   */
  readonly charge: (cost: number) => void;
}

/** Where an answer came from. */
export type Source = 'run' | 'cache' | 'stale' | 'fallback';

/** One run of the work. */
export interface Attempt {
  /** What it threw, or why it was cut short. */
  readonly error?: unknown;
  readonly durationMs: number;
}

/** A call's outcome, with how it came about. */
export type Capture<T = unknown> = (
  | { readonly ok: true; readonly value: T; readonly error?: undefined }
  | { readonly ok: false; readonly error: unknown; readonly value?: undefined }
) & {
  /** Where the answer came from. It is `'run'` for every error. */
  readonly source: Source;
  /** How old a value from a cache is. */
  readonly ageMs?: number;
  readonly durationMs: number;
  /** The last 100 attempts, in the order they began. */
  readonly attempts: readonly Attempt[];
};

/** Stops a listener. Call it, or declare it with `using`. */
export type Unsubscribe = (() => void) & Disposable;

/** What a substitute adds to a stream: an async iterable's items, or itself as the only one. */
export type StreamItem<T> = T extends AsyncIterable<infer Item> ? Item : Exclude<T, void>;

/**
 * The one interface of every policy and every wrap of policies.
 * `Substitute` is what a fallback may answer with; `Accepts` is the result that its predicates were written for.
 */
export interface Policy<Substitute = never, Accepts = unknown, Event = PolicyEvent> {
  readonly name: string;

  /**
   * Runs `fn` under the policy. Its own error, or the reason of `options.signal`, comes back unchanged.
   * @example
   * await policy.execute(({ signal }) => fetch(url, { signal }));
   */
  execute<T extends Accepts, Data = undefined>(
    fn: (context: Context<Data>) => T | PromiseLike<T>,
    options?: CallOptions<Data>,
  ): Promise<T | Substitute>;

  /** Like `execute`, but it never rejects, and also tells where the answer came from and how each attempt went. */
  capture<T extends Accepts, Data = undefined>(
    fn: (context: Context<Data>) => T | PromiseLike<T>,
    options?: CallOptions<Data>,
  ): Promise<Capture<T | Substitute>>;

  /**
   * Like `execute`, for synchronous work.
   * @throws {TypeError} Before `fn` runs, if a policy may need to wait or interrupt; or if `fn` returns a promise.
   */
  executeSync<T extends Accepts, Data = undefined>(
    fn: (context: Context<Data>) => T,
    options?: CallOptions<Data>,
  ): T | Substitute;

  /**
   * Like `execute`, for work that gives an async iterable. Nothing starts until the first read. Retry, hedge and
   * fallback act only before the first item, slots are held to the end, and leaving early cancels the source.
   */
  stream<T, Data = undefined>(
    fn: (context: Context<Data>) => AsyncIterable<T> | PromiseLike<AsyncIterable<T>>,
    options?: CallOptions<Data>,
  ): AsyncIterableIterator<T | StreamItem<Substitute>>;

  /** Gives a function with the parameters and `this` of `fn` that runs it under the policy. */
  protect<This, Args extends unknown[], T extends Accepts>(
    fn: (this: This, ...args: Args) => T | PromiseLike<T>,
    toOptions?: NoInfer<(this: This, ...args: Args) => CallOptions | undefined>,
  ): (this: This, ...args: Args) => Promise<T | Substitute>;

  /** Listens to the policy's events, or to those of every policy in a wrap. A listener cannot change an outcome. */
  on(listener: (event: Event) => unknown): Unsubscribe;

  /** Exists only for the compiler, which cannot infer these through generic methods. */
  readonly '~types'?: { readonly substitute: Substitute; readonly accepts: (result: Accepts) => void };
}

/** Any policy at all, as the parameter of a function that composes or inspects policies. */
export interface AnyPolicy extends Pick<Policy, 'name'> {
  execute(fn: never, options?: never): Promise<unknown>;
  readonly '~types'?: { readonly substitute: unknown; readonly accepts: (result: never) => void };
}

export type SubstituteOf<P extends AnyPolicy> = NonNullable<P['~types']>['substitute'];

/** For a union of policies, the result that suits them all. */
export type AcceptsOf<P extends AnyPolicy> = NonNullable<P['~types']>['accepts'] extends (result: infer T) => void
  ? T
  : never;

export interface CommonOptions {
  /** Appears in events and errors. Default: the name of the factory. */
  readonly name?: string | undefined;
  /** Default: the system clock. */
  readonly clock?: Clock | undefined;
}

export interface Updatable<Options> {
  /**
   * Changes settings in place; state, slots and queues are kept. `undefined` restores an option's default.
   * @throws {TypeError} If any of it is invalid. Nothing changes then.
   */
  update(options: Optional<Omit<Options, keyof CommonOptions>>): void;
}
