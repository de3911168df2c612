// What the guards of all frameworks share. It uses web standards only, since Hono runs everywhere.

import { asPolicy, type BasePolicy } from '../../engine/base-policy.js';
import { useAmbient } from '../../engine/caller.js';
import type { Traits } from '../../engine/description.js';
import { RATE_LIMIT, type SeawallError, TIMEOUT } from '../../engine/errors.js';
import { clockOf, type Route } from '../../engine/layer.js';
import { check, checkOptions, decide } from '../../engine/options.js';
import { codeOf, failure, isRefusal, type Result } from '../../engine/result.js';
import { callback, either, flag, span, wait } from '../../engine/rules.js';
import type { Clock } from '../../engine/runtime/clock.js';
import { isThenable } from '../../engine/runtime/host.js';
import { flatten, type Member, traitsOf } from '../../engine/single-policy.js';
import type { AnyPolicy, Priority } from '../../engine/types.js';
import { WorkTime } from '../../policies/bulkhead/work-time.js';
import { type Standing, standingsOf } from '../../policies/rate-limit/quota.js';
import { readTerms, sendsTerms } from '../propagation.js';
import { addressKey } from './address.js';
import { Attached } from './attached.js';
import { problemOf, retryAfterMsOf } from './problem.js';
import { type QuotaFields, quotaFields } from './quota-fields.js';
import { type Course, RequestTerms, termsOf } from './request-terms.js';
import { type Ending, type Host, Stay, type Visit } from './stay.js';

/** The options that a guard takes in every framework. */
export interface GuardOptions<Request> {
  /**
   * The tenant or client, for a `partitioned` policy. The client's own address, such as `req.ip`, is put through
   * `addressKey`. Default: none. No forwarding header is ever read for you.
   */
  readonly partition?: ((request: Request) => string | number | null | undefined) | undefined;
  /** Default: `'normal'`. */
  readonly priority?: ((request: Request) => Priority | undefined) | undefined;
  /** Tokens taken from a rate limit. Default: 1. */
  readonly cost?: ((request: Request) => number | undefined) | undefined;
  /** The time that a request has until its response begins. The handler is not stopped, but its calls are. */
  readonly timeoutMs?: number | ((request: Request) => number | undefined) | undefined;
  /**
   * Lets the handler's calls inherit the request's deadline and priority without a signal, and reads both from the
   * headers: of every request if `true`, or of those that pass the test. Default: false.
   */
  readonly propagate?: boolean | ((request: Request) => boolean) | undefined;
  /** Whether responses tell how the client's rate limits stand, in `RateLimit-Policy` and `RateLimit`. Default: true. */
  readonly rateLimitHeaders?: boolean | undefined;
}

/** How a framework's requests are read. */
export interface Framework<Request> {
  /** The client's address, in each way that the framework knows it. */
  addressesOf(request: Request): readonly unknown[];
  headerOf(request: Request, name: string): unknown;
  /** The same object for every guard that the request meets, and for `clientSignal`. */
  keyOf(request: Request): object;
}

/** The answer that a refused request gets, unless `respond` gives another. */
export interface Refusal {
  /** For your logs. It names the policy and its limits, so the client is not shown it. */
  readonly error: SeawallError;
  readonly status: 429 | 503 | 504;
  readonly headers: Readonly<Record<string, string>>;
  readonly body: string;
}

/** A request, and the ways to go on with it. */
export interface Arrival<Request> extends Visit {
  readonly request: Request;
  /** Without a refusal, the client has left. If it throws or rejects, `fail` follows. */
  turnAway(refusal: Refusal | undefined): unknown;
}

/** A policy of which nothing is known is let in, and kept from running a handler twice or from answering. */
function whyUnfit({ unknown, repeats, answers, deadlineMs }: Traits): string | false {
  if (repeats) return !unknown && 'would run a handler twice';
  if (answers) return `has no way to answer a request${answers === 'faults' ? '; use the respond option' : ''}`;
  return (
    !!deadlineMs && "cannot stop a handler; give the guard timeoutMs, which bounds the wait and the handler's calls"
  );
}

function refusalOf(error: SeawallError, terms: RequestTerms | undefined, fields: QuotaFields | undefined): Refusal {
  const status = error.code === RATE_LIMIT ? 429 : error.code === TIMEOUT ? 504 : 503;
  const { headers, body } = problemOf(status, retryAfterMsOf(error, terms), fields);
  return { error, status, headers, body };
}

/** By request, so that a later guard's fields list the limits of an earlier one too. */
const standingsSoFar = new Attached<readonly Standing[]>('seawall.standings');

const rules = {
  partition: callback,
  priority: callback,
  cost: callback,
  timeoutMs: either(span, callback),
  propagate: either(flag, callback),
  rateLimitHeaders: flag,
  respond: callback,
};

export class Admission<Request> implements Host<Arrival<Request>> {
  readonly #policy: BasePolicy;
  readonly #options: GuardOptions<Request>;
  readonly #framework: Framework<Request>;
  readonly #clock: Clock;
  readonly #work = new WorkTime();
  /** The policy's members, which a wrap lists anew each time, for as long as it has this route. */
  #members: readonly Member[] = [];
  #route: Route | undefined;

