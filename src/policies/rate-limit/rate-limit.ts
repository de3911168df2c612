import type { Work } from '../../engine/call.js';
import type { AcceptedOptions } from '../../engine/call-options.js';
import { RateLimitError } from '../../engine/errors.js';
import type { Frame } from '../../engine/frame.js';
import { check } from '../../engine/options.js';
import type { Result } from '../../engine/result.js';
import { finiteNonNegative } from '../../engine/rules.js';
import { continuation } from '../../engine/runtime/host.js';
import { runPlain } from '../../engine/shortcut.js';
import { SinglePolicy } from '../../engine/single-policy.js';
import type { Policy, Updatable } from '../../engine/types.js';
import type { Debtor, Debts } from '../partitioned/ledger.js';
import { isTooLong } from './forecast.js';
import { countsFromStart, Latecomers } from './latecomers.js';
import { Line, Waiter } from './line.js';
import {
  type fields,
  isFree,
  type Limit,
  limitsOf,
  type RateLimitEvent,
  type RateLimitOptions,
  rateLimitDescription,
  tooSmall,
  whyRefused,
} from './options.js';
import { type Metered, Quota, type Standing } from './quota.js';
import { Reservation } from './reservation.js';

export type { LimitOptions, RateLimitEvent, RateLimitOptions } from './options.js';

/** The policy that `rateLimit` returns. */
export interface RateLimitPolicy extends Policy<never, unknown, RateLimitEvent>, Updatable<RateLimitOptions> {
  /** The tokens that the main limit has left. */
  readonly tokens: number;
  /** Calls that are waiting for tokens. */
  readonly queued: number;
}

/** A forgotten partition's debts are rounded up to so many parts of a period, to keep them small. */
const DEBT_PARTS = 8;

/** When the call paid, until it uses `charge`. */
type Paid = number | Reservation;

export class RateLimit extends SinglePolicy<RateLimitOptions, typeof fields, Paid> implements Debtor, Metered {
  heir: (() => unknown) | undefined;
  #quota: Quota;
  readonly #shape: ((limit: Limit) => Limit) | undefined;
  // Made on first use, since most partitions need neither.
  #line: Line | undefined;
  #latecomers: Latecomers<Paid> | undefined;
  /** A policy built anew would not have the settings that an update gave this one. */
  #updated = false;

  static readonly description = rateLimitDescription;

  /** `shape` makes it a share of the limits that the options give. */
  constructor(options: RateLimitOptions, shape?: (limit: Limit) => Limit) {
    super(rateLimitDescription, options);
    this.#shape = shape;
    this.#quota = new Quota(this.#limits());
  }

  get quota(): Quota {
    return this.#quota;
  }

  get tokens(): number {
    return this.#quota.tokens(this.clock.now());
  }

  get queued(): number {
    return this.#line?.size ?? 0;
  }

  get waits(): boolean {
    return this.settings.maxWaitMs > 0;
  }

  get onlyAdmits(): boolean {
    return true;
  }

  get busy(): boolean {
    return this.queued > 0 || this.#quota.busy(this.clock.now());
  }

  clearAt(now: number): number | undefined {
    return this.queued > 0 || this.#updated ? undefined : this.#quota.fullAt(now);
  }

  debts(now: number): Debts {
    return this.#quota.debts(now, DEBT_PARTS);
  }

  owe(debts: Debts): void {
    if (!this.busy) this.#quota.owe(debts);
  }

  standings(): Standing[] {
    const standings = this.#quota.standings(this.clock.now());
    return this.queued > 0 ? standings.map((each) => ({ ...each, tokens: 0 })) : standings;
  }

  shortcut(work: Work, { cost, data }: AcceptedOptions): Promise<unknown> | undefined {
    if (cost !== undefined || this.queued > 0) return undefined;
    const quota = this.#quota;
    const now = this.clock.now();
    if (tooSmall(quota.limits, 1) || quota.waitMs(1, now) > 0) return undefined;
    quota.take(1, now);
    return runPlain<Paid>(work, data, this, now);
  }

