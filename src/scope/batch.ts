import {
  callback,
  check,
  checkOptions,
  clockRule,
  count,
  finiteNonNegative,
  oneOf,
  show,
  withDefaults,
} from '../core/options.js';
import type { CallOptions } from '../core/types.js';
import { type Clock, systemClock, type Timer } from '../runtime/clock.js';
import { neutralContext } from '../runtime/host.js';
import { onAbort } from '../runtime/signals.js';
import { currentScope } from './scope.js';

export interface BatchOptions<Key> {
  /** A full batch leaves at once. Default: 100. */
  readonly maxSize?: number | undefined;
  /** How long a batch waits for more keys. Default: 0, which is until the event loop's next round of timers. */
  readonly windowMs?: number | undefined;
  /** `'global'` lets different requests share a batch. Default: `'request'`; outside a scope each call then goes alone. */
  readonly scope?: 'request' | 'global' | undefined;
  /** What makes two keys equal, for keys that are objects. Default: the key itself. */
  readonly keyOf?: ((key: Key) => unknown) | undefined;
  readonly clock?: Clock | undefined;
}

export type Batch<Key, Value> = (key: Key, options?: Pick<CallOptions, 'signal'>) => Promise<Value>;

type Answers<Key, Value> = readonly Value[] | ReadonlyMap<Key, Value>;

type Loader<Key, Value> = ((keys: Key[]) => Answers<Key, Value> | PromiseLike<Answers<Key, Value>>) & {
  readonly with?: (options: { readonly signal: AbortSignal }) => Loader<Key, Value>;
};

interface Entry<Key, Value> {
  readonly key: Key;
  /** Those who still wait for it. */
  readonly callers: Set<{ resolve(value: Value): void; reject(error: unknown): void }>;
}

interface Pending<Key, Value> {
  readonly entries: Map<unknown, Entry<Key, Value>>;
  readonly timer: Timer;
  /** Set once it has left. */
  controller?: AbortController;
}

const GLOBAL = {};
const rules = {
  maxSize: count(1),
  windowMs: finiteNonNegative,
  scope: oneOf('request', 'global'),
  keyOf: callback,
  clock: clockRule,
};

async function answer<Key, Value>(
  load: Loader<Key, Value>,
  entries: readonly Entry<Key, Value>[],
  keyOf: (key: Key) => unknown,
): Promise<void> {
  const name = load.name || 'the function';
  try {
    const answers = await load(entries.map(({ key }) => key));
    if (!(answers instanceof Map) && !(Array.isArray(answers) && answers.length === entries.length)) {
      const got = Array.isArray(answers) ? `a list of ${answers.length}` : typeof answers;
      throw new TypeError(
        `batch: ${name} must give a Map, or a list with one value for each of its ${entries.length} keys; got ${got}`,
      );
    }
    const byKey = new Map<unknown, Value>(
      answers instanceof Map
        ? Array.from(answers, ([key, value]) => [keyOf(key), value])
        : entries.map(({ key }, index) => [keyOf(key), answers[index]]),
    );
    for (const { key, callers } of entries) {
      for (const { resolve, reject } of callers) {
        if (byKey.has(keyOf(key))) resolve(byKey.get(keyOf(key)) as Value);
        else reject(new Error(`batch: ${name} gave no answer for the key ${show(key)}`));
      }
    }
  } catch (error) {
    for (const { callers } of entries) for (const { reject } of callers) reject(error);
  }
}

/**
 * Collapses calls for single keys into one call of a command that takes a list of keys. That gives a list in the same
 * order, or a `Map`; a key that is missing from a `Map` fails alone. The call is cancelled once all its callers are.
 * @example
 * const getUser = batch(getUsers);
 * await withRequestScope(() => Promise.all([getUser(1), getUser(2)]));
 */
export function batch<Key, Value>(
  load: (keys: Key[]) => Answers<Key, Value> | PromiseLike<Answers<Key, Value>>,
  options: BatchOptions<Key> = {},
): Batch<Key, Value> {
  check('batch', 'the first argument', load, callback);
  checkOptions('batch', options, rules);
  const defaults = { maxSize: 100, windowMs: 0, keyOf: (key: Key): unknown => key, clock: systemClock };
  const { maxSize, windowMs, keyOf, clock, scope } = withDefaults(defaults, options);
  const filling = new WeakMap<object, Pending<Key, Value>>();

  function close(owner: object, pending: Pending<Key, Value>): void {
    pending.timer.cancel();
    if (filling.get(owner) === pending) filling.delete(owner);
  }

  function send(owner: object, pending: Pending<Key, Value>): void {
    close(owner, pending);
    pending.controller = new AbortController();
    const loader = (load as Loader<Key, Value>).with?.({ signal: pending.controller.signal }) ?? load;
    const run = (): Promise<void> => answer(loader, [...pending.entries.values()], keyOf);
    // A batch for many requests must not see the user, trace or cache of the one that happened to come first.
    void (owner === GLOBAL ? neutralContext.runInAsyncScope(run) : run());
  }

  function join(key: Key, signal: AbortSignal | undefined): Promise<Value> {
    const id = keyOf(key);
    const shared = scope === 'global' ? GLOBAL : currentScope();
    const owner = shared ?? {};
    const pending: Pending<Key, Value> = filling.get(owner) ?? {
      entries: new Map(),
      timer: clock.setTimer(windowMs, () => send(owner, pending)),
    };
    const entry = pending.entries.get(id) ?? { key, callers: new Set() };
    filling.set(owner, pending);
    pending.entries.set(id, entry);
    let watch: { cancel(): void } | undefined;
    return new Promise<Value>((resolve, reject) => {
      const caller = { resolve, reject };
      entry.callers.add(caller);
      watch =
        signal &&
        onAbort(signal, () => {
          reject(signal.reason);
          entry.callers.delete(caller);
          if (entry.callers.size === 0) pending.entries.delete(id);
          if (pending.entries.size > 0) return;
          close(owner, pending);
          pending.controller?.abort(signal.reason);
        });
      if (!shared || pending.entries.size >= maxSize) send(owner, pending);
    }).finally(() => watch?.cancel());
  }

  return async (key, options) => {
    options?.signal?.throwIfAborted();
    return join(key, options?.signal);
  };
}
