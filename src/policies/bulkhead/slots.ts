import { PRIORITIES } from '../../engine/call-options.js';
import type { Clock, Timer } from '../../engine/runtime/clock.js';
import { commonTimer } from '../../engine/runtime/common-timers.js';
import { List, type Place } from '../../engine/runtime/list.js';
import type { Priority } from '../../engine/types.js';

/** How long cancelled work that does not end keeps its slot, unless its policy says otherwise. */
export const RECLAIM_MS = 60_000;

/** One taken slot. */
export interface Permit {
  held: boolean;
  /** Its place among the abandoned, once its call has been cancelled. */
  abandoned: Place<Abandoned> | undefined;
  /** Its holder's measurement of the call. To add a field later would take a second object. */
  sample?: unknown;
}

const newPermit = (): Permit => ({ held: true, abandoned: undefined, sample: undefined });

interface Abandoned {
  readonly permit: Permit;
  readonly since: number;
}

export interface Applicant {
  /** Must not run user code or take slots: it is called while slots are being handed out. */
  grant(permit: Permit): void;
}

/** The policy that sets the limit now. */
export interface Holder<Waiting> {
  reclaimed?(): void;
  /** Whose turn it is among waiters of one priority. Default: the oldest's. */
  next?(queue: List<Waiting>): Place<Waiting>;
  /** The last waiter has left. */
  drained?(): void;
}

/** The counting behind every concurrency limit: who runs, who waits, and who was cancelled but has not ended. */
export class Slots<Waiting extends Applicant = Applicant> {
  limit = Infinity;
  reclaimMs = RECLAIM_MS;
  holder: Holder<Waiting> | undefined;
  readonly #clock: Clock;
  #running = 0;
  #queued = 0;
  /** One per priority, made when the first call has to wait. */
  #queues: List<Waiting>[] | undefined;
  readonly #abandoned = new List<Abandoned>();
  /** Runs only while someone waits for an abandoned slot, so that hung work cannot keep the process alive. */
  #reclaimTimer: Timer | undefined;

  constructor(clock: Clock) {
    this.#clock = clock;
  }

  get running(): number {
    this.#reclaim();
    return this.#running;
  }

  get queued(): number {
    return this.#queued;
  }

  get abandoned(): number {
    this.#reclaim();
    return this.#abandoned.size;
  }

  /** Whether taking a slot may reclaim one, and so run a listener. */
  get mayReclaim(): boolean {
    return this.#abandoned.size > 0;
  }

  /** The waiters of each priority, the most important first. A place's `dueAt` is when it was taken, if that was given. */
  get queues(): readonly List<Waiting>[] {
    return this.#queues ?? [];
  }

  take(limit = this.limit): Permit | undefined {
    if (this.mayReclaim) this.#reclaim();
    if (this.#running >= limit) return undefined;
    this.#running++;
    return newPermit();
  }

  release(permit: Permit | undefined): void {
    if (!permit?.held) return;
    this.#free(permit);
    if (this.#queued > 0) this.#handOut();
  }

  abandon(permit: Permit | undefined): void {
    if (!permit?.held || permit.abandoned) return;
    permit.abandoned = this.#abandoned.add({ permit, since: this.#clock.now() });
    this.#watchAbandoned();
  }

  enqueue(applicant: Waiting, priority: Priority = 'normal', joinedAt = 0): Place<Waiting> {
    this.#queues ??= PRIORITIES.map(() => new List());
    const place = (this.#queues[PRIORITIES.indexOf(priority)] as List<Waiting>).add(applicant, joinedAt);
    this.#queued++;
    this.#watchAbandoned();
    return place;
  }

  leaveQueue(place: Place<Waiting>): void {
    if (!place.list) return;
    place.cancel();
    if (--this.#queued === 0) this.holder?.drained?.();
    this.#watchAbandoned();
  }

  *waiting(): Iterable<Waiting> {
    for (const queue of this.#queues ?? []) for (let place = queue.first; place; place = place.next) yield place.value;
  }

  /** The oldest waiter of the lowest priority. */
  get leastWanted(): Waiting | undefined {
    return this.#queues?.findLast((queue) => queue.size > 0)?.first?.value;
  }

  /** Running calls keep their slots when the limit falls; waiting ones start at once when it rises. */
  resize(limit: number, reclaimMs = this.reclaimMs): void {
    this.limit = limit;
    this.reclaimMs = reclaimMs;
    this.#stopWatching();
    this.#handOut();
  }

  /** Ends the wait of whoever's turn it is, and gives that waiter. */
  dequeue(): Waiting {
    const queue = this.#queues?.find((each) => each.size > 0) as List<Waiting>;
    const place = this.holder?.next?.(queue) ?? (queue.first as Place<Waiting>);
    this.leaveQueue(place);
    return place.value;
  }

  #free(permit: Permit): void {
    permit.held = false;
    permit.abandoned?.cancel();
    this.#running--;
  }

  #handOut(): void {
    while (this.#queued > 0 && this.#running < this.limit) {
      this.#running++;
      this.dequeue().grant(newPermit());
    }
    this.#watchAbandoned();
  }

  #reclaim(): void {
    for (let oldest = this.#abandoned.first; oldest; oldest = this.#abandoned.first) {
      if (this.#clock.now() < oldest.value.since + this.reclaimMs) return;
      this.release(oldest.value.permit);
      this.holder?.reclaimed?.();
    }
  }

  #watchAbandoned(): void {
    const oldest = this.#abandoned.first;
    if (!oldest || this.#queued === 0) {
      this.#stopWatching();
      return;
    }
    this.#reclaimTimer ??= commonTimer(
      this.#clock,
      Math.max(0, oldest.value.since + this.reclaimMs - this.#clock.now()),
      () => {
        this.#reclaimTimer = undefined;
        this.#reclaim();
        this.#watchAbandoned();
      },
    );
  }

  #stopWatching(): void {
    this.#reclaimTimer?.cancel();
    this.#reclaimTimer = undefined;
  }
}