  enter(frame: Frame<Paid>): void {
    const { cost = 1 } = frame.call.options;
    const { maxWaitMs } = this.settings;
    const quota = this.#quota;
    if (cost !== 1) check(this.name, 'cost', cost, finiteNonNegative);
    const barredBy = tooSmall(quota.limits, cost);
    if (barredBy) {
      this.#refuse(frame, barredBy, cost, Infinity);
      return;
    }

    const now = this.clock.now();
    const line = this.queued > 0 && !isFree(quota.limits, cost) ? this.#line : undefined;
    const waitMs = line ? line.waitMs(cost, now, maxWaitMs) : quota.waitMs(cost, now);
    if (isTooLong(waitMs, maxWaitMs)) {
      const limit = line?.slowest(cost) ?? quota.slowest(cost, now);
      this.#refuse(frame, limit, cost, waitMs - maxWaitMs);
    } else if (waitMs === 0 && (!line || frame.call.sync)) {
      quota.take(cost, now);
      frame.state = now;
      frame.inward();
    } else {
      this.#enqueue(frame, cost, now + maxWaitMs);
      this.emit?.({ type: 'queue', queued: this.queued }, frame.call);
    }
  }

  override exit(frame: Frame<Paid>, result: Result): void {
    this.#latecomers?.drop(frame);
    frame.outward(result);
  }

  callQueued(frame: Frame<Paid>): void {
    if (!countsFromStart(frame, this.#quota.limits)) return;
    this.#latecomers ??= new Latecomers(this.clock, (late) => this.#rebook(late));
    this.#latecomers.add(frame, this.#quota.limits);
  }

  callResumed(frame: Frame<Paid>): undefined {
    this.#latecomers?.start(frame);
  }

  charge(frame: Frame<Paid>, cost: number): void {
    frame.state = this.recharge(frame.state as Paid, cost, frame.call.options.cost);
  }

  recharge(paid: Paid, cost: number, reserved = 1): Paid {
    const heir = this.heir?.();
    const payee = heir instanceof RateLimit ? heir : this;
    const reservation = typeof paid === 'number' ? new Reservation({ at: paid, amount: reserved }) : paid;
    reservation.replace(cost, this.clock.now(), (change, { at }) => payee.correct(change, 0, at));
    return reservation;
  }

  /** Adds to what was taken at `takenAt`, or with amounts below 0 gives some of it back. */
  correct(cost: number, calls: number, takenAt: number): void {
    this.#quota.correct(cost, calls, takenAt, this.clock.now());
    this.#line?.changed(cost > 0);
    this.#line?.pace();
  }

  override update(changes: object): void {
    super.update(changes);
    this.#updated = true;
  }

  protected override updated(): void {
    this.#quota = new Quota(this.#limits(), this.#quota, this.clock.now());
    this.#latecomers?.refit(this.#quota.limits);
    this.#line?.refit();
  }

  #limits(): readonly Limit[] {
    const limits = limitsOf(this.settings);
    return this.#shape ? limits.map(this.#shape) : limits;
  }

  #refuse(frame: Frame, limit: Limit, cost: number, waitMs: number): void {
    this.refuse(frame, RateLimitError, () => whyRefused(limit, cost), waitMs);
  }

  #enqueue(frame: Frame<Paid>, cost: number, giveUpAt: number): void {
    const resume = continuation(() => {
      if (!frame.current) return;
      frame.state = waiter.paidAt;
      if (waiter.refusedBy) this.#refuse(frame, waiter.refusedBy, cost, waiter.waitMs);
      else frame.resume();
    });
    const waiter: Waiter = new Waiter(cost, giveUpAt, resume);
    this.#line ??= new Line(this);
    const line = this.#line;
    const place = line.add(waiter);
    frame.queueFor({
      cancel: () => {
        line.leave(place);
        if (waiter.paidAt === undefined) line.pace();
        else this.correct(-cost, -1, waiter.paidAt);
      },
    });
  }

  #rebook(frame: Frame<Paid>): void {
    const { state: paidAt, call } = frame;
    const { cost = 1 } = call.options;
    const now = this.clock.now();
    if (typeof paidAt !== 'number' || paidAt === now) return;
    this.#quota.correct(-cost, -1, paidAt, now);
    this.#quota.take(cost, now);
    frame.state = now;
    this.#line?.changed(true);
  }
}

/**
 * Caps how fast calls start: at most `rate` tokens are taken in any span of `perMs`. With `burst` it is a token bucket
 * instead. Each call takes its `cost` in tokens, 1 by default, and its work can correct that with `charge`.
 * @throws {RateLimitError} From a call that would wait longer than `maxWaitMs`, or costs more than could ever fit.
 * @example
 * await rateLimit({ rate: 10, maxWaitMs: 2_000 }).execute(({ signal }) => fetch(url, { signal }));
 */
export function rateLimit(options: RateLimitOptions): RateLimitPolicy {
  return new RateLimit(options);
}
