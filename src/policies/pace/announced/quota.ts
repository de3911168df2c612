import type { QuotaReport } from '../../../engine/fault.js';
import { List, type Place } from '../../../engine/runtime/list.js';
import { Belief } from './belief.js';
import { Cost } from './cost.js';
import { Refill, ROUNDING_MS, type Sending, Window } from './supply.js';

/** Requests that leave this close together may arrive in either order. */
const OVERTAKE_MS = 1_000;
const JITTER_MS = 50;
/** A shorter wait is not worth a refusal. */
const WORTH_DOUBTING_MS = 10_000;

/** What one call has taken from a quota, until its answer shows the truth. */
export interface Claim extends Sending {
  readonly quota: Quota;
  /** It went to test a quota that is said to be spent. */
  readonly doubting: boolean;
  /** It went with no room for it, to bring word. */
  readonly trial: boolean;
  /** Among the calls that the reports may not have counted yet. */
  place: Place<Claim> | undefined;
}

/** One quota of one sender: what the dependency has said of it, less the calls that have gone since. */
export class Quota {
  /** The route that reported it last. */
  #route: string | undefined;
  readonly belief = new Belief();
  readonly #uncounted = new List<Claim>();
  readonly #window = new Window();
  #refill: Refill | undefined;
  #cost: Cost | undefined;
  #sent = 0;
  /** Of those since the newest report, how many took nothing: they were refused, or did not go after all. */
  #void = 0;
  /** The report of the call that went last. */
  #newest: { readonly report: QuotaReport; readonly call: Sending } | undefined;
  /** Set while answers no longer speak of it. */
  #lapsed = true;
  #notBefore = -Infinity;

  /** Until one more call may go. */
  waitMs(now: number): number {
    const waitMs = this.spentMs(now);
    return waitMs > WORTH_DOUBTING_MS ? Math.max(0, Math.min(waitMs, this.belief.testAt - now)) : waitMs;
  }

