import type { JSX } from 'preact';
import { useState } from 'preact/hooks';
import type { Target } from '../../../settings/overrides.js';
import { covers } from '../../../settings/targets.js';
import { nameText } from '../format.js';
import { CommandPage } from './command-page.js';
import { Commands, type Filter } from './commands-table.js';
import { Controls } from './controls.js';
import { Empty } from './parts.js';
import { Pools } from './pools-table.js';
import { useSession } from './session.js';
import { useSteady } from './steady.js';
import { Summary, totalsOf } from './summary.js';
import { targetName } from './target-name.js';

/** One command, group or pool. */
export function TargetPage({ target }: { readonly target: Target }): JSX.Element {
  const { overview, process } = useSession();
  const rows = overview.commands.filter((row) => covers(target, row));
  const [first] = rows;
  const [filter, setFilter] = useState<Filter>({ search: '', order: 'worst' });
  useSteady(overview);
  if (!first) {
    return (
      <div class="card">
        <Empty title={`There is no ${target.command === undefined ? '' : 'command '}${targetName(target)}`}>
          It has been removed, or is not defined yet.
        </Empty>
      </div>
    );
  }
  if (target.command !== undefined) return <CommandPage key={JSON.stringify([first.name, process])} row={first} />;
  const used = new Set(rows.map(({ pool }) => pool));
  const pools = overview.pools.filter(({ name }) => used.has(name));
  return (
    <>
      <h1>{target.pool === undefined ? `Group ${nameText(first.group)}` : `Pool ${nameText(target.pool)}`}</h1>
      <Summary rows={rows} tiles={totalsOf(rows, pools)} />
      <div class="columns">
        <Controls target={target} />
        {pools.length > 0 && <Pools pools={pools} />}
      </div>
      <Commands rows={rows} filter={filter} setFilter={setFilter} />
    </>
  );
}
