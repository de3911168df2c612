import { inspect } from 'node:util';

const same = (a: readonly unknown[], b: readonly unknown[]): boolean =>
  a.length === b.length && a.every((key, place) => Object.is(key, b[place]));

const ORDER = Symbol('seawall.order');
type Handed = unknown[] & { readonly [ORDER]: KeyOrder<unknown> };

/**
 * The keys of a batch as user code gets them. That may reorder them in place, and a list of answers does not say which
 * order it is in. There is one sure case: code that sorts them before it has read them never knew the old order.
 */
export class KeyOrder<Key> {
  /** A real array, since a proxy could not be sent to a worker or a native addon. */
  readonly keys: Key[];
  /** How often they have been sorted or reversed, even to no effect. */
  reorderings = 0;
  /** The order in which user code first saw them. Unset once it has seen another. */
  #order: readonly Key[] | undefined;
  #read = false;
  #first: Key | undefined;

  /** Shared by all batches. The engine keeps a getter for long, and one that was a closure would keep its batch. */
  static readonly #members: PropertyDescriptorMap = {
    // Whatever goes through the keys reads the first.
    0: {
      get(this: Handed) {
        const order = this[ORDER];
        order.#read = true;
        return order.#first;
      },
      set(this: Handed, key: unknown) {
        this[ORDER].#first = key;
      },
    },
    sort: {
      value(this: Handed, ...args: []) {
        return this[ORDER].#reorder('sort', args);
      },
    },
    reverse: {
      value(this: Handed) {
        return this[ORDER].#reorder('reverse', []);
      },
    },
    [inspect.custom]: {
      value(this: Handed) {
        return Array.from(this);
      },
    },
  };

  constructor(given: readonly Key[]) {
    this.#order = given;
    this.#first = given[0];
    this.keys = Object.defineProperties(
      Object.defineProperty(given.slice(), ORDER, { value: this }),
      KeyOrder.#members,
    );
  }

  /** Lets a function look at a copy, and takes over the order in which it leaves that. This is not a reading. */
  rearrange<T>(look: (copy: Key[]) => T): T {
    const read = this.#read;
    const [before, copy] = [[...this.keys], [...this.keys]];
    const result = look(copy);
    if (!same(before, copy)) this.#order = read ? undefined : copy;
    Object.assign(this.keys, copy);
    this.#read = read;
    return result;
  }

  /** The order that a list of answers must be in, or nothing if it could be in either of two. */
  get ofAnswers(): readonly Key[] | undefined {
    const order = this.#order;
    if (!order || same(order, this.keys)) return order;
    const places = new Map(order.map((key, place) => [key, place]));
    // Keys may have been taken out as they were dealt with, or replaced by something made from them.
    const left = this.keys.flatMap((key) => places.get(key) ?? []);
    return left.every((place, index) => index === 0 || place >= (left[index - 1] as number)) ? order : undefined;
  }

  #reorder(method: 'sort' | 'reverse', args: []): Key[] {
    this.reorderings++;
    this.#read ||= method === 'reverse';
    this.rearrange((copy) => copy[method](...args));
    return this.keys;
  }
}
