import { Call, type Work } from '../engine/call.js';
import type { Journal } from '../engine/capture.js';
import type { Errand } from '../engine/errand.js';
import { type Route, routeThrough } from '../engine/layer.js';
import { combine } from '../engine/options.js';
import type { Member } from '../engine/single-policy.js';
import { openStream } from '../engine/stream-call.js';
import type { CallOptions } from '../engine/types.js';
import { Fallback } from '../policies/fallback.js';
import { type Behaviour, type Blueprint, IN_POOL } from './blueprint.js';
import { Judge } from './classify/judge.js';
import { errandOf } from './classify/repeats.js';
import { QuietStreams } from './quiet-streams.js';
import type { Stack } from './stack.js';

/** One `command(…)`: its own functions around the stack that it shares with others of its name. */
export class Definition {
  readonly stack: Stack;
  readonly behaviour: Behaviour;
  readonly #work: Work;
  readonly #fallback: Fallback | undefined;
  readonly #errand: Errand;
  #route: Route | undefined;
  /** The stack's members when the route was built. */
  #builtFor: unknown;
  #stopHearing: (() => void) | undefined;

  /** @throws {TypeError} If it conflicts with an earlier definition, or its settings are incomplete. */
  constructor(blueprint: Blueprint) {
    const { behaviour } = blueprint;
    const { fallback, work } = behaviour;
    const stack = blueprint.catalog.define(blueprint);
    const steps = typeof fallback === 'function' ? { run: fallback } : { chain: fallback };
    this.stack = stack;
    this.behaviour = behaviour;
    this.#work = work[IN_POOL]?.(stack.pool) ?? work;
    this.#fallback =
      fallback && new Fallback({ name: stack.identity.name, clock: stack.hub.clock, ...steps }, stack.fallbackSlots);
    this.#errand = errandOf({ idempotent: stack.identity.idempotent, repeatThrottled: !!behaviour.repeatThrottled });
    stack.definition = this;
  }

  /** Outermost first. */
  get members(): readonly Member[] {
    const { stack, behaviour } = this;
    const { monitor, settings, hub } = stack;
    const traced = hub.tracer?.(stack.identity);
    return [
      traced?.call,
      monitor.recorder,
      settings.fallbackEnabled && this.#fallback,
      monitor.verdict,
      ...this.caches(),
      ...stack.members,
      behaviour.streams && settings.unchosen.idleMs && new QuietStreams(stack.identity.name, hub.clock),
      traced?.attempt,
      new Judge(stack.identity.name, hub.clock, behaviour, settings.faultKinds),
      ...stack.chaos,
    ].filter((member) => !!member);
  }

  get route(): Route | undefined {
    const { members, hub, identity, monitor } = this.stack;
    if (this.#builtFor !== members) {
      this.#builtFor = members;
      this.#route = routeThrough(this.members);
      this.#stopHearing?.();
      this.#stopHearing = hub.events.busy ? this.#fallback?.on(monitor.hear) : undefined;
    }
    return hub.closing && identity.half !== 'attempt'
      ? routeThrough([hub.closing(identity.name)], this.#route)
      : this.#route;
  }

  call(args: readonly unknown[], options?: CallOptions, errand?: Errand, journal?: Journal): Promise<unknown> {
    try {
      return this.run(args, options, journal, errand);
    } catch (error) {
      return Promise.reject(error);
    }
  }

  stream(args: readonly unknown[], options?: CallOptions): AsyncIterableIterator<unknown> {
    return openStream(this, this.#work, this.#complete(options), args, this.#errand);
  }

  /** Without a `cacheKey` there is nothing to forget. */
  async invalidate(_args: readonly unknown[], _options?: CallOptions): Promise<void> {}

  prepare(args: readonly unknown[], options: CallOptions | undefined, journal?: Journal, errand = this.#errand): Call {
    const call = new Call(this.#work, this.#complete(options));
    call.args = args;
    call.errand = errand;
    if (call.overseer) call.policy = this;
    if (journal) call.journal = journal;
    return call;
  }

  start(call: Call): Promise<unknown> {
    // A shutdown can end it.
    return call.promise(this.route, true);
  }

  protected run(
    args: readonly unknown[],
    options: CallOptions | undefined,
    journal: Journal | undefined,
    errand: Errand | undefined,
  ): Promise<unknown> {
    return this.start(this.prepare(args, options, journal, errand));
  }

  /** The layers that may answer before the stack is reached, outermost first. */
  protected caches(): readonly (Member | false | undefined)[] {
    return [];
  }

  #complete(options: CallOptions | undefined): CallOptions | undefined {
    const { priority, unchosen } = this.stack.settings;
    return unchosen.priority ? options : combine(options, { priority: options?.priority ?? priority });
  }
}
