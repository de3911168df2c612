import { Call, type Work } from './call.js';
import { capture } from './capture.js';
import type { PolicyEvent } from './events.js';
import { type Route, routeThrough } from './layer.js';
import { check } from './options.js';
import { callback, rule } from './rules.js';
import { plainOptions } from './shortcut.js';
import type { Member } from './single-policy.js';
import { openStream } from './stream-call.js';
import { SyncCall } from './sync-call.js';
import type { CallOptions, Unsubscribe } from './types.js';

/** Goes up when the members of a watched policy change, so that whatever holds it finds out. */
export let wiring = 0;

/**
 * The ways to call a policy, written once. Results are `never` here so that each factory can present the instance as
 * a `Policy` with its precise types.
 */
export abstract class BasePolicy {
  abstract readonly name: string;
  #route: Route | undefined;
  #wiring = -1;
  #surround: ((members: readonly Member[]) => readonly Member[]) | undefined;

  /** The single policies it is made of, outermost first. */
  get members(): readonly Member[] {
    return this.#surround?.(this.parts()) ?? this.parts();
  }

  get route(): Route | undefined {
    if (this.#wiring !== wiring) {
      this.#wiring = wiring;
      this.#route = routeThrough(this.members);
    }
    return this.#route;
  }

  get surrounded(): boolean {
    return !!this.#surround;
  }

  /** Lets a registry put its own layers among the members, or takes them out again. */
  surround(add: ((members: readonly Member[]) => readonly Member[]) | undefined): void {
    this.#surround = add;
    wiring++;
  }

  protected abstract parts(): readonly Member[];

  abstract on(listener: (event: never) => unknown): Unsubscribe;

  execute(fn: Work, options?: CallOptions): Promise<never> {
    try {
      const { route } = this;
      const plain = route?.shortcut && plainOptions(fn, options);
      const answer = plain && route.shortcut?.call(route.layer, fn, plain);
      return (answer ?? new Call(fn, options).promise(route)) as Promise<never>;
    } catch (error) {
      return Promise.reject(error);
    }
  }

  capture(fn: Work, options?: CallOptions): Promise<never> {
    return capture((journal) =>
      Object.assign(new Call(fn, options), { journal }).promise(this.route),
    ) as Promise<never>;
  }

  executeSync(fn: Work, options?: CallOptions): never {
    return new SyncCall(fn, options).complete(this.route) as never;
  }

  stream(fn: Work, options?: CallOptions): AsyncIterableIterator<never> {
    return openStream(this, fn, options) as AsyncIterableIterator<never>;
  }

  protect<This, Args extends unknown[]>(
    fn: (this: This, ...args: Args) => unknown,
    toOptions?: (this: This, ...args: Args) => CallOptions | undefined,
  ): (this: This, ...args: Args) => Promise<never> {
    check('protect', 'fn', fn, callback);
    if (toOptions !== undefined) check('protect', 'toOptions', toOptions, callback);
    const policy = this;
    async function guarded(this: This, ...args: Args): Promise<never> {
      return await policy.execute(() => fn.apply(this, args), toOptions?.apply(this, args));
    }
    return Object.defineProperties(guarded, { name: { value: fn.name }, length: { value: fn.length } });
  }
}

export type Listener = (event: PolicyEvent) => unknown;

// By shape, so that policies from another copy of the package can be composed too.
const policyRule = rule('a seawall policy', (value) => Array.isArray(Object(value).members));

/** Opens up a policy that a user handed in. */
export function asPolicy(owner: string, name: string, value: unknown): BasePolicy {
  if (!(value instanceof BasePolicy)) check(owner, name, value, policyRule);
  return value as BasePolicy;
}
