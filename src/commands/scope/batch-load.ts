import { ignore } from '../../engine/runtime/host.js';
import { onAbort } from '../../engine/runtime/signals.js';
import { INTERMEDIARY } from '../caching/cached-definition.js';
import { boundOf } from '../callable.js';
import { callWithKeys } from './batch-cache.js';
import { KeyOrder } from './key-order.js';

/** An error in the place of a value fails that key alone. */
type Answer<Value> = Value | Error | PromiseLike<Value | Error>;
type Answers<Key, Value> = readonly Answer<Value>[] | ReadonlyMap<Key, Answer<Value>>;

export type Loader<Key, Value> = (keys: Key[]) => Answers<Key, Value> | PromiseLike<Answers<Key, Value>>;

/** A key with what `keyOf` said of it when it was asked for, since user code may change a key that is an object. */
export interface Asked<Key> {
  readonly key: Key;
  readonly id: unknown;
}

/** In the place of an answer that a `Map` lacks. */
export const MISSING = Symbol('missing');

/** Makes the one call of a batch, and says whose each answer is. */
export class BatchLoad<Key> {
  readonly name: string;
  readonly #load: Loader<Key, unknown>;
  readonly #keyOf: (key: Key) => unknown;

  constructor(load: Loader<Key, unknown>, keyOf: (key: Key) => unknown) {
    this.name = load.name || 'the function';
    this.#load = load;
    this.#keyOf = keyOf;
  }

  /** Only a command can be cancelled. */
  get takesSignal(): boolean {
    return !!boundOf(this.#load);
  }

  /** Gives the answers in the order of `asked`. */
  async run(asked: readonly Asked<Key>[], controller: AbortController | undefined): Promise<readonly unknown[]> {
    const keys = asked.map(({ key }) => key);
    const handed = new KeyOrder(keys);
    if (keys.length > 1) Object.defineProperty(handed.keys, INTERMEDIARY, { value: callWithKeys(handed) });
    const [load, command] = [this.#load, boundOf(this.#load)];
    const own = command?.options?.signal;
    own?.throwIfAborted();
    const watch = own && onAbort(own, () => controller?.abort(own.reason));
    try {
      const options = command && { ...command.options, signal: controller?.signal };
      const answers = await (command ? command.definition.call([handed.keys], options) : load(handed.keys));
      if (answers instanceof Map) return this.#arranged(answers, asked);
      const order = this.#orderOf(answers, handed, keys.length);
      const list = answers as readonly unknown[];
      return order === keys
        ? list
        : this.#arranged(
            order.map((key, place) => [key, list[place]]),
            asked,
          );
    } finally {
      watch?.cancel();
    }
  }

  #arranged(answers: Iterable<readonly [Key, unknown]>, asked: readonly Asked<Key>[]): unknown[] {
    const ids = new Map(asked.map(({ key, id }) => [key, id]));
    const byId = new Map<unknown, unknown>();
    for (const [key, answer] of answers) {
      // Nobody may have asked for it.
      if (answer instanceof Promise) answer.catch(ignore);
      byId.set(ids.has(key) ? ids.get(key) : this.#keyOf(key), answer);
    }
    return asked.map(({ id }) => (byId.has(id) ? byId.get(id) : MISSING));
  }

  /** The keys in the order of a list of answers. */
  #orderOf(answers: unknown, { ofAnswers }: KeyOrder<Key>, count: number): readonly Key[] {
    if (!Array.isArray(answers) || answers.length !== count) {
      const got = Array.isArray(answers) ? `a list of ${answers.length}` : typeof answers;
      throw new TypeError(
        `batch: ${this.name} must give a Map, or a list with one value for each of its ${count} keys; got ${got}`,
      );
    }
    if (ofAnswers) return ofAnswers;
    throw new TypeError(
      `batch: ${this.name} changed the order of its keys, and its list could be in either. Sort them before reading them, reorder a copy, or give a Map`,
    );
  }
}
