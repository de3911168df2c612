const GROWING = 2;
const LASTING = 5;
const MOST = 8;
const COMPARED = 4;
const LONG = 10;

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
    this.#levels = [...this.#levels.slice(1 - 3 * LONG), level];
    if (this.#creeps(COMPARED, queued) || this.#creeps(LONG, queued)) this.#score = Math.max(this.#score, LASTING + 1);
  }

  /** When calls are few, slow growth is lost in their noise from one interval to the next. */
  #creeps(size: number, queued: number): boolean {
    const levels = this.#levels.slice(-3 * size);
    if (levels.length < 3 * size) return false;
    const mean = (part: number): number => levels.slice(part * size, (part + 1) * size).reduce((a, b) => a + b) / size;
    const [first, second, third] = [mean(0), mean(1), mean(2)];
    const step = 0.5 + queued / 20;
    return second > first + step && third > second + step && (levels.at(-1) as number) >= third - step;
  }
}
