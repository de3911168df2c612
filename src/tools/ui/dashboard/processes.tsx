import type { ComponentChildren, JSX } from 'preact';
import { useState } from 'preact/hooks';
import { listed } from '../../dashboard/fleet/words.js';
import type { FleetView, ProcessRow } from '../../dashboard/fleet-view.js';
import { count, nameText, percent, plural } from '../format.js';
import { errorTone, Panel } from './parts.js';
import { href } from './route.js';

const SHOWN = 8;

interface ListProps<Row> {
  /** The worst first. */
  readonly rows: readonly Row[];
  /** How many processes there are, and how many of them are ill. */
  readonly total: number;
  readonly ill: number;
  readonly figures: readonly string[];
  cells(row: Row): ComponentChildren;
}

/** The worst few processes, and more on request. */
export function ProcessList<Row extends { readonly id: string }>(props: ListProps<Row>): JSX.Element {
  const { rows, total, ill, figures, cells } = props;
  const [whole, setWhole] = useState(false);
  const all = plural(total, 'process', 'processes');
  const tally =
    ill > 0 ? <b class="bad">{`${count(ill)} of ${all} ill`}</b> : <span class="muted">{all}, none ill</span>;
  return (
    <Panel title="Processes" aside={tally}>
      <table class="processes" style={{ '--figures': figures.length }}>
        <thead>
          <tr>
            <th>Process</th>
            {figures.map((title) => (
              <th key={title} class="number">
                {title}
              </th>
            ))}
            <th class="condition">Condition</th>
          </tr>
        </thead>
        <tbody>
          {rows.slice(0, whole ? Infinity : SHOWN).map((row) => (
            <tr key={row.id}>{cells(row)}</tr>
          ))}
        </tbody>
      </table>
      {rows.length > SHOWN && (
        <button type="button" class="quiet earlier" onClick={() => setWhole(!whole)}>
          {whole ? `Show the worst ${SHOWN}` : `Show ${rows.length < total ? 'the worst' : 'all'} ${rows.length}`}
        </button>
      )}
    </Panel>
  );
}

export function Traffic({ ratePerSecond, errorRate }: Pick<ProcessRow, 'ratePerSecond' | 'errorRate'>): JSX.Element {
  return (
    <>
      <td class="number">{count(ratePerSecond)}</td>
      <td class={`number ${errorTone(errorRate) || ''}`}>{percent(errorRate)}</td>
    </>
  );
}

function Condition({ id, ailment, ill, differing, refuses, old }: ProcessRow): JSX.Element {
  return (
    <td class="condition">
      {ailment && (
        <p>
          <a href={href({ command: ailment.command, process: id })}>{nameText(ailment.command)}</a>:{' '}
          <b class="bad">{ailment.what}</b> {ailment.error && <code>{ailment.error}</code>}
          {ill > 1 && <span class="muted"> and {plural(ill - 1, 'more ill command')}</span>}
        </p>
      )}
      {differing && (
        <p>
          <b class="warn">Settings differ</b> for{' '}
          <a href={href({ command: differing.first[0] })}>{listed(differing)}</a>
        </p>
      )}
      {refuses && <p class="warn">Some stored settings are not in force</p>}
      {!ailment && !differing && !refuses && <p class="muted">Well</p>}
      {old && <p class="muted">Runs seawall 0.1</p>}
    </td>
  );
}

export function Processes({ fleet }: { readonly fleet: FleetView }): JSX.Element {
  const cells = (row: ProcessRow): JSX.Element => (
    <>
      <th scope="row" class="name">
        <a href={href({ process: row.id })}>{nameText(row.id)}</a>
      </th>
      <Traffic {...row} />
      <Condition {...row} />
    </>
  );
  const { processes, ids, ill } = fleet;
  return <ProcessList rows={processes} total={ids.length} ill={ill} figures={['Calls/s', 'Errors']} cells={cells} />;
}
