import type { JSX } from 'preact';
import { useEffect, useRef } from 'preact/hooks';
import { covers } from '../../../settings/targets.js';
import type { CommandRow } from '../../dashboard/protocol.js';
import { count, duration, nameText, percent } from '../format.js';
import { TableHead } from '../table-head.js';
import { isHeld, matching, NOTABLE, ORDERS, type Order, ranked } from './order.js';
import { paged } from './pager.js';
import { Empty, errorTone, Outcomes, Panel, Sparkline, State } from './parts.js';
import { href } from './route.js';
import { useSession } from './session.js';

export interface Filter {
  readonly search: string;
  readonly order: Order;
  readonly page?: number;
}

export interface FilterProps {
  readonly filter: Filter;
  setFilter(filter: Filter): void;
}

/** Where commands.css gives a command several lines. */
const narrow = matchMedia('(max-width: 1040px)');

function Finder({ filter: { search, order }, setFilter }: FilterProps): JSX.Element {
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
        value={search}
        onInput={({ currentTarget }) => setFilter({ order, search: currentTarget.value })}
      />
      <select
        aria-label="Sort by"
        value={order}
        onChange={({ currentTarget }) => setFilter({ search, order: currentTarget.value as Order })}
      >
        {Object.entries(ORDERS).map(([name, [label]]) => (
          <option key={name} value={name}>
            {label}
          </option>
        ))}
      </select>
    </div>
  );
}

function Row({ row, alert }: { readonly row: CommandRow; readonly alert: boolean }): JSX.Element {
  const { name, group, inner, errorRate, userErrorRate, trouble } = row;
  const { overrides } = useSession().overview;
  return (
    <tr>
      <th scope="row" class="title">
        <div class="name">
          <a href={href({ command: name })} title={name}>
            {nameText(name)}
          </a>
        </div>
        <div class="tags">
          {group !== name && (
            <a class="muted" href={href({ group })}>
              {nameText(group)}
            </a>
          )}{' '}
          {alert && <span class="mark bad">alert</span>} {isHeld(row) && <span class="mark warn">held back</span>}{' '}
          {overrides.some(({ target }) => target.pool === undefined && covers(target, row)) && (
            <span class="mark manual">override</span>
          )}
        </div>
      </th>
      <td class="status">
        <State {...row} />
      </td>
      <td class="number" data-label="calls/s">
        {count(row.ratePerSecond)}
      </td>
      <td class={`number ${errorTone(errorRate) || ''}`} data-label="errors">
        {percent(errorRate)}
      </td>
      <td class={`number ${!inner && userErrorRate >= NOTABLE ? 'bad' : ''}`} data-label="to users">
        {inner ? '–' : percent(userErrorRate)}
      </td>
      <td class="number" data-label="p50">
        {duration(row.p50Ms)}
      </td>
      <td class="number" data-label="p99">
        {duration(row.p99Ms)}
      </td>
      <td class="main-error" title={trouble?.error}>
        {errorRate > 0 && trouble?.error}
      </td>
      <td class="wide">
        <Outcomes {...row} />
      </td>
      <td class="trend">
        <Sparkline spark={row.spark} />
      </td>
    </tr>
  );
}

/**
 * A command keeps its row, and so the focus, while it is on the page. A newcomer takes over the row of one that has
 * left, since in a wide outage all may change at each update, and building rows anew is the costliest part of it.
 */
function useRowKeys(rows: readonly CommandRow[]): ReadonlyMap<string, number> {
  const keys = useRef(new Map<string, number>());
  const taken = new Set(rows.map(({ name }) => keys.current.get(name)));
  const free = [...rows.keys()].filter((key) => !taken.has(key));
  keys.current = new Map(rows.map(({ name }) => [name, keys.current.get(name) ?? (free.shift() as number)]));
  return keys.current;
}

export function Commands({ rows, ...props }: FilterProps & { readonly rows: readonly CommandRow[] }): JSX.Element {
  const { filter, setFilter } = props;
  const { alerts } = useSession().overview;
  const [names, groups] = [new Set(alerts.map(({ command }) => command)), new Set(alerts.map(({ group }) => group))];
  const hasAlert = ({ name, group }: CommandRow): boolean => names.has(name) || groups.has(group);
  const found = ranked(matching(rows, filter.search, hasAlert), filter.order);
  const turnTo = (page: number): void => setFilter({ ...filter, page });
  const [shown, pager] = paged(found, narrow.matches ? 10 : 20, filter.page ?? 0, turnTo);
  const keys = useRowKeys(shown);
  return (
    <Panel title="Commands" aside={[pager, <Finder key="finder" {...props} />]}>
      {shown.length === 0 ? (
        <Empty title="No command matches the search" />
      ) : (
        <table class="commands">
          <TableHead
            words={['Command', 'Circuit']}
            figures={['Calls/s', 'Errors', 'To users', 'p50', 'p99']}
            others={['Main error', 'Outcomes', 'Last minute']}
          />
          <tbody>
            {shown.map((row) => (
              <Row key={keys.get(row.name)} row={row} alert={hasAlert(row)} />
            ))}
          </tbody>
        </table>
      )}
    </Panel>
  );
}
