/** Any event that `fleet.on` reports about Redis. Its `type` says which one it is. */
export type FleetEvent =
  /** Redis has failed or is too slow, and policies go on without it. Said once until it is `back`. */
  | { readonly type: 'away'; readonly error: unknown }
  | { readonly type: 'back' }
  /** Redis is short of memory and drops keys, so limits and breakers may not hold. Said once a minute at most. */
  | { readonly type: 'evicting' }
  /** Redis had lost the stored settings, and this process put back what it held. */
  | { readonly type: 'restored' };
