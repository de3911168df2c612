import { RateLimitError } from '../../engine/errors.js';
import type { Frame } from '../../engine/frame.js';
import { routeThrough } from '../../engine/layer.js';
import { check } from '../../engine/options.js';
import type { Result } from '../../engine/result.js';
import { finiteNonNegative } from '../../engine/rules.js';
import { continuation } from '../../engine/runtime/host.js';
import { SinglePolicy } from '../../engine/single-policy.js';
import type { Policy, Updatable } from '../../engine/types.js';
import { partitionsBeingBuilt } from '../../policies/partitioned/partitioned.js';
import { countsFromStart, Latecomers } from '../../policies/rate-limit/latecomers.js';
import {
  isFree,
  type Limit,
  limitsOf,
  type RateLimitEvent,
  type RateLimitOptions,
  rateLimitDescription,
  tooSmall,
  whyRefused,
} from '../../policies/rate-limit/options.js';
import type { Metered, Standing } from '../../policies/rate-limit/quota.js';
import { RateLimit } from '../../policies/rate-limit/rate-limit.js';
import { Reservation } from '../../policies/rate-limit/reservation.js';
import { type Channel, REST_MS } from './channel.js';
import { idOf } from './keys.js';
import { type Link, type WhenAway, whenAwayRule } from './link.js';
import { Ask, QuotaLine } from './quota-line.js';
import { SharedQuota, type StampedBooking } from './shared-quota.js';

const fields = { ...rateLimitDescription.fields, whenAway: whenAwayRule };

/** The options of `fleet.rateLimit`. */
export interface FleetRateLimitOptions extends Omit<RateLimitOptions, 'clock'> {
  /** Processes that use the same name share the limit. */
  readonly name: string;
  /** Default: the fleet's. */
  readonly whenAway?: WhenAway | undefined;
}

/** A rate limit that all the processes of a fleet share. */
export interface FleetRateLimitPolicy
  extends Policy<never, unknown, RateLimitEvent>,
    Updatable<FleetRateLimitOptions> {}

/** Unset for a call that went on without Redis, whose `charge` is the share's business. */
type Paid = StampedBooking | Reservation;

