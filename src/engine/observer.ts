import type { Branch } from './branch.js';
import type { Traits } from './description.js';
import type { Frame } from './frame.js';
import { disposable } from './listeners.js';
import type { Result } from './result.js';
import type { Clock } from './runtime/clock.js';
import { ignore } from './runtime/host.js';
import type { Member } from './single-policy.js';
import type { Unsubscribe } from './types.js';

/** A layer that is no policy of its own: it has no options and no events, and `explain` passes over it. */
export abstract class Observer<State = unknown> implements Member {
  readonly name: string;
  readonly clock: Clock;

  constructor(name: string, clock: Clock) {
    this.name = name;
    this.clock = clock;
  }

  get kind(): string {
    return 'observer';
  }

  get traits(): Traits {
    return {};
  }

  get forgets(): boolean {
    return true;
  }

  exit(frame: Frame<State>, result: Result, _branch: Branch): void {
    frame.outward(result);
  }

  on(): Unsubscribe {
    return disposable(() => ignore());
  }
}
