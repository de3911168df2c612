// Turns a registry's live objects into plain data.

import type { Layer } from '../../engine/layer.js';
import { type Explanation, explain } from '../../policies/explain/explain.js';
import { nearest } from '../../settings/names.js';
import { entriesOf, resolveCommand, resolvePool, type SettingEntry } from '../../settings/resolve.js';
import type { Catalog } from '../catalog.js';
import type { Stack } from '../stack.js';
import type { StateChange } from '../stats/monitor.js';
import { byName, type CommandSnapshot, groupBy, groupsOf, type Snapshot } from '../stats/snapshot.js';
import { findingsOf } from './findings.js';
import { reasonsOf } from './held-back.js';
import type { Watched } from './watched.js';

/** What there is to know about one command besides its statistics. */
export interface CommandDetails {
  /** Every setting with the layer and the source it came from. A watched policy has only those that it takes. */
  readonly settings: readonly SettingEntry[];
  readonly explanation: Explanation;
  /** The last 20, oldest first. */
  readonly changes: readonly StateChange[];
  readonly chaosAllowed: boolean;
}

/** @throws {TypeError} Saying why there are no settings under this name. */
export function unknownName(catalog: Catalog, name: string): never {
  const guess = nearest(String(name), [...catalog.namesIn('commands')]);
  throw new TypeError(`registry: there is no command "${name}"${guess ? `; did you mean ${guess}?` : ''}`);
}

export function settingsOf({ sources }: Catalog, { identity, pool }: Stack): SettingEntry[] {
  return [
    ...entriesOf(resolveCommand(identity, sources).tree),
    ...entriesOf(resolvePool(pool.name, pool.code, sources), 'pool.'),
  ];
}

export function detailsOf(catalog: Catalog, name: string): CommandDetails {
  const [stack, watched] = [catalog.stacks.get(name), catalog.watched.get(name)];
  const { changes, hub } = (stack ?? watched ?? unknownName(catalog, name)).monitor;
  const subject = {
    name,
    members: (stack?.definition ?? watched?.policy)?.members,
    findings: stack ? findingsOf(stack) : watched?.findings,
  };
  return {
    settings: stack ? settingsOf(catalog, stack) : (watched as Watched).entries,
    explanation: explain(subject),
    changes: [...changes],
    chaosAllowed: hub.chaosAllowed,
  };
}

export function statisticsOf({ stacks, pools, watched }: Catalog): Pick<Snapshot, 'commands' | 'groups' | 'pools'> {
  const waiting = new Map<Layer, number>();
  for (const pool of pools.values()) pool.countWaiting(waiting);
  const commands: CommandSnapshot[] = Array.from(stacks.values(), (stack) => {
    const { monitor, semaphore, state, pool, identity, pacer, members } = stack;
    const inPool = waiting.get(semaphore) ?? 0;
    const queued = inPool + (pacer?.queued ?? 0);
    const gauges = { running: semaphore.running - inPool, queued, abandoned: semaphore.abandoned };
    const snapshot = monitor.snapshot(state, gauges, reasonsOf(members), stack.pooled ? pool.name : undefined);
    return identity.half === 'attempt' ? { ...snapshot, inner: true } : snapshot;
  });
  for (const policy of watched.values()) commands.push(policy.snapshot());
  const byPool = groupBy(commands, ({ pool }) => pool);
  return {
    commands: byName(commands),
    groups: groupsOf(commands),
    pools: byName(Array.from(pools.values(), (pool) => pool.snapshot(byPool.get(pool.name) ?? []))),
  };
}
