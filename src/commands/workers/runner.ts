import { MessageChannel, receiveMessageOnPort } from 'node:worker_threads';
import { Piscina } from 'piscina';
import { THREAD_SCRIPT } from '../../embedded/thread.js';
import { warn } from '../../engine/listeners.js';
import { show } from '../../engine/options.js';
import { nextTurn } from '../../engine/runtime/clock.js';
import { defer, neutralContext } from '../../engine/runtime/host.js';
import { MAX_TIMER_MS } from '../../engine/runtime/shared-timers.js';
import type { EffectivePool } from '../../settings/pool-settings.js';
import * as entry from './entry.cjs';
import { inheritedHeapMb, resumeHeapFlags, suspendHeapFlags } from './heap-flags.js';
import { claim, newProgress, type Reply, type Stray, type Task, unpack, type Work, wasReceived } from './protocol.js';

/** Piscina tells an exit from other ends only by its message. */
const isExit = (error: unknown): boolean =>
  /^worker exited with code/.test((error as Error | undefined)?.message ?? '');

/**
 * One thread, from its start to its end. Each has a Piscina of its own, since one with several threads can neither be
 * resized nor say which of them gets a task, and every task would then need a new `Link`.
 */
export class Runner {
  ended = false;
  readonly #pool: string;
  readonly #piscina: Piscina<Task, void>;
  readonly #channel = new MessageChannel();
  readonly #progress = newProgress();
  #started = false;
  #linked = false;
  /** Why it could not start. */
  #failure: unknown;

  constructor(pool: string, { keepAliveMs, maxHeapMb }: EffectivePool) {
    this.#pool = pool;
    // A thread may start while another has the flags suspended.
    const heapMb = maxHeapMb < Infinity ? maxHeapMb : inheritedHeapMb();
    this.#piscina = new Piscina({
      filename: (entry as unknown as { locate(): string }).locate(),
      name: 'run',
      workerData: { seawallScript: `data:text/javascript,${encodeURIComponent(THREAD_SCRIPT)}` },
      // A thread inherits Node's flags, and refuses to start with this one.
      ...(process.execArgv.some((flag) => flag.startsWith('--input-type')) && { execArgv: [] }),
      minThreads: 0,
      maxThreads: 1,
      idleTimeout: Math.min(Math.ceil(keepAliveMs), MAX_TIMER_MS),
      // Otherwise an idle thread blocks, and its timers, sockets and pending output with it.
      atomics: 'disabled',
      recordTiming: false,
      ...(heapMb < Infinity && { resourceLimits: { maxOldGenerationSizeMb: heapMb } }),
    });
    if (maxHeapMb < Infinity) suspendHeapFlags(this);
    this.#piscina
      .on('message', (message: Partial<Stray> | undefined) => {
        if (message?.seawallStray) this.#warn(unpack(message.seawallStray));
      })
      .on('error', (cause: unknown) => {
        if (this.#started) this.#warn(cause);
        else this.#failure = cause;
      })
      .on('workerCreate', () => {
        this.#started = true;
        resumeHeapFlags(this);
      })
      .on('workerDestroy', () => {
        if (this.ended) return;
        this.ended = true;
        this.#failure = new Error('One exited as it started');
        // Piscina would keep a task waiting for a thread that never comes. It is still in the middle of this one's end.
        defer(() => void this.stop());
      });
  }

  /** Gives nothing if the thread had just ended, and never saw the task. */
  async run(work: Work): Promise<Reply | undefined> {
    this.#progress.fill(0);
    let error: unknown;
    try {
      await (this.#linked ? this.#piscina.run(work) : this.#link(work));
    } catch (thrown) {
      error = thrown;
    }
    const received = wasReceived(this.#progress);
    this.#linked ||= received;
    const reply = receiveMessageOnPort(this.#channel.port1)?.message as Reply | undefined;
    if (reply) return reply;
    const cause = this.#failure;
    if (cause && !this.#started)
      throw new Error(`The threads of the pool "${this.#pool}" cannot start: ${show(cause)}`, { cause });
    if (isExit(error) && !received) return undefined;
    throw error instanceof Error ? error : new Error(`A thread of the pool "${this.#pool}" crashed`);
  }

  /** Keeps the work of its task from beginning, and says whether it was in time for that. */
  callOff(): boolean {
    return claim(this.#progress);
  }

  /** Terminates the thread, which is the only way to stop a busy loop. */
  async stop(): Promise<void> {
    this.ended = true;
    await this.#piscina.destroy();
    resumeHeapFlags(this);
    // A task that has just failed must first look for its reply.
    nextTurn(() => this.#channel.port1.close());
  }

  /** The first task starts the thread, which outlives the request that happened to need it. */
  #link(work: Work): Promise<void> {
    const link = { progress: this.#progress, port: this.#channel.port2 };
    return neutralContext.runInAsyncScope(() =>
      this.#piscina.run({ ...work, link }, { transferList: [link.port] as never }),
    );
  }

  #warn(cause: unknown): void {
    warn(`A thread of the pool "${this.#pool}" failed outside a call: ${show(cause)}`, cause);
  }
}
