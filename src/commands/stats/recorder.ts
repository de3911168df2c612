import type { Branch } from '../../engine/branch.js';
import type { Call } from '../../engine/call.js';
import { about } from '../../engine/errand.js';
import { BULKHEAD_FULL, CIRCUIT_OPEN, FALLBACK, OVERLOAD, RATE_LIMIT, TIMEOUT } from '../../engine/errors.js';
import type { RequestLabel } from '../../engine/events.js';
import type { Frame } from '../../engine/frame.js';
import type { Layer, Skips } from '../../engine/layer.js';
import { Observer } from '../../engine/observer.js';
import { causeOf, isCallersFault, type Rest, type Result } from '../../engine/result.js';
import type { Place } from '../../engine/runtime/list.js';
import type { Member } from '../../engine/single-policy.js';
import { SlotPolicy } from '../../policies/bulkhead/slot-policy.js';
import type { Hub } from '../hub.js';
import { type RequestState, requests } from '../request.js';
import { FALLBACK_RESULTS, type FallbackResult, OUTCOMES, type OutcomeName } from './activity.js';
import { BROKEN, FALLBACK_RESULT, type Meter, OUTCOME } from './meter.js';
import type { TroubleLog } from './trouble-log.js';

/** The command or watched policy whose calls are counted. */
export interface Recorded {
  readonly hub: Hub;
  readonly name: string;
  readonly group: string;
  readonly meter: Meter;
  readonly troubleLog: TroubleLog;
  /** A command's own limit, to tell its refusals from the pool's. */
  readonly semaphore: Member | undefined;
  /** Whether a shutdown waits for its calls and cancels them. Those of a watched policy or an endpoint are not its own. */
  readonly drained: boolean;
  readonly recorder: Layer;
}

/** One call, as the statistics see it. */
interface Visit {
  readonly startedAt: number;
  readonly request: RequestState | undefined;
  readonly place: Place<Call> | undefined;
  firstItemAt: number | undefined;
  /** An index into `OUTCOMES`, once it is known. */
  outcome: number | undefined;
  /** What went outward to the fallbacks, if it calls for one. */
  fault: Result | undefined;
}

function outcomeOfFault({ judged }: Result): number {
  if (judged?.kind === 'caller') return OUTCOME.ignored;
  return judged?.kind === 'throttled' ? OUTCOME.rateLimited : OUTCOME.failure;
}

/** Only a policy's own failure has a `code` here. One thrown by a nested command is this command's failure. */
function outcomeOf(result: Result, monitor: Recorded): number {
  if (result.ok) {
    if (result.replaces) return outcomeOf(result.replaces, monitor);
    if (result.fault) return outcomeOfFault(result);
    return result.cached ? OUTCOME.cached : OUTCOME.success;
  }
  switch (result.code) {
    case TIMEOUT:
      return OUTCOME.timeout;
    case CIRCUIT_OPEN:
      return OUTCOME.shortCircuited;
    case RATE_LIMIT:
      return OUTCOME.rateLimited;
    case BULKHEAD_FULL:
      return result.by === monitor.semaphore ? OUTCOME.semaphoreRejected : OUTCOME.poolRejected;
    case OVERLOAD:
      return result.by instanceof SlotPolicy ? OUTCOME.poolRejected : OUTCOME.shed;
    default:
      return outcomeOfFault(result);
  }
}

function fallbackOf(fault: Result, result: Result): number | undefined {
  if (result === fault && isCallersFault(fault)) return undefined;
  if (result === fault) return fault.ok && fault.replaces ? FALLBACK_RESULT.stale : FALLBACK_RESULT.missing;
  if (result.ok) return FALLBACK_RESULT.success;
  return result.by && result.code === FALLBACK ? FALLBACK_RESULT.rejected : FALLBACK_RESULT.failure;
}

function logFault({ troubleLog }: Recorded, fault: Result, outcome: number, now: number): void {
  troubleLog.errors.addFault((fault.ok && fault.replaces) || fault, OUTCOMES[outcome] as OutcomeName, now);
}

/** The caller gets an error, or the value that was judged a fault. */
function logUnanswered({ troubleLog }: Recorded, fault: Result, result: Result, now: number): void {
  const mistake = isCallersFault(fault);
  if (!mistake) troubleLog.userErrors.add(now);
  // A chain has told of each of its steps.
  if (result === fault || result.ok || (result.code === FALLBACK && !result.by)) return;
  // To pass on a caller's mistake is no failure of the fallback.
  if (!mistake || causeOf(fault) !== result.error) troubleLog.errors.addFallback(result, now);
}

/** Counts how the call went, once. */
function judge(monitor: Recorded, call: Call, visit: Visit | undefined, result: Result, known?: number): void {
  if (!visit || visit.outcome !== undefined) return;
  const outcome = outcomeOf(result, monitor);
  const now = known ?? monitor.hub.clock.now();
  // Refusals and cache hits take no time, and would make a dead dependency look fast.
  const ran = outcome === OUTCOME.success || outcome === OUTCOME.failure || outcome === OUTCOME.timeout;
  monitor.meter.add(now, outcome, ran ? (visit.firstItemAt ?? now) - visit.startedAt : undefined);
  visit.outcome = outcome;
  if (outcome >= OUTCOME.failure || outcome === OUTCOME.ignored) {
    visit.fault = result;
    logFault(monitor, result, outcome, now);
    if (outcome !== OUTCOME.ignored) monitor.troubleLog.faults.add(now);
  } else if (result.ok && result.rest) follow(monitor, result.rest, call.errand?.label);
}

