import { WorkContext } from '../../engine/context.js';
import type { Failure } from '../../engine/result.js';
import { systemClock, type Timer } from '../../engine/runtime/clock.js';
import { neutralContext } from '../../engine/runtime/host.js';
import type { Context } from '../../engine/types.js';
import type { Pool, Threads } from '../pool.js';
import { type Reply, unpack, type Work } from './protocol.js';
import { Runner } from './runner.js';

/** How long a thread may go on starting and loading a module after its caller has left. */
const LOAD_GRACE_MS = 10_000;

type Reason = Pick<Failure, 'error'>;

/** The context of a command from the package's other build has only its signal to offer, which costs more. */
function whenCancelled(context: Context, interrupt: (reason: Reason) => void): void {
  if (context instanceof WorkContext) WorkContext.whenCancelled(context, interrupt);
  else if (context.signal.aborted) interrupt({ error: context.signal.reason });
  else context.signal.addEventListener('abort', () => interrupt({ error: context.signal.reason }));
}

/** The worker threads of one pool. The pool's bulkhead does the counting and queueing. */
export class PoolThreads implements Threads {
  readonly #pool: Pool;
  /** The last to have worked is used first, so that the others can expire. A change of settings makes a new list. */
  #idle: Runner[] = [];
  /** Those that are loading a module for a caller who has left. */
  readonly #loading = new Set<Runner>();
  #settingsInUse = '';

  constructor(pool: Pool) {
    this.#pool = pool;
  }

  async run(work: Work, context: Context): Promise<unknown> {
    const idle = this.#idle;
    let runner: Runner | undefined;
    let cancelled: Reason | undefined;
    let grace: Timer | undefined;
    whenCancelled(context, (reason) => {
      cancelled = reason;
      if (!runner?.callOff() || idle !== this.#idle) return void runner?.stop();
      // The work will never begin. Were its thread stopped, a module that loads slower than the timeout would never load.
      this.#loading.add(runner);
      grace = systemClock.setTimer(LOAD_GRACE_MS, () => void runner?.stop());
    });
    if (cancelled) throw cancelled.error;
    runner = this.#take();
    let reply: Reply | undefined;
    try {
      reply = await runner.run(work);
    } finally {
      grace?.cancel();
      this.#loading.delete(runner);
      if (idle !== this.#idle) void runner.stop();
      else if (!runner.ended) idle.push(runner);
      runner = undefined;
    }
    if (!reply) return this.run(work, context);
    if (cancelled) throw (cancelled as Reason).error;
    if ('thrown' in reply) throw unpack(reply.thrown);
    return reply.value;
  }

  refresh(): void {
    if (this.#settingsInUse !== this.#settings) void this.close();
  }

  /** Threads that are at work stop when their tasks end. */
  async close(): Promise<void> {
    const unused = [...this.#idle, ...this.#loading];
    this.#idle = [];
    await Promise.allSettled(unused.map((runner) => runner.stop()));
  }

  get #settings(): string {
    const { threads, keepAliveMs, maxHeapMb } = this.#pool.settings;
    return [threads, keepAliveMs, maxHeapMb].join();
  }

  #take(): Runner {
    for (let runner = this.#idle.pop(); runner; runner = this.#idle.pop()) if (!runner.ended) return runner;
    this.#settingsInUse = this.#settings;
    return neutralContext.runInAsyncScope(() => new Runner(this.#pool.name, this.#pool.settings));
  }
}
