export interface Settled<T> {
  /** The conditions that have been true for long enough. */
  readonly lasting: ReadonlyMap<string, T>;
  /** Those of them that are new. */
  readonly began: ReadonlyMap<string, T>;
  /** Those that had lasted, and are over. */
  readonly ended: readonly string[];
}

/** Sorts out conditions that are true only for a moment. */
export class Lasting<T> {
  #since = new Map<string, number>();
  #lasting = new Map<string, T>();

  /** `current` has the conditions that are true now. */
  update(current: ReadonlyMap<string, T>, time: number, settleMs: number): Settled<T> {
    const before = this.#lasting;
    const sinceOf = (key: string): number => this.#since.get(key) ?? time;
    this.#since = new Map(Array.from(current.keys(), (key) => [key, sinceOf(key)]));
    this.#lasting = new Map([...current].filter(([key]) => before.has(key) || time - sinceOf(key) >= settleMs));
    return {
      lasting: this.#lasting,
      began: new Map([...this.#lasting].filter(([key]) => !before.has(key))),
      ended: [...before.keys()].filter((key) => !current.has(key)),
    };
  }
}
