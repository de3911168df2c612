import { accept, PRIORITIES } from '../../engine/call-options.js';
import { ambientCaller, type Caller, callerOf, mark } from '../../engine/caller.js';
import { check, checkOptions, show, withDefaults } from '../../engine/options.js';
import { timedOut } from '../../engine/result.js';
import { callback, clockRule, count, finiteWait, oneOf, optional } from '../../engine/rules.js';
import { type Clock, systemClock, type Timer } from '../../engine/runtime/clock.js';
import { ignore, isThenable, neutralContext } from '../../engine/runtime/host.js';
import { onAbort } from '../../engine/runtime/signals.js';
import type { CallOptions, Priority } from '../../engine/types.js';
import { BatchLoad, type Loader } from './batch-load.js';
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

interface Entry<Key, Value> {
  readonly key: Key;
  /** Those who still wait for it. */
  readonly callers: Set<{
    resolve(value: Value): void;
    reject(error: unknown): void;
    readonly from: Caller | undefined;
  }>;
}

interface Pending<Key, Value> {
  readonly entries: Map<unknown, Entry<Key, Value>>;
  readonly timer: Timer;
  /** Set once it has left. */
  controller?: AbortController;
}

const GLOBAL = {};
const CALL_OPTIONS = ['signal'];
const rules = {
  maxSize: optional(count(1), 100),
  windowMs: optional(finiteWait, 0),
  scope: oneOf('request', 'global'),
  keyOf: callback,
  clock: clockRule,
};

function settle<Value>(callers: Entry<unknown, Value>['callers'], answer: unknown): void {
  const fail = (error: unknown): void => {
    for (const { reject } of callers) reject(error);
  };
  if (isThenable(answer)) answer.then((value) => settle(callers, value), fail);
  else if (answer instanceof Error) fail(answer);
  else for (const { resolve } of callers) resolve(answer as Value);
}

/** The call is of use while any of its callers has time, and is as important as the most important of them. */
function inherit<Key, Value>({ entries, controller }: Required<Pending<Key, Value>>): void {
  const distinct = new Set<Caller | undefined>();
  for (const { callers } of entries.values()) for (const { from } of callers) distinct.add(from);
  const all = [...distinct];
  if (all.length === 1 && !all[0]) return;
  const isWanted = (priority: Priority): boolean => all.some((from) => (from?.priority ?? 'normal') === priority);
  mark(controller.signal, {
    priority: all.some((from) => from?.priority) ? PRIORITIES.find(isWanted) : undefined,
    get remainingMs() {
      return all.reduce((most, from) => Math.max(most, from?.remainingMs ?? Infinity), 0);
    },
    // A request's deadline aborts no signal that was not asked for, so the call must keep to it by itself.
    ...(all.every((from) => from?.left) && { left: controller.signal }),
  });
}

async function answer<Key, Value>(
  load: BatchLoad<Key>,
  { entries, controller }: Required<Pending<Key, Value>>,
): Promise<void> {
  try {
    const answers = await load.run(new Map(Array.from(entries, ([id, { key }]) => [key, id])), controller);
    // Those who asked for it may have left.
    for (const value of answers.values()) if (value instanceof Promise) value.catch(ignore);
    for (const [id, { key, callers }] of entries) {
      settle(
        callers,
        answers.has(id) ? answers.get(id) : new Error(`batch: ${load.name} gave no answer for the key ${show(key)}`),
      );
    }
  } catch (error) {
    for (const { callers } of entries.values()) for (const { reject } of callers) reject(error);
  }
}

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
  const filling = new WeakMap<object, Pending<Key, Value>>();

  function close(owner: object, pending: Pending<Key, Value>): void {
    pending.timer.cancel();
    if (filling.get(owner) === pending) filling.delete(owner);
  }

  function send(owner: object, pending: Pending<Key, Value>): void {
    close(owner, pending);
    const sent = Object.assign(pending, { controller: new AbortController() });
    inherit(sent);
    const run = (): Promise<void> => answer(loader, sent);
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
    const from = (signal && callerOf(signal)) ?? ambientCaller();
    let watch: { cancel(): void } | undefined;
    let timer: Timer | undefined;
    return new Promise<Value>((resolve, reject) => {
      const caller = { resolve, reject, from };
      const leave = (reason: unknown): void => {
        reject(reason);
        entry.callers.delete(caller);
        if (entry.callers.size === 0) pending.entries.delete(id);
        if (pending.entries.size > 0) return;
        close(owner, pending);
        pending.controller?.abort(reason);
      };
      entry.callers.add(caller);
      watch = signal && onAbort(signal, () => leave(signal.reason));
      // The batch keeps to the last of its requests' deadlines, and each of the others is kept here.
      if (owner === GLOBAL && from?.left && from.remainingMs < Infinity) {
        const late = (): unknown => timedOut(loader.name, "at its request's deadline", undefined).error;
        timer = clock.setTimer(from.remainingMs, () => from.answering || leave(late()));
      }
      if (!shared || pending.entries.size >= maxSize) send(owner, pending);
    }).finally(() => {
      watch?.cancel();
      timer?.cancel();
    });
  }

  return async (key, options) => {
    // `keys.map(get)` passes an index.
    const signal = !options || typeof options !== 'object' ? undefined : accept(options, 'batch', CALL_OPTIONS).signal;
    signal?.throwIfAborted();
    return join(key, signal);
  };
}
