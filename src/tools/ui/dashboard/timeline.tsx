import type { JSX } from 'preact';
import { useState } from 'preact/hooks';
import type { TimelineEntry } from '../../../commands/stats/timeline.js';
import { count, nameText, plural } from '../format.js';
import { Moment } from './moment.js';
import { Panel } from './parts.js';
import { href } from './route.js';

const SHOWN = 8;

function Subject({ entry: { target = {}, kind, others } }: { readonly entry: TimelineEntry }): JSX.Element | null {
  const { command, group, pool } = target;
  const label = command ?? (group !== undefined ? `group ${group}` : pool !== undefined ? `pool ${pool}` : undefined);
  if (label === undefined) return kind === 'change' ? <b>All commands: </b> : null;
  return (
    <>
      <a href={href(target)}>{nameText(label)}</a>
      {others && ` and ${count(others)} more`}
      {': '}
    </>
  );
}

function Entry({ entry, named }: { readonly entry: TimelineEntry; readonly named: boolean }): JSX.Element {
  const { time, kind, text, detail, by, tone, repeats, processes } = entry;
  // An operator's change reaches every process, so it is worth a word only if it was made in one.
  const where =
    processes && (processes.count === 1 ? processes.first : kind !== 'change' && `${processes.count} processes`);
  return (
    <li class={kind === 'change' ? 'manual' : (tone ?? 'muted')}>
      <Moment time={time} />
      <div>
        {named && <Subject entry={entry} />}
        {text}
        {by && <b class="manual"> by {by}</b>}
        {where && <span class="muted"> in {where}</span>}
        {repeats && (
          <span class="muted">
            {' '}
            · {plural(repeats.count, 'time')} since <Moment time={repeats.since} />
          </span>
        )}
        {detail && <p class="muted">{detail}</p>}
      </div>
    </li>
  );
}

interface TimelineProps {
  /** Oldest first. */
  readonly entries: readonly TimelineEntry[] | undefined;
  /** The command whose page it is on, which its entries need not name. */
  readonly command?: string | undefined;
}

export function Timeline({ entries = [], command }: TimelineProps): JSX.Element {
  const [whole, setWhole] = useState(false);
  const [changesOnly, setChangesOnly] = useState(false);
  const chosen = entries.filter(({ kind }) => !changesOnly || kind === 'change').reverse();
  const filter = (changesOnly || entries.some(({ kind }) => kind === 'change')) && (
    <label class="push muted">
      <input type="checkbox" checked={changesOnly} onChange={() => setChangesOnly(!changesOnly)} /> only operators’
      changes
    </label>
  );
  return (
    <Panel title="Timeline" aside={filter}>
      {chosen.length === 0 && <p class="padded muted">No change of state, alert or operator’s change so far.</p>}
      <ol class="timeline">
        {chosen.slice(0, whole ? Infinity : SHOWN).map((entry, index) => (
          <Entry key={index} entry={entry} named={command === undefined || entry.target?.command !== command} />
        ))}
      </ol>
      {!whole && chosen.length > SHOWN && (
        <button type="button" class="quiet earlier" onClick={() => setWhole(true)}>
          Show {count(chosen.length - SHOWN)} earlier
        </button>
      )}
    </Panel>
  );
}
