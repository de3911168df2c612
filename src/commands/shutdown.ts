import { unwanted } from '../core/result.js';
import type { Timer } from '../runtime/clock.js';
import type { Hub } from './hub.js';

export interface ShutdownOptions {
  /** How long running calls may go on. Default: 10,000. */
  readonly graceMs?: number | undefined;
}

export interface ShutdownResult {
  /** Calls that were still running at the end of the grace time. */
  readonly cancelled: number;
}

/** A registry's one shutdown. Asking again can bring its end forward, as a second signal to a process should. */
export class Shutdown {
  readonly #hub: Hub;
  readonly #result: Promise<ShutdownResult>;
  #endGrace!: () => void;
  #timer: Timer | undefined;

  constructor(hub: Hub) {
    this.#hub = hub;
    this.#result = new Promise<void>((resolve) => {
      hub.calls.onEmpty = this.#endGrace = resolve;
    }).then(() => this.#finish());
  }

  within(graceMs: number): Promise<ShutdownResult> {
    const hub = this.#hub;
    if (!hub.closed) {
      hub.closed = true;
      hub.events.emit({ type: 'shutdown' });
    }
    if (hub.calls.size === 0 || graceMs === 0) this.#endGrace();
    else if (hub.clock.now() + graceMs < (this.#timer?.dueAt ?? Infinity)) {
      this.#timer?.cancel();
      this.#timer = hub.clock.setTimer(graceMs, this.#endGrace);
    }
    return this.#result;
  }

  async #finish(): Promise<ShutdownResult> {
    const { calls, closers } = this.#hub;
    const cancelled = calls.size;
    for (let place = calls.first; place; place = calls.first) {
      place.cancel();
      place.value.abort(unwanted('The registry has shut down'));
    }
    this.#timer?.cancel();
    await Promise.allSettled(Array.from(closers, async (close) => close()));
    return { cancelled };
  }
}
