import { Call, type Repeat, type Work } from '../core/call.js';
import { OverloadError } from '../core/errors.js';
import type { Frame } from '../core/frame.js';
import { type Route, routeThrough } from '../core/layer.js';
import { Observer } from '../core/observer.js';
import { finalFailure, type Result } from '../core/result.js';
import type { Member } from '../core/single-policy.js';
import { openStream } from '../core/stream-call.js';
import type { CallOptions, Handle } from '../core/types.js';
import { Fallback, type FallbackStep } from '../policies/fallback.js';
import { Judge, RequestCache } from './definition-layers.js';
import { ambient } from './request.js';
import type { Stack } from './stack.js';

/** The functions of one definition. */
export interface Behaviour {
  readonly work: Work;
  readonly fallback?: FallbackStep | readonly FallbackStep[] | undefined;
  readonly cacheKey?: ((...args: never[]) => string | number | undefined) | undefined;
  readonly ignore?: Handle | undefined;
  readonly failWhen?: ((value: never) => boolean) | undefined;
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
    stack.definition = this;
  }

  get hasCacheKey(): boolean {
    return !!this.#behaviour.cacheKey;
  }

  /** Outermost first. */
  get members(): readonly Member[] {
    const { stack, hasCacheKey } = this;
    const { monitor, settings, hub } = stack;
    const { ignore, failWhen } = this.#behaviour;
    const traced = hub.tracer?.(stack.identity);
    return [
      traced?.call,
      monitor.recorder,
      settings.fallbackEnabled && this.#fallback,
      monitor.verdict,
      hasCacheKey && settings.requestCache && new RequestCache(stack),
      ...stack.members.filter((member) => hasCacheKey || member !== stack.cache),
      traced?.attempt,
      (ignore || failWhen) && new Judge(stack, ignore, failWhen),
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

  call(args: readonly unknown[], options?: CallOptions, repeat?: Repeat): Promise<unknown> {
    try {
      const call = new Call(this.#behaviour.work, this.#complete(options, this.#keyOf(args)));
      call.args = args;
      call.repeat = repeat;
      // A shutdown can end it.
      return call.promise(this.route, true);
    } catch (error) {
      return Promise.reject(error);
    }
  }

  stream(args: readonly unknown[], options?: CallOptions): AsyncIterableIterator<unknown> {
    return openStream(this, this.#behaviour.work, this.#complete(options, undefined), args);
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
