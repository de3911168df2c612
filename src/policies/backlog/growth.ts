const GROWING = 2;
const LASTING = 5;
const MOST = 8;
const COMPARED = 4;

/**
 * Tells a queue that keeps growing from a batch, which grows once and drains, and from a fixed set of workers, whose
 * queue stands still. It is shown at intervals how many calls have come and not been served, and counts new highs.
 */
export class Growth {
  #score = 0;
  #levels: number[] = [];

  /** Calls come faster than they are served. */
  get growing(): boolean {
    return this.#score >= GROWING;
  }

  /** They have for long enough to give up on some. */
  get lasting(): boolean {
    return this.#score >= LASTING;
  }

  /** `intervals` is how many have passed since the last time; more than one means that nobody waited meanwhile. */
  observe(level: number, queued: number, intervals = 1): void {
    const rose = level > Math.max(...this.#levels.slice(-COMPARED));
    this.#score = Math.max(0, this.#score - (intervals - 1) / 4);
    this.#score = Math.min(MOST, Math.max(0, this.#score + (rose ? 1 : level === this.#levels.at(-1) ? -0.25 : -0.5)));
    this.#levels = [...this.#levels.slice(1 - 3 * COMPARED), level];
    if (this.#creeps(queued)) this.#score = Math.max(this.#score, LASTING + 1);
  }

  /** When calls are few, slow growth is lost in their noise from one interval to the next. */
  #creeps(queued: number): boolean {
    if (this.#levels.length < 3 * COMPARED) return false;
    const [first, second, third] = [0, 1, 2].map(
      (part) => this.#levels.slice(part * COMPARED, (part + 1) * COMPARED).reduce((sum, level) => sum + level) / COMPARED,
    ) as [number, number, number];
    const step = 0.5 + queued / 20;
    return second > first + step && third > second + step && (this.#levels.at(-1) as number) >= third;
  }
}
