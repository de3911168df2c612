import type { JSX } from 'preact';
import type { Alert } from '../../commands/alerts/alerts.js';
import { clockTime, duration, percent, settingText } from '../format.js';
import { href } from './route.js';
import { targetName, useSession } from './session.js';

/** In a wide outage there may be one for every command. */
const SHOWN = 5;

function condition({ when, value, above = 0 }: Alert): string {
  if (when === 'circuitOpen') return 'the circuit is open';
  if (when === 'p99') return `p99 is ${duration(value)}, above ${duration(above)}`;
  return `${{ errorRate: 'the error rate', fallbackRate: 'the fallback rate', poolSaturation: 'pool use' }[when]} is ${percent(value)}, above ${percent(above)}`;
}

function Some({ notices, noun }: { readonly notices: readonly JSX.Element[]; readonly noun: string }): JSX.Element {
  return (
    <>
      {notices.slice(0, SHOWN)}
      {notices.length > SHOWN && (
        <details>
          <summary>
            {notices.length - SHOWN} more {noun}
          </summary>
          <div class="notices">{notices.slice(SHOWN)}</div>
        </details>
      )}
    </>
  );
}

/** What is out of the ordinary, on every page. */
export function Notices(): JSX.Element | null {
  const { overview, unlocked, act } = useSession();
  const { alerts, overrides, unmatched, ownSource, fleet } = overview;
  const problems = [
    ...(fleet?.refused ?? []).map((message) => `Not applied: ${message}`),
    ...unmatched.map(
      ({ path, source, nearest }) =>
        `${path} in ${source} matches nothing so far${nearest ? `; did you mean ${nearest}?` : '.'}`,
    ),
  ];
  if (alerts.length + overrides.length + problems.length === 0) return null;

  const alertNotices = alerts.map((alert) => (
    <p key={JSON.stringify([alert.alert, alert.command, alert.group])} class="notice bad">
      <b>Alert</b>
      <span>
        <a href={href({ command: alert.command, group: alert.group })}>{alert.command ?? `Group ${alert.group}`}</a>:{' '}
        {condition(alert)}{' '}
        <span class="muted">
          ({alert.alert}, since {clockTime(alert.since)})
        </span>
      </span>
    </p>
  ));
  const overrideNotices = overrides.map(({ target, setting, value, source }) => (
    <p key={JSON.stringify([target, setting, source])} class="notice manual">
      <b>Override</b>
      <span>
        <a href={href(target)}>{targetName(target)}</a>:{' '}
        <code>
          {setting} ={' '}
          {setting.endsWith('expiresAt') ? new Date(Number(value)).toLocaleString('en-GB') : settingText(value)}
        </code>{' '}
        {source !== ownSource && <span class="muted">(set by {source})</span>}
      </span>
      {unlocked && source === ownSource && (
        <button
          type="button"
          class="push small"
          aria-label={`Undo ${setting} of ${targetName(target)}`}
          // The parts of an experiment are valid only together.
          onClick={() =>
            act(
              { action: 'undo', target, setting: setting.replace(/^chaos\..*/, 'chaos') },
              `Undid ${setting} of ${targetName(target)}`,
            )
          }
        >
          Undo
        </button>
      )}
    </p>
  ));
  const problemNotices = problems.map((problem) => (
    <p key={problem} class="notice warn">
      <b>Settings</b>
      <span>{problem}</span>
    </p>
  ));
  return (
    <section class="notices" aria-label="Alerts and overrides">
      <Some notices={alertNotices} noun="alerts" />
      <Some notices={overrideNotices} noun="overrides" />
      <Some notices={problemNotices} noun="about settings" />
    </section>
  );
}
