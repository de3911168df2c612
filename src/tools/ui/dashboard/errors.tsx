import type { JSX } from 'preact';
import { type ErrorGroup, keyOf } from '../../../commands/stats/trouble.js';
import { plural } from '../format.js';
import { Moment } from './moment.js';
import { Panel } from './parts.js';

const SOURCES: Readonly<Record<ErrorGroup['from'], readonly [label: string, tone: string]>> = {
  work: ['Failed', 'bad'],
  refusal: ['Refused', 'warn'],
  fallback: ['Fallback failed', 'bad'],
  caller: ['Caller’s mistake', 'warn'],
};

function Group({ from, message, count, recent, firstSeen, lastSeen }: ErrorGroup): JSX.Element {
  const [label, tone] = SOURCES[from];
  return (
    <li>
      <code>{message}</code>
      <p class="muted">
        <b class={recent > 0 ? tone : undefined}>{label}</b> {plural(count, 'time')} · first <Moment time={firstSeen} />{' '}
        · last <Moment time={lastSeen} />
      </p>
    </li>
  );
}

export function Errors({ errors = [] }: { readonly errors: readonly ErrorGroup[] | undefined }): JSX.Element {
  return (
    <Panel title="Recent errors">
      {errors.length === 0 && <p class="padded muted">None in the last 15 minutes.</p>}
      <ul class="errors">
        {errors.map((group) => (
          <Group key={keyOf(group)} {...group} />
        ))}
      </ul>
    </Panel>
  );
}
