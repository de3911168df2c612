import type { IncomingMessage } from 'node:http';
import { registryRule } from '../../commands/catalog.js';
import type { Registry } from '../../commands/registry/registry-types.js';
import { check, checkOptions } from '../../engine/options.js';
import { callback, count, object, type Rules, rule, text, withMethods } from '../../engine/rules.js';
import type { Fleet } from '../../integrations/redis/fleet-types.js';
import { Access } from './access.js';
import { Routes } from './routes.js';
import { fleetSource, registrySource } from './source.js';

export interface CommonDashboardOptions {
  /** Default: the shared `registry`. */
  readonly registry?: Registry | undefined;
  /** Show and steer a whole fleet instead of one registry. */
  readonly fleet?: Fleet | undefined;
  /** Turns the controls on. Make it long and random. */
  readonly token?: string | undefined;
  /**
   * Reads who acts from a request, as your own sign-in or a proxy in front has found it. Default: the name that the
   * operator types, with their address.
   */
  operator?(request: IncomingMessage): string | undefined | Promise<string | undefined>;
  /** The names that browsers reach it by, as behind a proxy. Default: on loopback its own names, and elsewhere any. */
  readonly hosts?: readonly string[] | undefined;
  /** How many Hystrix streams may be open. Default: 20. */
  readonly maxClients?: number | undefined;
}

const rules: Rules = {
  registry: registryRule,
  fleet: withMethods('snapshot', 'details', 'act'),
  hosts: rule('a list of host names', (value) => Array.isArray(value) && value.every(text.test)),
  maxClients: count(1),
  operator: callback,
};

export function checkDashboardOptions(owner: string, options: CommonDashboardOptions, more: Rules): void {
  check(owner, 'options', options, object);
  const { token, ...rest } = options;
  checkOptions(owner, rest, { ...rules, ...more, token: text });
  // Checked apart, so that no message shows it.
  if (token !== undefined && !(typeof token === 'string' && /^[!-~]+$/.test(token))) {
    throw new TypeError(`${owner}: token must be a non-empty string of ASCII characters without spaces`);
  }
  if (options.registry && options.fleet) throw new TypeError(`${owner}: give only one of registry and fleet`);
}

export function routesFor(
  { registry, fleet, token, hosts, operator, maxClients = 20 }: CommonDashboardOptions,
  loopback: boolean,
): Routes {
  return new Routes(
    fleet ? fleetSource(fleet) : registrySource(registry),
    new Access({ token, hosts, loopback, operator }),
    maxClients,
  );
}

export function splitUrl(url = '/'): [path: string, query: URLSearchParams] {
  const [, path = '', query] = /^([^?]*)(.*)$/s.exec(url) ?? [];
  return [path, new URLSearchParams(query)];
}
