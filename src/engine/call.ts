import { Branch } from './branch.js';
import { type AcceptedOptions, accept, NO_OPTIONS } from './call-options.js';
import { ambientCaller, type Caller, callerOf, callersOf, leavingOf } from './caller.js';
import type { Journal } from './capture.js';
import { WorkContext } from './context.js';
import type { Deadline } from './deadline.js';
import type { Errand } from './errand.js';
import type { Layer, Route } from './layer.js';
import { check, combine } from './options.js';
import { overseenRoute, ownRoute } from './own-route.js';
import { causeOf, type Failure, failure, type Result, success, timedOut } from './result.js';
import { callback } from './rules.js';
import { defer, isThenable, onWorkerd } from './runtime/host.js';
import { afterRollCall } from './runtime/lease.js';
import { onAbort } from './runtime/signals.js';
import { markSpent } from './spent.js';
import { Tether } from './tether.js';
import type { CallOptions, Context } from './types.js';

export type Work = (context: Context<never>, ...args: never[]) => unknown;

type Settle = (value: unknown) => void;

/** As in `branch.ts`. */
const TETHERS = onWorkerd;
let serials = 0;

/**
 * One use of a policy, from its options to its one settlement: a single promise, however deep the stack. Subclasses
 * end in a value or a stream instead.
 *
 * Its fields are declared and then assigned, which gains 35% with 1,000 calls in flight on a caller's signal.
 */
export class Call {
  /** Set by the kinds of call that layers must tell apart. */
  declare readonly sync?: true;
  declare readonly streaming?: true;
  /** Set once a stream has given its reader an item, after which nothing may start it again. */
  declare flowing?: true;
  /** The retry budgets that have already counted this call. */
  declare countedBy?: readonly unknown[];
  /** Handed to the work and to fallbacks after their context. */
  declare args?: readonly unknown[];
  declare errand?: Errand | undefined;
  /** Set while it is an open circuit's probe, which must not wait behind the calls that the outage left hanging. */
  declare probing?: boolean | undefined;
  /** Follows the user code that was started last. */
  declare running: Promise<unknown> | undefined;
  /** The fault after which it was last tried again: the `cause` of a timeout or a refusal that ends it. */
  declare lastFault?: Result | undefined;
  /** Set once retries have been spent on it, here or further down a chain. */
  declare spent?: boolean | undefined;
  /** The calls under its signal that are being tried again. */
  declare retriers?: Set<Call>;
  /** Whom it inherits from. */
  declare caller?: Caller;
  declare deadline?: Deadline;
  declare journal?: Journal;
  /** Set on workerd only. */
  declare tether?: Tether;
  /** A job's layer, which may make it `startOver` on the route that its `policy` has by then. */
  declare overseer?: Layer;
  declare policy?: { readonly route: Route | undefined };
  /** Set if it had retries left when it gave up. */
  declare cutShort?: boolean;
  /** If set, runs the work and the fallbacks. */
  declare escort?: (step: () => unknown) => unknown;

  /** Calls are numbered as they are made. */
  declare readonly serial: number;
  declare options: AcceptedOptions;
  declare signal: AbortSignal | undefined;
  /** How often the work has been started. */
  declare attempts: number;
  /** How it ended for its caller, once it has. */
  declare result: Result | undefined;
  declare readonly work: Work;
  declare private readonly root: Branch;
  declare private resolve: Settle | undefined;
  declare private reject: Settle | undefined;
  /** While the call starts: `true` if the work's own promise may serve the caller, and then that promise. */
  declare private borrowed: Promise<unknown> | boolean;
  declare private watch: { cancel(): void } | undefined;

  constructor(work: Work, options: CallOptions | undefined) {
    if (typeof work !== 'function') check('seawall', 'the work', work, callback);
    this.serial = ++serials;
    this.options = options ? accept(options) : NO_OPTIONS;
    this.signal = options?.signal;
    this.attempts = 0;
    this.work = work;
    this.root = new Branch(this);
    this.resolve = this.reject = this.watch = this.result = this.running = undefined;
    this.borrowed = false;
    const given = this.signal && callerOf(this.signal);
    const ambient = ambientCaller();
    if (given || ambient) this.inherit(given, ambient);
  }

  /** By its own deadline and its caller's. Its policies may allow less. */
  get remainingMs(): number {
    if (this.result) return Infinity;
    return Math.min(this.deadline?.remainingMs ?? Infinity, this.caller?.remainingMs ?? Infinity);
  }

  /** Whether the work can be given the caller's own signal: nothing else ends it, and there is no more to hand on. */
  get signalSaysAll(): boolean {
    const { caller } = this;
    return !this.streaming && !this.deadline && !caller?.left && this.options.priority === caller?.priority;
  }

  /**
   * Starts the call and gives its promise. If nothing can end it before the work does, the promise that follows the
   * work serves, which gains 10% on a breaker. Not waiting for a value that is there gains 19% on synchronous work.
   */
  promise(route: Route | undefined, abortable = !!this.signal): Promise<unknown> {
    this.borrowed = !abortable;
    this.start(route);
    const { borrowed } = this;
    this.borrowed = false;
    return typeof borrowed === 'object'
      ? borrowed
      : this.result?.ok
        ? Promise.resolve(this.result.value)
        : this.pending();
  }

  start(route: Route | undefined): void {
    const { signal } = this;
    const plain = !this.caller && !this.overseer && !this.journal && this.options.timeoutMs === undefined;
    const own = plain ? route : overseenRoute(this, route);
    if (this.deadline) this.borrowed = false;
    if (signal) this.heed(signal);
    if (TETHERS && !this.sync) this.startTethered(own);
    else this.root.enter(own);
  }

