import type { Alert } from '../../commands/alerts/alert.js';
import { breachesOf } from '../../commands/alerts/conditions.js';
import type { CommandSnapshot, PoolSnapshot, Snapshot } from '../../commands/stats/snapshot.js';
import type { Feed } from './feed.js';
import { fleetViewOf } from './fleet-view.js';
import { rounded } from './history.js';
import { commandHolds, poolHold } from './holds.js';
import {
  type AlertRow,
  type CommandRow,
  type CommandView,
  type Overview,
  type PoolRow,
  SPARK_POINTS,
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

function commandRow(command: CommandSnapshot, pools: Snapshot['pools'], processes: readonly Snapshot[]): CommandRow {
  const { name, group, pool, state, calls, latency, histogram } = command;
  const states = processes.flatMap(({ commands }) => commands[name]?.state ?? []);
  const alike = states.filter((other) => other === state).length;
  return {
    name,
    group,
    pool,
    inner: command.inner,
    state,
    stateIn: alike < states.length ? [alike, states.length] : undefined,
    ...commandHolds(command, pool === undefined ? undefined : pools[pool], processes),
    calls,
    ratePerSecond: rounded(command.ratePerSecond),
    errorRate: rounded(command.errorRate),
    fallbackRate: rounded(command.fallbackRate),
    outcomes: Object.fromEntries(Object.entries(command.outcomes).filter(([, count]) => count > 0)),
    p50Ms: histogram.count > 0 ? rounded(latency.p50Ms) : undefined,
    p99Ms: histogram.count > 0 ? rounded(latency.p99Ms) : undefined,
  };
}

function poolRow(pool: PoolSnapshot, processes: readonly Snapshot[]): PoolRow {
  const { name, limit, adaptive, shared, running, queued, abandoned } = pool;
  const rejected = pool.outcomes.poolRejected;
  return { name, limit, adaptive, shared, running, queued, abandoned, rejected, hold: poolHold(pool, processes) };
}

/** Each process has alerts of its own, so the fleet's sums do not say whether one still holds. */
function alertRow(alert: Alert, processes: readonly Snapshot[]): AlertRow {
  const { when, above, command, group } = alert;
  const rule = { when, above, command, group, minimumCalls: 1 };
  return { ...alert, recovering: processes.every((snapshot) => breachesOf(rule, snapshot).length === 0) };
}

export function overviewOf(feed: Feed, process: string | undefined, controls: boolean, first: boolean): Overview {
  const { latest, problem, source } = feed;
  const part = partOf(latest, process);
  const { commands, pools, alerts, unmatched, processes = {} } = part;
  const { time, overrides } = latest ?? (EMPTY as Reading);
  const history = feed.history(process);
  const recent = (name: string, measure: 'rate' | 'errorRate') => history.values(name, measure, SPARK_POINTS);
  const spark = (name: string) => [name, { rate: recent(name, 'rate'), errorRate: recent(name, 'errorRate') }] as const;
  const members = Object.values(processes);
  return {
    time,
    commands: Object.values(commands).map((command) => commandRow(command, pools, members)),
    pools: Object.values(pools).map((pool) => poolRow(pool, members)),
    alerts: alerts.map((alert) => alertRow(alert, part.processes ? members : [part])),
    overrides,
    unmatched,
    controls,
    ownSource: source.name,
    fleet: fleetViewOf(latest),
    problem,
    ...(first && { sparks: Object.keys(commands).map(spark) }),
  };
}

export async function commandViewOf(
  feed: Feed,
  name: string,
  process: string | undefined,
): Promise<CommandView | undefined> {
  if (!partOf(feed.latest, process).commands[name]) await feed.refresh();
  const reading = partOf(feed.latest, process);
  const command = reading.commands[name];
  if (!command) return undefined;
  const { histogram: _, totals: __, ...figures } = command;
  const history = feed.history(process);
  const pool = reading.pools[command.pool ?? ''];
  const sharedBy = Object.values(reading.processes ?? {}).filter(({ pools }) => pool && pools[pool.name]).length;
  return {
    figures,
    windowMs: command.windowMs,
    times: [...history.times],
    series: history.series(name),
    details: await feed.source.details(name, process),
    suggestion: suggest(command, pool, pool?.shared ? 1 : Math.max(1, sharedBy)),
  };
}
