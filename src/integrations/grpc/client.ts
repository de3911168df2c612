import { InterceptingCall, type Interceptor, type ServiceDefinition } from '@grpc/grpc-js';
import { blueprintOf, readOptions } from '../../commands/blueprint.js';
import { type Catalog, catalogOf } from '../../commands/catalog.js';
import type { Classify } from '../../commands/classify/classify.js';
import type { CommandCommonOptions } from '../../commands/command-types.js';
import { check, checkOptions } from '../../engine/options.js';
import { fieldOf } from '../../engine/result.js';
import { object, rule } from '../../engine/rules.js';
import { checkAhead } from '../../http/fetch/clients.js';
import { Origins } from '../../http/fetch/origins.js';
import { newSection, type Section } from '../../settings/section.js';
import { watchStreams } from './leaving.js';
import { MethodCommand } from './method-command.js';
import { isAmong, type Methods, methodsRule } from './methods.js';
import { ProtectedCall } from './protected-call.js';
import { presetsFor, revealer, workFor } from './work.js';

/** The options of `clientInterceptor`. */
export interface ClientInterceptorOptions extends Omit<CommandCommonOptions, 'cache' | 'requestCache' | 'idempotent'> {
  /** Its commands are named as in `name:shop.Prices/Get`, in the group `name`. Default: `grpc`, then `grpc-2` and so on. */
  readonly name?: string | undefined;
  /** The methods that are safe to repeat after they may have been done. Default: those that `service` marks. */
  readonly idempotent?: Methods | undefined;
  /** A definition from `@grpc/proto-loader`, for the `idempotency_level` of its methods. */
  readonly service?: ServiceDefinition | undefined;
  /** The methods whose calls carry their time left and their priority. Default: none. */
  readonly propagate?: Methods | undefined;
  /** Says what kind of fault a status is, where the default is wrong. It sees errors only. */
  readonly classify?: Classify | readonly Classify[] | undefined;
}

const OWNER = 'clientInterceptor';
/** A proxy may be asked for any path. */
const MAX_METHODS = 1_000;
const NOT_ALLOWED = ['run', 'stream', 'fallback', 'failWhen', 'cache', 'cacheKey', 'requestCache'];

const rules = {
  idempotent: methodsRule,
  propagate: methodsRule,
  service: rule(
    'a service definition, such as Prices.service',
    (value) => typeof value === 'object' && Object.values(Object(value)).every((method) => fieldOf(method, 'path')),
  ),
};

/** By registry, the number in the last name of the form `grpc-2`. */
const lastNumbers = new WeakMap<Catalog, number>();

function nameFor(given: string | undefined, catalog: Catalog): string {
  const last = lastNumbers.get(catalog) ?? 0;
  const name = given ?? (last === 0 ? 'grpc' : `grpc-${last + 1}`);
  const numbered = /^grpc(?:-(\d{1,9}))?$/.exec(name);
  if (numbered) lastNumbers.set(catalog, Math.max(last, Number(numbered[1] ?? 1)));
  return name;
}

const markedIn = (service: ServiceDefinition = {}): string[] =>
  Object.values(service)
    .filter((method) => /^(IDEMPOTENT|NO_SIDE_EFFECTS)$/.test(Object(method).options?.idempotency_level))
    .map(({ path }) => path);

/**
 * Makes each method of a gRPC client a command, with a time limit, safe retries, a breaker and a pool. Callers still get
 * gRPC's own errors. It cannot see the client's address, so make one for each server that can fail by itself.
 * @throws {TypeError} If an option is invalid.
 * @example
 * const prices = new Prices(address, credentials, { interceptors: [clientInterceptor({ idempotent: ['Get'] })] });
 */
export function clientInterceptor(options: ClientInterceptorOptions = {}): Interceptor {
  check(OWNER, 'options', options, object);
  const { service, idempotent, propagate = false, ...rest } = options;
  checkOptions(OWNER, { service, idempotent, propagate }, rules);
  const unfit = NOT_ALLOWED.find((option) => (rest as Section)[option]);
  if (unfit)
    throw new TypeError(
      `${OWNER}: ${unfit} is not allowed, since it depends on the method. Wrap that call in a command`,
    );
  const { classify: _, ...settings } = readOptions(OWNER, rest);
  const catalog = catalogOf(options.registry);
  const name = nameFor(options.name, catalog);
  const safe = idempotent ?? markedIn(service);
  const reveal = revealer(name, catalog.hub.clock, [options.classify ?? []].flat());

  const blueprintFor = (method: string, requestStream: boolean, responseStream: boolean) =>
    blueprintOf(
      newSection({ group: name }, settings, workFor(responseStream), {
        name: `${name}:${method}`,
        pool: { name: `${name}:${method.split('/')[0]}`, ...(settings.pool as object) },
        // Whether a call may be repeated is decided for each one, so the settings are free to say how.
        idempotent: true,
      }),
      { presets: presetsFor(settings, requestStream || responseStream), reveal },
    );
  checkAhead(blueprintFor('*', false, false), options.name !== undefined);
  watchStreams();

  // A key is the path, after a digit for each side that streams.
  const commands = new Origins(catalog, MAX_METHODS, (key) => {
    const path = key.slice(2);
    return new MethodCommand(blueprintFor(path.replace(/^\//, ''), key[0] === '1', key[1] === '1'), {
      idempotent: isAmong(OWNER, 'idempotent', safe, path),
      propagates: isAmong(OWNER, 'propagate', propagate, path),
    });
  });
  return (callOptions, nextCall) => {
    const { path, requestStream, responseStream } = callOptions.method_definition;
    const command = commands.get(`${Number(requestStream)}${Number(responseStream)}${path}`) as MethodCommand;
    return new InterceptingCall(new ProtectedCall(command, callOptions, nextCall));
  };
}
