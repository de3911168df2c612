import type { Rest, Result } from '../../../engine/result.js';
import { type Clock, nextTurn, type Timer } from '../../../engine/runtime/clock.js';

/** A reader that has asked for nothing in this long may never come back. */
const PAUSE_MS = 1_000;

/** What becomes of a response's body, for the policies that want to know. It holds nothing of the response. */
export class Reading implements Rest {
  readonly #clock: Clock;
  readonly #whenOver: ((result: Result) => void)[] = [];
  readonly #watchers: ((read: boolean) => void)[] = [];
  #read = false;
  /** Unset while the reader waits. */
  #givenAt: number | undefined;
  #pause: Timer | undefined;

  constructor(clock: Clock) {
    this.#clock = clock;
  }

  whenOver(listener: (result: Result) => void): void {
    this.#whenOver.push(listener);
  }

  whileRead(watcher: (read: boolean) => void): void {
    this.#watchers.push(watcher);
    // Not the clock's turn, or under a virtual clock an unread body would hold up the next call.
    nextTurn(() => this.#read || watcher(false));
  }

  /** The reader waits for bytes. */
  asked(): void {
    this.#tell(true);
  }

  /** It has got some. One timer serves many chunks. */
  given(): void {
    if (this.#watchers.length === 0) return;
    this.#givenAt = this.#clock.now();
    this.#pause ??= this.#clock.setTimer(PAUSE_MS, () => this.#look(), true);
  }

  /** It has come whole, or has stalled or broken. Not if its reader or the caller ended it. */
  report(result: Result): void {
    for (const listener of this.#whenOver.splice(0)) listener(result);
  }

  closed(): void {
    this.#pause?.cancel();
    this.#tell(false);
    this.#watchers.length = 0;
  }

  #look(): void {
    this.#pause = undefined;
    if (this.#givenAt === undefined) return;
    const leftMs = this.#givenAt + PAUSE_MS - this.#clock.now();
    if (leftMs > 0) this.#pause = this.#clock.setTimer(leftMs, () => this.#look(), true);
    else this.#tell(false);
  }

  #tell(read: boolean): void {
    this.#givenAt = undefined;
    this.#read = read;
    for (const watcher of this.#watchers) watcher(read);
  }
}