function follow(monitor: Recorded, rest: Rest, label: RequestLabel | undefined): void {
  const { meter, hub, name, group } = monitor;
  rest.whenOver((result) => {
    if (result.ok) return;
    const now = hub.clock.now();
    meter.add(now, BROKEN);
    logFault(monitor, result, OUTCOME.failure, now);
    monitor.troubleLog.faults.add(now);
    // No fallback can take the place of an answer that has begun.
    meter.add(now, FALLBACK_RESULT.missing);
    monitor.troubleLog.userErrors.add(now);
    hub.events.emit({ type: 'bodyError', command: name, group, ...label, error: result.error });
  });
}

/** The outermost layer. It sees a call begin and end, and what the fallbacks made of a fault. */
export class Recorder extends Observer<Visit> {
  readonly outlastsDeadline = true;
  readonly #monitor: Recorded;

  constructor(monitor: Recorded) {
    super(monitor.name, monitor.hub.clock);
    this.#monitor = monitor;
  }

  enter(frame: Frame<Visit>, now = this.clock.now()): void {
    const { hub, drained } = this.#monitor;
    frame.state = {
      startedAt: now,
      request: requests?.getStore(),
      place: drained ? hub.calls.add(frame.call) : undefined,
      firstItemAt: undefined,
      outcome: undefined,
      fault: undefined,
    };
    frame.inward(now);
  }

  override exit(frame: Frame<Visit>, result: Result, _branch: Branch, now?: number): void {
    judge(this.#monitor, frame.call, frame.state, result, now);
    const fault = frame.state?.fault;
    const fallback = fault && fallbackOf(fault, result);
    if (fault && fallback !== undefined && fallback >= FALLBACK_RESULT.failure)
      logUnanswered(this.#monitor, fault, result, this.clock.now());
    this.#end(frame, fallback);
    frame.outward(result);
  }

  faultAbsorbed({ state: visit }: Frame<Visit>, fault: Result): void {
    const monitor = this.#monitor;
    if (!visit?.fault) logFault(monitor, fault, outcomeOf(fault, monitor), this.clock.now());
    else if (fault !== visit.fault && !fault.ok) monitor.troubleLog.errors.addFallback(fault, this.clock.now());
  }

  cancel(frame: Frame<Visit>): void {
    const visit = frame.state;
    if (visit && visit.outcome === undefined) {
      visit.outcome = OUTCOME.cancelled;
      this.#monitor.meter.add(this.clock.now(), visit.outcome);
    }
    this.#end(frame, undefined);
  }

  #end(frame: Frame<Visit>, fallback: number | undefined): void {
    const visit = frame.state;
    if (!visit) return;
    frame.state = undefined;
    const { hub, meter, name, group } = this.#monitor;
    if (fallback !== undefined) meter.add(this.clock.now(), fallback);
    if (visit.request || hub.events.busy) {
      const record = {
        command: name,
        outcome: OUTCOMES[visit.outcome ?? OUTCOME.failure] as (typeof OUTCOMES)[number],
        fallback: fallback === undefined ? undefined : (FALLBACK_RESULTS[fallback - OUTCOMES.length] as FallbackResult),
        attempts: frame.call.attempts,
        durationMs: this.clock.now() - visit.startedAt,
      };
      visit.request?.record(record);
      const fault = (visit.fault?.ok && visit.fault.replaces) || visit.fault;
      if (hub.events.wants('call'))
        hub.events.emit({
          type: 'call',
          ...record,
          group,
          ...about(frame.call),
          ...(fault?.ok === false && { error: fault.error }),
        });
    }
    visit.place?.cancel();
  }
}

/** The layer just inside the fallbacks. It sees how a call really went. */
export class Verdict extends Observer {
  readonly outlastsDeadline = true;
  readonly skips: Skips;
  readonly #monitor: Recorded;

  constructor(monitor: Recorded) {
    super(monitor.name, monitor.hub.clock);
    // A command's fallback lets every success pass, so the recorder sees those for itself.
    this.skips = { success: !!monitor.semaphore, entry: true };
    this.#monitor = monitor;
  }

  override exit(frame: Frame, result: Result, _branch: Branch, now?: number): void {
    judge(this.#monitor, frame.call, this.#visitOf(frame), result, now);
    frame.outward(result);
  }

  flow(frame: Frame): void {
    const visit = this.#visitOf(frame);
    if (visit) visit.firstItemAt ??= this.clock.now();
  }

  #visitOf(frame: Frame): Visit | undefined {
    let outer = frame.outer;
    while (outer && outer.layer !== this.#monitor.recorder) outer = outer.outer;
    return outer?.state as Visit | undefined;
  }
}
