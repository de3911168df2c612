import { Fragment, type JSX } from 'preact';
import { useState } from 'preact/hooks';
import type { CommandDetails } from '../../../commands/registry/report.js';
import type { Suggestion } from '../../dashboard/protocol.js';
import { count, duration, settingText } from '../format.js';
import { TableHead } from '../table-head.js';
import { Panel } from './parts.js';

export function Policies({
  explanation,
  suggestion,
}: Pick<CommandDetails, 'explanation'> & { readonly suggestion: Suggestion }): JSX.Element {
  const { policies, worstLatencyMs, worstAttempts, worstAmplification } = explanation;
  const { timeoutMs, poolSize, basis } = suggestion;
  return (
    <Panel title="Policies" aside={<span class="muted">outermost first</span>}>
      <ol class="policies">
        {policies.map(({ kind, summary }, index) => (
          <li key={index}>
            <b>{kind}</b> <span class="muted">{summary}</span>
          </li>
        ))}
      </ol>
      <dl class="facts padded">
        <dt>Worst-case latency</dt>
        <dd>{duration(worstLatencyMs)}</dd>
        <dt>Worst-case requests</dt>
        <dd>
          {count(worstAttempts)} for one call
          {Number(worstAmplification) < Number(worstAttempts) &&
            `, ${count(worstAmplification)} per call under heavy traffic`}
        </dd>
        <dt>Suggested</dt>
        <dd>
          {timeoutMs && <p>{`timeoutMs ${timeoutMs}${poolSize ? `, pool maxConcurrent ${poolSize}` : ''}`}</p>}
          <span class="muted">{basis}</span>
        </dd>
      </dl>
    </Panel>
  );
}

type Entry = CommandDetails['settings'][number];

/** A row for each plain value, under the name that sets it. */
function leavesOf(entry: Entry): Entry[] {
  const { path, value } = entry;
  const parts = typeof value === 'object' && value && !Array.isArray(value) ? Object.entries(value) : [];
  if (parts.length === 0 || path === 'chaos.result') return [entry];
  return parts.flatMap(([name, part]) => leavesOf({ ...entry, path: `${path}.${name}`, value: part }));
}

/** On a narrow screen a name may break, but only between its words. */
const breakable = (path: string): JSX.Element[] =>
  path.split(/(?<=\.)|(?=[A-Z])/).map((word, index) => (
    <Fragment key={index}>
      {word}
      <wbr />
    </Fragment>
  ));

interface SettingsProps extends Pick<CommandDetails, 'settings'> {
  /** In a fleet, whose they are. */
  readonly note?: string | undefined;
}

export function Settings({ settings, note }: SettingsProps): JSX.Element {
  const [builtIn, setBuiltIn] = useState(true);
  const isSection = (path: string): boolean => settings.some((other) => other.path.startsWith(`${path}.`));
  const shown = settings
    .filter(({ path, from }) => !isSection(path) && (builtIn || from !== 'built-in'))
    .flatMap(leavesOf);
  const toggle = (
    <label class="push muted">
      <input type="checkbox" checked={builtIn} onChange={() => setBuiltIn(!builtIn)} /> built-in too
    </label>
  );
  return (
    <Panel title="Settings" aside={[note && <span class="muted">{note}</span>, toggle]}>
      <table class="settings">
        <TableHead words={['Setting', 'Value', 'From']} />
        <tbody>
          {shown.map(({ path, value, from, source }) => (
            <tr key={path} class={from === 'built-in' ? 'muted' : undefined}>
              <th scope="row">
                <code>{breakable(path)}</code>
              </th>
              <td>
                <code>{(path.endsWith('expiresAt') && new Date(Number(value)).toJSON()) || settingText(value)}</code>
                {path === 'breaker' && settingText(value) === '{}' && ' tunes itself'}
              </td>
              <td class={from === 'override' ? 'manual' : undefined}>
                {from} {source && <span class="muted">({source})</span>}
              </td>
            </tr>
          ))}
        </tbody>
      </table>
    </Panel>
  );
}
