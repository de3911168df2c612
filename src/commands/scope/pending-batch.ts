import { PRIORITIES } from '../../engine/call-options.js';
import { ambientCaller, type Caller, callerOf, mark, retire } from '../../engine/caller.js';
import { show } from '../../engine/options.js';
import { timedOut } from '../../engine/result.js';
import type { Clock, Timer } from '../../engine/runtime/clock.js';
import { isThenable, neutralContext } from '../../engine/runtime/host.js';
import { onAbort } from '../../engine/runtime/signals.js';
import type { Priority } from '../../engine/types.js';
import { type Asked, type BatchLoad, MISSING } from './batch-load.js';

type Settle = (outcome: unknown) => void;

interface Waiter {
  readonly resolve: Settle;
  readonly reject: Settle;
  readonly from: Caller | undefined;
  watch: { cancel(): void } | undefined;
  timer: Timer | undefined;
  gone: boolean;
}

interface Entry<Key> extends Asked<Key> {
  readonly waiters: Waiter[];
  /** How many of them have not gone. */
  waiting: number;
}

function end(waiter: Waiter, ok: boolean, outcome: unknown): void {
  waiter.gone = true;
  waiter.watch?.cancel();
  waiter.timer?.cancel();
  (ok ? waiter.resolve : waiter.reject)(outcome);
}

function settle(waiters: readonly Waiter[], answer: unknown): void {
  if (isThenable(answer))
    answer.then(
      (value) => settle(waiters, value),
      (error) => fail(waiters, error),
    );
  else for (const waiter of waiters) end(waiter, !(answer instanceof Error), answer);
}

function fail(waiters: readonly Waiter[], error: unknown): void {
  for (const waiter of waiters) end(waiter, false, error);
}

/** The call is of use while any of its callers has time, and is as important as the most important of them. */
function jointCaller(entries: readonly Entry<unknown>[], signal: AbortSignal): Caller {
  const all = [...new Set(entries.flatMap(({ waiters }) => waiters.flatMap(({ from, gone }) => (gone ? [] : [from]))))];
  const isWanted = (priority: Priority): boolean => all.some((from) => (from?.priority ?? 'normal') === priority);
  return {
    priority: all.some((from) => from?.priority) ? PRIORITIES.find(isWanted) : undefined,
    get remainingMs() {
      return all.reduce((most, from) => Math.max(most, from?.remainingMs ?? Infinity), 0);
    },
    // A request's deadline aborts no signal that was not asked for, so the call must keep to it by itself.
    ...(all.every((from) => from?.left) && { left: signal }),
  };
}

/** One batch, from its first key to its answers, and all who wait for it. */
export class PendingBatch<Key> {
  readonly #entries = new Map<unknown, Entry<Key>>();
  readonly #load: BatchLoad<Key>;
  readonly #clock: Clock;
  /** Whether it serves many requests. */
  readonly #global: boolean;
  /** Says that it takes no more keys. */
  readonly #close: () => void;
  #inherits = false;
  /** Set once it has left, if what it calls takes a signal. */
  #controller: AbortController | undefined;

  constructor(load: BatchLoad<Key>, clock: Clock, global: boolean, close: () => void) {
    this.#load = load;
    this.#clock = clock;
    this.#global = global;
    this.#close = close;
  }

  get size(): number {
    return this.#entries.size;
  }

  add(id: unknown, key: Key, signal: AbortSignal | undefined, resolve: Settle, reject: Settle): void {
    const from = (signal && callerOf(signal)) ?? ambientCaller();
    const waiter: Waiter = { resolve, reject, from, watch: undefined, timer: undefined, gone: false };
    let entry = this.#entries.get(id);
    if (entry) entry.waiters.push(waiter);
    else {
      entry = { id, key, waiters: [waiter], waiting: 0 };
      this.#entries.set(id, entry);
    }
    entry.waiting++;
    if (signal || from) this.#heed(entry, waiter, signal);
  }

  send(): void {
    this.#close();
    // A batch for many requests must not see the user, trace or cache of the one that happened to come first.
    void (this.#global ? neutralContext.runInAsyncScope(() => this.#answer()) : this.#answer());
  }

  #heed(entry: Entry<Key>, waiter: Waiter, signal: AbortSignal | undefined): void {
    const { from } = waiter;
    const leave = (reason: unknown): void => {
      end(waiter, false, reason);
      if (--entry.waiting === 0) this.#entries.delete(entry.id);
      if (this.size > 0) return;
      this.#close();
      this.#controller?.abort(reason);
    };
    this.#inherits ||= !!from;
    waiter.watch = signal && onAbort(signal, () => leave(signal.reason));
    // The batch keeps to the last of its requests' deadlines, and each of the others is kept here.
    if (this.#global && from?.left && from.remainingMs < Infinity) {
      const late = (): unknown => timedOut(this.#load.name, "at its request's deadline", undefined).error;
      waiter.timer = this.#clock.setTimer(from.remainingMs, () => from.answering || leave(late()));
    }
  }

  async #answer(): Promise<void> {
    const entries = [...this.#entries.values()];
    const load = this.#load;
    const controller = load.takesSignal ? new AbortController() : undefined;
    this.#controller = controller;
    if (controller && this.#inherits) mark(controller.signal, jointCaller(entries, controller.signal));
    try {
      const answers = await load.run(entries, controller);
      entries.forEach(({ key, waiters }, place) => {
        const answer = answers[place];
        settle(
          waiters,
          answer !== MISSING ? answer : new Error(`batch: ${load.name} gave no answer for the key ${show(key)}`),
        );
      });
    } catch (error) {
      for (const { waiters } of entries) fail(waiters, error);
    }
    if (controller) retire(controller);
  }
}
