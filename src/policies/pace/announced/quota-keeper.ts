import type { Call } from '../../../engine/call.js';
import type { Description } from '../../../engine/description.js';
import { type Subject, subjectOf } from '../../../engine/errand.js';
import { RateLimitError } from '../../../engine/errors.js';
import type { QuotaReport } from '../../../engine/fault.js';
import type { Frame } from '../../../engine/frame.js';
import { type Failure, failure, type Result } from '../../../engine/result.js';
import type { Rules } from '../../../engine/rules.js';
import { List, type Place } from '../../../engine/runtime/list.js';
import { SinglePolicy } from '../../../engine/single-policy.js';
import type { CommonOptions } from '../../../engine/types.js';
import { LONGEST_QUEUE, turnedAway } from '../../backlog/backlog.js';
import { QueuedCall } from '../../bulkhead/queued-call.js';
import type { Permit } from '../../bulkhead/slots.js';
import { type Allowance, Allowances } from './allowances.js';
import { hasRoom, Line, longest, patienceMs } from './line.js';
import type { Claim } from './quota.js';

const description: Description<CommonOptions> = {
  kind: 'quotas',
  fields: {},
  traits: () => ({ summary: 'keeps to the quotas that the dependency announces' }),
};

/** Sends a call that waited for the pool back here, since its quota has been spent meanwhile. */
const RECALLED = failure(undefined);

/** A call that was let go. */
interface Flight extends Permit {
  readonly call: Call;
  readonly at: number;
  allowance: Allowance | undefined;
  claims: readonly Claim[];
  /** Unset while it waits: for its turn to be taken up, or for the pool. */
  sent: boolean;
  /** Among those that were sent before it was known what they draw on. */
  stray: Place<Flight> | undefined;
}

/** Counts calls against what answers say remains of their quotas, and holds back those that would be refused. */
export class QuotaKeeper extends SinglePolicy<CommonOptions, Rules, Flight> {
  readonly waits = true;
  /** Made when the first answer speaks of a quota. */
  #allowances: Allowances | undefined;
  readonly #strays = new List<Flight>();
  /** By the key of their quotas. */
  readonly #lines = new Map<string, Line>();
  #sweptAt = 0;

  constructor(options: CommonOptions) {
    super(description, options);
  }

  get queued(): number {
    return [...this.#lines.values()].reduce((queued, { slots }) => queued + slots.queued, 0);
  }

  get heldBack(): string | undefined {
    const now = this.clock.now();
    this.#sweep(now);
    return this.#lines.values().next().value?.whyAt(now);
  }

  /** Whether such a call would have to wait. */
  holds(call: { readonly subject: Subject }): boolean {
    const allowance = this.#allowances?.of(call.subject);
    return !!allowance && !hasRoom(allowance, this.clock.now());
  }

  enter(frame: Frame<Flight>): void {
    const now = this.clock.now();
    if (this.#lines.size > 0 && now - this.#sweptAt > 1_000) this.#sweep(now);
    const allowance = this.#allowances?.of(subjectOf(frame.call));
    if (allowance && (this.#lines.get(allowance.key)?.slots.queued || !hasRoom(allowance, now)))
      this.#holdBack(frame, allowance, now);
    else {
      frame.state = this.#send(this.#draw(frame, allowance));
      frame.inward();
    }
  }

  callQueued({ state: flight }: Frame<Flight>): void {
    if (!flight) return;
    flight.sent = false;
    flight.stray?.cancel();
  }

  /** What the call took before it waited may be out of date, so it takes again. */
  callResumed(frame: Frame<Flight>): Failure | undefined {
    const before = frame.state as Flight;
    if (before.claims.some(({ trial }) => trial)) {
      this.#send(before);
      return undefined;
    }
    this.#settle(before, false);
    const allowance = this.#allowances?.of(subjectOf(frame.call));
    if (allowance && !hasRoom(allowance, this.clock.now())) return RECALLED;
    frame.state = this.#send(this.#draw(frame, allowance));
    return undefined;
  }

  cancel({ state: flight }: Frame<Flight>): void {
    if (flight) this.#end(flight, flight.sent);
  }

  override exit(frame: Frame<Flight>, result: Result): void {
    const flight = frame.state as Flight;
    const { judged } = result;
    const reports = result.ok ? result.quotas : judged?.quotas;
    const refusedMs = judged?.kind === 'throttled' ? (judged.retryAfterMs ?? 0) : undefined;
    frame.state = undefined;
    const spent = !!reports && this.#heard(flight, reports, refusedMs);
    const answered = result.ok && !frame.branch.cancelled;
    if (answered && !reports) this.#allowances?.learn(subjectOf(frame.call), []);
    // Only what has reached the work is judged.
    this.#end(flight, result.ok || (!!judged && !result.by), answered);
    if (result === RECALLED) this.enter(frame);
    else frame.outward(spent && judged ? { ...result, judged: { ...judged, paced: true } } : result);
  }

  readonly #draw = ({ call }: Frame, allowance: Allowance | undefined): Flight => {
    const at = this.clock.now();
    const claims = allowance?.quotas.map((quota) => quota.take(at)) ?? [];
    return { held: false, abandoned: undefined, call, at, allowance, claims, sent: false, stray: undefined };
  };

  #send(flight: Flight): Flight {
    flight.sent = true;
    if (!flight.allowance) flight.stray = this.#strays.add(flight);
    return flight;
  }

  /** Ends the claims that no report has spoken of. */
  #settle(flight: Flight, sent: boolean, answered = false): void {
    flight.stray?.cancel();
    for (const claim of flight.claims) {
      if (sent) claim.quota.unreported(claim, this.clock.now(), answered);
      else claim.quota.giveBack(claim);
    }
    flight.claims = [];
  }

  #end(flight: Flight, sent: boolean, answered = false): void {
    this.#settle(flight, sent, answered);
    if (flight.allowance) this.#lines.get(flight.allowance.key)?.review();
  }