  startOver(branch: Branch): void {
    this.lastFault = this.probing = undefined;
    this.spent = this.cutShort = false;
    branch.enter(ownRoute(this, this.policy?.route));
  }

  /** Ends the call for its caller at once, whether or not the work heeds its signal. */
  abort(reason: Failure): void {
    if (this.result) return;
    // The reason is the caller's own, and may end any number of calls.
    if (!reason.overdue) this.spent &&= false;
    this.settle(reason);
    this.root.cancel(reason);
  }

  settle(result: Result): void {
    if (this.result) return;
    this.result = result;
    this.running = undefined;
    if (this.spent && (!result.ok || result.fault)) markSpent(causeOf(result), this);
    if (this.caller?.call?.retriers) for (const above of callersOf(this)) above.retriers?.delete(this);
    this.deadline?.lift();
    this.journal?.close(result);
    this.deliver(result);
    // Last, so that a caller who calls again at once finds the signal's listener still in place.
    this.watch?.cancel();
  }

  attempt(branch: Branch): void {
    this.attempts++;
    branch.since = serials;
    this.run(branch, this.work, new WorkContext(branch) as never);
  }

  /** Notes that it is tried again after a fault. What the work did says more than what a policy made of it. */
  repeatsAfter(fault: Result): void {
    this.spent = true;
    if (fault.ok || !fault.code || (!this.lastFault && !fault.by)) this.lastFault = fault;
    this.deadline?.hurry();
    for (const above of callersOf(this)) {
      above.retriers ??= new Set();
      above.retriers.add(this);
      above.deadline?.hurry();
    }
  }

  /** The failure for a time limit. If that cuts short the retries of a call below, those count as spent. */
  timedOut(policy: string, when: string): Failure {
    const [below] = this.retriers ?? [];
    const reason = timedOut(policy, when, below?.lastFault ?? this.lastFault);
    if (!below) return reason;
    this.spent = true;
    return Object.assign(reason, { spent: true });
  }

  /** Runs the work, or a fallback in its place, and sends the result to the branch. */
  run<Argument>(branch: Branch, fn: (argument: Argument) => unknown, argument: Argument): void {
    let result: Result | undefined;
    try {
      const returned = this.invoke(fn, argument);
      result = isThenable(returned) ? this.follow(branch, returned) : success(returned);
    } catch (error) {
      result = failure(error);
    }
    if (result) branch.receive(result);
  }

  /** Goes on from a fresh stack. */
  defer(step: () => void): void {
    defer(step);
  }

  protected invoke<Argument>(fn: (argument: Argument, ...args: never[]) => unknown, argument: Argument): unknown {
    if (this.escort) return this.escort(fn.bind(undefined, argument, ...((this.args ?? []) as never[])));
    // Spreading only where there are arguments gains 6% on a retry.
    return this.args ? fn(argument, ...(this.args as never[])) : fn(argument);
  }

  /** Deals with a promise from user code: gives a result now, or sends one to the branch later. */
  protected follow(branch: Branch, promise: PromiseLike<unknown>): Result | undefined {
    const lends = this.borrowed === true && branch === this.root;
    // Nothing waits for the end of the work, so its promise is the answer. That gains 20% on a rate limit.
    if (lends && !this.caller && !branch.tip?.outer && branch.tip?.route.letsGo) return success(promise);
    const followed = Promise.resolve(promise).then(
      (value) => this.resume(branch, success(value), lends),
      (error) => this.resume(branch, failure(error), lends),
    );
    if (lends) this.borrowed = followed;
    this.running = followed;
    return undefined;
  }

  protected deliver(result: Result): void {
    if (result.ok) this.resolve?.(result.value);
    else if (this.reject) this.rejectSoon(result);
  }

  private inherit(given: Caller | undefined, ambient: Caller | undefined): void {
    const caller = (given ?? ambient) as Caller;
    this.caller = caller;
    this.signal &&= leavingOf(this.signal);
    if (ambient?.overseer) this.overseer = ambient.overseer;
    if (!this.options.priority && caller.priority) this.options = combine(this.options, { priority: caller.priority });
  }

  // A method that may make a closure pays for its scope on every call. Keeping these apart gains 5 to 8% on a stack.

  private heed(signal: AbortSignal): void {
    if (signal.aborted) this.abort(failure(signal.reason));
    else this.watch = onAbort(signal, () => this.abort(failure(signal.reason)));
  }

  private startTethered(route: Route | undefined): void {
    this.tether = new Tether(this);
    // A call that is unwound must be settled without its work.
    this.borrowed = false;
    afterRollCall(() => this.root.enter(route));
  }

  private rejectSoon(result: Failure): void {
    // Rejecting before the caller has awaited takes the runtime's unhandled-rejection path. An open circuit gains 45%.
    (this.tether ?? this).defer(() => this.reject?.(result.error));
  }

  private pending(): Promise<unknown> {
    return new Promise((resolve, reject) => {
      this.resolve = resolve;
      this.reject = reject;
      if (this.result) this.deliver(this.result);
    });
  }

  private resume(branch: Branch, result: Result, lent: boolean): unknown {
    // An error that comes with a deadline is its doing, and must not reach a breaker ahead of it.
    if (!result.ok && (this.caller || this.deadline))
      for (const each of [this, ...callersOf(this)]) each.deadline?.check();
    branch.receive(result);
    return lent && (this.result?.ok ? this.result.value : this.pending());
  }
}
