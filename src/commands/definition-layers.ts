// The layers that act on what one definition of a command says in functions.

import type { Frame } from '../core/frame.js';
import { routeThrough } from '../core/layer.js';
import { Observer } from '../core/observer.js';
import { decide } from '../core/options.js';
import { type Result, toOutcome } from '../core/result.js';
import type { Handle } from '../core/types.js';
import { Cache } from '../policies/cache/cache.js';
import { ambient } from './request.js';
import type { Stack } from './stack.js';
import { IGNORED } from './stats/recorder.js';

/** Marks what the work gave, once and next to it, so that every policy outside agrees on what a fault is. */
export class Judge extends Observer {
  readonly #ignore: Handle | undefined;
  readonly #failWhen: ((value: never) => boolean) | undefined;

  constructor(stack: Stack, ignore: Handle | undefined, failWhen: ((value: never) => boolean) | undefined) {
    super(stack.identity.name, stack.hub.clock);
    this.#ignore = ignore;
    this.#failWhen = failWhen;
  }

  exit(frame: Frame, result: Result): void {
    frame.outward(frame.branch.cancelled ? result : this.#judge(frame, result));
  }

  #judge(frame: Frame, result: Result): Result {
    const { name } = this;
    if (!result.ok) {
      const ignored = this.#ignore && decide(name, 'ignore', this.#ignore, toOutcome(result));
      return ignored ? { ok: false, error: result.error, final: true, code: IGNORED } : result;
    }
    const fault =
      this.#failWhen && !frame.call.streaming && decide(name, 'failWhen', this.#failWhen, result.value as never);
    return fault ? { ...result, fault } : result;
  }
}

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
