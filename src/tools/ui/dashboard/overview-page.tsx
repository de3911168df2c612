import type { JSX } from 'preact';
import { useEffect, useRef } from 'preact/hooks';
import { CommandsTable } from './commands-table.js';
import { Controls } from './controls.js';
import { HeldBack, holdersOf } from './holds.js';
import { Notices } from './notices.js';
import { arrange, ORDERS, type Order } from './order.js';
import { Empty, Panel } from './parts.js';
import { Pools } from './pools-table.js';
import { Processes } from './processes.js';
import { useSession } from './session.js';
import { Totals } from './summary.js';

export interface Filter {
  readonly search: string;
  readonly order: Order;
}

interface FilterProps {
  readonly filter: Filter;
  setFilter(filter: Filter): void;
}

function Finder({ filter, setFilter }: FilterProps): JSX.Element {
  const input = useRef<HTMLInputElement>(null);
  useEffect(() => {
    const focus = (event: KeyboardEvent): void => {
      if (event.key !== '/' || event.ctrlKey || event.metaKey || event.target instanceof HTMLInputElement) return;
      event.preventDefault();
      input.current?.focus();
    };
    addEventListener('keydown', focus);
    return () => removeEventListener('keydown', focus);
  }, []);
  return (
    <div class="row push finder">
      <input
        ref={input}
        type="search"
        aria-label="Search"
        placeholder="Search (/)"
        value={filter.search}
        onInput={({ currentTarget }) => setFilter({ ...filter, search: currentTarget.value })}
      />
      <select
        aria-label="Sort by"
        value={filter.order}
        onChange={({ currentTarget }) => setFilter({ ...filter, order: currentTarget.value as Order })}
      >
        {Object.entries(ORDERS).map(([order, [label]]) => (
          <option key={order} value={order}>
            {label}
          </option>
        ))}
      </select>
    </div>
  );
}

export function OverviewPage({ filter, setFilter }: FilterProps): JSX.Element {
  const { overview, process } = useSession();
  const { commands, pools, fleet } = overview;
  if (commands.length === 0) {
    return (
      <>
        <div class="card">
          {!fleet && (
            <Empty title="No commands yet">
              Each command appears here once it is defined, and each plain policy once it is given to registry.watch.
            </Empty>
          )}
          {fleet && process === undefined && (
            <Empty title="No commands in this fleet">
              Processes appear here once they call fleet.join(registry) with the same Redis and prefix.
            </Empty>
          )}
          {fleet && process !== undefined && (
            <Empty title="Nothing from this process">It has left the fleet, or has no commands.</Empty>
          )}
        </div>
        {overview.overrides.length + overview.unmatched.length + (fleet?.notices.length ?? 0) > 0 && <Notices />}
      </>
    );
  }
  const groups = arrange(commands, filter.order, filter.search);
  const used = new Set(groups.flatMap(({ rows }) => rows.map(({ pool }) => pool)));
  const shownPools = pools.filter(({ name }) => used.has(name));
  return (
    <>
      <h1 class="unseen">Overview</h1>
      <Totals rows={commands} pools={pools} />
      <HeldBack holders={holdersOf(commands, pools)} />
      <Panel title="Commands" aside={<Finder filter={filter} setFilter={setFilter} />}>
        {groups.length > 0 ? <CommandsTable groups={groups} /> : <Empty title="No command matches the search" />}
      </Panel>
      {fleet && process === undefined && <Processes fleet={fleet} />}
      <div class="columns">
        {shownPools.length > 0 && <Pools pools={shownPools} />}
        <Controls target={{}} title="Controls for every command" />
      </div>
    </>
  );
}
