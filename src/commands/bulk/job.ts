import { ambientCaller, type Caller, callerOf } from '../../engine/caller.js';
import { TIMEOUT } from '../../engine/errors.js';
import { codeOf, type Failure, failure, type Result, unwanted } from '../../engine/result.js';
import { type Clock, nextTurn, systemClock, type Timer } from '../../engine/runtime/clock.js';
import { defer } from '../../engine/runtime/host.js';
import { List, type Place } from '../../engine/runtime/list.js';
import { onAbort } from '../../engine/runtime/signals.js';
import type { Outcome } from '../../policies/adaptive/gauge.js';
import { Outbox } from './outbox.js';
import { Reporter, reasonOf, type Standing } from './progress.js';
import { ItemContext, Runner, type Task, type Work } from './runner.js';
import { type Items, type Sink, Source } from './source.js';
import type { MapOptions, MapResult } from './types.js';
import { Waits } from './waits.js';
import { type Seat, Width } from './width.js';

type Step = IteratorResult<MapResult<unknown, unknown>, undefined>;

/** Work that never waits would keep timers and I/O from their turn. */
const ITEMS_PER_TURN = 4_096;
/** How long a job that was stopped waits for an item that it had already asked its source for. */
const LAST_READ_MS = 1_000;

class Entry implements Task {
  readonly item: unknown;
  readonly index: number;
  readonly context: ItemContext;
  result: MapResult<unknown, unknown> | undefined;
  seat: Seat | undefined;
  running: Place<Entry> | undefined;
  readonly #job: Job;

  constructor(job: Job, item: unknown, index: number, caller: Caller | undefined) {
    this.#job = job;
    this.item = item;
    this.index = index;
    this.context = new ItemContext(caller);
  }

  waits(waits: boolean): void {
    this.#job.setWaiting(this, waits);
  }

  end(result: Result): void {
    ItemContext.end(this.context);
    this.#job.finish(this, result);
  }
}

/** Reads items while there is room, runs them, and hands each result to its reader once. */
export class Job implements Sink {
  readonly #options: MapOptions;
  readonly #clock: Clock;
  readonly #source: Source;
  readonly #width: Width;
  readonly #waits: Waits;
  readonly #runner: Runner;
  readonly #reporter: Reporter;
  readonly #caller: Caller | undefined;
  readonly #running = new List<Entry>();
  readonly #out: Outbox;
  readonly #readers: ((step: Step | Promise<Step>) => void)[] = [];
  #total: number | undefined;
  #read = 0;
  #failed = 0;
  #state: 'new' | 'open' | 'closed' = 'new';
  #filling = false;
  #yielding = false;
  #yieldAt = ITEMS_PER_TURN;
  /** What the loop throws after the last result. */
  #ending: { readonly error: unknown } | undefined;
  #stopped: Failure | undefined;
  #watch: Pick<Timer, 'cancel'> | undefined;
  #closed: Promise<unknown> | undefined;

  constructor(items: Items, work: Work, options: MapOptions) {
    const { clock = systemClock, signal } = options;
    this.#options = options;
    this.#clock = clock;
    this.#total = options.total;
    this.#caller = signal && callerOf(signal);
    this.#source = new Source(items, this);
    this.#out = new Outbox(!!options.ordered);
    this.#width = new Width(clock, options.concurrency);
    this.#waits = new Waits(clock, ambientCaller(), options, () => this.#width.hasRoom);
    this.#reporter = new Reporter(clock, options.onProgress, () => this.#standing());
    this.#runner = new Runner(work, this.#waits, () => this.#reporter.perSecond);
  }

