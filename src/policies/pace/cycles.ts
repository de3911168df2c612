/** So much of what was found is used, since a call too many costs a whole wait. */
const MARGIN = 0.99;
/** Timers are late, so an even pace is small batches this far apart. */
const TICK_MS = 10;
/** The first batch is measured from this rate up, so that few are under way when the refusal comes. */
const FIRST_PER_SECOND = 200;
/** When the pace has doubled: while measuring, in a trial, and at the latest after a refusal that changed the estimate. */
const DOUBLING_MS = { measuring: 40, trial: 1_000, unsure: 5_000 };
/** Otherwise it is so many times what the next refusal will cost, within bounds. A quota may be lifted at any time. */
const TRYING = { times: 200, leastMs: 2_500, mostMs: 50_000 };
/** A new estimate within the first factor of the last confirms it. One that is lower by the second is not believed. */
const [CONFIRMS, COLLAPSE] = [1.2, 2.5];
/** An even pace that is refused within so many waits, twice in a row, has met a fixed window after all. */
const SOON = 1.3;
/** A trial starts at this many times the rate of batches. No fixed window lets through the second number of them. */
const TRIAL = { from: 1.5, proof: 2.05, back: 0.95, restMs: 60_000 };
/** A pace that has grown this much with no refusal shows that the quota has risen. From there it doubles as in a trial. */
const RISEN = 1.1;
/** It is forgotten when no call has had to wait for this much more than one wait. */
const UNUSED_MS = 1_000;
const [MARK_MS, MAX_MARKS] = [100, 32];

type State = 'measuring' | 'batches' | 'trial' | 'even';

/** How many calls had gone at some moment. */
interface Mark {
  readonly at: number;
  readonly count: number;
}

/**
 * The pace under a quota whose every refusal costs a short `Retry-After`, and so is best never met. It starts with
 * batches, a wait apart, of what one wait makes room for. They suit a fixed window and a deep bucket. A bucket that
 * holds far less than it earns in that time looks the same from outside, and only a trial of an even pace tells it.
 */
export class Cycles {
  #state: State = 'measuring';
  #askedMs: number;
  /** The most that goes through at once after a wait. */
  #batch = 0;
  #perSecond = FIRST_PER_SECOND;
  #doublingMs = DOUBLING_MS.measuring;
  /** For how long calls have waited since the last refusal. Only then does a pace prove anything. */
  #pressedMs = 0;
  #pressedAt: number;
  #trialAt = 0;
  #credit = 0;
  #nextAt = 0;
  /** When the latest batch began. */
  #batchAt = 0;
  #costMs = 0;
  /** When the last wait ended, and the calls since. */
  #since: number;
  #count = 0;
  #marks: Mark[] = [];
  /** Cycles in a row in which an even pace was soon refused. */
  #letDown = 0;

  constructor(now: number, askedMs: number) {
    this.#askedMs = askedMs;
    this.#since = this.#pressedAt = now + askedMs;
  }

  /** Whether a whole cycle has been seen. */
  get measured(): boolean {
    return this.#state !== 'measuring';
  }

  get perSecond(): number {
    const age = this.#pressedMs / this.#doublingMs;
    const risenMs = this.#pressedMs - Math.cbrt(Math.log2(RISEN)) * this.#doublingMs;
    return this.#perSecond * 2 ** Math.max(Math.min(age, age ** 3), risenMs / DOUBLING_MS.trial);
  }

  /** How many calls go together. */
  get batch(): number {
    return this.#state === 'batches' ? this.#batch : 0;
  }

  overAt(now: number): boolean {
    return this.measured ? now - this.#pressedAt > this.#askedMs + UNUSED_MS : now > this.#since + 2 * this.#askedMs;
  }

