import { Piscina } from 'piscina';
import type { Pool, Threads } from '../commands/pool.js';
import { warn } from '../core/listeners.js';
import { show } from '../core/options.js';
import { THREAD_SCRIPT } from '../embedded/thread.js';
import { systemClock, type Timer } from '../runtime/clock.js';
import { neutralContext } from '../runtime/host.js';
import { MAX_TIMER_MS } from '../runtime/shared-timers.js';
import { onAbort } from '../runtime/signals.js';
import * as entry from './entry.cjs';
import { claim, type Reply, type Task, unclaimed, unpack } from './protocol.js';

/** How long a thread may go on starting and loading a module after its caller has left. */
const LOAD_GRACE_MS = 10_000;

/** Piscina cannot be resized, so each change of settings starts a new one while the old finishes its tasks. */
interface Generation {
  readonly piscina: Piscina<Task, Reply>;
  readonly settings: string;
  running: number;
  /** The means to stop each thread that is loading a module for a caller who has left. */
  readonly loading: Set<AbortController>;
  /** Why its threads cannot start. */
  failure?: Error;
}

/** The worker threads of one pool. The pool's bulkhead does the counting and queueing. */
export class PoolThreads implements Threads {
  readonly #pool: Pool;
  readonly #generations = new Set<Generation>();
  #current: Generation | undefined;

  constructor(pool: Pool) {
    this.#pool = pool;
  }

  async run(work: Omit<Task, 'claimed'>, signal: AbortSignal): Promise<unknown> {
    signal.throwIfAborted();
    // A thread outlives the request that happened to need it first.
    this.#current ??= neutralContext.runInAsyncScope(() => this.#start());
    const generation = this.#current;
    const task = { ...work, claimed: unclaimed() };
    // This terminates the thread, which is the only way to stop a busy loop.
    const stop = new AbortController();
    let grace: Timer | undefined;
    const watch = onAbort(signal, () => {
      if (!claim(task.claimed) || generation !== this.#current) return stop.abort();
      // The work will never begin. Were its thread stopped, a module that loads slower than the timeout would never load.
      generation.loading.add(stop);
      grace = systemClock.setTimer(LOAD_GRACE_MS, () => stop.abort());
    });
    generation.running++;
    try {
      const reply = await neutralContext
        .runInAsyncScope(() => generation.piscina.run(task, { signal: stop.signal }))
        .catch((error: Error | undefined) => {
          if (generation.failure || error?.message) throw generation.failure ?? error;
        });
      signal.throwIfAborted();
      // What ended the thread was not an Error, or was a DOMException, which Node hands over as `{}`.
      if (!reply)
        throw new Error(`A thread of the pool "${this.#pool.name}" crashed, or its result could not be cloned`);
      if ('thrown' in reply) throw unpack(reply.thrown);
      return reply.value;
    } finally {
      watch.cancel();
      grace?.cancel();
      generation.loading.delete(stop);
      generation.running--;
      void this.#sweep();
    }
  }

  refresh(): void {
    if (this.#current?.settings !== this.#settings) void this.close();
  }

  /** Threads that are at work stop when their tasks end. */
  close(): Promise<void> {
    for (const stop of this.#current?.loading ?? []) stop.abort();
    this.#current = undefined;
    return this.#sweep();
  }

  get #settings(): string {
    const { threads, keepAliveMs, maxHeapMb } = this.#pool.settings;
    return [threads, keepAliveMs, maxHeapMb].join();
  }

  #start(): Generation {
    const { name, settings } = this.#pool;
    const piscina = new Piscina<Task, Reply>({
      filename: (entry as unknown as { locate(): string }).locate(),
      name: 'run',
      workerData: { seawallScript: `data:text/javascript,${encodeURIComponent(THREAD_SCRIPT)}` },
      // A thread inherits Node's flags, and refuses to start with this one.
      ...(process.execArgv.some((flag) => flag.startsWith('--input-type')) && { execArgv: [] }),
      minThreads: 0,
      maxThreads: settings.threads,
      idleTimeout: Math.min(Math.ceil(settings.keepAliveMs), MAX_TIMER_MS),
      // Otherwise an idle thread blocks, and its timers, sockets and pending output with it.
      atomics: 'disabled',
      ...(settings.maxHeapMb < Infinity && { resourceLimits: { maxOldGenerationSizeMb: settings.maxHeapMb } }),
    });
    const generation: Generation = { piscina, settings: this.#settings, running: 0, loading: new Set() };
    piscina.on('error', (cause: unknown) => {
      const stranded = generation.running > 0 && piscina.threads.length === 0;
      if (!stranded) return warn(`A thread of the pool "${name}" failed between calls: ${show(cause)}`, cause);
      // Piscina would keep these tasks waiting for a thread that never comes.
      generation.failure = new Error(`The threads of the pool "${name}" cannot start: ${show(cause)}`, { cause });
      if (this.#current === generation) this.#current = undefined;
      void piscina.destroy();
    });
    this.#generations.add(generation);
    return generation;
  }

  async #sweep(): Promise<void> {
    const finished = [...this.#generations].filter(
      (generation) => generation !== this.#current && generation.running === 0,
    );
    for (const generation of finished) this.#generations.delete(generation);
    await Promise.allSettled(finished.map(({ piscina }) => piscina.destroy()));
  }
}
