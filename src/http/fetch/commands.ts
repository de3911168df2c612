// The commands behind an HTTP client, whatever sends its requests.

import { blueprintOf } from '../../commands/blueprint.js';
import { type Catalog, catalogOf } from '../../commands/catalog.js';
import type { Classify } from '../../commands/classify/classify.js';
import type { Definition } from '../../commands/definition.js';
import { TIMEOUT } from '../../engine/errors.js';
import { codeOf, isRefusal } from '../../engine/result.js';
import { RecentMap } from '../../engine/runtime/recent-map.js';
import type { Context, Outcome } from '../../engine/types.js';
import type { FallbackContext } from '../../policies/fallback.js';
import type { Role } from '../../settings/resolve.js';
import type { Section } from '../../settings/section.js';
import { type Answered, reveal } from './answered.js';
import { checkAhead } from './clients.js';
import { type Client, type Exchange, MAX_ROUTES } from './exchange.js';
import { FetchCommand } from './fetch-command.js';
import type { FetchExchange } from './fetch-exchange.js';
import type { Leg } from './leg.js';
import { type FetchFallback, presetsFor, type ResilientFetchOptions } from './options.js';
import { Origins } from './origins.js';

const send = (context: Context, exchange: Exchange, url: URL, leg?: Leg): Promise<Answered> =>
  exchange.send(url, context, leg);

const classifiersOf = ({ classify = [] }: ResilientFetchOptions): Classify[] => [classify].flat() as Classify[];
/**
 * A response is judged by its exchange, since only a stand-in for it reaches the command. An endpoint's own timeouts
 * and refusals come to the command around it as errors, and are not the network's.
 */
const ofErrors = (classify: Classify) => (outcome: Outcome) =>
  outcome.ok || codeOf(outcome) === TIMEOUT || isRefusal(outcome) ? undefined : classify(outcome);

export const clientOf = (name: string, options: ResilientFetchOptions): Client => ({
  name,
  failWhen: options.failWhen,
  classifiers: classifiersOf(options),
  idempotent: options.idempotent,
  repeatThrottled: !!options.repeatThrottled,
  propagate: options.propagate,
  answered: new RecentMap(MAX_ROUTES),
  clock: catalogOf(options.registry).hub.clock,
});

interface Commands {
  readonly catalog: Catalog;
  /** The options that all of them have. */
  readonly base: object;
  readonly fallback: unknown;
  define(given: object, half?: Role['half']): Definition;
  /** The options of the one that sends to an origin. It is called with an exchange and a URL. */
  forOrigin(origin: string): object;
  /** @throws {TypeError} If the options are incomplete, or clash with those of another client of the name. */
  byOrigin(): Origins;
}

export function commandsOf(
  name: string,
  settings: Section,
  options: ResilientFetchOptions,
  defaults: Role = { presets: presetsFor(settings) },
  Command = FetchCommand,
): Commands {
  const catalog = catalogOf(options.registry);
  const { failWhen: _, idempotent: __, classify: ___, fallback: given, pool, group = name, ...common } = settings;
  const step = (fallback: FetchFallback) => (context: FallbackContext, exchange: FetchExchange) =>
    fallback(context, exchange.outgoing.full);
  const fallback = Array.isArray(given) ? given.map(step) : given && step(given as FetchFallback);
  // Whether a request may be repeated is decided for each one, so the settings are free to say how.
  const base = { ...common, group, idempotent: true, classify: classifiersOf(options).map(ofErrors) };
  const role = { ...defaults, reveal };
  const define = (given: object, half?: Role['half']): Definition => new Command(blueprintOf(given, { ...role, half }));
  const forOrigin = (origin: string): object => ({
    ...base,
    name: `${name}:${origin}`,
    pool: { name: `${name}:${origin}`, ...(pool as object) },
    run: send,
  });
  const byOrigin = (): Origins => {
    checkAhead(blueprintOf(forOrigin('*'), role), options.name !== undefined);
    return new Origins(catalog, options.maxOrigins ?? 1_000, (origin) => define({ ...forOrigin(origin), fallback }));
  };
  return { catalog, base, fallback, define, forOrigin, byOrigin };
}
