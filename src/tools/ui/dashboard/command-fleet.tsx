import type { JSX } from 'preact';
import { listed } from '../../dashboard/fleet/words.js';
import type { CommandFleet, CommandProcess, Names } from '../../dashboard/fleet-view.js';
import { count, duration, nameText, plural, settingText } from '../format.js';
import { Moment } from './moment.js';
import { Panel, State } from './parts.js';
import { ProcessList, Traffic } from './processes.js';
import { href } from './route.js';

const processesText = ({ first, count }: Names): string => listed({ first: first.map(nameText), count });
const valueText = (value: unknown): JSX.Element =>
  value === undefined ? <i>unset</i> : <code>{settingText(value)}</code>;

/** Whose settings a fleet's page shows. */
export function settingsNote({ usual, count: total }: CommandFleet): string {
  if (usual.count === 1) return `as in ${processesText(usual)}`;
  return usual.count < total ? `as in ${count(usual.count)} of ${count(total)} processes` : 'the same in every process';
}

function Condition({ state, ailment, since, heldBack, differs }: CommandProcess): JSX.Element {
  // The state says as much.
  const what = state === 'open' || state === 'half-open' ? undefined : ailment?.what;
  return (
    <td class="condition">
      <p>
        <State state={state} /> {what && <b class="bad">{what}</b>} {ailment?.error && <code>{ailment.error}</code>}
        {since !== undefined && (
          <span class="muted">
            {' '}
            since <Moment time={since} />
          </span>
        )}{' '}
        {differs && <b class="warn">Settings differ</b>}
      </p>
      {heldBack && <p class="muted">Calls are held back: {heldBack}</p>}
    </td>
  );
}

/** Whose settings differ, and in what. */
export function Variants({
  fleet: { variants, moreVariants, usual },
}: {
  readonly fleet: CommandFleet;
}): JSX.Element | null {
  if (variants.length === 0) return null;
  const others = usual.count === 1 ? processesText(usual) : `${count(usual.count)} others`;
  return (
    <Panel title="Settings that differ">
      <ul class="variants">
        {variants.map(({ processes, differences, moreDifferences }) => (
          <li key={processes.first[0]}>
            <b>{processesText(processes)}</b>
            {differences.map(({ path, value, from, usual }) => (
              <p key={path}>
                <code>{path}</code> is <b class="warn">{valueText(value)}</b>
                {from && <span class="muted"> from {from}</span>}, and {valueText(usual)} in {others}
              </p>
            ))}
            {moreDifferences > 0 && <p class="muted">and {plural(moreDifferences, 'more setting')}</p>}
          </li>
        ))}
        {moreVariants > 0 && <li class="muted">and {plural(moreVariants, 'more set')} of settings</li>}
      </ul>
    </Panel>
  );
}

/** One command in each process of a fleet. */
export function CommandProcesses({
  name,
  fleet,
}: {
  readonly name: string;
  readonly fleet: CommandFleet;
}): JSX.Element {
  const cells = (row: CommandProcess): JSX.Element => (
    <>
      <th scope="row" class="name">
        <a href={href({ command: name, process: row.id })}>{nameText(row.id)}</a>
      </th>
      <Traffic {...row} />
      <td class="number">{duration(row.p99Ms)}</td>
      <Condition {...row} />
    </>
  );
  const figures = ['Calls/s', 'Errors', 'p99'];
  return <ProcessList rows={fleet.processes} total={fleet.count} ill={fleet.ill} figures={figures} cells={cells} />;
}
