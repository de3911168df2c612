import { Piscina } from 'piscina';
import type { Pool, Threads } from '../commands/pool.js';
import { warn } from '../core/listeners.js';
import { THREAD_SCRIPT } from '../embedded/thread.js';
import { neutralContext } from '../runtime/host.js';
import { MAX_TIMER_MS } from '../runtime/shared-timers.js';
import { type Reply, type Task, unpack } from './protocol.js';

/** Piscina cannot be resized, so each change of settings starts a new one while the old finishes its tasks. */
interface Generation {
  readonly piscina: Piscina<Task, Reply>;
  readonly settings: string;
  running: number;
}

/** The worker threads of one pool. The pool's bulkhead does the counting and queueing. */
export class PoolThreads implements Threads {
  readonly #pool: Pool;
  readonly #generations = new Set<Generation>();
  #current: Generation | undefined;

  constructor(pool: Pool) {
    this.#pool = pool;
  }

  async run(task: Task, signal: AbortSignal): Promise<unknown> {
    // A thread outlives the request that happened to need it first.
    this.#current ??= neutralContext.runInAsyncScope(() => this.#start());
    const generation = this.#current;
    generation.running++;
    try {
      // An abort terminates the thread, which is the only way to stop a busy loop.
      const reply = await generation.piscina.run(task, { signal });
      if ('thrown' in reply) throw unpack(reply.thrown);
      return reply.value;
    } finally {
      generation.running--;
      void this.#sweep();
    }
  }

  refresh(): void {
    if (this.#current?.settings !== this.#settings) void this.close();
  }

  /** Threads that are at work stop when their tasks end. */
  close(): Promise<void> {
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
      filename: `data:text/javascript,${encodeURIComponent(THREAD_SCRIPT)}`,
      minThreads: 0,
      maxThreads: settings.threads,
      idleTimeout: Math.min(Math.ceil(settings.keepAliveMs), MAX_TIMER_MS),
      // Otherwise an idle thread blocks, and its timers, sockets and pending output with it.
      atomics: 'disabled',
      ...(settings.maxHeapMb < Infinity && { resourceLimits: { maxOldGenerationSizeMb: settings.maxHeapMb } }),
    });
    piscina.on('error', (error: unknown) => warn(`A thread of the pool "${name}" failed between calls`, error));
    const generation = { piscina, settings: this.#settings, running: 0 };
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
