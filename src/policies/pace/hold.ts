import type { Subject } from '../../engine/errand.js';
import { RecentMap } from '../../engine/runtime/recent-map.js';

/** A long hold is questioned this long after it began, and then each time that its age has doubled. */
const FIRST_TRIAL_MS = 5_000;
/** Calls that may go at once to question a hold, when calls were accepted among the refused. */
const DOUBTING_TRIALS = 8;
const NARROW_MS = 30_000;
const MAX_RESOURCES = 1_000;

/**
 * What `Retry-After` asked of one sender. It holds for all of the sender's calls, until one that went meanwhile is
 * answered: that shows it to be about some resources only, and for a while it then holds for just those.
 */
export class Hold {
  /** When the last wait that was asked for ends. */
  until = -Infinity;
  /** How long that wait was. */
  askedMs = 0;
  #since = 0;
  #firstRefused = Infinity;
  #narrowUntil = -Infinity;
  #trialAt = Infinity;
  #trials = 0;
  #doubted = false;
  /** The route of the first refusal, until another has been tried. */
  #onlyRoute: string | undefined;
  readonly #resources = new RecentMap<string | undefined, number>(MAX_RESOURCES);

  /** `number` counts the sender's calls in the order they were sent. */
  refused(now: number, ms: number, number: number, { route, resource }: Subject): void {
    if (now >= this.until) {
      this.#since = now;
      this.#firstRefused = number;
      this.#trialAt = now + FIRST_TRIAL_MS;
      this.#trials = 0;
      this.#doubted = false;
      this.#onlyRoute = route;
      this.#resources.clear();
    }
    if (route !== this.#onlyRoute) this.#onlyRoute = undefined;
    this.#firstRefused = Math.min(this.#firstRefused, number);
    this.until = Math.max(this.until, now + ms);
    this.askedMs = ms;
    this.#resources.set(resource, now + ms);
  }

  answered(now: number, number: number, trial: boolean, { resource }: Subject): void {
    if (trial) {
      this.#narrowUntil = Math.max(this.until, now + NARROW_MS);
      this.#resources.delete(resource);
    } else if (number > this.#firstRefused && now < this.until && !this.#doubted && resource !== undefined) {
      // Requests can overtake each other, so this is no proof.
      this.#doubted = true;
      this.#trials = DOUBTING_TRIALS;
    }
  }

  /** Whether it holds for some resources only. */
  narrowAt(now: number): boolean {
    return now < this.#narrowUntil;
  }

  /** How long all calls must wait. */
  leftMs(now: number): number {
    return this.narrowAt(now) ? 0 : Math.max(0, this.until - now);
  }

  /** How long calls for this very resource must. */
  leftMsFor(now: number, { resource }: Subject): number {
    return Math.max(0, (this.#resources.peek(resource) ?? now) - now);
  }

  /** Says whether this call may go during the hold, to question it. */
  takeTrial(now: number, subject: Subject): boolean {
    if (now >= this.#trialAt) this.#trialAt = now + (now - this.#since);
    else if (subject.resource !== undefined && this.leftMsFor(now, subject) > 0) return false;
    else if (this.#onlyRoute !== undefined && subject.route !== this.#onlyRoute) this.#onlyRoute = undefined;
    else if (this.#trials > 0) this.#trials--;
    else return false;
    return true;
  }
}
