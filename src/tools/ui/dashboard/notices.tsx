// These cards keep their height, and scroll inside, so that news that comes or goes moves no button.

import { Fragment, type JSX } from 'preact';
import { useMemo, useRef, useState } from 'preact/hooks';
import { covers } from '../../../settings/targets.js';
import type { AlertRow, CommandRow, Overview } from '../../dashboard/protocol.js';
import { ago, count, plural } from '../format.js';
import { FleetNoticeItems } from './fleet-notices.js';
import { Moment } from './moment.js';
import { joinExperiments, OverrideItems } from './overrides.js';
import { ProblemItem } from './problem-item.js';
import { type Problem, problemsOf, type Verdict, verdictOf } from './problems.js';
import { useSession } from './session.js';

/** A few more than fit in the card. */
const SHOWN = 5;
const MORE = 20;
const SIGNS: Readonly<Record<Verdict['tone'], string>> = {
  good: 'M7.5 12.5l3 3 6-6.5',
  warn: 'M12 7v6M12 16.5v.1',
  bad: 'M8.5 8.5l7 7M15.5 8.5l-7 7',
  muted: 'M8 12h8',
};

const settingsProblems = ({ fleet, unmatched }: Overview): string[] => [
  ...(fleet?.refused ?? []).map((message) => `Not applied: ${message}`),
  ...unmatched.map(
    ({ path, source, nearest }) =>
      `${path} in ${source} matches nothing so far${nearest ? `; did you mean ${nearest}?` : '.'}`,
  ),
];

function Headline({ tone, title, detail, since, notices }: Verdict & { readonly notices: number }): JSX.Element {
  const { time, alerts } = useSession().overview;
  return (
    <header class="verdict">
      <svg class={tone} viewBox="0 0 24 24" aria-hidden="true">
        <circle cx="12" cy="12" r="12" />
        <path d={SIGNS[tone]} />
      </svg>
      <div>
        <h2 aria-live="polite">{title}</h2>
        <p class="muted">
          {alerts.length > 0 ? <b class="bad">{plural(alerts.length, 'alert')}</b> : 'No alerts'}
          {notices > 0 && (
            <>
              {' · '}
              <b class="warn">{plural(notices, 'notice')}</b>
            </>
          )}
          {detail && ` · ${detail}`}
          {since !== undefined && (
            <>
              {' · '}Since <Moment time={since} />, {ago(time - since)}
            </>
          )}
        </p>
      </div>
    </header>
  );
}

interface Troubles {
  /** Whether the page is about every command. */
  readonly whole: boolean;
  readonly ownAlerts: readonly AlertRow[];
  readonly own: readonly Problem[];
  readonly elsewhere: readonly Problem[];
}

function problemsFor(rows: readonly CommandRow[], { commands, pools, alerts }: Overview): Troubles {
  if (rows.length === commands.length)
    return { whole: true, ownAlerts: alerts, own: problemsOf(rows, pools, alerts), elsewhere: [] };
  const [names, groups] = [new Set(rows.map(({ name }) => name)), new Set(rows.map(({ group }) => group))];
  const isOwn = ({ command, group }: AlertRow): boolean =>
    group === undefined ? names.has(command ?? '') : groups.has(group);
  const ownAlerts = alerts.filter(isOwn);
  const elsewhere = problemsOf(
    commands.filter(({ name }) => !names.has(name)),
    pools,
    alerts.filter((alert) => !isOwn(alert)),
  ).filter((problem) => problem.alerts.length > 0);
  return { whole: false, ownAlerts, own: problemsOf(rows, pools, ownAlerts), elsewhere };
}

/** What is wrong with these commands, and then the alerts of all others. */
export function Status({ rows }: { readonly rows: readonly CommandRow[] }): JSX.Element {
  const { overview } = useSession();
  const [shown, setShown] = useState(SHOWN);
  // A command's page is drawn twice for each overview.
  const { whole, ownAlerts, own, elsewhere } = useMemo(
    () => problemsFor(rows, overview),
    [overview, rows[0], rows.length],
  );
  const problems = [...own, ...elsewhere];
  const settings = settingsProblems(overview);
  const more = Math.max(0, problems.length - shown) + Math.max(0, settings.length - shown);
  const news = [...(overview.lost ? [overview.lost] : []), ...(overview.fleet?.notices ?? [])];
  const newsOf = (...tones: string[]) => news.filter(({ tone }) => tones.includes(tone));
  const notices = settings.length + newsOf('bad', 'warn').length;
  const items = problems.slice(0, shown).map((problem, index) => (
    <Fragment key={index}>
      {index === own.length && <li class="divider muted">Alerts of other commands</li>}
      <ProblemItem problem={problem} />
    </Fragment>
  ));
  // Notices must not stand under the heading for other commands.
  const lead = Math.min(1, own.length);
  const verdict = verdictOf(rows, ownAlerts.length, notices);
  const title = verdict.tone === 'good' && !whole ? 'All is well here' : verdict.title;
  return (
    <section class="card listing status-card" aria-label="Status">
      <Headline {...verdict} title={title} notices={notices} />
      <ul>
        {/* The first problem stays in sight however much the fleet has to tell, and the fleet's worst news too. */}
        {items.slice(0, lead)}
        <FleetNoticeItems notices={newsOf('bad')} />
        {items.slice(lead)}
        <FleetNoticeItems notices={newsOf('warn', 'muted')} />
        {settings.slice(0, shown).map((text) => (
          <li key={text} class="notice warn">
            <b>Settings</b>
            <span>{text}</span>
          </li>
        ))}
        {more > 0 && (
          <li class="more">
            <button type="button" class="small" onClick={() => setShown(shown + MORE)}>
              Show more
            </button>{' '}
            <span class="muted">{count(more)} not shown</span>
          </li>
        )}
      </ul>
    </section>
  );
}

/** Those that concern these commands come first, since a phone has room for two. */
export function Overrides({ rows }: { readonly rows: readonly CommandRow[] }): JSX.Element {
  const section = useRef<HTMLElement>(null);
  const all = joinExperiments(useSession().overview.overrides);
  const own = new Set(all.filter(({ target }) => rows.some((row) => covers(target, row))));
  const overrides = [...own, ...all.filter((override) => !own.has(override))];
  return (
    <section ref={section} class="card listing notices" aria-label="Overrides" tabIndex={-1}>
      <h2 class={overrides.length > 0 ? 'manual' : 'muted'} aria-live="polite">
        {overrides.length > 0 ? plural(overrides.length, 'override') : 'No overrides'}
      </h2>
      <ul>
        <OverrideItems overrides={overrides} home={section} />
      </ul>
    </section>
  );
}
