import type { Frame } from '../engine/frame.js';
import type { Pulse } from '../engine/layer.js';
import { Observer } from '../engine/observer.js';
import type { Result } from '../engine/result.js';
import type { Timer } from '../engine/runtime/clock.js';
import { SlotPolicy } from '../policies/bulkhead/slot-policy.js';

const QUIET_MS = 300_000;

interface Watch {
  movedAt: number;
  timer?: Timer;
}

/**
 * A stream that has gone silent may be dead, or a subscription with nothing to say. So it is left open, and its slots
 * are treated as those of any work that does not end. It stands just inside the limits that hold them.
 */
export class QuietStreams extends Observer<Watch> {
  flow(frame: Frame<Watch>): Pulse {
    const watch = { movedAt: this.clock.now() };
    frame.state = watch;
    this.#check(frame, watch);
    return () => {
      watch.movedAt = this.clock.now();
    };
  }

  cancel(frame: Frame<Watch>): void {
    frame.state?.timer?.cancel();
  }

  override exit(frame: Frame<Watch>, result: Result): void {
    this.cancel(frame);
    frame.outward(result);
  }

  #check(frame: Frame<Watch>, watch: Watch): void {
    const leftMs = watch.movedAt + QUIET_MS - this.clock.now();
    if (leftMs > 0) watch.timer = this.clock.setTimer(leftMs, () => this.#check(frame, watch), true);
    else
      for (let held = frame.outer; held?.layer instanceof SlotPolicy; held = held.outer)
        held.layer.cancel(held as never);
  }
}
