import { catalogOf } from '../../commands/catalog.js';
import type { Definition } from '../../commands/definition.js';
import { priorityRule } from '../../engine/call-options.js';
import { leavingOf, mayBeTimed } from '../../engine/caller.js';
import { capture, Journal } from '../../engine/capture.js';
import { checkOptions } from '../../engine/options.js';
import { anything, finiteNonNegative, wait } from '../../engine/rules.js';
import { passMark } from '../../engine/spent.js';
import type { CallOptions, Capture, Context } from '../../engine/types.js';
import type { Section } from '../../settings/section.js';
import { Answered } from './answered.js';
import { guardBody } from './body/guard.js';
import type { BodyTerms } from './body/source.js';
import { recorded } from './captures.js';
import { nameFor } from './clients.js';
import { clientOf, commandsOf } from './commands.js';
import { sitesOf } from './credentials.js';
import { Endpoints, type Target } from './endpoints.js';
import { FetchExchange } from './fetch-exchange.js';
import { hasOwnSignal, isRequest, realSignal } from './implementations.js';
import { commandOptionsOf, type Fetch, type ResilientFetchOptions } from './options.js';
import { Outgoing } from './outgoing.js';
import { type AnyResponse, isLasting } from './response.js';
import { isProtected, transportsOf } from './transport.js';
import { isHttp, labelsOf, parseUrl, underEndpoint } from './urls.js';

type FetchCallOptions = Pick<CallOptions, 'timeoutMs' | 'priority' | 'cost' | 'data'>;

/** The client that `resilientFetch` returns. Call it as you would call `fetch`. */
export interface ResilientFetch<Req = Request, Init = RequestInit, Res = Response> {
  (input: string | URL | Req, init?: Init): Promise<Res>;
  /** Makes a call that never rejects, and tells where the response came from and how each attempt went. */
  capture(input: string | URL | Req, init?: Init): Promise<Capture<Res>>;
  /** The same client with options for its calls. */
  with(options: FetchCallOptions): ResilientFetch<Req, Init, Res>;
}

/** Where the calls of a client go. */
interface Routes {
  /** @throws {TypeError} If the client cannot call it. */
  resolve(url: string): { readonly url: URL; readonly target?: Target };
  commandFor(url: URL): Definition;
  /** The command whose `idleMs` holds for a response from this place, if it is not the one that was called. */
  endpointAt?(place: string): Definition | undefined;
}

function routesOf(name: string, settings: Section, options: ResilientFetchOptions): Routes {
  const { catalog, base, fallback, define, forOrigin, byOrigin } = commandsOf(name, settings, options);
  if (!options.endpoints) {
    const origins = byOrigin();
    return {
      resolve: (url) => ({ url: parseUrl(url) }),
      commandFor: ({ origin }) => origins.get(origin),
    };
  }

  const sites = sitesOf(options.endpoints);
  const bases = sites.map(({ base }) => base);
  const [{ href: first }] = bases as [URL];
  const commands = new Map(Array.from(labelsOf(sites), ([id, label]) => [id, define(forOrigin(label), 'attempt')]));
  const commandOf = (id: string): Definition => commands.get(id) as Definition;
  const endpoints = new Endpoints(sites, options.balance ?? 'least-loaded', catalog.hub.clock, commandOf);
  const run = (
    { signal }: Context,
    exchange: FetchExchange,
    target: Target,
    callOptions: CallOptions | undefined,
  ): Promise<unknown> => endpoints.send(exchange, target, { ...callOptions, signal });
  // Not the group's pool, or other commands of the group would lose their limit.
  const unlimited = { name: `${name}:endpoints`, maxConcurrent: Infinity };
  const attempts = define({ ...base, name, run, fallback, pool: unlimited }, 'call');
  return {
    resolve(url) {
      const target = underEndpoint(url, bases);
      return { url: new URL(first + target.path), target };
    },
    commandFor: () => attempts,
    endpointAt: commandOf,
  };
}

