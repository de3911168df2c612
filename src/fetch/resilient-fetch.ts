import { define } from '../commands/command.js';
import type { Definition } from '../commands/definition.js';
import { asRegistry, type CommandRegistry } from '../commands/registry.js';
import type { Section } from '../commands/settings/shape.js';
import { accept } from '../core/call.js';
import { decide } from '../core/options.js';
import type { CallOptions, Context, Policy } from '../core/types.js';
import type { FallbackContext } from '../policies/fallback.js';
import { timeout } from '../policies/timeout.js';
import { wrap } from '../policies/wrap.js';
import { Endpoints } from './endpoints.js';
import { Answered, type Client, Exchange } from './exchange.js';
import { isFaultStatus } from './faults.js';
import {
  ATTEMPTS_ONLY,
  commandOptionsOf,
  ENDPOINT_ONLY,
  type Fetch,
  type FetchFallback,
  type ResilientFetchOptions,
} from './options.js';
import { Origins } from './origins.js';
import { Outgoing } from './outgoing.js';
import { guardBody } from './response.js';
import { isHttp, parseEndpoint, parseUrl, relativePart } from './urls.js';

export type { Fetch, ResilientFetchOptions };

type FetchCallOptions = Pick<CallOptions, 'priority' | 'cost' | 'data'>;

export interface ResilientFetch extends Fetch {
  /** The same client with options for its calls. */
  with(options: FetchCallOptions): ResilientFetch;
}

/** Where the calls of a client go. */
interface Routes {
  /** @throws {TypeError} If the client cannot call it. */
  resolve(url: string): URL;
  commandFor(url: URL): Definition;
  /** The command whose `idleMs` holds for a response from this origin. */
  commandOf(origin: string): Definition;
}

const unnamed = new WeakMap<CommandRegistry, number>();

function nextName(registry: CommandRegistry): string {
  const count = (unnamed.get(registry) ?? 0) + 1;
  unnamed.set(registry, count);
  return count === 1 ? 'fetch' : `fetch-${count}`;
}

const send = ({ signal }: Context, exchange: Exchange, url: URL): Promise<Answered> => exchange.send(url, signal);

function routesOf(name: string, settings: Section, options: ResilientFetchOptions): Routes {
  const registry = asRegistry(options.registry);
  const { failWhen: _, idempotent: __, fallback: given, pool, group = name, ...common } = settings;
  const step = (fallback: FetchFallback) => (context: FallbackContext, exchange: Exchange) =>
    fallback(context, exchange.outgoing.request);
  const fallback = Array.isArray(given) ? given.map(step) : given && step(given as FetchFallback);
  // Whether a request may be repeated is decided for each one, so the settings are free to say how.
  const base = { ...common, group, idempotent: true };
  const forOrigin = (origin: string): object => ({
    ...base,
    name: `${name}:${origin}`,
    pool: { name: `${name}:${origin}`, ...(pool as object) },
    run: send,
  });

  if (!options.endpoints) {
    const origins = new Origins(registry, options.maxOrigins ?? 1_000, (origin) =>
      define({ ...forOrigin(origin), fallback }),
    );
    return {
      resolve: (url) => parseUrl(url, globalThis.location?.href),
      commandFor: ({ origin }) => origins.get(origin),
      commandOf: (origin) => origins.get(origin),
    };
  }

  const bases = options.endpoints.map(parseEndpoint);
  const [{ href: first }] = bases as [URL];
  const commands = new Map(bases.map(({ origin }) => [origin, define(forOrigin(origin), ENDPOINT_ONLY)]));
  const commandOf = (origin: string): Definition => commands.get(origin) as Definition;
  const endpoints = new Endpoints(bases, options.balance ?? 'least-loaded', registry.hub.clock, commandOf);
  const run = (
    { signal }: Context,
    exchange: Exchange,
    url: URL,
    callOptions: CallOptions | undefined,
  ): Promise<unknown> => endpoints.send(exchange, url.href.slice(first.length), { ...callOptions, signal });
  const attempts = define({ ...base, name, run, fallback, pool: { name, maxConcurrent: Infinity } }, ATTEMPTS_ONLY);
  return { resolve: (url) => new URL(first + relativePart(url, bases)), commandFor: () => attempts, commandOf };
}

/** By command, for as long as its `idleMs` stays the same. */
const idleLimits = new WeakMap<Definition, { readonly ms: number; readonly policy: Policy }>();

function idleLimitOf(command: Definition): Policy {
  const { settings, identity, hub } = command.stack;
  const ms = settings.idleMs;
  let limit = idleLimits.get(command);
  if (limit?.ms !== ms) {
    limit = { ms, policy: ms < Infinity ? timeout({ name: `${identity.name} body`, ms, clock: hub.clock }) : wrap() };
    idleLimits.set(command, limit);
  }
  return limit.policy;
}

/**
 * Makes a `fetch` with timeouts, safe retries, and a breaker and a pool for each origin. As with fetch, a response is
 * returned whatever its status.
 * @example
 * const fetch = resilientFetch({ name: 'users' });
 * const response = await fetch('https://users.example/7');
 */
export function resilientFetch(options: ResilientFetchOptions = {}): ResilientFetch {
  const settings = commandOptionsOf(options);
  const registry = asRegistry(options.registry);
  const { name = nextName(registry), failWhen = isFaultStatus, idempotent } = options;
  const routes = routesOf(name, settings, options);
  const atCreation = globalThis.fetch;
  const client: Client = {
    // The global is looked up late, so that a test can replace it, unless it has been replaced by this very client.
    transport:
      options.fetch ?? ((input, init) => ('with' in globalThis.fetch ? atCreation : globalThis.fetch)(input, init)),
    isFault: (response) => decide(name, 'failWhen', failWhen, response),
    idempotent,
    clock: registry.hub.clock,
  };

  async function call(
    input: string | URL | Request,
    init: RequestInit | undefined,
    callOptions: FetchCallOptions | undefined,
  ): Promise<Response> {
    const request = input instanceof Request ? input : undefined;
    const url = routes.resolve(request?.url ?? String(input));
    const signal = (init?.signal === undefined ? request?.signal : init.signal) ?? undefined;
    if (!isHttp(url)) return client.transport(request ?? url.href, init ?? {});
    signal?.throwIfAborted();
    const exchange = new Exchange(client, new Outgoing(request ?? url, init, client.clock), url);
    if (exchange.outgoing.ready) await exchange.outgoing.ready;

    let response: Response | undefined;
    try {
      const answer = await routes
        .commandFor(url)
        .call([exchange, url, callOptions], { ...callOptions, signal }, exchange);
      if (!(answer instanceof Answered)) return answer as Response;
      response = Answered.open(answer);
    } catch (error) {
      if (signal?.aborted) throw error;
      response = exchange.lastWord(error);
    } finally {
      exchange.end(response);
    }
    return guardBody(response, idleLimitOf(routes.commandOf(exchange.tried.at(-1) ?? url.origin)), signal, request);
  }

  const withOptions = (callOptions?: FetchCallOptions): ResilientFetch =>
    Object.assign((input: string | URL | Request, init?: RequestInit) => call(input, init, callOptions), {
      with(more: FetchCallOptions) {
        accept(more);
        return withOptions({ ...callOptions, ...more });
      },
    });
  return withOptions();
}
