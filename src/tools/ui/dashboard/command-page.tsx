import type { JSX } from 'preact';
import { useMemo } from 'preact/hooks';
import { isOpen } from '../../../commands/stats/snapshot.js';
import type { CommandRow, CommandView } from '../../dashboard/protocol.js';
import { type Band, Chart } from '../chart.js';
import { Findings } from '../findings.js';
import { clockTime, count, duration, nameText, plural } from '../format.js';
import { Policies, Settings } from './command-details.js';
import { CommandProcesses, settingsNote, Variants } from './command-fleet.js';
import { historyOf } from './command-history.js';
import { Controls } from './controls.js';
import { Errors } from './errors.js';
import { useCommandView } from './live.js';
import { Outcomes, Panel, State } from './parts.js';
import { Protections } from './protections.js';
import { href } from './route.js';
import { useSession } from './session.js';
import { Summary } from './summary.js';
import { Timeline } from './timeline.js';

/** The times when the circuit was not letting calls through. */
function openTimes({ details }: CommandView): Band[] {
  const bands: Band[] = [];
  let from: number | undefined;
  for (const { time, state } of details?.changes ?? []) {
    const open = isOpen(state);
    if (!open && from !== undefined) bands.push({ from, to: time, label: 'open' });
    from = open ? (from ?? time) : undefined;
  }
  return from === undefined ? bands : [...bands, { from, to: Infinity, label: 'open' }];
}

const NO_HISTORY = { times: [], series: { rate: [], errorRate: [], p50Ms: [], p99Ms: [], running: [] } };

/** Drawn while they are still empty, so that nothing below them moves. */
function Charts({ view }: { readonly view: CommandView | undefined }): JSX.Element {
  const { times, series } = view && view.times.length > 1 ? view : NO_HISTORY;
  const common = { times, formatTime: clockTime, bands: view && times.length > 0 ? openTimes(view) : [] };
  const errors = series.rate.map((rate, index) => rate && rate * Number(series.errorRate[index]));
  return (
    <div class="charts">
      <Chart
        title="Calls a second"
        lines={[
          { label: 'all', values: series.rate, color: 'accent' },
          { label: 'errors', values: errors, color: 'bad' },
        ]}
        format={count}
        {...common}
      />
      <Chart
        title="Latency"
        lines={[
          { label: 'p50', values: series.p50Ms, color: 'accent' },
          { label: 'p99', values: series.p99Ms, color: 'series-1' },
        ]}
        format={duration}
        {...common}
      />
      <Chart
        title="Calls running"
        lines={[{ label: 'running', values: series.running, color: 'accent' }]}
        format={count}
        {...common}
      />
    </div>
  );
}

function Window({ view: { figures, windowMs } }: { readonly view: CommandView }): JSX.Element {
  const { fallbacks, retries, hedges } = figures;
  const words = {
    success: 'answered',
    stale: 'stale',
    failure: 'failed',
    rejected: 'over the limit',
    missing: 'had none',
  };
  const results = Object.entries(fallbacks).filter(([, amount]) => amount > 0);
  return (
    <Panel title={`Last ${duration(windowMs)}`}>
      <dl class="facts padded">
        <dt>Outcomes</dt>
        <dd>
          <Outcomes {...figures} />
        </dd>
        <dt>Fallbacks</dt>
        <dd>
          {results.map(([name, amount]) => `${count(amount)} ${words[name as keyof typeof words]}`).join(' · ') ||
            'none needed'}
        </dd>
        <dt>Extra attempts</dt>
        <dd>
          {plural(retries, 'retry', 'retries')} · {plural(hedges, 'hedge')}
        </dd>
      </dl>
    </Panel>
  );
}

function Reference({ view }: { readonly view: CommandView | undefined }): JSX.Element {
  const details = view?.details;
  return (
    <>
      <Charts view={view} />
      <div class="columns">
        <div class="stack">
          {view && <Window view={view} />}
          {view && details && <Policies explanation={details.explanation} suggestion={view.suggestion} />}
        </div>
        <div class="stack">
          <Findings findings={details?.explanation.findings ?? []} />
          {!details && <p class="card padded muted">Waiting for the command’s settings.</p>}
          {!!details?.settings.length && (
            <Settings settings={details.settings} note={view?.fleet && settingsNote(view.fleet)} />
          )}
        </div>
      </div>
    </>
  );
}

export function CommandPage({ row }: { readonly row: CommandRow }): JSX.Element {
  const { overview, token, process } = useSession();
  const view = useCommandView(row.name, token, process, overview);
  const details = view?.details;
  const pool = overview.pools.find(({ name }) => name === row.pool);
  // The page is drawn for each overview and again for each view, and this half needs only the second.
  const reference = useMemo(() => <Reference view={view} />, [view]);
  const gauge = (name: 'running' | 'queued' | 'abandoned'): string => (view ? count(view.figures[name]) : '–');
  return (
    <>
      <header class="row">
        <h1>{nameText(row.name)}</h1>
        <State {...row} />
        <span class="muted links">
          group <a href={href({ group: row.group })}>{nameText(row.group)}</a>
          {row.pool !== undefined && (
            <>
              {' · '}pool <a href={href({ pool: row.pool })}>{nameText(row.pool)}</a>
            </>
          )}
        </span>
      </header>
      <Summary
        rows={[row]}
        tiles={[
          ['p50', duration(row.p50Ms)],
          ['p99', duration(row.p99Ms)],
          ['Running', gauge('running')],
          ['Queued', gauge('queued')],
          ['Abandoned', gauge('abandoned'), !!view?.figures.abandoned && 'warn'],
        ]}
      />
      {/* Nothing above the controls changes its height, so they do not move under the pointer. */}
      <div class="columns">
        <div class="stack">
          <Controls target={{ command: row.name }} details={details} />
          {details && <Protections row={row} pool={pool} details={details} />}
          {view?.fleet && <Variants fleet={view.fleet} />}
        </div>
        <div class="stack">
          {view?.fleet && <CommandProcesses name={row.name} fleet={view.fleet} />}
          {view && <Errors errors={view.figures.errors} />}
          <Timeline entries={historyOf(row, overview.timeline, details?.changes)} command={row.name} />
        </div>
      </div>
      {reference}
    </>
  );
}
