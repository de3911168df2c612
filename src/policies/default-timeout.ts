import type { Branch } from '../engine/branch.js';
import type { Traits } from '../engine/description.js';
import type { Frame } from '../engine/frame.js';
import { Timeout } from './timeout.js';

/** A time limit that nobody chose. It gives way to a call that was given more time, unless others may share it. */
export class DefaultTimeout extends Timeout {
  protected override limitMs({ call, branch }: Frame): number {
    const { timeoutMs } = call.options;
    return timeoutMs && !branch.shared ? Math.max(this.settings.ms, timeoutMs) : this.settings.ms;
  }
}

/** It also gives way to work that is known to be getting on, or to take its time. */
export class PatientTimeout extends DefaultTimeout {
  readonly givesGrace = true;

  override get traits(): Traits {
    const traits = super.traits;
    return { ...traits, summary: `${traits.summary}, or longer for an upload and for some POSTs` };
  }

  protected override expire(frame: Frame<Branch>, ms: number, extraMs = 0): void {
    // The attempt that earned the grace may end before it does.
    const moreMs = Math.min(frame.call.errand?.graceMs ?? 0, ms);
    if (!moreMs) super.expire(frame, ms, extraMs);
    else (frame.state as Branch).deadline = this.clock.setTimer(moreMs, () => this.expire(frame, ms, extraMs + moreMs));
  }
}
