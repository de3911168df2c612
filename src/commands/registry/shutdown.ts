import type { Call } from '../../engine/call.js';
import { OverloadError } from '../../engine/errors.js';
import type { Frame } from '../../engine/frame.js';
import { Observer } from '../../engine/observer.js';
import { finalFailure, unwanted } from '../../engine/result.js';
import type { Timer } from '../../engine/runtime/clock.js';
import type { Hub } from '../hub.js';
import { isMadeByAwaited, markAsAwaited } from './awaited.js';

export const GRACE_MS = 10_000;

/** The options of `registry.shutdown`. */
export interface ShutdownOptions {
  /** How long running calls may go on. Default: 10,000. */
  readonly graceMs?: number | undefined;
}

/** What `registry.shutdown` resolves with. */
export interface ShutdownResult {
  /** Calls that were still running at the end of the grace time. */
  readonly cancelled: number;
}

/** Stands before all of a command once its registry is shutting down. A fallback would be new work too. */
class Closed extends Observer {
  readonly outlastsDeadline = true;
  readonly #admits: (call: Call) => boolean;

  constructor(name: string, hub: Hub, admits: (call: Call) => boolean) {
    super(name, hub.clock);
    this.#admits = admits;
  }

  enter(frame: Frame): void {
    const policy = this.name;
    if (this.#admits(frame.call)) frame.inward();
    else
      frame.outward(
        finalFailure(new OverloadError(`"${policy}" refused the call: its registry has shut down`, { policy })),
      );
  }
}

/** A registry's one shutdown. Asking again can bring its end forward, as a second signal to a process should. */
export class Shutdown {
  readonly #hub: Hub;
  readonly #result: Promise<ShutdownResult>;
  #endGrace!: () => void;
  #timer: Timer | undefined;
  #over = false;

  constructor(hub: Hub) {
    this.#hub = hub;
    this.#result = new Promise<void>((resolve) => {
      hub.calls.onEmpty = this.#endGrace = resolve;
    }).then(() => this.#finish());
  }

  within(graceMs: number): Promise<ShutdownResult> {
    const hub = this.#hub;
    if (!hub.closed) {
      hub.closing = (name) => new Closed(name, hub, (call) => this.#admits(call));
      for (let place = hub.calls.first; place; place = place.next) markAsAwaited(place.value);
      hub.events.emit({ type: 'shutdown' });
    }
    if (hub.calls.size === 0 || graceMs === 0) this.#endGrace();
    else if (hub.clock.now() + graceMs < (this.#timer?.dueAt ?? Infinity)) {
      this.#timer?.cancel();
      this.#timer = hub.clock.setTimer(graceMs, this.#endGrace);
    }
    return this.#result;
  }

  /** A call that is being waited for cannot end without those that it makes. */
  #admits(call: Call): boolean {
    const admitted = !this.#over && this.#hub.calls.size > 0 && isMadeByAwaited(call);
    if (admitted) markAsAwaited(call);
    return admitted;
  }

  async #finish(): Promise<ShutdownResult> {
    this.#over = true;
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