  /** Says whether it is a refusal that a spent quota accounts for. */
  #heard(flight: Flight, reports: readonly QuotaReport[], refusedMs: number | undefined): boolean {
    this.#allowances ??= new Allowances();
    const [now, subject] = [this.clock.now(), subjectOf(flight.call)];
    const allowance = this.#allowances.learn(subject, reports);
    const expected = flight.allowance;
    if (!expected) this.#adoptStrays(subject, allowance, now);
    this.#move(flight, allowance, now);
    const apart = flight.claims.map((claim, index) =>
      claim.quota.heard(claim, reports[index] as QuotaReport, subject.route, now, refusedMs),
    );
    flight.claims = [];
    if (apart.includes(true)) this.#allowances.learn(subject, reports, true);
    if (expected && expected.key !== allowance.key) this.#lines.get(expected.key)?.review();
    return refusedMs !== undefined && longest(allowance, (quota) => quota.spentMs(now)) >= Math.max(1, refusedMs - 1);
  }

  /** A burst has left before the first answer says what it draws on. */
  #adoptStrays({ sender }: Subject, allowance: Allowance, now: number): void {
    for (let place = this.#strays.first; place; ) {
      const stray = place.value;
      const subject = subjectOf(stray.call);
      place = place.next;
      if (subject.sender === sender && this.#allowances?.of(subject)?.key === allowance.key)
        this.#move(stray, allowance, now);
    }
  }

  /** Counts a call against the quotas that it has turned out to draw on. */
  #move(flight: Flight, allowance: Allowance, now: number): void {
    const { claims, at } = flight;
    const { quotas } = allowance;
    for (const claim of claims) if (!quotas.includes(claim.quota)) claim.quota.giveBack(claim);
    flight.claims = quotas.map((quota) => claims.find((claim) => claim.quota === quota) ?? quota.take(now, at));
    flight.allowance = allowance;
    flight.stray?.cancel();
  }

  #holdBack(frame: Frame<Flight>, allowance: Allowance, now: number): void {
    const line = this.#lines.get(allowance.key) ?? new Line(this.clock, allowance, this.#draw);
    const { slots } = line;
    const isFirst = this.#lines.size === 0;
    line.allowance = allowance;
    this.#lines.set(allowance.key, line);
    if (isFirst) this.emit?.({ type: 'hold', reason: 'pace', why: line.whyAt(now) });
    if (slots.queued >= LONGEST_QUEUE || line.isHopeless(frame, now, slots.queued)) {
      this.#turnAway(frame, line);
      return;
    }
    new QueuedCall(frame, slots, patienceMs(frame), (permit) => {
      if (!permit) return this.#turnAway(frame, line);
      this.#send(permit as Flight);
      frame.resume();
    });
    if (slots.queued === 1) line.review();
    this.emit?.({ type: 'queue', queued: slots.queued }, frame.call);
  }

  #turnAway(frame: Frame, line: Line): void {
    const now = this.clock.now();
    const [why, waitMs] = [line.whyAt(now), line.retryAfterMs(now)];
    const refusal = this.refusal(frame, RateLimitError, () => `held the call back: ${why}`, waitMs || undefined);
    // Whoever waits to try again, as a batch does, must be back in time to find out if the report was wrong.
    const believedMs = longest(line.allowance, ({ belief }) => belief.believedMs(now));
    refusal.judged = turnedAway(false, Math.min(waitMs, believedMs));
    frame.outward(refusal);
  }

  #sweep(now: number): void {
    const before = this.#lines.size;
    this.#sweptAt = now;
    for (const [key, line] of this.#lines) if (line.idleAt(now)) this.#lines.delete(key);
    if (before > 0 && this.#lines.size === 0) this.emit?.({ type: 'release' });
  }
}
