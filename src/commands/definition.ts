import { Call, type Work } from '../core/call.js';
import type { Errand } from '../core/errand.js';
import { OverloadError } from '../core/errors.js';
import type { Frame } from '../core/frame.js';
import { type Route, routeThrough } from '../core/layer.js';
import { Observer } from '../core/observer.js';
import { finalFailure, type Result } from '../core/result.js';
import type { Member } from '../core/single-policy.js';
import { openStream } from '../core/stream-call.js';
import type { CallOptions } from '../core/types.js';
import { Fallback, type FallbackStep } from '../policies/fallback.js';
import { type Criteria, Judge } from './classify/judge.js';
import { errandOf } from './classify/repeats.js';
import { ambient } from './request.js';
import { RequestCache } from './request-cache.js';
import type { Stack } from './stack.js';

/** The functions of one definition. */
export interface Behaviour extends Criteria {
  readonly work: Work;
  readonly fallback?: FallbackStep | readonly FallbackStep[] | undefined;
  readonly cacheKey?: ((...args: never[]) => string | number | undefined) | undefined;
  readonly repeatThrottled?: boolean | undefined;
}

/** All there is to a command once its registry is shutting down. A fallback would be new work too. */
class Closed extends Observer {
  enter(frame: Frame): void {
    const policy = this.name;
    frame.outward(
      finalFailure(new OverloadError(`"${policy}" refused the call: its registry has shut down`, { policy })),
    );
  }

  exit(frame: Frame, result: Result): void {
    frame.outward(result);
  }
}

/** One `command(…)`: its own functions around the stack that it shares with others of its name. */
export class Definition {
  readonly stack: Stack;
  readonly #behaviour: Behaviour;
  readonly #fallback: Fallback | undefined;
  readonly #errand: Errand;
  #route: Route | undefined;
  /** The stack's members when the route was built. */
  #builtFor: unknown;
  #stopHearing: (() => void) | undefined;

  constructor(stack: Stack, behaviour: Behaviour) {
    const { fallback } = behaviour;
    const steps = typeof fallback === 'function' ? { run: fallback } : { chain: fallback };
    this.stack = stack;
    this.#behaviour = behaviour;
    this.#fallback =
      fallback && new Fallback({ name: stack.identity.name, clock: stack.hub.clock, ...steps }, stack.fallbackSlots);
    // Where `idempotent` is unset, whoever turned retries on for this very command has consented.
    const idempotent = stack.identity.idempotent !== false;
    this.#errand = errandOf({ idempotent, repeatThrottled: !!behaviour.repeatThrottled });
    stack.definition = this;
  }

  get hasCacheKey(): boolean {
    return !!this.#behaviour.cacheKey;
  }

  /** Outermost first. */
  get members(): readonly Member[] {
    const { stack, hasCacheKey } = this;
    const { monitor, settings, hub } = stack;
    const traced = hub.tracer?.(stack.identity);
    return [
      traced?.call,
      monitor.recorder,
      settings.fallbackEnabled && this.#fallback,
      monitor.verdict,
      hasCacheKey && settings.requestCache && new RequestCache(stack),
      ...stack.members.filter((member) => hasCacheKey || member !== stack.cache),
      traced?.attempt,
      new Judge(stack.identity.name, hub.clock, this.#behaviour, settings.faultKinds),
      ...stack.chaos,
    ].filter((member) => !!member);
  }

  get route(): Route | undefined {
    const { members, hub, identity, monitor } = this.stack;
    if (hub.closed && !identity.inner) return routeThrough([new Closed(identity.name, hub.clock)]);
    if (this.#builtFor !== members) {
      this.#builtFor = members;
      this.#route = routeThrough(this.members);
      this.#stopHearing?.();
      this.#stopHearing = hub.events.busy ? this.#fallback?.on(monitor.hear) : undefined;
    }
    return this.#route;
  }

  call(args: readonly unknown[], options?: CallOptions, errand = this.#errand): Promise<unknown> {
    try {
      const call = new Call(this.#behaviour.work, this.#complete(options, this.#keyOf(args)));
      call.args = args;
      call.errand = errand;
      // A shutdown can end it.
      return call.promise(this.route, true);
    } catch (error) {
      return Promise.reject(error);
    }
  }

  stream(args: readonly unknown[], options?: CallOptions): AsyncIterableIterator<unknown> {
    return openStream(this, this.#behaviour.work, this.#complete(options, undefined), args, this.#errand);
  }

  /** Forgets the cached answer for these arguments, in the command's cache and in the current request's. */
  async invalidate(args: readonly unknown[], options?: Pick<CallOptions, 'partition'>): Promise<void> {
    const key = this.#keyOf(args);
    if (key === undefined) return;
    const caches = [this.stack.cache, ambient.request?.()?.caches.get(this.stack)];
    await Promise.all(caches.map((cache) => cache?.delete(key, options)));
  }

  #keyOf(args: readonly unknown[]): CallOptions['key'] {
    return this.#behaviour.cacheKey?.(...(args as never[]));
  }

  #complete(options: CallOptions | undefined, key: CallOptions['key']): CallOptions | undefined {
    const { priority } = this.stack.settings;
    if (key === undefined && priority === 'normal') return options;
    return { ...options, key, priority: options?.priority ?? priority };
  }
}
