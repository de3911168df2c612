export type FleetEvent =
  /** Redis has failed or is too slow, and policies go on without it. Said once until it is `back`. */
  | { readonly type: 'away'; readonly error: unknown }
  | { readonly type: 'back' }
  /** Redis had lost the stored settings, and this process put back what it held. */
  | { readonly type: 'restored' };
