import type { Branch } from '../../engine/branch.js';
import type { Call } from '../../engine/call.js';
import type { Description } from '../../engine/description.js';
import { type Subject, subjectOf } from '../../engine/errand.js';
import { RateLimitError } from '../../engine/errors.js';
import { asksForLess, type Judgement } from '../../engine/fault.js';
import type { Frame } from '../../engine/frame.js';
import { combine } from '../../engine/options.js';
import { amended, type Failure, failure, type Result } from '../../engine/result.js';
import { callback, type Rules } from '../../engine/rules.js';
import { RecentMap } from '../../engine/runtime/recent-map.js';
import { SinglePolicy } from '../../engine/single-policy.js';
import type { CommonOptions } from '../../engine/types.js';
import { LONGEST_QUEUE, turnedAway } from '../backlog/backlog.js';
import { QueuedCall } from '../bulkhead/queued-call.js';
import type { Permit } from '../bulkhead/slots.js';
import { Lane, type Sent } from './lane.js';
import { OUTAGE } from './rate.js';

export interface PacerOptions extends CommonOptions {
  /** How many calls a second have lately been answered. */
  readonly recentRate: () => number;
}

const description: Description<PacerOptions> = {
  kind: 'pacer',
  fields: { recentRate: callback },
  traits: () => ({ summary: 'slows down when the dependency says so' }),
};

const MAX_LANES = 1_000;
/** How long a call with no deadline may wait. */
const LONGEST_WAIT_MS = 30_000;
/** The lane for 503s without a `Retry-After`, which are about the server and so about every sender. */
const EVERYONE = Symbol('everyone');
/** Shared, and never written to, since most pacers never need a lane. */
const NO_LANES = new RecentMap<string | undefined | typeof EVERYONE, Lane>();
/** Sends a call that waited for the pool back here, since it may no longer go. */
const RECALLED = failure(undefined);

/** A call that went while some lane was in force. */
interface Ticket extends Permit {
  lane?: Lane | undefined;
  number?: number;
  trial?: boolean;
  sent?: Sent | undefined;
}

/** The policy inside a pacer that keeps to announced quotas. What it holds back counts as the pacer's. */
interface Keeper {
  readonly queued: number;
  readonly heldBack: string | undefined;
  holds(call: { readonly subject: Subject }): boolean;
}

/** A fault that has had its retries came from further down, and does not say that this dependency has too many calls. */
const isPassedOn = ({ spent, judged }: Result): boolean => !!spent && judged?.kind !== 'throttled';

/** Slows down when the dependency says so: it paces calls on 429s and quick 503s, and keeps to `Retry-After`. */
export class Pacer extends SinglePolicy<PacerOptions, Rules, Ticket> {
  readonly waits = true;
  readonly skips = { success: true, entry: true };
  keeper: Keeper | undefined;
  /** The least recently refused first. */
  #lanes = NO_LANES;
  #sent = 0;
  #sweptAt = 0;

  constructor(options: PacerOptions) {
    super(description, options);
  }

  get busy(): boolean {
    return !!this.heldBack;
  }

