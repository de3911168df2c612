import type { Frame } from '../core/frame.js';
import { routeThrough } from '../core/layer.js';
import { Observer } from '../core/observer.js';
import type { Result } from '../core/result.js';
import { Cache } from '../policies/cache/cache.js';
import { ambient } from './request.js';
import type { Stack } from './stack.js';

/** Within one request, "not found" is an answer like any other. */
class Answers extends Cache {
  protected override canStore(): boolean {
    return true;
  }
}

/** Sends a call through the cache that its request has for this command. */
export class RequestCache extends Observer {
  readonly #stack: Stack;

  constructor(stack: Stack) {
    super(stack.identity.name, stack.hub.clock);
    this.#stack = stack;
  }

  enter(frame: Frame): void {
    const caches = ambient.request?.()?.caches;
    if (!caches) {
      frame.inward();
      return;
    }
    const cache = caches.get(this.#stack) ?? new Answers({ name: this.name, clock: this.clock, ttlMs: Infinity });
    caches.set(this.#stack, cache);
    frame.branch.enter(routeThrough([cache], frame.route.next));
  }

  exit(frame: Frame, result: Result): void {
    frame.outward(result);
  }
}
