import type { Alert } from '../../commands/alerts/alert.js';
import { breachesOf } from '../../commands/alerts/conditions.js';
import { sharesOf, sum } from '../../commands/stats/activity.js';
import type { CommandSnapshot, PoolSnapshot, Snapshot } from '../../commands/stats/snapshot.js';
import { fallbackError, keyOf, lastCause, mainError } from '../../commands/stats/trouble.js';
import type { FleetSnapshot } from '../../integrations/redis/stats/merge.js';
import type { Feed } from './feed.js';
import { commandFleetOf } from './fleet/command.js';
import { listedOverrides } from './fleet/own-overrides.js';
import { rounded } from './history.js';
import { commandHolds, poolHold } from './holds.js';
import { fingerprint, nameOf } from './names.js';
import {
  type AlertRow,
  type CommandRow,
  type CommandView,
  HttpError,
  type Overview,
  type PoolRow,
  type Spark,
  type TroubleRow,
} from './protocol.js';
import type { Reading } from './source.js';
import { suggest } from './suggest.js';

const EMPTY: Snapshot = {
  time: 0,
  commands: Object.create(null),
  groups: {},
  pools: {},
  alerts: [],
  overrides: [],
  unmatched: [],
};

/** The whole reading, or one process of it. */
export const partOf = (reading: Reading | undefined, process: string | undefined): Reading =>
  (process === undefined ? reading : reading?.processes?.[process]) ?? EMPTY;

/** How many of a command's parts in a fleet are so, unless all are. */
function someOf(parts: readonly CommandSnapshot[], test: (part: CommandSnapshot) => boolean): TroubleRow['in'] {
  const some = sum(parts, (part) => Number(test(part)));
  return some < parts.length ? [some, parts.length] : undefined;
}

function troubleRow(command: CommandSnapshot, parts: readonly CommandSnapshot[]): TroubleRow | undefined {
  if (command.troubleSince === undefined && command.errorRate === 0) return undefined;
  // While the window still counts errors that have stopped, their text stays beside the count.
  const [main, ofFallback] = [mainError(command) ?? lastCause(command), fallbackError(command)];
  return {
    since: command.troubleSince,
    usersSince: command.userErrorsSince,
    error: main?.message,
    fallbackError: ofFallback?.message,
    kind: fingerprint([main, ofFallback].map((error) => error && keyOf(error)).join()),
    in: someOf(parts, ({ troubleSince, errorRate }) => troubleSince !== undefined || errorRate > 0),
  };
}

function commandRow(
  command: CommandSnapshot,
  pools: Snapshot['pools'],
  processes: readonly Snapshot[],
  spark: Spark,
): CommandRow {
  const { name, group, pool, state, calls, latency, histogram } = command;
  const parts = processes.map(({ commands }) => commands[name]).filter((part) => part !== undefined);
  // Worked out here, since a process that runs an earlier release does not publish them all.
  const shares = sharesOf(command);
  return {
    name,
    group,
    pool,
    inner: command.inner,
    state,
    stateIn: someOf(parts, (part) => part.state === state),
    ...commandHolds(command, pool === undefined ? undefined : pools[pool], parts),
    calls,
    ratePerSecond: rounded(command.ratePerSecond),
    errorRate: rounded(shares.errorRate),
    rescueRate: rounded(shares.rescueRate),
    userErrorRate: rounded(shares.userErrorRate),
    outcomes: Object.fromEntries(Object.entries(command.outcomes).filter(([, count]) => count > 0)),
    p50Ms: histogram.count > 0 ? rounded(latency.p50Ms) : undefined,
    p99Ms: histogram.count > 0 ? rounded(latency.p99Ms) : undefined,
    trouble: troubleRow(command, parts),
    spark,
  };
}

function poolRow(pool: PoolSnapshot, processes: readonly Snapshot[]): PoolRow {
  const { name, limit, adaptive, shared, running, queued, abandoned } = pool;
  const rejected = pool.outcomes.poolRejected;
  return { name, limit, adaptive, shared, running, queued, abandoned, rejected, hold: poolHold(pool, processes) };
}

/** Each process has alerts of its own, so the fleet's sums do not say whether one still holds. */
function alertRow(
  { alert, when, above, command, group, value, since }: Alert,
  processes: readonly Snapshot[],
): AlertRow {
  const rule = { when, above, command, group, minimumCalls: 1 };
  const recovering = processes.every((snapshot) => breachesOf(rule, snapshot).length === 0);
  const about = command === undefined ? { group: group as string } : { command };
  return { alert, when, above, ...about, value: rounded(value), since, recovering };
}

export function overviewOf(feed: Feed, process: string | undefined, controls: boolean): Overview {
  const { latest, problem, source } = feed;
  const part = partOf(latest, process);
  const { commands, pools, alerts, unmatched, processes = {} } = part;
  const { time, overrides } = latest ?? (EMPTY as Reading);
  const sparkOf = feed.history(process).sparks();
  const members = Object.values(processes);
  return {
    time,
    commands: Object.values(commands).map((command) => commandRow(command, pools, members, sparkOf(command.name))),
    pools: Object.values(pools).map((pool) => poolRow(pool, members)),
    alerts: alerts.map((alert) => alertRow(alert, part.processes ? members : [part])),
    overrides: latest?.view ? listedOverrides(overrides, process) : overrides,
    unmatched,
    timeline: part.timeline,
    controls,
    ownSource: source.name,
    revision: latest?.revision ?? 0,
    firstRevision: source.firstRevision ?? latest?.roll?.firstRevision ?? 0,
    fleet: latest?.view,
    problem,
  };
}

/** The source may go away between two readings. */
async function detailsOf(feed: Feed, name: string, process: string | undefined): Promise<CommandView['details']> {
  try {
    return await feed.source.details(name, process);
  } catch (error) {
    throw new HttpError(503, (error as Error).message);
  }
}

export async function commandViewOf(
  feed: Feed,
  key: string,
  processKey: string | undefined,
): Promise<CommandView | undefined> {
  const find = () => {
    const process = processKey === undefined ? undefined : nameOf(processKey, feed.latest?.processes);
    const reading = partOf(feed.latest, process);
    return { process, reading, command: reading.commands[nameOf(key, reading.commands)] };
  };
  if (!find().command) await feed.refresh();
  const { process, reading, command } = find();
  if (!command) return undefined;
  const { name } = command;
  const { histogram: _, totals: __, ...figures } = command;
  const history = feed.history(process);
  const pool = reading.pools[command.pool ?? ''];
  const sharedBy = Object.values(reading.processes ?? {}).filter(({ pools }) => pool && pools[pool.name]).length;
  return {
    figures,
    windowMs: command.windowMs,
    times: [...history.times],
    series: history.series(name),
    details: await detailsOf(feed, name, process),
    // Asking for the details has made every process publish them, and no one process speaks for the fleet.
    ...(reading.roll && commandFleetOf(reading as FleetSnapshot, name)),
    suggestion: suggest(command, pool, pool?.shared ? 1 : Math.max(1, sharedBy)),
  };
}
