import { systemClock } from '../../engine/runtime/clock.js';
import { neutralContext } from '../../engine/runtime/host.js';
import { type Announcement, LONGEST_SILENCE_MS } from './news.js';
import { type Subscription, subscribe } from './subscribe.js';

const FIRST_RETRY_MS = 250;
const LAST_RETRY_MS = 60_000;

export interface Listener {
  announced(announcement: Announcement): void;
  /** Something may have been missed, and only a poll can tell. */
  unsure(): void;
}

/**
 * Keeps a subscription to the fleet's announcements, and knows whether it works. It believes only what it hears: the
 * fleet announces something every second or two, so a silence means a dead subscription, whatever the socket says.
 */
export class Receiver {
  /** Whether announcements arrive. */
  listening = false;
  /** Of the data that was last polled. Channels span a server's databases, which can hold fleets of the same prefix. */
  origin: string | undefined;
  readonly #client: object;
  readonly #listener: Listener;
  #subscription: Subscription | undefined;
  /** Or when the subscription was made. */
  #heardAt = 0;
  #openedAt = 0;
  #retryAt = -Infinity;
  #retryMs = FIRST_RETRY_MS;

  constructor(client: object, listener: Listener) {
    this.#client = client;
    this.#listener = listener;
  }

  /** For when Redis has just answered, so that nothing is tried while it is away. */
  open(channel: string): void {
    const now = systemClock.now();
    if (this.#subscription || now < this.#retryAt) return;
    this.#heardAt = this.#openedAt = now;
    this.#subscription = neutralContext.runInAsyncScope(() => subscribe(this.#client, channel, this.#hear));
    if (!this.#subscription) this.#retryLater(now);
  }

  /** Notices a subscription that has ended or gone silent. */
  check(now: number): void {
    if (!this.#subscription) return;
    const silentMs = this.#subscription.open ? now - this.#heardAt : Infinity;
    if (silentMs > LONGEST_SILENCE_MS) this.listening = false;
    // Later, so that a stall of this process or of Redis does not make the whole fleet connect again.
    if (silentMs < 3 * LONGEST_SILENCE_MS) return;
    this.close();
    if (this.#heardAt - this.#openedAt > LAST_RETRY_MS) this.#retryMs = FIRST_RETRY_MS;
    this.#retryLater(now);
  }

  close(): void {
    this.#subscription?.close();
    this.#subscription = undefined;
    this.listening = false;
  }

  #retryLater(now: number): void {
    this.#retryAt = now + this.#retryMs * (1 + systemClock.random());
    this.#retryMs = Math.min(LAST_RETRY_MS, 2 * this.#retryMs);
  }

  readonly #hear = (message: string): void => {
    let announcement: Announcement;
    try {
      announcement = Object(JSON.parse(message));
    } catch {
      return;
    }
    if (announcement.origin === undefined) this.#listener.unsure();
    if (announcement.origin === undefined || announcement.origin !== this.origin) return;
    this.#heardAt = systemClock.now();
    if (!this.listening) this.#listener.unsure();
    this.listening = true;
    this.#listener.announced(announcement);
  };
}
