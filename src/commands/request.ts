import { AsyncLocalStorage } from '../engine/runtime/host.js';
import type { Cache } from '../policies/cache/cache.js';
import type { FallbackResult, OutcomeName } from './stats/activity.js';

/** One finished call of a command. */
export interface CallRecord {
  readonly command: string;
  readonly outcome: OutcomeName;
  /** Set if the outcome called for a fallback. */
  readonly fallback?: FallbackResult | undefined;
  /** How often the work ran. */
  readonly attempts: number;
  /** How long the call took, including its fallbacks. */
  readonly durationMs: number;
}

/** What commands keep for one request. */
export interface RequestState {
  /** By command. Unset once the request is over, though work that it began may go on. */
  readonly caches: Map<object, { readonly cache: Cache; readonly since: number }> | undefined;
  /** Whether its end will be seen for certain. */
  readonly endsVisibly: boolean;
  record(call: CallRecord): void;
}

/** Until `seawall/scope` runs something in it, it costs nothing. */
export const requests = AsyncLocalStorage && new AsyncLocalStorage<RequestState>();
