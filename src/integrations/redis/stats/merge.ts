import { changesOf } from '../../../commands/registry/changes.js';
import type { CommandDetails } from '../../../commands/registry/report.js';
import { type Activity, addActivities, addCounts, sharesOf, sum } from '../../../commands/stats/activity.js';
import {
  byName,
  type CommandSnapshot,
  groupBy,
  groupsOf,
  type PoolSnapshot,
  type Snapshot,
  STATES,
} from '../../../commands/stats/snapshot.js';
import { mergeTimelines } from '../../../commands/stats/timeline.js';
import { mergeTrouble } from '../../../commands/stats/trouble.js';
import { KEPT_REVISIONS, plainOverride } from '../../../settings/ledger.js';
import type { Record1 } from '../settings/stored.js';
import { type Applied, FLEET } from '../settings/subscriber.js';
import type { Farewells } from './farewells.js';
import type { Profile } from './profile.js';
import type { Publication } from './publisher.js';
import { mergeReasons } from './reasons.js';

/** What a process says of itself besides its statistics. */
export interface Member {
  /** Absent if it runs release 0.1. */
  readonly profile: Profile | undefined;
  /** Why some stored settings are not in force in it. */
  readonly refused: readonly string[];
  /** Absent if it runs release 0.1. */
  readonly applied?: Applied | undefined;
  /** Of the commands that someone is looking at. */
  readonly details: readonly (readonly [command: string, details: CommandDetails])[];
}

/** What a dashboard needs to tell which processes differ or have left, and what became of the stored settings. */
export interface Roll {
  readonly members: Readonly<Record<string, Member>>;
  /** Processes that are alive, but of which Redis has no statistics. */
  readonly unheard: readonly string[];
  /** The `run` of each process that has left cleanly in the last two minutes. */
  readonly farewells: readonly string[];
  /** The stored settings know nothing of revisions before this one. 0 if they may know of any. */
  readonly firstRevision: number;
  /** When a process last put back settings that Redis had lost, in milliseconds since 1970. */
  readonly restoredAt: number | undefined;
  /** When Redis started, if it will say. */
  readonly redisSince: number | undefined;
}

/** All processes as one. A command's `state` is its worst in any of them, and `heldBack` has the reasons of all. */
export interface FleetSnapshot extends Snapshot {
  /** Each process's own, by its id. */
  readonly processes: Readonly<Record<string, Snapshot>>;
  /** Of the stored settings. Give it with a change, to be told if someone else has made one since. */
  readonly revision: number;
  /** Stored settings that some process could not apply. */
  readonly refused: readonly string[];
  /** For the dashboard. It may change with any release. */
  readonly roll: Roll;
}

const tableOf = <T>(entries: Iterable<readonly [string, T]>): Record<string, T> =>
  Object.assign(Object.create(null), Object.fromEntries(entries));

/** Release 0.1 publishes the counts, but not all the shares that follow from them. */
function completed({ snapshot, profile }: Publication): Snapshot {
  if (profile) return snapshot;
  const complete = <T extends Activity & { readonly name: string }>(table: Record<string, T>): Record<string, T> =>
    byName(Object.values(table).map((each) => ({ ...each, ...sharesOf(each) })));
  return { ...snapshot, commands: complete(snapshot.commands), pools: complete(snapshot.pools) };
}

function merged<T extends { readonly name: string }>(
  all: readonly T[],
  merge: (first: T, parts: readonly T[]) => T,
): T[] {
  return Array.from(groupBy(all, ({ name }) => name).values(), (parts) => merge(parts[0] as T, parts));
}

/** A process with the group, pool and window that most have. They differ while a release is rolled out. */
function typical(first: CommandSnapshot, parts: readonly CommandSnapshot[]): CommandSnapshot {
  const { group, pool, windowMs } = first;
  if (parts.every((part) => part.group === group && part.pool === pool && part.windowMs === windowMs)) return first;
  const kinds = groupBy(parts, (part) => JSON.stringify([part.group, part.pool, part.windowMs]));
  return [...kinds.values()].sort((a, b) => b.length - a.length)[0]?.[0] ?? first;
}

