const BRAND = Symbol.for('seawall.error');

export const TIMEOUT = 'SEAWALL_TIMEOUT';
export const CIRCUIT_OPEN = 'SEAWALL_CIRCUIT_OPEN';
export const BULKHEAD_FULL = 'SEAWALL_BULKHEAD_FULL';
export const RATE_LIMIT = 'SEAWALL_RATE_LIMIT';
export const OVERLOAD = 'SEAWALL_OVERLOAD';
export const FALLBACK = 'SEAWALL_FALLBACK';

export interface ErrorDetails {
  readonly policy?: string | undefined;
  readonly retryAfterMs?: number | undefined;
  readonly cause?: unknown;
}

/** The base of seawall's errors. `instanceof` works across copies of the package. */
export class SeawallError extends Error {
  /** Identifies the error. It stays the same across versions, unlike the message. */
  declare readonly code: string;
  /** The name of the policy that made it, if one did. */
  declare readonly policy: string;
  /** How long to wait before another call is worth making, where that is known. */
  declare readonly retryAfterMs?: number;

  constructor(message?: string, { policy = '', retryAfterMs, cause }: ErrorDetails = {}) {
    super(message, cause === undefined ? undefined : { cause });
    // An own property, so that it shows in logs.
    this.code = new.target.prototype.code;
    this.policy = policy;
    if (retryAfterMs !== undefined && retryAfterMs < Infinity) this.retryAfterMs = Math.ceil(retryAfterMs);
  }

  static override [Symbol.hasInstance](value: unknown): boolean {
    // biome-ignore-start lint/complexity/noThisInStatic: `this` is the subclass being asked about.
    // A user's subclass has no brand of its own, so only its prototype can vouch for a value.
    const matches = Object.hasOwn(this.prototype, BRAND) && Object(value)[BRAND];
    return (
      (matches && (this === SeawallError || (value as SeawallError).code === this.prototype.code)) ||
      super[Symbol.hasInstance](value)
    );
    // biome-ignore-end lint/complexity/noThisInStatic: end of the method.
  }
}
identify(SeawallError, 'SeawallError', 'SEAWALL');

/** On the prototype, where `stack` finds the name while the error is being built. */
export function identify(errorClass: { prototype: Error }, name: string, code: string): void {
  Object.assign(errorClass.prototype, { name, code, [BRAND]: true });
}

/** The work took longer than a timeout allows. */
export class TimeoutError extends SeawallError {
  declare readonly name: 'TimeoutError';
  declare readonly code: typeof TIMEOUT;
  static {
    identify(TimeoutError, 'TimeoutError', TIMEOUT);
  }
}

/** A circuit breaker refused the call. `cause` is the fault that opened it. */
export class CircuitOpenError extends SeawallError {
  declare readonly name: 'CircuitOpenError';
  declare readonly code: typeof CIRCUIT_OPEN;
  static {
    identify(CircuitOpenError, 'CircuitOpenError', CIRCUIT_OPEN);
  }
}

/** A bulkhead had no slot for the call. */
export class BulkheadFullError extends SeawallError {
  declare readonly name: 'BulkheadFullError';
  declare readonly code: typeof BULKHEAD_FULL;
  static {
    identify(BulkheadFullError, 'BulkheadFullError', BULKHEAD_FULL);
  }
}

/** A rate limit had too few tokens for the call. */
export class RateLimitError extends SeawallError {
  declare readonly name: 'RateLimitError';
  declare readonly code: typeof RATE_LIMIT;
  static {
    identify(RateLimitError, 'RateLimitError', RATE_LIMIT);
  }
}

/** The call was shed to keep capacity for others. */
export class OverloadError extends SeawallError {
  declare readonly name: 'OverloadError';
  declare readonly code: typeof OVERLOAD;
  static {
    identify(OverloadError, 'OverloadError', OVERLOAD);
  }
}

/** A fallback chain ran out, or too many fallbacks were running. `cause` is the fault that needed one. */
export class FallbackError extends SeawallError {
  declare readonly name: 'FallbackError';
  declare readonly code: typeof FALLBACK;
  static {
    identify(FallbackError, 'FallbackError', FALLBACK);
  }
  /** What each step of the chain threw, in order. */
  readonly errors: readonly unknown[];

  constructor(message?: string, details: ErrorDetails & { readonly errors?: readonly unknown[] } = {}) {
    super(message, details);
    this.errors = details.errors ?? [];
  }
}
