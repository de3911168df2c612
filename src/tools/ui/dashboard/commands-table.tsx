import { Component, type JSX } from 'preact';
import type { CommandRow } from '../../dashboard/protocol.js';
import { count, duration, percent, plural } from '../format.js';
import { TableHead } from '../table-head.js';
import { type Group, isHeld } from './order.js';
import { errorTone, Outcomes, Sparkline, State } from './parts.js';
import { href } from './route.js';
import { covers, useSession } from './session.js';

interface RowProps {
  readonly row: CommandRow;
  readonly marks: string;
  readonly early: boolean;
}

/** The rows that are always whole, so that the first screen is never drawn without figures. */
const FIRST_ROWS = 20;

/** With hundreds of commands, only the rows near the screen have figures. The rest keep their link and place. */
class Row extends Component<RowProps, { readonly near: boolean; readonly height: number }> {
  static readonly #rows = new WeakMap<Element, Row>();
  static readonly #observer = new IntersectionObserver(
    (entries) => {
      for (const { target, isIntersecting, boundingClientRect } of entries)
        Row.#rows.get(target)?.setState({ near: isIntersecting, height: boundingClientRect.height });
    },
    { rootMargin: '600px' },
  );
  #element: Element | undefined;
  #whole = false;

  override shouldComponentUpdate({ marks, early }: RowProps, { near }: Row['state']): boolean {
    return near || early || this.#whole || marks !== this.props.marks;
  }

  readonly #watch = (element: Element | null): void => {
    if (this.#element) Row.#observer.unobserve(this.#element);
    this.#element = element ?? undefined;
    if (!element) return;
    Row.#rows.set(element, this);
    Row.#observer.observe(element);
  };

  override render({ row, marks, early }: RowProps, { near, height }: Row['state']): JSX.Element {
    this.#whole = near || early;
    return (
      <tr ref={this.#watch} style={{ height: this.#whole || !height ? undefined : `${height}px` }}>
        <th scope="row" class="name">
          <a href={href({ command: row.name })} title={row.name}>
            {row.name}
          </a>
          {marks.includes('alert') && <span class="mark bad">alert</span>}
          {marks.includes('held') && <span class="mark warn">held back</span>}
          {marks.includes('override') && <span class="mark manual">override</span>}
        </th>
        {this.#whole && <Figures row={row} />}
      </tr>
    );
  }
}

function Figures({ row }: Pick<RowProps, 'row'>): JSX.Element {
  return (
    <>
      <td class="status">
        <State {...row} />
      </td>
      <td class="number" data-label="calls/s">
        {count(row.ratePerSecond)}
      </td>
      <td class={`number ${errorTone(row.errorRate) || ''}`} data-label="errors">
        {percent(row.errorRate)}
      </td>
      <td class="number" data-label="p50">
        {duration(row.p50Ms)}
      </td>
      <td class="number" data-label="p99">
        {duration(row.p99Ms)}
      </td>
      <td class="wide">
        <Outcomes {...row} />
      </td>
      <td class="trend">
        <Sparkline spark={row.spark} />
      </td>
    </>
  );
}

export function CommandsTable({ groups }: { readonly groups: readonly Group[] }): JSX.Element {
  const { overview } = useSession();
  const { alerts, overrides } = overview;
  const early = new Set(groups.flatMap(({ rows }) => rows).slice(0, FIRST_ROWS));
  const alerted = new Set(alerts.map(({ command }) => command));
  const alertedGroups = new Set(alerts.map(({ group }) => group));
  const marksOf = (row: CommandRow): string => {
    const overridden = overrides.some(({ target }) => target.pool === undefined && covers(target, row));
    const alert = alerted.has(row.name) || alertedGroups.has(row.group);
    return `${alert ? 'alert' : ''} ${isHeld(row) ? 'held' : ''} ${overridden ? 'override' : ''}`;
  };
  return (
    <table class="commands">
      <TableHead
        words={['Command', 'Circuit']}
        figures={['Calls/s', 'Errors', 'p50', 'p99']}
        others={['Outcomes', 'Last minute']}
      />
      {groups.map(({ name, rows }) => (
        <tbody key={name ?? ''} style={{ '--rows': rows.length }}>
          {(name !== undefined || groups.length > 1) && (
            <tr class="group">
              <th scope="rowgroup" colSpan={8}>
                {name === undefined ? <b>Ungrouped</b> : <a href={href({ group: name })}>{name}</a>}
                <span class="muted">{plural(rows.length, 'command')}</span>
              </th>
            </tr>
          )}
          {rows.map((row) => (
            <Row key={row.name} row={row} marks={marksOf(row)} early={early.has(row)} />
          ))}
        </tbody>
      ))}
    </table>
  );
}
