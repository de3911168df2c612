import { catalogOf } from '../../commands/catalog.js';
import { check } from '../../engine/options.js';
import { object } from '../../engine/rules.js';
import { nameFor } from '../fetch/clients.js';
import { clientOf, commandsOf } from '../fetch/commands.js';
import { commandOptionsOf, type ResilientFetchOptions } from '../fetch/options.js';
import { Dispatched } from './dispatched.js';
import { exemptions, isMarked, marked } from './once.js';
import { type Dispatch, protocolOf } from './protocol.js';
import { Relay } from './relay.js';

/** What `failWhen` and `classify` see of a response. */
export interface ResponseHead {
  readonly status: number;
  readonly statusText: string;
  /** Names may be given in any case. The values of a repeated header are joined with commas. */
  readonly headers: ReadonlyMap<string, string>;
}

/** What only a fetch can do. */
const REFUSED = ['fetch', 'endpoints', 'balance', 'fallback'] as const;

/** The options of `interceptor`: those of `resilientFetch` that apply to a dispatcher. */
export type InterceptorOptions = Omit<ResilientFetchOptions<never, never, ResponseHead>, (typeof REFUSED)[number]>;

/** What `interceptor` returns. The `compose` of every supported version of undici accepts it. */
export type Interceptor = <Next extends (options: never, handler: never) => boolean>(dispatch: Next) => Next;

/**
 * Gives a dispatcher of undici what `resilientFetch` gives fetch: time limits, safe retries, and a breaker, a pool and
 * pacing for each origin. A request that is protected already passes untouched.
 * @throws {TypeError} If an option is invalid.
 * @example
 * setGlobalDispatcher(new Agent().compose(interceptor({ name: 'out' })));
 */
export function interceptor(options: InterceptorOptions = {}): Interceptor {
  check('interceptor', 'options', options, object);
  const given = options as ResilientFetchOptions;
  const refused = REFUSED.find((name) => given[name] !== undefined);
  if (refused) throw new TypeError(`interceptor: ${refused} is not allowed; resilientFetch has it`);
  const settings = commandOptionsOf('interceptor', given);
  const name = nameFor(given.name, catalogOf(given.registry));
  const origins = commandsOf(name, settings, given).byOrigin();
  const client = clientOf(name, given);
  const { active } = exemptions();
  let dispatchers = 0;

  const intercept = (next: Dispatch): Dispatch => {
    // A Client or a Pool needs no origin in a request, and before undici 8 it tells its interceptors of none.
    const own = `http://dispatcher-${++dispatchers}`;
    return (options, handler) => {
      const protocol = protocolOf(handler);
      if (!protocol || Object(options) !== options || isMarked(options)) return next(options, handler);
      if (active()) return next(marked(options), handler);
      const request = Dispatched.of(options, options.origin ?? own, client.clock);
      if (!request) return next(options, handler);
      return new Relay(client, origins.get(request.url.origin), request, next, protocol, handler).hasRoom;
    };
  };
  return intercept as Interceptor;
}
