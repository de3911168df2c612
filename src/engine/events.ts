import type { Outcome } from './types.js';

/** On the events that a call of `resilientFetch` causes. */
export interface RequestLabel {
  readonly method?: string | undefined;
  /** The path of the HTTP request, without its query. */
  readonly path?: string | undefined;
}

/** What every event has. */
export interface EventOf<Type extends string> extends RequestLabel {
  readonly type: Type;
  /** The name of the policy. */
  readonly name: string;
  /** The `data` of the call that caused the event, if one did. */
  readonly data?: unknown;
  /** Set when the policy is one of a `partitioned` family. */
  readonly partition?: string | undefined;
}

/** An attempt ended in a fault, and another follows after `delayMs`. */
export interface RetryEvent<T = unknown> extends EventOf<'retry'> {
  /** The attempt that failed, from 1. */
  readonly attempt: number;
  readonly outcome: Outcome<T>;
  readonly delayMs: number;
}

/** An attempt ended in a fault, and no retry follows. */
export interface GiveUpEvent<T = unknown> extends EventOf<'giveUp'> {
  readonly attempt: number;
  readonly outcome: Outcome<T>;
  /**
   * What ran out: the retries, the budget or the time. Otherwise `'unsafe'` for work that must not run again,
   * `'overload'` for a call that was shed, or `'spent'` if an inner call has already retried.
   */
  readonly reason: 'retries' | 'budget' | 'deadline' | 'unsafe' | 'overload' | 'spent';
}

/** A circuit opened, or was isolated. */
export interface BreakEvent<T = unknown> extends EventOf<'break'> {
  readonly reason: 'faults' | 'silence' | 'slow' | 'probe' | 'isolated' | 'fleet';
  /** The outcome that opened the circuit. Absent if it was isolated, or the call was slow without one. */
  readonly outcome?: Outcome<T> | undefined;
  /** For a breaker that tunes itself, the wait for the first probe. */
  readonly breakMs: number;
  /** From a breaker that tunes itself: what it saw, in words. */
  readonly why?: string | undefined;
}

/** A policy that tunes itself has begun to hold calls back. */
export interface HoldEvent extends EventOf<'hold'> {
  readonly reason: 'overload' | 'pace' | 'retryAfter';
  /** What it saw and what it does about it, in words. */
  readonly why: string;
}

/** A policy that tunes itself has stopped holding calls back. */
export type ReleaseEvent = EventOf<'release'>;

/** A break ended, and the circuit now lets probes through. */
export type HalfOpenEvent = EventOf<'halfOpen'>;
/** A circuit closed. */
export type ResetEvent = EventOf<'reset'>;

/** The policy turned a call away. */
export interface RejectEvent extends EventOf<'reject'> {
  /** The `code` of the error that the call gets. */
  readonly code: string;
  readonly retryAfterMs?: number | undefined;
}

/** A time limit ran out. */
export interface TimeoutEvent extends EventOf<'timeout'> {
  /** The limit that ran out: `ms`, or `idleMs` in a stream. */
  readonly ms: number;
}

/** A call began to wait for a slot or for tokens. */
export interface QueueEvent extends EventOf<'queue'> {
  /** Waiting calls, this one included. */
  readonly queued: number;
}

/** Cancelled work outlived `reclaimMs` and lost its slot. */
export type ReclaimEvent = EventOf<'reclaim'>;

interface KeyEvent<Type extends string> extends EventOf<Type> {
  readonly key: string | number;
}

/** A cache served a fresh value. */
export type HitEvent = KeyEvent<'hit'>;
/** A cache had no fresh value, so the call started or joined a load. */
export type MissEvent = KeyEvent<'miss'>;

/** An expired value was served, while it is refreshed or because the load failed. */
export interface StaleEvent extends KeyEvent<'stale'> {
  readonly reason: 'revalidate' | 'error';
  readonly error?: unknown;
}

/** A cache's background refresh failed. */
export interface RefreshErrorEvent extends KeyEvent<'refreshError'> {
  readonly error: unknown;
}

/** The cache's store threw or took too long. */
export interface StoreErrorEvent extends EventOf<'storeError'> {
  readonly operation: 'get' | 'set' | 'delete' | 'clear';
  readonly error: unknown;
}

/** A fallback answered. */
export interface FallbackEvent<T = unknown> extends EventOf<'fallback'> {
  /** The fault that it replaced. */
  readonly outcome: Outcome<T>;
  /** The index in `chain` of the step that answered; 0 for `value` and `run`. */
  readonly step: number;
}

/** A fallback function threw. */
export interface FallbackErrorEvent extends EventOf<'fallbackError'> {
  readonly step: number;
  readonly error: unknown;
}

/** An extra attempt is starting. */
export interface HedgeEvent extends EventOf<'hedge'> {
  /** 2 for the first extra attempt. */
  readonly attempt: number;
}

/** A new partition found no room, and its call goes to the shared overflow policy. */
export type OverflowEvent = EventOf<'overflow'>;

/** A chaos policy is about to disturb this call. */
export type InjectEvent = EventOf<'inject'>;

/** Any event of any policy. Its `type` says which one it is. */
export type PolicyEvent =
  | RetryEvent
  | GiveUpEvent
  | BreakEvent
  | HoldEvent
  | ReleaseEvent
  | HalfOpenEvent
  | ResetEvent
  | RejectEvent
  | TimeoutEvent
  | QueueEvent
  | ReclaimEvent
  | HitEvent
  | MissEvent
  | StaleEvent
  | RefreshErrorEvent
  | StoreErrorEvent
  | FallbackEvent
  | FallbackErrorEvent
  | HedgeEvent
  | OverflowEvent
  | InjectEvent;

/** The `onX` options: each listens to the events whose `type` is `x`. */
export type Hooks<Event extends EventOf<string>> = {
  readonly [E in Event as `on${Capitalize<E['type']>}`]?: ((event: E) => unknown) | undefined;
};

/** An event as its policy raises it, before the name is added. */
export type Unnamed<Event> = Event extends unknown ? Omit<Event, 'name'> : never;