/**
 * Makes a `fetch` with timeouts, safe retries, and a breaker and a pool for each origin. As with fetch, a response is
 * returned whatever its status.
 * @example
 * const fetch = resilientFetch({ name: 'users' });
 * const response = await fetch('https://users.example/7');
 */
export function resilientFetch(options?: ResilientFetchOptions): ResilientFetch;
/** Given another implementation's `fetch`, such as undici's, it takes and returns that one's objects. */
export function resilientFetch<Req, Init, Res extends AnyResponse>(
  options: ResilientFetchOptions<Req, Init, Res> & { readonly fetch: unknown },
): ResilientFetch<Req, Init, Res>;
export function resilientFetch(options: ResilientFetchOptions = {}): ResilientFetch {
  const settings = commandOptionsOf('resilientFetch', options);
  const name = nameFor(options.name, catalogOf(options.registry));
  const routes = routesOf(name, settings, options);
  const transports = transportsOf(options.fetch);
  const client = clientOf(name, options);

  async function call(
    input: string | URL | Request,
    init: RequestInit | undefined,
    callOptions: FetchCallOptions | undefined,
    journal: Journal,
  ): Promise<Response> {
    if (isProtected(init)) return transports.passOn(input instanceof URL ? input.href : input, init ?? {});
    const request = isRequest(input) ? input : undefined;
    const { url, target } = routes.resolve(request?.url ?? String(input));
    if (!isHttp(url)) return transports.send(request ?? url.href, init ?? {});
    const signal = realSignal(init?.signal === undefined ? request?.signal : init.signal);
    const hasSignal =
      !!signal && mayBeTimed(signal) && (!request || signal !== request.signal || hasOwnSignal(request));
    const outgoing = new Outgoing(request ?? url, init, transports, client.clock, signal);
    const exchange = new FetchExchange(client, outgoing, url, hasSignal);
    if (target) exchange.path = `/${target.path.replace(/[?#].*/s, '')}`;
    if (outgoing.ready) await outgoing.ready;

    // A request's deadline is no abort: the call times out by itself, and may fall back.
    const left = signal && leavingOf(signal);
    let command: Definition | undefined;
    let response: Response | undefined;
    let reading: BodyTerms['reading'];
    try {
      left?.throwIfAborted();
      command = routes.commandFor(url);
      const args = target ? [exchange, target, callOptions] : [exchange, url];
      const answer = await command.call(args, signal ? { signal, ...callOptions } : callOptions, exchange, journal);
      if (!(answer instanceof Answered)) return recorded(answer as Response, journal);
      response = Answered.open(answer) as Response;
      reading = Answered.readingOf(answer);
    } catch (error) {
      if (left?.aborted) outgoing.abandon(left.reason);
      if (left?.aborted || !command) throw error;
      response = exchange.lastWord(error);
    } finally {
      exchange.end(response);
    }
    const guarded = guardBody(response, {
      command: routes.endpointAt?.(exchange.tried.at(-1) ?? url.href) ?? command,
      quiet: exchange.timedByCaller || isLasting(response),
      signal,
      reading,
      url,
      keepAlive: request,
    });
    return recorded(guarded === response ? response : passMark(response, guarded), journal);
  }

  function withOptions(callOptions?: FetchCallOptions): ResilientFetch {
    // The default gives it the length of the real one.
    const fetch: Fetch = (input, init = undefined) => call(input, init, callOptions, new Journal());
    return Object.assign(fetch, {
      capture: (input: string | URL | Request, init?: RequestInit) =>
        capture((journal) => call(input, init, callOptions, journal)) as Promise<Capture<Response>>,
      with(more: FetchCallOptions) {
        checkOptions('fetch.with', more, {
          timeoutMs: wait,
          priority: priorityRule,
          cost: finiteNonNegative,
          data: anything,
        });
        return withOptions({ ...callOptions, ...more });
      },
    });
  }
  return withOptions();
}
