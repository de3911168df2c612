import type { Branch } from '../engine/branch.js';
import type { Frame } from '../engine/frame.js';
import type { Result } from '../engine/result.js';
import { Bulkhead } from '../policies/bulkhead/bulkhead.js';
import type { Permit } from '../policies/bulkhead/slots.js';
import { WorkTime } from '../policies/bulkhead/work-time.js';

interface TimedPermit extends Permit {
  /** Set for a call that waited. */
  startedAt?: number;
}

/** A bulkhead whose calls leave the queue while there is still time for the work, as long as that has lately taken. */
export class FixedPool extends Bulkhead {
  readonly #work = new WorkTime();

  override exit(frame: Frame<TimedPermit>, result: Result, branch: Branch, now?: number): void {
    const startedAt = frame.state?.startedAt;
    if (startedAt !== undefined && result.ok && !frame.call.streaming) this.#work.took(this.clock.now() - startedAt);
    super.exit(frame, result, branch, now);
  }

  protected override queueWaitMs(frame: Frame): number {
    if (frame.call.errand?.timedByCaller) return super.queueWaitMs(frame);
    return Math.min(super.queueWaitMs(frame), this.#work.waitMs(frame.branch.remainingMs, 0.1));
  }

  protected override resume(frame: Frame<TimedPermit>): void {
    (frame.state as TimedPermit).startedAt = this.clock.now();
    super.resume(frame);
  }
}