  /** How long the next call must wait. */
  waitMs(now: number): number {
    if (now >= this.#nextAt) {
      const periodMs = this.#state === 'batches' ? this.#askedMs : TICK_MS;
      const spanMs = this.#state === 'batches' ? periodMs : periodMs + Math.min(now - this.#nextAt, 2 * TICK_MS);
      if (this.#credit < 1 && this.#count > 0) this.#pressedMs += spanMs;
      this.#credit = (this.#credit % 1) + Math.min(Math.floor(this.#credit), 1) + (this.perSecond * spanMs) / 1_000;
      this.#nextAt = now + periodMs;
      this.#batchAt = now;
    }
    if (this.#credit >= 1) return 0;
    this.#pressedAt = now;
    return this.#nextAt - now;
  }

  /** Uses up a turn that `waitMs` has found. */
  take(): void {
    this.#credit--;
  }

  /** Notes a call that goes now, and gives how many went before it. */
  send(now: number): number {
    const marks = this.#marks;
    if (now - (marks.at(-1)?.at ?? -Infinity) >= MARK_MS && marks.push({ at: now, count: this.#count }) > MAX_MARKS)
      marks.shift();
    return this.#count++;
  }

  /** A call was refused, and a wait begins. */
  refuse(now: number, askedMs: number, sent: Mark): void {
    const [state, before] = [this.#state, this.#perSecond];
    this.#estimate(sent, askedMs);
    const tried = state === 'trial';
    if (this.#state === 'even') this.#trialAt = 0;
    else if (tried || state === 'even') this.#trialAt = now + TRIAL.restMs;
    // An outage, or another's burst, may have cut the cycle short. It would take long to grow back from there.
    if (sent.count === 0 || (state !== 'measuring' && this.#perSecond < before / COLLAPSE))
      this.#begin('measuring', FIRST_PER_SECOND, DOUBLING_MS.measuring);
    else if (this.#state === 'batches' && now >= this.#trialAt)
      this.#begin('trial', TRIAL.from * this.#perSecond, DOUBLING_MS.trial);
    else {
      const changed = Math.max(before / this.#perSecond, this.#perSecond / before) > CONFIRMS;
      // The next batch is then late by as long as batches lately take. An even pace loses the whole wait.
      this.#costMs = this.#state === 'even' ? askedMs : Math.max(now - this.#batchAt, 0.8 * this.#costMs);
      const mostMs = changed && !tried ? DOUBLING_MS.unsure : TRYING.mostMs;
      this.#doublingMs = Math.min(mostMs, Math.max(TRYING.leastMs, TRYING.times * this.#costMs));
    }
    this.#askedMs = askedMs;
    this.#since = this.#nextAt = this.#pressedAt = now + askedMs;
    this.#pressedMs = this.#credit = this.#count = 0;
    this.#marks = [];
  }

  #begin(state: State, perSecond: number, doublingMs: number): void {
    [this.#state, this.#perSecond, this.#doublingMs] = [state, perSecond, doublingMs];
  }

  /** Chooses between batches and an even pace, and their rate, from the cycle that this call has ended. */
  #estimate(sent: Mark, askedMs: number): void {
    const state = this.#state;
    const [accepted, activeMs] = [Math.max(1, sent.count), Math.max(1, sent.at - this.#since)];
    this.#letDown = state === 'even' && activeMs < SOON * askedMs ? this.#letDown + 1 : 0;
    if (state === 'trial' ? accepted > TRIAL.proof * this.#batch : state === 'even' && this.#letDown < 2) {
      // The quota lies between the rate of the whole cycle, its wait included, and the rate at its end.
      const from = this.#marks.findLast(({ at }) => at <= sent.at - askedMs) ?? { at: this.#since, count: 0 };
      const [whole, last] = [accepted / (activeMs + askedMs), (accepted - from.count) / Math.max(1, sent.at - from.at)];
      this.#perSecond = 1_000 * Math.max(whole, state === 'trial' ? TRIAL.back * last : Math.sqrt(whole * last));
      this.#state = 'even';
      return;
    }
    // A later batch may have shared its window with the one before, so the next cycle must measure again.
    const later = state === 'batches' && activeMs >= askedMs;
    const found = later ? (this.perSecond * askedMs) / 1_000 : accepted * Math.min(1, askedMs / activeMs);
    this.#batch = state === 'trial' ? Math.min(this.#batch, found) : found;
    this.#perSecond = (1_000 * Math.max(1, Math.round(MARGIN * this.#batch))) / askedMs;
    this.#state = 'batches';
  }
}