export class FleetRateLimit
  extends SinglePolicy<FleetRateLimitOptions & RateLimitOptions, typeof fields, Paid>
  implements Metered
{
  readonly waits = true;
  readonly onlyAdmits = true;
  readonly #link: Link;
  readonly #channel: Channel;
  readonly #shared: SharedQuota;
  readonly #line: QuotaLine;
  /** This process's share. It is charged for what Redis grants too, so that an outage begins with no fresh burst. */
  readonly #local: RateLimit;
  #latecomers: Latecomers<Paid> | undefined;
  #limits: readonly Limit[] = [];
  #sharedBy = 0;
  /** The share's burst is never less, or a call that the fleet admits could never run without Redis. */
  #largestCost = 1;
  /** For each call that has been promised tokens, what makes it ask again. */
  #promised: Set<() => void> | undefined;

  constructor(link: Link, options: FleetRateLimitOptions) {
    super({ ...rateLimitDescription, fields }, options);
    this.#link = link;
    this.#channel = link.channel(idOf('rate', this.name));
    this.#shared = new SharedQuota(link, this.#channel, this.clock, idOf('rate', this.name, ...partitionsBeingBuilt()));
    this.#local = new RateLimit(this.#localOptions(), (limit) => this.#shareOf(limit));
    this.#local.on((event: RateLimitEvent) => this.emit?.(event));
    this.#line = new QuotaLine(this.#shared, this.clock, () => this.#share());
    this.#fit();
  }

  /** What Redis holds outlives this object, but the local share does not. */
  get busy(): boolean {
    return this.#link.away && this.#local.busy;
  }

  standings(): Standing[] {
    return this.#channel.healthy ? this.#shared.standings() : this.#local.standings();
  }

  enter(frame: Frame<Paid>): void {
    const { cost = 1 } = frame.call.options;
    check(this.name, 'cost', cost, finiteNonNegative);
    const barredBy = tooSmall(this.#limits, cost);
    if (cost > this.#largestCost && !barredBy) {
      this.#largestCost = cost;
      this.#local.replace(this.#localOptions());
    }
    if (barredBy) this.refuse(frame, RateLimitError, () => whyRefused(barredBy, cost));
    else if (this.#shared.limits.length === 0) frame.inward();
    else if (isFree(this.#shared.limits, cost)) {
      frame.state = { at: this.clock.now(), amount: 0 };
      frame.inward();
    } else if (!this.#channel.usable) this.#withoutRedis(frame);
    else this.#ask(frame, cost);
  }

  override exit(frame: Frame<Paid>, result: Result): void {
    this.#latecomers?.drop(frame);
    frame.outward(result);
  }

  callQueued(frame: Frame<Paid>): void {
    if (!frame.state || !countsFromStart(frame, this.#shared.limits)) return;
    this.#latecomers ??= new Latecomers(this.clock, (late) => this.#rebook(late));
    this.#latecomers.add(frame, this.#shared.limits);
  }

  callResumed(frame: Frame<Paid>): undefined {
    this.#latecomers?.start(frame);
  }

  charge(frame: Frame<Paid>, cost: number): void {
    const paid = frame.state;
    if (!paid) return;
    this.#shared.promises = false;
    for (const recall of this.#promised ?? []) recall();
    frame.state = paid instanceof Reservation ? paid : new Reservation(paid);
    frame.state.replace(cost, this.clock.now(), (change, booking) => this.#correct(change, 0, booking));
  }

  protected override updated(): void {
    this.#local.replace(this.#localOptions());
    this.#fit();
  }

  #fit(): void {
    this.#limits = limitsOf(this.settings);
    this.#shared.fit(this.#limits);
    this.#latecomers?.refit(this.#shared.limits);
    this.#line.refit();
  }

  #localOptions(): RateLimitOptions {
    const { rate, perMs, burst, counts, also, maxWaitMs } = this.settings;
    this.#sharedBy = this.#link.processes;
    return { name: this.name, clock: this.clock, rate, perMs, burst, counts, also, maxWaitMs };
  }

  /** A strict share keeps the fleet's `most`: a call that is worth more than the share counts for that much longer. */
  #shareOf(limit: Limit): Limit {
    const largest = Math.min(limit.countsCalls ? 1 : this.#largestCost, limit.most);
    const burst = limit.burst && Math.max(largest, limit.burst / this.#sharedBy);
    return { ...limit, rate: limit.rate / this.#sharedBy, burst, most: burst ?? limit.most };
  }

  #share(): RateLimit {
    if (this.#sharedBy !== this.#link.processes) this.#local.replace(this.#localOptions());
    return this.#local;
  }

  #ask(frame: Frame<Paid>, cost: number, since?: number): void {
    const ask: Ask = new Ask(
      cost,
      continuation(() => this.#answered(frame, ask)),
      (queued) => this.emit?.({ type: 'queue', queued }, frame.call),
    );
    ask.since = since;
    frame.queueFor(ask);
    if (frame.current) this.#line.add(ask);
  }

  #answered(frame: Frame<Paid>, ask: Ask): void {
    const { cost, waitMs, limit, booking } = ask;
    if (!frame.current) {
      if (booking) this.#correct(-cost, -1, booking, waitMs);
    } else if (waitMs === undefined) this.#withoutRedis(frame);
    else if (limit) this.refuse(frame, RateLimitError, () => whyRefused(limit, cost), -waitMs);
    else if (booking && waitMs > 0) this.#pace(frame, ask, booking, waitMs);
    else {
      frame.state = booking;
      frame.resume();
    }
  }

  #pace(frame: Frame<Paid>, ask: Ask, booking: StampedBooking, waitMs: number): void {
    this.#promised ??= new Set();
    const promised = this.#promised;
    const timer = this.clock.setTimer(waitMs, () => {
      promised.delete(recall);
      frame.state = booking;
      frame.resume();
    });
    const cancel = (): void => {
      promised.delete(recall);
      timer.cancel();
      this.#correct(-booking.amount, -1, booking, timer.dueAt - this.clock.now());
    };
    const askAgain = continuation(() => frame.current && this.#ask(frame, ask.cost, ask.since));
    const recall = (): void => {
      cancel();
      frame.waitFor();
      askAgain();
    };
    promised.add(recall);
    frame.queueFor({ cancel });
    ask.waits(this.clock.now(), promised.size);
    if (!this.#shared.promises && promised.has(recall)) recall();
  }

  /** `dueInMs` is for tokens that were promised for later. */
  #correct(cost: number, calls: number, booking: StampedBooking, dueInMs = 0): void {
    this.#local.correct(cost, calls, booking.at);
    this.#line.correct({ cost, calls, booking, dueAt: this.clock.now() + dueInMs });
  }

  /** The two corrections travel together, so no other call gets the tokens in between. */
  #rebook(frame: Frame<Paid>): void {
    const paid = frame.state;
    if (!paid || paid instanceof Reservation || isFree(this.#shared.limits, paid.amount)) return;
    frame.state = { at: this.clock.now(), amount: paid.amount };
    this.#correct(-paid.amount, -1, paid);
    this.#correct(paid.amount, 1, frame.state);
  }

  #withoutRedis(frame: Frame): void {
    if ((this.settings.whenAway ?? this.#link.whenAway) === 'local')
      frame.branch.enter(routeThrough([this.#share()], frame.route.next));
    else this.refuse(frame, RateLimitError, () => 'refused the call: Redis is away', REST_MS);
  }
}
