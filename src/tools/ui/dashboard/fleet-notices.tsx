import type { JSX } from 'preact';
import type { FleetNotice } from '../../dashboard/fleet-view.js';
import { dismissLost } from './lost-overrides.js';
import { Moment } from './moment.js';
import { href } from './route.js';

export function FleetNoticeItems({ notices }: { readonly notices: readonly FleetNotice[] }): JSX.Element {
  return (
    <>
      {notices.map(({ key, label, tone, text, time, command }) => (
        <li key={key} class={`notice fleet ${tone}`}>
          <b>{label}</b>
          <span>
            {text}
            {time !== undefined && (
              <span class="muted">
                {' '}
                (<Moment time={time} />)
              </span>
            )}
            {command !== undefined && (
              <>
                {' '}
                <a href={href({ command, process: undefined })}>Compare</a>
              </>
            )}
            {key === 'lost' && (
              <>
                {' '}
                <button type="button" class="small" onClick={dismissLost}>
                  Dismiss
                </button>
              </>
            )}
          </span>
        </li>
      ))}
    </>
  );
}
