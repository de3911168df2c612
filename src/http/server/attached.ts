/**
 * A value for each request, kept on the request itself. In a `WeakMap` a value that refers to its request would take
 * both into the old generation, which costs more than all the rest of a guard.
 */
export class Attached<Value> {
  readonly #key: symbol;

  constructor(name: string) {
    this.#key = Symbol(name);
  }

  get(request: object): Value | undefined {
    return (request as Record<symbol, Value | undefined>)[this.#key];
  }

  set(request: object, value: Value): void {
    (request as Record<symbol, Value>)[this.#key] = value;
  }
}
