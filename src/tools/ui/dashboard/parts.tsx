import type { ComponentChildren, JSX } from 'preact';
import type { OutcomeName } from '../../../commands/stats/activity.js';
import type { CommandState } from '../../../commands/stats/snapshot.js';
import { type CommandRow, SPARK, type Spark } from '../../dashboard/protocol.js';
import { count } from '../format.js';

/** Each has its own word and sign, so that colour only adds to them. */
const STATES: Readonly<Record<CommandState, readonly [label: string, tone: string, sign: string]>> = {
  closed: ['Closed', 'good', 'M2 6.5l2.7 2.7L10 3.5'],
  'half-open': ['Half-open', 'warn', 'M6 2l4.5 8h-9z'],
  open: ['Open', 'bad', 'M2.5 2.5l7 7M9.5 2.5l-7 7'],
  isolated: ['Isolated', 'manual', 'M4 2v8M8 2v8'],
  'forced-open': ['Forced open', 'manual', 'M4 2v8M8 2v8'],
  'forced-closed': ['Forced closed', 'manual', 'M3.5 2l6 4-6 4z'],
  none: ['No breaker', 'muted', 'M2.5 6h7'],
};

export function State({
  state,
  stateIn,
}: Pick<CommandRow, 'state'> & Partial<Pick<CommandRow, 'stateIn'>>): JSX.Element {
  const [label, tone, sign] = STATES[state];
  return (
    <span class={`state ${tone}`}>
      <svg viewBox="0 0 12 12" aria-hidden="true">
        <path d={sign} />
      </svg>
      {label}
      {stateIn && ` in ${stateIn[0]}/${stateIn[1]}`}
    </span>
  );
}

export const OUTCOMES: Readonly<Record<OutcomeName, readonly [label: string, tone: string]>> = {
  success: ['ok', 'good'],
  cached: ['cached', 'accent'],
  failure: ['failed', 'bad'],
  timeout: ['timed out', 'bad'],
  shortCircuited: ['short-circuited', 'warn'],
  poolRejected: ['pool full', 'warn'],
  semaphoreRejected: ['over its limit', 'warn'],
  rateLimited: ['rate-limited', 'warn'],
  shed: ['shed', 'manual'],
  ignored: ['ignored', 'muted'],
  cancelled: ['cancelled', 'muted'],
};

/** A colour that is dark enough for text can look muddy as an area. */
export const fill = (tone: string): string => `var(--${tone}-fill, var(--${tone}))`;

export function Outcomes({ outcomes }: Pick<CommandRow, 'outcomes'>): JSX.Element {
  const present = (Object.keys(OUTCOMES) as OutcomeName[]).filter((name) => outcomes[name]);
  const words = present
    .toSorted((a, b) => (outcomes[b] ?? 0) - (outcomes[a] ?? 0))
    .map((name) => `${count(outcomes[name] ?? 0)} ${OUTCOMES[name][0]}`)
    .join(' · ');
  return (
    <div class="outcomes" title={words}>
      <div class="bar">
        {present.map((name) => (
          <i key={name} style={{ flexGrow: outcomes[name], background: fill(OUTCOMES[name][1]) }} />
        ))}
      </div>
      <small>{words || 'no calls'}</small>
    </div>
  );
}

const FLOOR = SPARK.height + 1;

/** A path with a piece for each unbroken stretch of a sparkline, which for an `area` is closed along the floor. */
function pathOf(heights: string, area: boolean): string {
  const base = FLOOR + SPARK.zero.charCodeAt(0);
  let path = '';
  let x = SPARK.seconds - heights.length;
  for (const stretch of heights.split(SPARK.gap)) {
    for (let at = 0; at < stretch.length; at++) path += `${at ? ' ' : 'M'}${x + at},${base - stretch.charCodeAt(at)}`;
    if (area && stretch) path += `V${FLOOR}H${x}z`;
    x += stretch.length + 1;
  }
  return path;
}

/** Calls a second as a line, and the errors among them as a filled area under it. */
export function Sparkline({ spark: [calls, errors = ''] }: { readonly spark: Spark }): JSX.Element {
  return (
    <svg class="spark" viewBox={`0 0 ${SPARK.seconds - 1} ${FLOOR + 1}`} preserveAspectRatio="none" aria-hidden="true">
      <path class="failed" d={pathOf(errors, true)} />
      <path class="calls" d={pathOf(calls, false)} />
    </svg>
  );
}

interface Titled {
  readonly title: string;
  readonly children?: ComponentChildren;
}

export function Panel({ title, aside, children }: Titled & { readonly aside?: ComponentChildren }): JSX.Element {
  return (
    <section class="card panel" aria-label={title}>
      <header class="row">
        <h2>{title}</h2>
        {aside}
      </header>
      {children}
    </section>
  );
}

export function Empty({ title, children }: Titled): JSX.Element {
  return (
    <div class="empty">
      <h2>{title}</h2>
      <div class="muted">{children}</div>
    </div>
  );
}

export const errorTone = (errorRate: number): string | false =>
  errorRate >= 0.2 ? 'bad' : errorRate >= 0.02 && 'warn';
