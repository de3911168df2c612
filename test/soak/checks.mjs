/** What went wrong, and how often. */
export const violations = new Map();

export function expect(holds, what) {
  if (!holds) violations.set(what, (violations.get(what) ?? 0) + 1);
}

process.on('unhandledRejection', (error) => expect(false, `an unhandled rejection: ${error?.stack}`));
process.on('warning', (warning) => expect(false, `a warning: ${warning.message}`));

/** Counts work from the inside, against a limit that may change. */
export class Limit {
  running = 0;
  #limits;

  constructor(name, limit) {
    this.name = name;
    this.#limits = [limit];
  }

  /** A call may have been granted its slot under the old limit, and start a moment later. */
  change(limit) {
    this.#limits.push(limit);
    setImmediate(() => this.#limits.shift());
  }

  enter() {
    expect(++this.running <= Math.max(...this.#limits), `${this.name} ran more than its limit`);
  }

  leave() {
    this.running--;
  }
}

/** A token bucket kept beside the real one, a little deeper to allow for the time between a grant and a start. */
export class Rate {
  #tokens;
  #at = performance.now();

  constructor(name, perSecond) {
    Object.assign(this, { name, perSecond, depth: 1.25 * perSecond });
    this.#tokens = this.depth;
  }

  take() {
    const now = performance.now();
    this.#tokens = Math.min(this.depth, this.#tokens + ((now - this.#at) * this.perSecond) / 1_000) - 1;
    this.#at = now;
    expect(this.#tokens >= 0, `${this.name} went over its rate`);
  }
}
