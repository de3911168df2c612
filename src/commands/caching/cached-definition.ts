import type { Call } from '../../engine/call.js';
import type { Journal } from '../../engine/capture.js';
import { combine } from '../../engine/options.js';
import type { Member } from '../../engine/single-policy.js';
import type { CallOptions } from '../../engine/types.js';
import type { Blueprint } from '../blueprint.js';
import { Definition } from '../definition.js';
import type { Author } from './cache-keys.js';
import { cachesOf } from './caches.js';
import { RequestCache } from './request-cache.js';

type Key = CallOptions['key'];

/** For a decorated method, whose functions get two arguments: its `this`, and the list of its own. */
export type Receiver = (self: unknown) => Author;

/**
 * An argument can have one of these, to make the call itself and decide whether a cached answer will do. The keys of a
 * batch have. `keyFor` gives the cache key with another value in that argument's place.
 */
export type Intermediary = (
  definition: Definition,
  keyFor: (value: unknown) => Key,
  prepare: (key: Key) => Call,
) => Promise<unknown>;
export const INTERMEDIARY = Symbol.for('seawall.intermediary');
const hasIntermediary = (value: unknown): boolean => Array.isArray(value) && INTERMEDIARY in value;

/** A definition with a `cacheKey`. */
export class CachedDefinition extends Definition {
  readonly #caches = cachesOf(this.stack);
  readonly #receiver: Receiver | undefined;
  readonly #author: Author = { token: this.behaviour.work, name: '' };

  constructor(blueprint: Blueprint, receiver: Receiver | undefined) {
    super(blueprint);
    this.#receiver = receiver;
  }

  /** Forgets the cached answers for these arguments, in the command's cache and in the current request's. */
  override async invalidate(args: readonly unknown[], options?: CallOptions): Promise<void> {
    const given = this.behaviour.cacheKey?.(...(args as never[]));
    if (given !== undefined) await this.#caches.invalidate(this.#authorOf(args), given, options);
  }

  protected override run(
    args: readonly unknown[],
    options: CallOptions | undefined,
    journal?: Journal,
  ): Promise<unknown> {
    const own = this.#receiver ? (args[1] as unknown[]) : args;
    const place = own.findIndex(hasIntermediary);
    const prepare = (key: Key): Call => this.prepare(args, combine(options, { key }), journal);
    if (place < 0) return this.start(prepare(this.#keyOf(args)));
    const keyFor = (value: unknown): Key =>
      this.#keyOf(own === args ? own.with(place, value) : [args[0], own.with(place, value)]);
    return Object(own[place])[INTERMEDIARY](this, keyFor, prepare);
  }

  protected override caches(): readonly (Member | false | undefined)[] {
    return [this.stack.settings.requestCache && new RequestCache(this.stack), this.#caches.usable];
  }

  #authorOf([self]: readonly unknown[]): Author {
    return this.#receiver?.(self) ?? this.#author;
  }

  /** Names the entry that holds this work's answer for these arguments. */
  #keyOf(args: readonly unknown[]): Key {
    const given = this.behaviour.cacheKey?.(...(args as never[]));
    return given === undefined ? given : this.#caches.keys.of(this.#authorOf(args), given);
  }
}
