// What is wrong, worked out from an overview: the words of the status card, without its markup.

import { sum } from '../../../commands/stats/activity.js';
import { groupBy, isOpen } from '../../../commands/stats/snapshot.js';
import type { AlertRow, CommandRow, Hold, PoolRow } from '../../dashboard/protocol.js';
import { nameText, plural } from '../format.js';
import { isHeld, NOTABLE, ranked } from './order.js';

export interface Reason {
  readonly hold: Hold;
  /** The pool that gives it, if one does for all. */
  readonly pool?: string | undefined;
}

/** One thing that is wrong. Commands that fail in the same way share it, so that a wide outage hides no other. */
export interface Problem {
  /** The worst first. For an alert on a group, its commands. */
  readonly rows: readonly CommandRow[];
  /** Set for an alert on a group. */
  readonly group?: string | undefined;
  readonly reasons: readonly Reason[];
  /** For each rule, its alerts. */
  readonly alerts: readonly (readonly AlertRow[])[];
}

/** An endpoint's errors go to the command around it, which may still find an answer. */
const hurtsUsers = ({ inner, userErrorRate }: CommandRow): boolean => !inner && userErrorRate >= NOTABLE;
const isIll = (row: CommandRow): boolean => row.errorRate >= NOTABLE || isOpen(row.state) || isHeld(row);

/** A reason without its numbers, which change from second to second. */
const kindOf = (hold: Hold | undefined): string | undefined => hold?.why.replace(/[\d.]+( m?s\b)?/g, '');

/** A share of the calls of several commands. */
export function shareOf(rows: readonly CommandRow[], name: 'errorRate' | 'rescueRate' | 'userErrorRate'): number {
  const outer = rows.filter(({ inner }) => !inner);
  const counted = outer.length > 0 ? outer : rows;
  const rate = sum(counted, ({ ratePerSecond }) => ratePerSecond);
  return rate && sum(counted, (row) => row.ratePerSecond * row[name]) / rate;
}

export function sinceOf(rows: readonly CommandRow[], name: 'since' | 'usersSince'): number | undefined {
  const first = rows.reduce((time, { trouble }) => Math.min(time, trouble?.[name] ?? Infinity), Infinity);
  return first < Infinity ? first : undefined;
}

/** Those with an alert come first, then those that reach users, and otherwise the worst. */
export function problemsOf(
  all: readonly CommandRow[],
  pools: readonly PoolRow[],
  alerts: readonly AlertRow[],
): Problem[] {
  const alertsOf = groupBy(alerts, ({ command }) => command);
  const poolHolds = new Map(pools.filter(({ hold }) => hold).map(({ name, hold }) => [name, hold]));
  const poolHoldOf = ({ heldByPool, pool = '' }: CommandRow) => heldByPool && poolHolds.get(pool);
  const byRule = (some: readonly AlertRow[]) => [...groupBy(some, ({ alert }) => alert).values()];
  function likeness(row: CommandRow): string {
    const error = row.errorRate >= NOTABLE && row.trouble?.kind;
    let text = `${row.state} ${row.inner} ${hurtsUsers(row)} ${error} ${kindOf(poolHoldOf(row))}`;
    for (const hold of row.holds ?? []) text += `,${kindOf(hold)}`;
    for (const { alert, recovering } of alertsOf.get(row.name) ?? []) text += `;${alert} ${recovering}`;
    return text;
  }

  const listed = ranked(all, 'worst').filter((row) => isIll(row) || alertsOf.has(row.name));
  const ofCommands = Array.from(groupBy(listed, likeness).values(), (rows): Problem => {
    const first = rows[0] as CommandRow;
    const hold = poolHoldOf(first);
    const pool = rows.every((row) => row.pool === first.pool) ? first.pool : undefined;
    const own: AlertRow[] = [];
    for (const { name } of rows) own.push(...(alertsOf.get(name) ?? []));
    const reasons = [...(first.holds ?? []).map((each) => ({ hold: each })), ...(hold ? [{ hold, pool }] : [])];
    return { rows, reasons, alerts: byRule(own) };
  });
  const groupAlerts = groupBy(alerts, ({ group }) => group);
  const members = groupBy(groupAlerts.size > 0 ? all : [], ({ group }) => group);
  const ofGroups = Array.from(groupAlerts, ([group, own]): Problem => {
    const rows = ranked(members.get(group) ?? [], 'worst');
    return { rows, group, reasons: [], alerts: byRule(own) };
  });
  const urgency = (problem: Problem): number =>
    2 * Math.sign(problem.alerts.length) + Number(problem.rows.some(hurtsUsers));
  return [...ofCommands, ...ofGroups].sort((a, b) => urgency(b) - urgency(a));
}

export interface Verdict {
  readonly tone: 'good' | 'warn' | 'bad' | 'muted';
  readonly title: string;
  readonly detail?: string;
  readonly since?: number | undefined;
}

const subject = (rows: readonly CommandRow[]): string =>
  rows.length === 1 ? nameText(rows[0]?.name ?? '') : plural(rows.length, 'command');

/** The one line that says how things stand. What users get comes first. `notices` counts other news of trouble. */
export function verdictOf(rows: readonly CommandRow[], alerts: number, notices: number): Verdict {
  const hurting = rows.filter(hurtsUsers);
  if (hurting.length > 0)
    return { tone: 'bad', title: `Users get errors from ${subject(hurting)}`, since: sinceOf(hurting, 'usersSince') };

  const traces = rows.some(({ inner, userErrorRate }) => !inner && userErrorRate > 0);
  const detail = traces ? 'Users get errors on less than 1% of calls' : 'Users get no errors';
  const warning = (title: string, some: readonly CommandRow[] = []): Verdict => ({
    tone: 'warn',
    title,
    detail,
    since: sinceOf(some, 'since'),
  });
  const failing = rows.filter(({ errorRate }) => errorRate >= NOTABLE);
  const rescued = failing.filter(({ rescueRate, inner }) => rescueRate > 0 && !inner);
  const open = rows.filter(({ state }) => isOpen(state));
  const held = rows.filter(isHeld);
  if (rescued.length > 0) return warning(`Fallbacks answer for ${subject(rescued)}`, rescued);
  if (open.length > 0) return warning(plural(open.length, 'circuit is open', 'circuits are open'), open);
  if (failing.length > 0) return warning(`Calls of ${subject(failing)} fail`, failing);
  if (held.length > 0) return warning(`Calls of ${subject(held)} are held back`);
  if (alerts > 0) return warning(plural(alerts, 'alert is firing', 'alerts are firing'));
  if (notices > 0) return warning('Something needs a look');
  if (rows.every(({ calls }) => calls === 0)) return { tone: 'muted', title: 'No recent calls' };
  return { tone: 'good', title: 'All is well', detail };
}
