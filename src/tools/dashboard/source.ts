import type { Effect } from '../../commands/registry/effects.js';
import { OPERATOR } from '../../commands/registry/operators.js';
import { asRegistry } from '../../commands/registry/registry.js';
import type { Registry } from '../../commands/registry/registry-types.js';
import { type CommandDetails, settingsOf } from '../../commands/registry/report.js';
import type { Snapshot } from '../../commands/stats/snapshot.js';
import { type Clock, systemClock } from '../../engine/runtime/clock.js';
import type { Fleet } from '../../integrations/redis/fleet-types.js';
import { FLEET } from '../../integrations/redis/settings/subscriber.js';
import type { Receipt, Terms } from '../../settings/decide.js';
import type { Action } from '../../settings/overrides.js';
import { FleetWatch, type Observed } from './fleet/watch.js';
import { HttpError } from './protocol.js';

export type Reading = Snapshot & Partial<Observed>;

/** A registry knows the effect at once. The processes of a fleet publish theirs. */
export type Acted = Receipt & { readonly effect?: Effect | undefined };

/** What a dashboard shows and steers: one registry, or a whole fleet. */
export interface Source {
  readonly clock: Clock;
  /** The source under which its overrides are listed. */
  readonly name: string;
  /** Where a registry's revisions begin. A fleet's may begin anew, so each reading tells them. */
  readonly firstRevision?: number;
  /** What its shutdown calls. */
  readonly closers?: Set<() => unknown>;
  read(): Reading | Promise<Reading>;
  details(
    command: string,
    process: string | undefined,
  ): CommandDetails | undefined | Promise<CommandDetails | undefined>;
  /** For Hystrix's stream. Empty where they are not at hand. */
  settings(command: string): CommandDetails['settings'];
  act(action: Action, terms: Terms): Acted | Promise<Acted>;
}

export function registrySource(given: Registry | undefined): Source {
  const registry = asRegistry(given);
  const { stacks, watched } = registry.catalog;
  return {
    clock: registry.hub.clock,
    name: OPERATOR,
    firstRevision: registry.operators.firstRevision,
    closers: registry.hub.closers,
    read: () => ({ ...registry.snapshot(), revision: registry.operators.revision }),
    details: (command) => (stacks.has(command) || watched.has(command) ? registry.details(command) : undefined),
    settings(command) {
      const stack = stacks.get(command);
      return stack ? settingsOf(registry.catalog, stack) : [];
    },
    act: (action, terms) => registry.operators.act(action, terms),
  };
}

function unavailable({ message }: Error): never {
  throw new HttpError(503, message);
}

export function fleetSource(fleet: Fleet): Source {
  const watch = new FleetWatch();
  return {
    clock: systemClock,
    name: FLEET,
    read: () => watch.read(fleet.snapshot()),
    details: (command, process) => fleet.details(command, process).catch(unavailable),
    settings: () => [],
    act: (action, terms) => (fleet as Fleet & Pick<Source, 'act'>).act(action, terms),
  };
}