  /** For a call with so many ahead of it, if the answers to come bring only good news. */
  leastWaitMs(now: number, ahead: number): number {
    if (this.#lapsed || this.belief.doubtsAt(now)) return 0;
    this.#turn(now);
    const { mean, least } = this.#cost as Cost;
    if (!this.belief.proven && (this.#uncounted.size > 0 || this.#window.left >= least)) return 0;
    const waitMs = this.#refill
      ? this.#refill.bucket.waitMs(this.#needed(0) + mean * ahead, now)
      : this.#window.leastWaitMs(least * (ahead + 1), now);
    return Math.max(waitMs, this.#notBefore - now);
  }

  /** Until there is surely room for one more. */
  spentMs(now: number): number {
    if (this.#lapsed) return 0;
    this.#turn(now);
    const supply = this.#refill?.bucket ?? this.#window;
    return Math.max(supply.waitMs(this.#needed(this.#uncounted.size), now), this.#notBefore - now);
  }

  take(now: number, at = now): Claim {
    const others = this.#uncounted.size;
    const doubting = now >= this.belief.testAt && this.spentMs(now) > 0;
    const scouting = !this.#lapsed && !this.#refill && this.#needed(others) > this.#window.left;
    this.#cost?.sent(others + 1);
    this.belief.sent(now, doubting);
    if (scouting) this.#window.scouted(now);
    this.#refill?.bucket.tokens(now);
    this.#refill?.bucket.add(-this.#mean);
    const claim: Claim = {
      quota: this,
      at,
      number: ++this.#sent,
      doubting,
      trial: doubting || scouting,
      place: undefined,
    };
    claim.place = this.#uncounted.add(claim);
    return claim;
  }

  /** The call was not sent, or drew on some other quota. */
  giveBack(claim: Claim): void {
    this.#close(claim);
    this.#refill?.bucket.add(this.#mean);
    this.#void++;
  }

  /** The call has ended without a word about the quota. */
  unreported(claim: Claim, now: number, answered: boolean): void {
    if (claim.place?.list) this.#window.left -= this.#mean;
    this.#close(claim);
    if (answered && now >= this.#window.resetAt) this.#lapsed = true;
  }

  /**
   * `refusedMs` is set if the call was refused, to the wait that was asked for or 0. Says whether this route has more
   * left than the last one had, and so must have a quota of its own.
   */
  heard(
    claim: Claim,
    given: QuotaReport,
    route: string | undefined,
    now: number,
    refusedMs: number | undefined,
  ): boolean {
    const last = this.#newest;
    if (last && this.#isCached(given, last.report, claim, now)) {
      this.giveBack(claim);
      return false;
    }
    this.#close(claim);
    this.#dropCounted(claim.at);
    this.#cost ??= new Cost(given, this.#sent);
    const spent = given.remaining < this.#cost.least;
    const report = spent && refusedMs ? { ...given, resetMs: refusedMs } : given;
    const standing = this.#window.heard(report, claim, this.#sent, now);
    this.#lapsed = false;
    if (spent && refusedMs) this.#notBefore = Math.max(this.#notBefore, now + refusedMs);
    const [refused, rose] = [refusedMs !== undefined, standing === 'rose' && !this.#refill];
    const apart = rose && !given.per && route !== this.#route;
    this.#route = route;
    if (refused) this.#void++;
    else if (claim.doubting) this.#notBefore = now;
    this.belief.heard(given, last?.report.remaining, now, {
      refused,
      spent,
      test: claim.doubting,
      rose: rose && !apart,
    });
    if (claim.number > (last?.call.number ?? 0)) {
      const bucket = this.#window.asBucket(given);
      if (given.per !== 'model') this.#refill = bucket && (this.#refill ?? new Refill());
      this.#newest = { report: bucket ?? given, call: claim };
      const between = claim.number - (last?.call.number ?? 0);
      const calls = Math.max(refused ? 0 : 1, between - this.#void);
      this.#void -= between - calls;
      if (last && !refused) this.#compare(bucket ?? given, claim, last, standing === 'same', calls);
      const [since, unanswered] = [Math.max(0, this.#sent - claim.number - this.#void), this.#uncounted.size];
      this.#refill?.heard(bucket ?? given, claim, now, this.#mean * since, this.#mean * unanswered);
    }
    return apart;
  }

  get #mean(): number {
    return this.#cost?.mean ?? 1;
  }

  #needed(others: number): number {
    const { mean, least } = this.#cost as Cost;
    if (this.#refill) {
      // Some is left over for a request that travels faster than the last, and for processes that cannot take turns.
      const spare = this.#refill.perMs * JITTER_MS + 3 * (mean - least);
      return least + Math.min(spare, Math.max(0, (this.#newest?.report.limit as number) / 4 - least));
    }
    const { extra } = this.belief;
    if (others < extra) return -Infinity;
    return others > extra ? mean * (others - extra + 1) : least;
  }

  #close(claim: Claim): void {
    claim.place?.cancel();
    if (claim.doubting) this.belief.testing = false;
  }

  #turn(now: number): void {
    if (!this.#refill && this.#window.turned(now, this.#mean)) this.#dropCounted(Infinity);
  }

  /** An answer may take minutes, but its request is counted when it arrives. */
  #dropCounted(at: number): void {
    const calls = this.#uncounted;
    while (calls.first && calls.first.value.at < at - OVERTAKE_MS) calls.first.cancel();
  }

  /** Not every cache says how old its answer is, but the answer is dated. */
  #isCached({ date = Number.NaN }: QuotaReport, newest: QuotaReport, claim: Claim, now: number): boolean {
    return now < this.#window.resetAt && date < (newest.date as number) - (now - claim.at) - 2 * ROUNDING_MS;
  }

  /** Learns from two reports how the quota comes back, and what a call takes from it. */
  #compare(
    { remaining, resetMs, limit, per }: QuotaReport,
    call: Sending,
    last: { readonly report: QuotaReport; readonly call: Sending },
    sameWindow: boolean,
    calls: number,
  ): void {
    const before = last.report;
    // Only where it comes back bit by bit does the reset move away as less remains.
    const trend =
      per === 'model' && remaining < limit ? (remaining - before.remaining) * (resetMs - before.resetMs) : 0;
    if (trend < 0 && resetMs > 0) this.#refill ??= new Refill();
    else if (trend > 0) this.#refill = undefined;
    if (!this.#refill && !sameWindow) return;
    const perMs = this.#refill?.perMs ?? 0;
    const had = Math.min(limit || Infinity, before.remaining + perMs * Math.max(0, call.at - last.call.at));
    this.#cost?.fell(had - remaining, calls);
  }
}