  /** @throws {TypeError} If the policy is not one that only admits or refuses. */
  constructor(policy: AnyPolicy, options: GuardOptions<Request>, framework: Framework<Request>) {
    checkOptions('guard', options, rules);
    this.#policy = asPolicy('guard', 'the first argument', policy);
    this.#options = options;
    this.#framework = framework;
    if (options.propagate) useAmbient();
    this.#clock = clockOf(this.#policy.members);
    for (const member of flatten(this.#policy.members)) {
      const why = whyUnfit(traitsOf(member));
      if (why) throw new TypeError(`guard: the ${member.kind} "${member.name}" ${why}`);
    }
  }

  /** Serves the request if the policy admits it, and holds its slots until the handler is done. Else it turns it away. */
  admit(visit: Arrival<Request>): void {
    const { request } = visit;
    let terms: RequestTerms | undefined;
    let stay: Stay<Arrival<Request>>;
    try {
      terms = this.#termsFor(request, visit);
      stay = new Stay(this, visit, terms, {
        signal: visit.left,
        // A handler that began any later would only work for a client who has left.
        timeoutMs: terms && this.#work.waitMs(terms.remainingMs, 0.5),
        partition: this.#partitionOf(request),
        priority: terms?.priority,
        cost: this.#options.cost?.(request),
      });
    } catch (error) {
      this.notServed(visit, failure(error), terms, undefined);
      return;
    }
    stay.start(this.#policy.route);
  }

  /**
   * As `admit`, for a handler that gives a promise of the response's status. Gives the refusal if there is one, and
   * nothing once the request has been served or the client has left.
   */
  run(
    request: Request,
    { left, begun }: Course,
    handle: (fields: QuotaFields | undefined) => Promise<number>,
  ): Promise<Refusal | undefined> {
    return new Promise((resolve, reject) => {
      const serve = async (fields: QuotaFields | undefined, ending: Ending): Promise<void> => {
        try {
          ending.end(await handle(fields));
        } catch (error) {
          ending.fail(error);
        }
        resolve(undefined);
      };
      this.admit({ request, left, begun, serve, turnAway: resolve, fail: reject });
    });
  }

  notServed(
    visit: Arrival<Request>,
    result: Result,
    terms: RequestTerms | undefined,
    partition: string | undefined,
  ): void {
    terms?.end();
    try {
      if (visit.left.aborted) visit.turnAway(undefined);
      else if (result.ok) throw new TypeError(`guard: "${this.#policy.name}" neither admitted nor refused the request`);
      else if (!isRefusal(result) && codeOf(result) !== TIMEOUT) throw result.error;
      else {
        const error = result.error as SeawallError;
        const answered = visit.turnAway(refusalOf(error, terms, this.fieldsFor(visit, partition, error)));
        if (isThenable(answered)) answered.then(undefined, visit.fail);
      }
    } catch (error) {
      visit.fail(error);
    }
  }

  took(ms: number): void {
    this.#work.took(ms);
  }

  fieldsFor(
    { request }: Arrival<Request>,
    partition: string | undefined,
    refusal?: SeawallError,
  ): QuotaFields | undefined {
    if (this.#options.rateLimitHeaders === false) return undefined;
    const { route } = this.#policy;
    if (route !== this.#route) [this.#route, this.#members] = [route, this.#policy.members];
    const own = standingsOf(this.#members, partition);
    if (own.length === 0) return undefined;
    const key = this.#framework.keyOf(request);
    const all = standingsSoFar.get(key)?.concat(own) ?? own;
    standingsSoFar.set(key, all);
    return quotaFields(all, refusal?.code === RATE_LIMIT ? refusal.retryAfterMs : undefined);
  }

  /** Time can only get shorter, whoever gives it. A priority comes from a trusted client, this guard or an earlier one. */
  #termsFor(request: Request, course: Course): RequestTerms | undefined {
    const { priority, timeoutMs, propagate = false } = this.#options;
    const key = this.#framework.keyOf(request);
    const earlier = termsOf.get(key);
    if (!priority && !timeoutMs && !propagate) return earlier;
    const trusted = typeof propagate === 'function' ? decide('guard', 'propagate', propagate, request) : propagate;
    const header = (name: string): unknown => this.#framework.headerOf(request, name);
    const told = trusted ? readTerms(header) : undefined;
    const ownMs = (typeof timeoutMs === 'function' ? timeoutMs(request) : timeoutMs) ?? Infinity;
    check('guard', 'the result of timeoutMs', ownMs, wait);
    const terms = new RequestTerms(this.#clock, course, {
      remainingMs: Math.min(ownMs, told?.remainingMs ?? Infinity, earlier?.remainingMs ?? Infinity),
      priority: told?.priority ?? priority?.(request) ?? earlier?.priority,
      byClient: Math.min(told?.remainingMs ?? Infinity, earlier?.byClient ? earlier.remainingMs : Infinity) < ownMs,
      spreads: !!propagate || !!earlier?.spreads,
      paced: (trusted && sendsTerms(header)) || !!earlier?.paced,
    });
    termsOf.set(key, terms);
    return terms;
  }

  /** Only what is known to be the client's address is rewritten: a tenant's name may look like one. */
  #partitionOf(request: Request): string | undefined {
    const partition = this.#options.partition?.(request) ?? undefined;
    if (typeof partition === 'number') return String(partition);
    // Without a colon an address is its own key already.
    const rewrite = typeof partition === 'string' && partition.includes(':');
    return rewrite && this.#framework.addressesOf(request).includes(partition) ? addressKey(partition) : partition;
  }
}