  get queued(): number {
    let queued = this.keeper?.queued ?? 0;
    for (const [, { slots }] of this.#lanes.entries()) queued += slots.queued;
    return queued;
  }

  get heldBack(): string | undefined {
    const now = this.clock.now();
    this.#sweep(now);
    const [first, ...others] = this.#lanes.entries().flatMap(([, lane]) => lane.whyAt(now) ?? []);
    return others.length > 0
      ? `${first}; likewise for ${others.length} more of its senders`
      : (first ?? this.keeper?.heldBack);
  }

  /** Whether a `Retry-After` or a spent quota holds for this call. */
  holds(call: { readonly subject: Subject }): boolean {
    if (this.keeper?.holds(call)) return true;
    return this.#lanes.size > 0 && !!this.#laneOf(call.subject)?.heldMs(this.clock.now(), call.subject);
  }

  /** Whether its sender's calls are held to what the dependency accepts. */
  paces(call: { readonly subject: Subject }): boolean {
    return this.#lanes.size > 0 && !!this.#laneOf(call.subject)?.governsAt(this.clock.now());
  }

  enter(frame: Frame<Ticket>): void {
    if (this.#lanes.size === 0) {
      frame.inward();
      return;
    }
    const now = this.clock.now();
    // The 503s were an outage, which is the breaker's to deal with.
    if (frame.call.probing && !this.#lanes.peek(EVERYONE)?.rate.useless) this.#drop(EVERYONE);
    if (now - this.#sweptAt > 1_000) this.#sweep(now);
    const subject = subjectOf(frame.call);
    const lane = this.#laneOf(subject);
    const heldMs = lane?.heldMs(now, subject) ?? 0;
    const trial = !!lane && heldMs > 0 && lane.hold.takeTrial(now, subject);
    if (!lane || trial || (heldMs === 0 && lane.take(now))) {
      frame.state = {
        held: false,
        abandoned: undefined,
        lane,
        number: ++this.#sent,
        trial,
        sent: lane?.send(now, false),
      };
      frame.inward();
    } else this.#holdBack(frame, lane, now, heldMs);
  }

  callResumed(frame: Frame<Ticket>): Failure | undefined {
    if (this.#lanes.size === 0) return undefined;
    const subject = subjectOf(frame.call);
    const lane = this.#laneOf(subject);
    const ticket = frame.state;
    if (ticket) ticket.number = ++this.#sent;
    if (!lane || ticket?.trial) return undefined;
    return ticket?.lane !== lane || lane.heldMs(this.clock.now(), subject) > 0 ? RECALLED : undefined;
  }

  override exit(frame: Frame<Ticket>, result: Result, _branch: Branch, now?: number): void {
    const ticket = frame.state;
    frame.state = undefined;
    if (result === RECALLED) this.enter(frame);
    else if (frame.branch.cancelled || (!result.ok && result.by) || result.judged?.paced) frame.outward(result);
    else if (result.judged && asksForLess(result.judged) && !isPassedOn(result)) {
      const paced = this.#refused(frame.call, ticket, result.judged);
      frame.outward(amended(result, { judged: combine(result.judged, { paced }) }));
    } else if (this.#lanes.size === 0) frame.outward(result, now);
    else {
      if (result.ok ? !result.fault : result.judged?.kind === 'caller') this.#accepted(frame.call, ticket);
      frame.outward(result);
    }
  }

  #laneOf({ sender }: Subject): Lane | undefined {
    return this.#lanes.peek(sender) ?? this.#lanes.peek(EVERYONE);
  }

  #accepted(call: Call, ticket: Ticket | undefined): void {
    const now = this.clock.now();
    const subject = subjectOf(call);
    const lane = this.#laneOf(subject);
    lane?.accepted(now);
    lane?.hold.answered(now, ticket?.number ?? 0, !!ticket?.trial, subject);
    if (ticket?.trial) lane?.release();
  }

  /** Says whether the lane will hold the next attempt back. */
  #refused(call: Call, ticket: Ticket | undefined, { kind, retryAfterMs }: Judgement): boolean {
    const now = this.clock.now();
    const subject = subjectOf(call);
    const own = kind === 'throttled' || !!retryAfterMs || this.#lanes.has(subject.sender);
    const key = own ? subject.sender : EVERYONE;
    const outage = OUTAGE[kind === 'throttled' ? kind : own ? 'untilLater' : 'unavailable'];
    const lane = this.#lanes.peek(key) ?? new Lane(this.clock, this.settings.recentRate(), outage);
    if (this.#lanes === NO_LANES) this.#lanes = new RecentMap(MAX_LANES, (oldest) => this.#dropped(oldest));
    this.#lanes.set(key, lane);
    this.skips.success = this.skips.entry = false;
    lane.refused(now, ticket?.lane === lane ? ticket.sent : undefined, kind === 'throttled', retryAfterMs);
    if (retryAfterMs) lane.hold.refused(now, retryAfterMs, ticket?.number ?? 0, subject);
    return kind === 'throttled' && lane.governsAt(now);
  }

  #holdBack(frame: Frame<Ticket>, lane: Lane, now: number, heldMs: number): void {
    const reason = lane.reasonAt(now);
    if (reason && reason !== lane.announced) {
      lane.announced = reason;
      this.emit?.({ type: 'hold', reason, why: lane.whyAt(now) as string });
    }
    // The rest of the time is for the work.
    const waitMs = Math.min(LONGEST_WAIT_MS, 0.9 * frame.branch.remainingMs);
    if (heldMs > Math.min(waitMs, lane.hold.leftMs(now))) {
      this.#turnAway(frame, lane, false, heldMs);
      return;
    }
    const decided = (permit: Ticket | undefined, shed: boolean): void => {
      if (!permit) this.#turnAway(frame, lane, shed || lane.backlog.shedding, lane.hold.leftMs(this.clock.now()));
      else {
        Object.assign(permit, { lane, number: ++this.#sent, sent: lane.send(this.clock.now(), true) });
        frame.resume();
      }
    };
    const { slots } = lane;
    new QueuedCall(frame, slots, waitMs, decided, now);
    if (slots.queued === 1) lane.release();
    lane.backlog.joined(frame.call, now, LONGEST_QUEUE);
    this.emit?.({ type: 'queue', queued: slots.queued }, frame.call);
  }

  #turnAway(frame: Frame, lane: Lane, shed: boolean, heldMs: number): void {
    const why = lane.whyAt(this.clock.now()) ?? 'the dependency asked for a pause in such calls';
    const refusal = this.refusal(frame, RateLimitError, () => `held the call back: ${why}`, heldMs || undefined);
    if (!shed) lane.backlog.expired(frame.call);
    refusal.judged = turnedAway(shed, heldMs);
    frame.outward(refusal);
  }

  #sweep(now: number): void {
    this.#sweptAt = now;
    for (const [key, lane] of this.#lanes.entries()) if (lane.idleAt(now)) this.#drop(key);
  }

  /** Calls that wait in the lane go at its last pace. */
  #drop(key: string | undefined | typeof EVERYONE): void {
    const lane = this.#lanes.peek(key);
    this.#lanes.delete(key);
    this.skips.success = this.skips.entry = this.#lanes.size === 0;
    this.#dropped(lane);
  }

  #dropped(lane: Lane | undefined): void {
    if (lane?.announced) this.emit?.({ type: 'release' });
  }
}
