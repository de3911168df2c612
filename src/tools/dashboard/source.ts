import { asRegistry, OPERATOR } from '../../commands/registry/registry.js';
import type { Registry } from '../../commands/registry/registry-types.js';
import { type CommandDetails, settingsOf } from '../../commands/registry/report.js';
import type { Snapshot } from '../../commands/stats/snapshot.js';
import { type Clock, systemClock } from '../../engine/runtime/clock.js';
import type { Fleet } from '../../integrations/redis/fleet-types.js';
import { FLEET } from '../../integrations/redis/settings/subscriber.js';
import type { Action } from '../../settings/overrides.js';
import { FleetWatch, type Observed } from './fleet/watch.js';

export type Reading = Snapshot & Partial<Observed>;

/** What a dashboard shows and steers: one registry, or a whole fleet. */
export interface Source {
  readonly clock: Clock;
  /** The source under which its overrides are listed. */
  readonly name: string;
  /** What its shutdown calls. */
  readonly closers?: Set<() => unknown>;
  read(): Reading | Promise<Reading>;
  details(
    command: string,
    process: string | undefined,
  ): CommandDetails | undefined | Promise<CommandDetails | undefined>;
  /** For Hystrix's stream. Empty where they are not at hand. */
  settings(command: string): CommandDetails['settings'];
  act(action: Action, revision: number | undefined): unknown;
}

export function registrySource(given: Registry | undefined): Source {
  const registry = asRegistry(given);
  const { stacks, watched } = registry.catalog;
  return {
    clock: registry.hub.clock,
    name: OPERATOR,
    closers: registry.hub.closers,
    read: () => registry.snapshot(),
    details: (command) => (stacks.has(command) || watched.has(command) ? registry.details(command) : undefined),
    settings(command) {
      const stack = stacks.get(command);
      return stack ? settingsOf(registry.catalog, stack) : [];
    },
    act: (action) => registry.act(action),
  };
}

export function fleetSource(fleet: Fleet): Source {
  const watch = new FleetWatch();
  return {
    clock: systemClock,
    name: FLEET,
    read: () => watch.read(fleet.snapshot()),
    details: (command, process) => fleet.details(command, process),
    settings: () => [],
    act(action, revision) {
      if (action.action === 'reset') return fleet.reset(action.target);
      if (action.action === 'undo') return fleet.undo(action.target, action.setting, { revision });
      return fleet.override(action.target as { pool: string }, action.settings, { revision });
    },
  };
}
