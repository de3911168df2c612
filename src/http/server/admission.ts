// What the guards of all frameworks share. It uses web standards only, since Hono runs everywhere.

import { asPolicy, type BasePolicy } from '../../engine/base-policy.js';
import { useAmbient, within } from '../../engine/caller.js';
import { WorkContext } from '../../engine/context.js';
import type { Traits } from '../../engine/description.js';
import { RATE_LIMIT, type SeawallError, TIMEOUT } from '../../engine/errors.js';
import { clockOf } from '../../engine/layer.js';
import { check, checkOptions, decide } from '../../engine/options.js';
import { codeOf, failure, isRefusal } from '../../engine/result.js';
import { callback, either, flag, span, wait } from '../../engine/rules.js';
import type { Clock } from '../../engine/runtime/clock.js';
import { flatten, traitsOf } from '../../engine/single-policy.js';
import type { AnyPolicy, Context, Priority } from '../../engine/types.js';
import { WorkTime } from '../../policies/bulkhead/work-time.js';
import { type Standing, standingsOf } from '../../policies/rate-limit/quota.js';
import { readTerms, sendsTerms } from '../propagation.js';
import { addressKey } from './address.js';
import { problemOf, retryAfterMsOf } from './problem.js';
import { type QuotaFields, quotaFields } from './quota-fields.js';
import { type Course, RequestTerms, termsOf } from './request-terms.js';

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

/** A policy of which nothing is known is let in, and kept from running a handler twice or from answering. */
function whyUnfit({ unknown, repeats, answers, deadlineMs }: Traits): string | false {
  if (repeats) return !unknown && 'would run a handler twice';
  if (answers) return `has no way to answer a request${answers === 'faults' ? '; use the respond option' : ''}`;
  return (
    !!deadlineMs && "cannot stop a handler; give the guard timeoutMs, which bounds the wait and the handler's calls"
  );
}

const refusalOf = (error: SeawallError, terms: RequestTerms | undefined, fields: QuotaFields | undefined): Refusal => ({
  error,
  ...problemOf(
    error.code === RATE_LIMIT ? 429 : error.code === TIMEOUT ? 504 : 503,
    retryAfterMsOf(error, terms),
    fields,
  ),
});

/** By request, so that a later guard's fields list the limits of an earlier one too. */
const standingsSoFar = new WeakMap<object, readonly Standing[]>();

const rules = {
  partition: callback,
  priority: callback,
  cost: callback,
  timeoutMs: either(span, callback),
  propagate: either(flag, callback),
  rateLimitHeaders: flag,
  respond: callback,
};

export class Admission<Request> {
  readonly #policy: BasePolicy;
  readonly #options: GuardOptions<Request>;
  readonly #framework: Framework<Request>;
  readonly #clock: Clock;
  readonly #work = new WorkTime();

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

  /**
   * Calls `handle` if the request is admitted, and holds its slots until that gives the response's status.
   * Gives the refusal if it is not, and nothing if it was served or the client has left.
   */
  async run(
    request: Request,
    course: Course,
    handle: (fields: QuotaFields | undefined) => Promise<number>,
  ): Promise<Refusal | undefined> {
    let partition: string | undefined;
    const serve = (): Promise<number> => handle(this.#fieldsFor(request, partition));
    let served: Promise<void> | undefined;
    let terms: RequestTerms | undefined;
    const once = (context: Context): Promise<void> => {
      // Nothing can stop the handler, so its slots must not count as abandoned.
      WorkContext.liftDeadline(context);
      // A policy of the user's own may ask again.
      served ??= (terms ? this.#serveUnder(terms, serve) : serve()).then((status) => {
        if (status >= 500 && terms?.rushed) WorkContext.excuse(context);
        else if (status >= 500) throw new Error(`The handler answered ${status}`);
      });
      return served;
    };
    try {
      terms = this.#termsFor(request, course);
      partition = this.#partitionOf(request);
      await this.#policy.execute(once, {
        signal: course.left,
        // A handler that began any later would only work for a client who has left.
        timeoutMs: terms && this.#work.waitMs(terms.remainingMs, 0.5),
        partition,
        priority: terms?.priority,
        cost: this.#options.cost?.(request),
      });
      if (!served) throw new TypeError(`guard: "${this.#policy.name}" neither admitted nor refused the request`);
    } catch (error) {
      if (served) return undefined;
      terms?.end();
      if (course.left.aborted) return undefined;
      if (!isRefusal(failure(error)) && codeOf(failure(error)) !== TIMEOUT) throw error;
      return refusalOf(error as SeawallError, terms, this.#fieldsFor(request, partition, error as SeawallError));
    }
    return undefined;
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

  async #serveUnder(terms: RequestTerms, serve: () => Promise<number>): Promise<number> {
    const startedAt = this.#clock.now();
    try {
      const status = await (terms.spreads ? within(terms, serve) : serve());
      if (status < 500) this.#work.took(this.#clock.now() - startedAt);
      return status;
    } finally {
      terms.end();
    }
  }

  #fieldsFor(request: Request, partition: string | undefined, refusal?: SeawallError): QuotaFields | undefined {
    if (this.#options.rateLimitHeaders === false) return undefined;
    const own = standingsOf(this.#policy.members, partition);
    if (own.length === 0) return undefined;
    const key = this.#framework.keyOf(request);
    const all = standingsSoFar.get(key)?.concat(own) ?? own;
    standingsSoFar.set(key, all);
    return quotaFields(all, refusal?.code === RATE_LIMIT ? refusal.retryAfterMs : undefined);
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
