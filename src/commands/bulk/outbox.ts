import { List } from '../../engine/runtime/list.js';
import type { MapResult } from './types.js';

/** With `ordered`, results wait behind a slow item up to this many times the concurrency, and this many in all. */
const AHEAD = { times: 32, most: 10_000 };

interface Item {
  readonly index: number;
  readonly result: MapResult<unknown, unknown> | undefined;
}

/** Holds a job's results until they are read, and says when it holds too many. */
export class Outbox {
  readonly #ordered: boolean;
  /** In the order in which they come out. With `ordered`, an item has its place before it has ended. */
  readonly #items = new List<Item>();
  /** Results that have not been handed out. */
  #held = 0;

  constructor(ordered: boolean) {
    this.#ordered = ordered;
  }

  get empty(): boolean {
    return this.#held === 0;
  }

  get whyFull(): string {
    const first = this.#items.first?.value;
    return first?.result
      ? 'the results are not being read'
      : `item ${first?.index} has not ended, and the results are ordered`;
  }

  begun(item: Item): void {
    if (this.#ordered) this.#items.add(item);
  }

  ended(item: Item): void {
    if (!this.#ordered) this.#items.add(item);
    this.#held++;
  }

  take(): MapResult<unknown, unknown> | undefined {
    const { first } = this.#items;
    if (!first?.value.result) return undefined;
    first.cancel();
    this.#held--;
    return first.value.result;
  }

  /** A slow reader holds the job up at once, and a slow item only when many wait behind it. */
  isFull(limit: number): boolean {
    const most = this.#items.first?.value.result ? limit : Math.max(limit, Math.min(AHEAD.most, AHEAD.times * limit));
    return this.#held >= most;
  }
}
