import { readOptions } from '../../commands/blueprint.js';
import type { Classify } from '../../commands/classify/classify.js';
import type { CommandCommonOptions } from '../../commands/command-types.js';
import { check, checkOptions } from '../../engine/options.js';
import { callback, count, either, flag, object, oneOf, rule } from '../../engine/rules.js';
import type { FallbackContext } from '../../policies/fallback.js';
import { retriesOf } from '../../policies/retry/options.js';
import { newSection, type Section } from '../../settings/section.js';
import type { EndpointOption } from './credentials.js';
import { BALANCES, type Balance } from './endpoints.js';
import { ATTEMPT_MS } from './upload.js';

/** The signature of the standard `fetch`. */
export type Fetch = (input: string | URL | Request, init?: RequestInit) => Promise<Response>;

/** Gets the request's method, URL and headers; its body is not to be read. */
export type FetchFallback<Res = Response> = (context: FallbackContext, request: Request) => Res | PromiseLike<Res>;

/** The options of `resilientFetch`. The type parameters are inferred from the option `fetch`. */
export interface ResilientFetchOptions<Req = Request, Init = RequestInit, Res = Response>
  extends Omit<CommandCommonOptions, 'cache' | 'requestCache' | 'idempotent'> {
  /** Its commands are named `name:origin`, in the group `name`. Default: `fetch`, then `fetch-2` and so on. */
  readonly name?: string | undefined;
  /** The time limit of one attempt, until the response's headers arrive. Default: 10,000. */
  readonly timeoutMs?: CommandCommonOptions['timeoutMs'];
  /** The time limit of all attempts and the waits between them. Default: 30,000. */
  readonly totalTimeoutMs?: CommandCommonOptions['totalTimeoutMs'];
  /** The time limit of each read of the response's body. Default: 30,000. */
  readonly idleMs?: CommandCommonOptions['idleMs'];
  /** The options of `retry`, or `false`. Default: 3 retries of a request that is safe to repeat. */
  readonly retry?: CommandCommonOptions['retry'];
  /** What sends the requests. Default: the global `fetch`. */
  readonly fetch?: ((input: string | Req, init: Init) => Promise<Res>) | undefined;
  /** Servers that can each answer any call, with their own headers if need be. URLs are then relative to them. */
  readonly endpoints?: readonly EndpointOption[] | undefined;
  /** How calls are spread over the endpoints. Default: `'least-loaded'`. */
  readonly balance?: Balance | undefined;
  /** Origins that have a command at once. Default: 1,000. */
  readonly maxOrigins?: number | undefined;
  /** Which responses are faults. Default: 408, 425, 429, and 5xx other than 501, 505 and 511. */
  readonly failWhen?: ((response: Res) => boolean) | undefined;
  /** Says what kind of fault a response or a network error is, where the default is wrong. It must not read a body. */
  readonly classify?: Classify<Res> | readonly Classify<Res>[] | undefined;
  /** `true` says that every request is safe to repeat, `false` that none is. Default: by method and `Idempotency-Key`. */
  readonly idempotent?: boolean | undefined;
  /**
   * Sends each request's time left and priority, for a guard with `propagate` to read: to every origin, or to the URLs
   * that pass the test. Default: false.
   */
  readonly propagate?: boolean | ((url: URL) => boolean) | undefined;
  /** Answers in place of a fault, a faulty response included. A list is tried in turn. */
  readonly fallback?: FetchFallback<NoInfer<Res>> | readonly FetchFallback<NoInfer<Res>>[] | undefined;
}

const ownRules = {
  fetch: callback,
  endpoints: rule('a list of one or more URLs', (value) => Array.isArray(value) && value.length > 0),
  balance: oneOf(...BALANCES),
  maxOrigins: count(1),
  propagate: either(flag, callback),
};

/** HTTP's own defaults. */
const PRESETS: Section = newSection({
  timeoutMs: ATTEMPT_MS,
  totalTimeoutMs: 30_000,
  idleMs: 30_000,
  retry: newSection({ retries: retriesOf({}) }),
});

/** A list of waits says how many retries there are. */
export const presetsFor = ({ retry }: Section): Section =>
  Array.isArray(Object(retry).delay) ? newSection(PRESETS, { retry: newSection() }) : PRESETS;

/** Checks all the options, and gives those that are a command's. */
export function commandOptionsOf(owner: string, options: ResilientFetchOptions): Section {
  check(owner, 'options', options, object);
  const { fetch, endpoints, balance, maxOrigins, propagate, ...rest } = options;
  // Only the type, since an endpoint may hold a password.
  checkOptions(
    owner,
    {
      fetch,
      balance,
      maxOrigins,
      propagate,
      endpoints: Array.isArray(endpoints) ? endpoints : endpoints && typeof endpoints,
    },
    ownRules,
  );
  if (balance && !endpoints) throw new TypeError(`${owner}: balance needs endpoints`);
  const given = rest as Section;
  if (given.cache || given.cacheKey || given.requestCache)
    throw new TypeError(
      `${owner}: cache is not allowed, since a response belongs to one user. Cache what you read from it`,
    );
  if (given.run || given.stream)
    throw new TypeError(`${owner}: run and stream are not allowed; give fetch to change how requests are sent`);
  return readOptions(owner, rest);
}
