// To a guard's policy every call is one piece of work. An adaptive limit would take a stream's whole life for its
// latency, and hold other calls back for it. So it is told of the first message, as it is by a policy's `stream`.

import { BasePolicy } from '../../engine/base-policy.js';
import type { Frame } from '../../engine/frame.js';
import { Observer } from '../../engine/observer.js';
import type { Result } from '../../engine/result.js';
import { systemClock } from '../../engine/runtime/clock.js';
import type { Member } from '../../engine/single-policy.js';
import type { Unsubscribe } from '../../engine/types.js';
import { Attached } from '../../http/server/attached.js';
import { AdaptiveLimit } from '../../policies/adaptive/adaptive-limit.js';

/** The innermost frame of each admitted call, by its signal. */
const frames = new Attached<Frame | undefined>('seawall.frame');

class Innermost extends Observer {
  readonly onlyAdmits = true;

  enter(frame: Frame): void {
    if (frame.call.signal) frames.set(frame.call.signal, frame);
    frame.inward();
  }

  /** The handler may have given the signal to fetch, so it must not go on leading to the call. */
  override exit(frame: Frame, result: Result): void {
    if (frame.call.signal) frames.set(frame.call.signal, undefined);
    frame.outward(result);
  }
}

/** A policy whose calls can be found by `noteFlow`. */
export class Flowing extends BasePolicy {
  readonly name: string;
  readonly #policy: BasePolicy;
  readonly #innermost: Member;

  constructor(policy: BasePolicy) {
    super();
    this.name = policy.name;
    this.#policy = policy;
    this.#innermost = new Innermost(policy.name, systemClock);
  }

  protected parts(): readonly Member[] {
    return [...this.#policy.members, this.#innermost];
  }

  on(listener: (event: never) => unknown): Unsubscribe {
    return this.#policy.on(listener);
  }
}

/** The call with this signal has sent the first message of its stream. */
export function noteFlow(signal: AbortSignal): void {
  for (let frame = frames.get(signal); frame; frame = frame.around)
    if (frame.layer instanceof AdaptiveLimit) frame.layer.flow(frame as never);
}
