import type { JSX } from 'preact';
import { useMemo } from 'preact/hooks';
import { sum } from '../../../commands/stats/activity.js';
import { isOpen } from '../../../commands/stats/snapshot.js';
import type { CommandRow, PoolRow } from '../../dashboard/protocol.js';
import { count, percent } from '../format.js';
import { Overrides, Status } from './notices.js';
import { NOTABLE } from './order.js';
import { errorTone } from './parts.js';
import { shareOf } from './problems.js';
import { useSession } from './session.js';
import { Timeline } from './timeline.js';

type Tile = readonly [label: string, value: string, tone?: string | false];

interface SummaryProps {
  /** The commands that the page is about. */
  readonly rows: readonly CommandRow[];
  /** They follow those that every page has. */
  readonly tiles: readonly Tile[];
  readonly timeline?: Parameters<typeof Timeline>[0]['entries'];
}

function trafficTiles(rows: readonly CommandRow[]): Tile[] {
  const outer = rows.filter(({ inner }) => !inner);
  const errors = shareOf(rows, 'errorRate');
  const rescued = shareOf(outer, 'rescueRate');
  const hurt = shareOf(outer, 'userErrorRate');
  const ofUsers = (share: number): string => (outer.length > 0 ? percent(share) : '–');
  return [
    ['Calls/s', count(sum(outer.length > 0 ? outer : rows, ({ ratePerSecond }) => ratePerSecond))],
    ['Errors', percent(errors), errorTone(errors)],
    ['Fallback answers', ofUsers(rescued), rescued >= NOTABLE && 'warn'],
    ['Users get errors', ofUsers(hurt), hurt >= NOTABLE && 'bad'],
  ];
}

/** The top of every page: what is wrong, the overrides, and the main numbers. */
export function Summary({ rows, tiles, timeline }: SummaryProps): JSX.Element {
  // A command's page is drawn again when its details come, which change nothing here.
  const status = useMemo(() => <Status rows={rows} />, [useSession().overview]);
  return (
    <div class={timeline ? 'summary tall' : 'summary'}>
      {status}
      <div class="side">
        <Overrides rows={rows} />
        {timeline && <Timeline entries={timeline} />}
      </div>
      <dl class="tiles card">
        {[...trafficTiles(rows), ...tiles].map(([label, value, tone]) => (
          <div key={label}>
            <dt>{label}</dt>
            <dd class={tone || undefined}>{value}</dd>
          </div>
        ))}
      </dl>
    </div>
  );
}

/** The tiles for several commands. */
export function totalsOf(rows: readonly CommandRow[], pools: readonly PoolRow[]): Tile[] {
  const open = rows.filter(({ state }) => isOpen(state)).length;
  const inPools = (label: string, name: 'running' | 'queued' | 'abandoned' | 'rejected'): Tile => {
    const amount = sum(pools, (pool) => pool[name]);
    return [label, count(amount), amount > 0 && name !== 'running' && 'warn'];
  };
  return [
    ['Open circuits', `${count(open)} of ${count(rows.length)}`, open > 0 && 'bad'],
    inPools('Running', 'running'),
    inPools('Queued', 'queued'),
    inPools('Abandoned', 'abandoned'),
    inPools('Refused by pools', 'rejected'),
  ];
}
