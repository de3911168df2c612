import { Call } from '../../engine/call.js';
import { type Caller, detached, endless, mark, retire, useAmbient, within } from '../../engine/caller.js';
import { type Failure, failure, type Result, success } from '../../engine/result.js';
import { defer } from '../../engine/runtime/host.js';
import type { Context } from '../../engine/types.js';
import { errandOf } from '../classify/repeats.js';
import { type OwnPolicy, ownPolicy } from './own-policy.js';
import { Patience } from './patience.js';
import { isFaulty } from './responses.js';
import type { MapContext } from './types.js';
import type { Waits } from './waits.js';
import { watchWrites } from './writes.js';

export type Work = (item: unknown, context: MapContext) => unknown;

/** After this many items in a row that made no call of seawall's and met no fault, the next are run bare. */
const UNEVENTFUL = 1_000;

/** What the work is given. Its signal is made on first use. */
export class ItemContext implements MapContext {
  readonly #caller: Caller | undefined;
  #controller: AbortController | undefined;
  #cancelled: Failure | undefined;
  #call: Call | undefined;

  /** `caller` is whom the job's own signal leads to. */
  constructor(caller: Caller | undefined) {
    this.#caller = caller;
  }

  get signal(): AbortSignal {
    if (!this.#controller) {
      this.#controller = new AbortController();
      endless.add(this.#controller.signal);
      if (this.#caller) mark(this.#controller.signal, this.#caller);
    }
    if (this.#cancelled) this.#controller.abort(this.#cancelled.error);
    return this.#controller.signal;
  }

  static runsAs(context: ItemContext, call: Call): void {
    context.#call = call;
  }

  static end(context: ItemContext): void {
    if (context.#controller) retire(context.#controller);
  }

  static cancel(context: ItemContext, reason: Failure): void {
    context.#cancelled = reason;
    context.#call?.abort(reason);
    context.#controller?.abort(reason.error);
  }
}

/** The call of an item that is watched. It makes no promise, since each costs dearly under an async context. */
class ItemCall extends Call {
  declare onEnd: (result: Result) => void;

  /** Not from within a policy, which is in the middle of moving this call. */
  protected override deliver(result: Result): void {
    defer(() => this.onEnd(result.ok ? success(result.value) : failure(result.error)));
  }
}

/** One item on its way. */
export interface Task {
  readonly item: unknown;
  readonly context: ItemContext;
  waits(waits: boolean): void;
  end(result: Result): void;
}

/**
 * Runs items. Watching an item's calls takes an async context, which on Node 20 slows every promise of the process. So
 * work that has long shown no need of it is run bare, at a quarter of the cost, until its first fault.
 */
export class Runner {
  readonly #work: Work;
  readonly #waits: Waits;
  readonly #policy: OwnPolicy;
  #uneventful = 0;
  /** Once an item has had to wait, the job's pacing must see them all. */
  #waited = false;
  /** Items that are being watched, and what lets go of the async context after the last. */
  #watched = 0;
  #letGo: (() => void)[] | undefined;

  constructor(work: Work, waits: Waits, recentRate: () => number) {
    this.#work = work;
    this.#waits = waits;
    this.#policy = ownPolicy(waits.clock, recentRate);
  }

  run(task: Task): void {
    if (!this.#bare) this.#watch(task);
    else this.#runBare(task);
  }

  get #bare(): boolean {
    return this.#uneventful >= UNEVENTFUL && !this.#waited;
  }

  #runBare(task: Task): void {
    const failed = (error: unknown): void => this.#watch(task, failure(error));
    try {
      Promise.resolve(this.#work(task.item, task.context)).then(
        (value) => (isFaulty(value) ? this.#watch(task, success(value)) : task.end(success(value))),
        failed,
      );
    } catch (error) {
      failed(error);
    }
  }

  close(): void {
    for (const letGo of this.#letGo ?? []) letGo();
    this.#letGo = undefined;
  }

  /** `first` is how a bare run has ended, which then counts as the first attempt. */
  #watch(task: Task, first?: Result): void {
    if (this.#waits.stopped) return;
    const patience = new Patience(this.#waits);
    const work = ({ attempt }: Context): unknown => {
      if (!first || attempt > 1) return within(patience, () => this.#work(task.item, task.context));
      return first.ok ? first.value : Promise.reject(first.error);
    };
    const call = detached(() => new ItemCall(work, undefined));
    call.errand = errandOf({ idempotent: undefined, repeatThrottled: false });
    call.overseer = patience;
    call.policy = this.#policy;
    patience.own = call;
    patience.onWait = (waits) => {
      this.#waited = true;
      task.waits(waits);
    };
    ItemContext.runsAs(task.context, call);
    this.#watched++;
    this.#letGo ??= [useAmbient(), watchWrites()];
    call.onEnd = (result) => {
      const eventful = patience.eventful || !result.ok || call.attempts !== 1 || !!first;
      this.#uneventful = eventful ? 0 : this.#uneventful + 1;
      patience.onWait = undefined;
      if (--this.#watched === 0 && this.#bare) this.close();
      task.end(result);
    };
    if (first) this.#uneventful = 0;
    call.start(first ? this.#policy.examined : this.#policy.route);
  }
}