function mergeCommand(first: CommandSnapshot, parts: readonly CommandSnapshot[]): CommandSnapshot {
  const heldBack = mergeReasons(parts.flatMap((part) => part.heldBack ?? []));
  return {
    ...typical(first, parts),
    ...addActivities(parts),
    ...mergeTrouble(parts),
    state: STATES.find((state) => parts.some((part) => part.state === state)) ?? first.state,
    ...(heldBack.length > 0 && { heldBack }),
    totals: addCounts(parts.map(({ totals }) => totals)),
  };
}

function mergePool(first: PoolSnapshot, parts: readonly PoolSnapshot[]): PoolSnapshot {
  const [heldBack] = mergeReasons(parts.flatMap((part) => part.heldBack ?? []));
  return {
    ...first,
    ...addActivities(parts),
    commands: [...new Set(parts.flatMap(({ commands }) => commands))],
    limit: first.shared ? first.limit : sum(parts, ({ limit }) => limit),
    maxQueue: sum(parts, ({ maxQueue }) => maxQueue),
    // Processes differ while a new release or setting is rolled out.
    adaptive: parts.some(({ adaptive }) => adaptive),
    ...(heldBack && { heldBack }),
  };
}

export function mergeSnapshots(
  publications: ReadonlyMap<string, Publication>,
  settings: Record1,
  time: number,
  farewells: Farewells = { runs: [], uptimeMs: undefined },
  alive: readonly string[] = [],
): FleetSnapshot {
  const processes = Array.from(publications, ([id, publication]) => [id, completed(publication)] as const);
  const all = processes.map(([id, snapshot]) => ({ id, ...snapshot }));
  const { history } = settings;
  const everyCommand = all.flatMap((each) => Object.values(each.commands));
  const everyPool = all.flatMap((each) => Object.values(each.pools));
  const commands = merged(everyCommand, mergeCommand);
  const alerts = groupBy(
    all.flatMap((each) => each.alerts),
    ({ alert, command, group }) => JSON.stringify([alert, command, group]),
  );
  const unmatched = groupBy(
    all.flatMap((each) => each.unmatched),
    ({ source, path }) => JSON.stringify([source, path]),
  );
  return {
    time,
    commands: byName(commands),
    groups: groupsOf(commands),
    pools: byName(merged(everyPool, mergePool)),
    alerts: [...alerts.values()].flatMap((same) => same.toSorted((a, b) => b.value - a.value).slice(0, 1)),
    overrides: [
      ...settings.overrides.map((override) => ({ ...plainOverride(override), source: FLEET })),
      ...all.flatMap(({ id, overrides }) =>
        overrides.filter(({ source }) => source !== FLEET).map((override) => ({ ...override, source: id })),
      ),
    ],
    // An entry is idle only if no process has a use for it.
    unmatched: [...unmatched.values()].flatMap((same) => (same.length === all.length ? same.slice(0, 1) : [])),
    timeline: mergeTimelines(
      all.map(({ id, timeline }) => [id, timeline]),
      changesOf(settings),
    ),
    processes: tableOf(processes),
    revision: settings.revision,
    refused: [...new Set([...publications.values()].flatMap(({ refused }) => refused))],
    roll: {
      members: tableOf(
        Array.from(publications, ([id, { profile, refused, applied, details }]) => [
          id,
          { profile, refused, applied, details },
        ]),
      ),
      unheard: alive.filter((id) => !publications.has(id)),
      farewells: farewells.runs,
      firstRevision: history.length < KEPT_REVISIONS ? (history[0] ?? 0) : 0,
      restoredAt: settings.restoredAt,
      redisSince: farewells.uptimeMs === undefined ? undefined : time - farewells.uptimeMs,
    },
  };
}
