import { Fragment, type JSX } from 'preact';
import type { AlertRow, CommandRow } from '../../dashboard/protocol.js';
import { count, duration, nameText, percent, plural } from '../format.js';
import { Why } from './holds.js';
import { Moment } from './moment.js';
import { NOTABLE } from './order.js';
import { State } from './parts.js';
import { type Problem, shareOf, sinceOf } from './problems.js';
import { href } from './route.js';
import { useSession } from './session.js';

const NAMED = 3;
const MEASURES = {
  errorRate: 'error rate',
  userErrorRate: 'users’ error rate',
  fallbackRate: 'fallback rate',
  poolSaturation: 'pool use',
  p99: 'p99',
};

function condition({ when, value, above = 0, recovering }: AlertRow): string {
  if (when === 'circuitOpen') return recovering ? 'circuit has closed again' : 'circuit open';
  const format = when === 'p99' ? duration : percent;
  if (recovering) return `${MEASURES[when]} back below ${format(above)}`;
  return `${MEASURES[when]} ${format(value)}${value > above ? `, above ${format(above)}` : ''}`;
}

/** The alerts of one rule, told by the one that is furthest out. */
function AlertLine({ alerts }: { readonly alerts: readonly AlertRow[] }): JSX.Element {
  const worst = alerts.reduce((a, b) => (b.value > a.value ? b : a));
  const { overview, process } = useSession();
  // Each process has its own alerts, so the value may be far from the fleet's, which stands just above.
  const ofOne = overview.fleet && process === undefined && worst.when !== 'circuitOpen' && !worst.recovering;
  return (
    <p class="alert">
      <b class={worst.recovering ? 'warn' : 'bad'}>{worst.recovering ? 'Clearing' : 'Alert'}</b>{' '}
      <span>
        {condition(worst)}
        {ofOne && ' in the worst process'}{' '}
        <span class="muted">
          ({nameText(worst.alert)}
          {alerts.length > 1 && `, the worst of ${plural(alerts.length, 'alert')}`}, since <Moment time={worst.since} />
          )
        </span>
      </span>
    </p>
  );
}

function Subject({ rows, group }: Problem): JSX.Element {
  if (group !== undefined) return <a href={href({ group })}>group {nameText(group)}</a>;
  return (
    <span>
      {rows.slice(0, NAMED).map(({ name }, index) => (
        <Fragment key={index}>
          {index > 0 && ', '}
          <a href={href({ command: name })}>{nameText(name)}</a>
        </Fragment>
      ))}
      {rows.length > NAMED && ` and ${count(rows.length - NAMED)} more`}
    </span>
  );
}

function Impact({ rows }: { readonly rows: readonly CommandRow[] }): JSX.Element | null {
  const [failed, rescued] = [shareOf(rows, 'errorRate'), shareOf(rows, 'rescueRate')];
  const hurt = shareOf(rows, 'userErrorRate');
  if (failed === 0) return null;
  if (rows.every(({ inner }) => inner)) return <span class="warn">{percent(failed)} of its attempts fail</span>;
  return (
    <span>
      {hurt > 0 && <b class={hurt >= NOTABLE ? 'bad' : undefined}>Users get errors on {percent(hurt)} of calls</b>}
      {hurt > 0 && rescued > 0 && ' · '}
      {rescued > 0 && <span class="warn">A fallback answers {percent(rescued)} of calls</span>}
    </span>
  );
}

function ErrorLine(props: Pick<Problem, 'rows'> & { readonly of: 'error' | 'fallbackError' }): JSX.Element | null {
  const [first, ...others] = props.rows.flatMap(({ trouble }) => trouble?.[props.of] ?? []);
  if (first === undefined) return null;
  return (
    <p class={props.of === 'error' ? 'error' : 'fallback-error'}>
      <b class="muted">{props.of === 'error' ? 'Why' : 'Fallback'}</b>{' '}
      <span>
        <code>{first}</code>
        {others.some((other) => other !== first) && <span class="muted"> and others</span>}
      </span>
    </p>
  );
}

/** What is wrong, what users get, since when and why. */
export function ProblemItem({ problem }: { readonly problem: Problem }): JSX.Element {
  const { rows, group, reasons, alerts } = problem;
  const [first] = rows;
  const since = sinceOf(rows, 'since');
  const some = rows.length === 1 && !first?.stateIn && first?.trouble?.in;
  return (
    <li class="problem">
      <header>
        <Subject {...problem} />
        {group === undefined && first && first.state !== 'closed' && first.state !== 'none' && (
          <State state={first.state} stateIn={rows.length === 1 ? first.stateIn : undefined} />
        )}
        <Impact rows={rows} />
        {some && <span class="muted">{`in ${some[0]} of ${some[1]} processes`}</span>}
        {since !== undefined && (
          <span class="muted push">
            since <Moment time={since} />
          </span>
        )}
      </header>
      {alerts.map((ofRule) => (
        <AlertLine key={ofRule[0]?.alert} alerts={ofRule} />
      ))}
      <ErrorLine rows={rows} of="error" />
      <ErrorLine rows={rows} of="fallbackError" />
      {reasons.map(({ hold, pool }, index) => (
        <p key={index} class="hold">
          <b class="muted">Held back</b>{' '}
          <span>
            {pool !== undefined && (
              <>
                <a href={href({ pool })}>pool {nameText(pool)}</a>:{' '}
              </>
            )}
            <Why hold={hold} />
          </span>
        </p>
      ))}
    </li>
  );
}
