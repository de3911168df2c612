/**
 * A value for each request, kept on the request itself. In a `WeakMap` a value that refers to its request would take
 * both into the old generation, which costs more than all the rest of a guard.
 */
export class Attached<Value> {
  readonly #key: symbol;
  /** Express gives each request a shape of its own, on which even looking for a property takes microseconds. */
  #used = false;

  constructor(name: string) {
    this.#key = Symbol(name);
  }

  get(request: object): Value | undefined {
    return this.#used ? (request as Record<symbol, Value | undefined>)[this.#key] : undefined;
  }

  set(request: object, value: Value): void {
    this.#used = true;
    (request as Record<symbol, Value>)[this.#key] = value;
  }
}
