import { Component, type JSX } from 'preact';
import type { CommandRow } from '../../dashboard/protocol.js';
import { count, duration, percent, plural } from '../format.js';
import type { Spark } from './live.js';
import type { Group } from './order.js';
import { errorTone, Outcomes, Sparkline, State } from './parts.js';
import { href } from './route.js';
import { covers, useSession } from './session.js';

interface RowProps {
  readonly row: CommandRow;
  readonly spark: Spark | undefined;
  readonly marks: string;
}

/** With hundreds of commands, only the rows near the screen follow every update. */
class Row extends Component<RowProps, { readonly far: boolean }> {
  static readonly #rows = new WeakMap<Element, Row>();
  static readonly #observer = new IntersectionObserver(
    (entries) => {
      for (const { target, isIntersecting } of entries) Row.#rows.get(target)?.setState({ far: !isIntersecting });
    },
    { rootMargin: '600px' },
  );
  #element: Element | undefined;

  override shouldComponentUpdate({ row, marks }: RowProps, { far }: Row['state']): boolean {
    return !far || row.state !== this.props.row.state || marks !== this.props.marks;
  }

  readonly #watch = (element: Element | null): void => {
    if (this.#element) Row.#observer.unobserve(this.#element);
    this.#element = element ?? undefined;
    if (!element) return;
    Row.#rows.set(element, this);
    Row.#observer.observe(element);
  };

  override render({ row, spark, marks }: RowProps): JSX.Element {
    return (
      <tr ref={this.#watch}>
        <th scope="row" class="name">
          <a href={href({ command: row.name })} title={row.name}>
            {row.name}
          </a>
          {marks.includes('alert') && <span class="mark bad">alert</span>}
          {marks.includes('override') && <span class="mark manual">override</span>}
        </th>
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
          <Sparkline spark={spark} />
        </td>
      </tr>
    );
  }
}

export function CommandsTable({
  groups,
  sparks,
}: {
  readonly groups: readonly Group[];
  readonly sparks: ReadonlyMap<string, Spark>;
}): JSX.Element {
  const { alerts, overrides } = useSession().overview;
  const alerted = new Set(alerts.map(({ command }) => command));
  const alertedGroups = new Set(alerts.map(({ group }) => group));
  const marksOf = (row: CommandRow): string => {
    const overridden = overrides.some(({ target }) => target.pool === undefined && covers(target, row));
    return `${alerted.has(row.name) || alertedGroups.has(row.group) ? 'alert' : ''} ${overridden ? 'override' : ''}`;
  };
  return (
    <table class="commands">
      <thead>
        <tr>
          <th>Command</th>
          <th>Circuit</th>
          <th class="number">Calls/s</th>
          <th class="number">Errors</th>
          <th class="number">p50</th>
          <th class="number">p99</th>
          <th>Outcomes</th>
          <th>Last minute</th>
        </tr>
      </thead>
      {groups.map(({ name, rows }) => (
        <tbody key={name ?? ''}>
          {(name !== undefined || groups.length > 1) && (
            <tr class="group">
              <th scope="rowgroup" colSpan={8}>
                {name === undefined ? <b>Ungrouped</b> : <a href={href({ group: name })}>{name}</a>}
                <span class="muted">{plural(rows.length, 'command')}</span>
              </th>
            </tr>
          )}
          {rows.map((row) => (
            <Row key={row.name} row={row} spark={sparks.get(row.name)} marks={marksOf(row)} />
          ))}
        </tbody>
      ))}
    </table>
  );
}
