import type { JSX } from 'preact';
import type { ProcessRow } from '../../dashboard/fleet-view.js';
import { count, percent } from '../format.js';
import { TableHead } from '../table-head.js';
import { byText } from './order.js';
import { errorTone, Panel } from './parts.js';
import { href } from './route.js';

export function Processes({ processes }: { readonly processes: readonly ProcessRow[] }): JSX.Element {
  const sorted = processes.toSorted(
    (a, b) => b.open - a.open || Math.round(10 * b.errorRate) - Math.round(10 * a.errorRate) || byText(a.id, b.id),
  );
  return (
    <Panel
      title="Processes"
      aside={processes.length > 50 && <span class="muted">the worst 50 of {processes.length}</span>}
    >
      <table>
        <TableHead words={['Process']} figures={['Calls/s', 'Errors', 'Open circuits']} />
        <tbody>
          {sorted.slice(0, 50).map(({ id, ratePerSecond, errorRate, open }) => (
            <tr key={id}>
              <th scope="row" class="name">
                <a href={href({ process: id })}>{id}</a>
              </th>
              <td class="number">{count(ratePerSecond)}</td>
              <td class={`number ${errorTone(errorRate) || ''}`}>{percent(errorRate)}</td>
              <td class={`number ${open > 0 ? 'bad' : 'muted'}`}>{open}</td>
            </tr>
          ))}
        </tbody>
      </table>
    </Panel>
  );
}
