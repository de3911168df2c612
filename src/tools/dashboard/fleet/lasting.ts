/** Tells which of some conditions have lasted, and when each begins and ends. */
export class Lasting<T> {
  readonly #known = new Map<string, { readonly since: number; told: boolean }>();
  readonly #began: (key: string, value: T) => void;
  readonly #ended: (key: string) => void;

  constructor(began: (key: string, value: T) => void, ended: (key: string) => void) {
    this.#began = began;
    this.#ended = ended;
  }

  /** Takes the conditions that are true now, and gives those that have been so for `settleMs`. */
  update(current: ReadonlyMap<string, T>, time: number, settleMs: number): Map<string, T> {
    for (const [key, { told }] of this.#known)
      if (!current.has(key) && this.#known.delete(key) && told) this.#ended(key);
    const lasting = new Map<string, T>();
    for (const [key, value] of current) {
      const known = this.#known.get(key) ?? { since: time, told: false };
      this.#known.set(key, known);
      if (time - known.since < settleMs) continue;
      if (!known.told) this.#began(key, value);
      known.told = true;
      lasting.set(key, value);
    }
    return lasting;
  }
}
