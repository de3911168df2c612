import { accept } from '../../engine/call-options.js';
import { check, checkOptions, withDefaults } from '../../engine/options.js';
import { callback, clockRule, count, finiteWait, oneOf, optional } from '../../engine/rules.js';
import { type Clock, systemClock } from '../../engine/runtime/clock.js';
import type { CallOptions } from '../../engine/types.js';
import { BatchLoad, type Loader } from './batch-load.js';
import { PendingBatch } from './pending-batch.js';
import { currentScope } from './scope.js';

/** The options of `batch`. */
export interface BatchOptions<Key> {
  /** A batch is sent as soon as it has this many keys. Default: 100. */
  readonly maxSize?: number | undefined;
  /** How long a batch waits for more keys. Default: 0, which is until the event loop's next round of timers. */
  readonly windowMs?: number | undefined;
  /** `'global'` lets different requests share a batch. Default: `'request'`; outside a scope each call then goes alone. */
  readonly scope?: 'request' | 'global' | undefined;
  /** What makes two keys equal, for keys that are objects. Default: the key itself. */
  readonly keyOf?: ((key: Key) => unknown) | undefined;
  readonly clock?: Clock | undefined;
}

/** Loads one key as part of a batch. */
export type Batch<Key, Value> = (key: Key, options?: Pick<CallOptions, 'signal'>) => Promise<Value>;

const GLOBAL = {};
const CALL_OPTIONS = ['signal'];
const rules = {
  maxSize: optional(count(1), 100),
  windowMs: optional(finiteWait, 0),
  scope: oneOf('request', 'global'),
  keyOf: callback,
  clock: clockRule,
};

/**
 * Collapses calls for single keys into one call of a command that takes a list of keys. The command returns a list in
 * the same order, or a `Map`. A key fails alone if its answer is an `Error`, or is missing from a `Map`. The call is
 * cancelled once all its callers are.
 * @example
 * const getUser = batch(getUsers);
 * await withRequestScope(() => Promise.all([getUser(1), getUser(2)]));
 */
export function batch<Key, Value>(load: Loader<Key, Value>, options: BatchOptions<Key> = {}): Batch<Key, Value> {
  check('batch', 'the first argument', load, callback);
  checkOptions('batch', options, rules);
  const {
    maxSize,
    windowMs,
    keyOf = (key: Key): unknown => key,
    clock = systemClock,
    scope,
  } = withDefaults(rules, options);
  const loader = new BatchLoad(load, keyOf);
  const filling = new WeakMap<object, PendingBatch<Key>>();

  function open(owner: object | undefined): PendingBatch<Key> {
    const close = (): void => {
      timer?.cancel();
      if (owner && filling.get(owner) === pending) filling.delete(owner);
    };
    const pending = new PendingBatch(loader, clock, owner === GLOBAL, close);
    const timer = owner && clock.setTimer(windowMs, () => pending.send());
    if (owner) filling.set(owner, pending);
    return pending;
  }

  return (key, options) =>
    new Promise<Value>((resolve, reject) => {
      // `keys.map(get)` passes an index.
      const signal =
        !options || typeof options !== 'object' ? undefined : accept(options, 'batch', CALL_OPTIONS).signal;
      signal?.throwIfAborted();
      const id = keyOf(key);
      const owner = scope === 'global' ? GLOBAL : currentScope();
      const pending = (owner && filling.get(owner)) ?? open(owner);
      pending.add(id, key, signal, resolve as (value: unknown) => void, reject);
      if (!owner || pending.size >= maxSize) pending.send();
    });
}
