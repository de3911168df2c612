import { Fragment, type JSX } from 'preact';
import { useState } from 'preact/hooks';
import type { PoolRow } from '../../dashboard/protocol.js';
import { count, nameText } from '../format.js';
import { TableHead } from '../table-head.js';
import { Why } from './holds.js';
import { heaviestFirst } from './order.js';
import { paged } from './pager.js';
import { fill, Panel } from './parts.js';
import { href } from './route.js';

const SHOWN = 8;
const use = ({ running, limit }: PoolRow): number => Math.min(1, running / Number(limit));
const trouble = (pool: PoolRow): number =>
  Number(!!pool.hold) +
  Number(pool.rejected > 0) +
  Number(pool.queued > 0) +
  Number(pool.abandoned > 0) +
  Number(use(pool) >= 0.8);

export function Pools({ pools }: { readonly pools: readonly PoolRow[] }): JSX.Element {
  const [page, turnTo] = useState(0);
  const [shown, pager] = paged(heaviestFirst(pools, trouble), SHOWN, page, turnTo);
  return (
    <Panel title="Pools" aside={pager}>
      <div class="scroll">
        <table class="pools">
          <TableHead words={['Pool', 'In use']} figures={['Queued', 'Abandoned', 'Refused']} />
          <tbody>
            {shown.map((pool) => (
              <Fragment key={pool.name}>
                <tr>
                  <th scope="row" class="name">
                    <a href={href({ pool: pool.name })}>{nameText(pool.name)}</a>
                    {pool.adaptive && <span class="mark muted">adaptive</span>}
                    {pool.shared && <span class="mark muted">shared</span>}
                  </th>
                  <td>
                    <div class="use">
                      <div class="bar">
                        <i
                          style={{
                            width: `${100 * use(pool)}%`,
                            background: fill(use(pool) >= 0.8 ? 'warn' : 'accent'),
                          }}
                        />
                      </div>
                      <span>
                        {count(pool.running)} <span class="muted">of {count(pool.limit)}</span>
                      </span>
                    </div>
                  </td>
                  {[pool.queued, pool.abandoned, pool.rejected].map((amount, column) => (
                    <td key={column} class={`number ${amount > 0 ? 'warn' : 'muted'}`}>
                      {count(amount)}
                    </td>
                  ))}
                </tr>
                {pool.hold && (
                  <tr class="why">
                    <td colSpan={5}>
                      <b class="warn">Held back:</b> <Why hold={pool.hold} />
                    </td>
                  </tr>
                )}
              </Fragment>
            ))}
          </tbody>
        </table>
      </div>
    </Panel>
  );
}
