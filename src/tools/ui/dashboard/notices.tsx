import type { JSX } from 'preact';
import { useRef } from 'preact/hooks';
import type { AlertRow } from '../../dashboard/protocol.js';
import { clockTime, duration, percent, plural } from '../format.js';
import { FleetNoticeItems } from './fleet-notices.js';
import { type Holder, HoldItems } from './holds.js';
import { joinExperiments, OverrideItems } from './overrides.js';
import { href } from './route.js';
import { useSession } from './session.js';

/** In a wide outage there may be an alert for every command. */
const MAX_ALERTS = 50;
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

/**
 * What is out of the ordinary, on every page. Its height is fixed and the overrides come first, so that an alert or a
 * hold that comes or goes moves no button from under the pointer.
 */
export function Notices({ holders = [] }: { readonly holders?: readonly Holder[] | undefined }): JSX.Element {
  const { overview } = useSession();
  const { alerts, unmatched, fleet } = overview;
  const section = useRef<HTMLElement>(null);
  const overrides = joinExperiments(overview.overrides);
  const problems = [
    ...(fleet?.refused ?? []).map((message) => `Not applied: ${message}`),
    ...unmatched.map(
      ({ path, source, nearest }) =>
        `${path} in ${source} matches nothing so far${nearest ? `; did you mean ${nearest}?` : '.'}`,
    ),
  ];
  const tally = (amount: number, noun: string, tone: string): JSX.Element =>
    amount > 0 ? <b class={tone}>{plural(amount, noun)}</b> : <span>No {noun}s</span>;

  return (
    <section ref={section} class="card notices" aria-label="Alerts and overrides" tabIndex={-1}>
      <p class="row muted" role="status">
        {tally(alerts.length, 'alert', 'bad')}
        {tally(overrides.length, 'override', 'manual')}
        {problems.length > 0 && tally(problems.length, 'settings problem', 'warn')}
      </p>
      <ul>
        <OverrideItems overrides={overrides} home={section} />
        <HoldItems holders={holders} />
        {alerts.slice(0, MAX_ALERTS).map((alert) => (
          <li
            key={JSON.stringify([alert.alert, alert.command, alert.group])}
            class={`notice ${alert.recovering ? 'warn' : 'bad'}`}
          >
            <b>{alert.recovering ? 'Clearing' : 'Alert'}</b>
            <span>
              <a href={href({ command: alert.command, group: alert.group })}>
                {alert.command ?? `group ${alert.group}`}
              </a>{' '}
              {condition(alert)}{' '}
              <span class="muted">
                ({alert.alert}, since {clockTime(alert.since)})
              </span>
            </span>
          </li>
        ))}
        {alerts.length > MAX_ALERTS && <li class="muted">and {plural(alerts.length - MAX_ALERTS, 'more alert')}</li>}
        <FleetNoticeItems notices={fleet?.notices ?? []} />
        {problems.map((problem) => (
          <li key={problem} class="notice warn">
            <b>Settings</b>
            <span>{problem}</span>
          </li>
        ))}
      </ul>
    </section>
  );
}
