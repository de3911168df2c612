import type { JSX } from 'preact';
import { Commands, type FilterProps } from './commands-table.js';
import { Controls } from './controls.js';
import { Empty } from './parts.js';
import { Pools } from './pools-table.js';
import { Processes } from './processes.js';
import { useSession } from './session.js';
import { useSteady } from './steady.js';
import { Summary, totalsOf } from './summary.js';

export type { Filter } from './commands-table.js';

export function OverviewPage({ filter, setFilter }: FilterProps): JSX.Element {
  const { overview, process } = useSession();
  const { commands, pools, fleet } = overview;
  useSteady(overview);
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
        {[overview.overrides, overview.unmatched, overview.timeline, fleet?.notices].some((news) => news?.length) && (
          <Summary rows={[]} tiles={[]} timeline={overview.timeline ?? []} />
        )}
      </>
    );
  }
  return (
    <>
      <h1 class="unseen">Overview</h1>
      <Summary rows={commands} tiles={totalsOf(commands, pools)} timeline={overview.timeline ?? []} />
      <Commands rows={commands} filter={filter} setFilter={setFilter} />
      {fleet && process === undefined && <Processes fleet={fleet} />}
      <div class="columns">
        {pools.length > 0 && <Pools pools={pools} />}
        <Controls target={{}} title="Controls for every command" />
      </div>
    </>
  );
}