  next(): Promise<Step> {
    if (this.#state === 'new') this.#start();
    const value = this.#readers.length === 0 && this.#out.take();
    const step = value ? Promise.resolve({ done: false as const, value }) : new Promise<Step>(this.#wait);
    this.#advance();
    return step;
  }

  async return(): Promise<Step> {
    this.#stop(unwanted('The reader left the job'));
    while (this.#out.take());
    this.#ending = undefined;
    const busy = this.#source.reading;
    this.#close();
    this.#advance();
    // As with a generator, a resting source finishes its clean-up first. A busy one might never.
    if (!busy) await this.#closed;
    return { done: true, value: undefined };
  }

  take(item: unknown): void {
    if (this.#state === 'closed') return;
    const entry = new Entry(this, item, this.#read++, this.#caller);
    entry.running = this.#running.add(entry);
    this.#out.begun(entry);
    if (this.#stopped) this.finish(entry, this.#stopped);
    else {
      entry.seat = this.#width.begin();
      this.#runner.run(entry);
    }
    this.#advance();
  }

  ended(thrown?: { readonly error: unknown }): void {
    this.#ending ??= thrown;
    if (!this.#ending) this.#total = this.#read;
    this.#advance();
  }

  /** Time spent waiting here says nothing about the dependency. */
  setWaiting(entry: Entry, waits: boolean): void {
    if (waits) this.#measure(entry, 'failed');
    else if (!entry.result) entry.seat ??= this.#width.begin();
    // Not from within a policy, which is in the middle of moving that call.
    if (!waits && this.#width.tunes) defer(() => this.#advance());
  }

  finish(entry: Entry, result: Result): void {
    if (entry.result) return;
    const { item, index } = entry;
    entry.result = result.ok
      ? { item, index, ok: true, value: result.value }
      : { item, index, ok: false, error: result.error };
    entry.running?.cancel();
    this.#measure(entry, result.ok ? 'answered' : codeOf(result) === TIMEOUT ? 'cut short' : 'errored');
    if (!result.ok) this.#failed++;
    this.#out.ended(entry);
    this.#advance();
  }

  readonly #wait = (reader: (step: Step | Promise<Step>) => void): void => void this.#readers.push(reader);

  #start(): void {
    const { signal } = this.#options;
    const abort = (): void => {
      this.#ending ??= { error: signal?.reason };
      this.#stop(failure(signal?.reason));
    };
    this.#state = 'open';
    this.#reporter.start();
    if (signal?.aborted) abort();
    else this.#watch = signal && onAbort(signal, abort);
  }

  #measure(entry: Entry, how: Outcome): void {
    if (entry.seat !== undefined) this.#width.end(entry.seat, how);
    entry.seat = undefined;
  }

  #advance(): void {
    if (this.#filling) return;
    const [source, readers] = [this.#source, this.#readers];
    this.#filling = true;
    for (;;) {
      const value = readers.length > 0 && this.#out.take();
      if (value) readers.shift()?.({ done: false, value });
      else if (source.over || source.reading || this.#read === this.#yieldAt) break;
      else if (
        !this.#width.hasRoomBeside(this.#running.size, this.#waits.down?.stuckMs ?? 0) ||
        this.#out.isFull(this.#width.limit)
      )
        break;
      else source.read();
    }
    this.#filling = false;
    if (this.#read === this.#yieldAt && !source.over) this.#yield();
    if (source.over && !source.reading && this.#running.size === 0) this.#close();
    while (this.#state === 'closed' && this.#out.empty && readers.length > 0) readers.shift()?.(this.#lastStep());
  }

  #yield(): void {
    if (this.#yielding) return;
    this.#yielding = true;
    nextTurn(() => {
      this.#yielding = false;
      this.#yieldAt += ITEMS_PER_TURN;
      this.#advance();
    });
  }

  #lastStep(): Step | Promise<Step> {
    const ending = this.#ending;
    this.#ending = undefined;
    return ending ? Promise.reject(ending.error) : { done: true, value: undefined };
  }

  /** Ends every item that runs, at once. Their work hears of it through its signal. */
  #stop(reason: Failure): void {
    if (this.#stopped || this.#state === 'closed') return;
    const source = this.#source;
    this.#stopped = reason;
    this.#closed = source.close();
    this.#watch?.cancel();
    if (source.reading) this.#watch = this.#clock.setTimer(LAST_READ_MS, () => this.#abandonRead());
    this.#waits.stop(reason);
    for (let place = this.#running.first; place; place = this.#running.first) {
      const entry = place.value;
      this.finish(entry, reason);
      ItemContext.cancel(entry.context, reason);
    }
    this.#advance();
  }

  #abandonRead(): void {
    this.#close();
    this.#advance();
  }

  #close(): void {
    if (this.#state === 'closed') return;
    const started = this.#state === 'open';
    this.#state = 'closed';
    this.#watch?.cancel();
    this.#runner.close();
    if (started) this.#reporter.finish();
  }

  #standing(): Standing {
    const running = this.#running.size;
    const { limit } = this.#width;
    const full = this.#out.isFull(limit) && !this.#source.over;
    const own = full ? this.#out.whyFull : this.#source.reading && running === 0 && 'the source has no item yet';
    return {
      done: this.#read - running,
      failed: this.#failed,
      running,
      waiting: this.#waits.parked.size,
      concurrency: limit,
      total: this.#total,
      why: reasonOf(this.#waits) ?? (own || undefined),
    };
  }
}
