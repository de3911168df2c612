import type { ComponentChildren, JSX } from 'preact';
import { holderOf } from '../../../commands/registry/held-back.js';
import type { CommandDetails } from '../../../commands/registry/report.js';
import type { CommandState } from '../../../commands/stats/snapshot.js';
import type { CommandRow, Hold, PoolRow } from '../../dashboard/protocol.js';
import { count, percent } from '../format.js';
import { Why } from './holds.js';
import { Moment } from './moment.js';
import { Panel } from './parts.js';

const DOING: Readonly<Record<CommandState, readonly [words: string, tone?: string]>> = {
  closed: ['Lets calls through'],
  open: ['Refuses calls', 'bad'],
  'half-open': ['Lets only probes through', 'warn'],
  isolated: ['Refuses all calls, as the code has isolated it', 'manual'],
  'forced-open': ['Refuses all calls, as it is forced open', 'manual'],
  'forced-closed': ['Lets all calls through, as it is forced closed', 'manual'],
  none: ['There is none'],
};

interface ConductProps {
  readonly label: string;
  readonly doing: ComponentChildren;
  readonly tone?: string | false | undefined;
  readonly holds: readonly Hold[];
  /** The rule that it follows. */
  readonly children?: ComponentChildren;
}

function Conduct({ label, doing, tone, holds, children }: ConductProps): JSX.Element {
  return (
    <>
      <dt>{label}</dt>
      <dd>
        <b class={tone || undefined}>{doing}</b>
        {holds.map((hold, index) => (
          <p key={index} class="reason">
            <Why hold={hold} />
          </p>
        ))}
        <p class="muted">{children}</p>
      </dd>
    </>
  );
}

interface ProtectionsProps {
  readonly row: CommandRow;
  readonly pool: PoolRow | undefined;
  readonly details: CommandDetails;
}

const summaryOf = ({ explanation }: CommandDetails, wanted: string): string | undefined =>
  explanation.policies.find(({ kind }) => kind === wanted)?.summary;

const holdsOf = ({ holds = [] }: CommandRow, holder: ReturnType<typeof holderOf>): Hold[] =>
  holds.filter(({ why }) => holderOf(why) === holder);

function Breaker({ row, details }: ProtectionsProps): JSX.Element {
  const { state, stateIn, outcomes, calls } = row;
  const [words, tone] = DOING[state];
  const rule = summaryOf(details, 'circuitBreaker');
  // A probe that fails does not begin a new break.
  const change = details.changes.findLast((each) => each.state === state && each.reason !== 'probe');
  const faults = (outcomes.failure ?? 0) + (outcomes.timeout ?? 0);
  const doing = (
    <>
      {words}
      {stateIn && ` in ${stateIn[0]} of ${stateIn[1]} processes`}
      {change && (
        <>
          {' '}
          since <Moment time={change.time} />
        </>
      )}
    </>
  );
  return (
    <Conduct label="Breaker" doing={doing} tone={tone} holds={holdsOf(row, 'breaker')}>
      {state === 'closed' && faults > 0 && `${percent(faults / calls)} of calls fail, which has not opened it. `}
      {rule && tone !== 'manual' && `It ${rule}.`}
    </Conduct>
  );
}

function Pacing({ row, details }: ProtectionsProps): JSX.Element {
  const holds = holdsOf(row, 'pacing');
  const [on, acting] = [!!summaryOf(details, 'pacer'), holds.length > 0];
  const doing = acting ? 'Holds calls back' : on ? 'Sends calls as they come' : 'There is none';
  return (
    <Conduct label="Pacing" doing={doing} tone={acting && 'warn'} holds={holds}>
      {on && !acting && 'It slows down when the dependency asks for that, as with a 429 or Retry-After.'}
    </Conduct>
  );
}

function Limit({ row, pool, details }: ProtectionsProps): JSX.Element {
  const holds = [...holdsOf(row, 'limit'), ...(row.heldByPool && pool?.hold ? [pool.hold] : [])];
  const adaptive = pool?.adaptive ?? !!summaryOf(details, 'adaptiveLimit');
  const fixed = summaryOf(details, 'bulkhead');
  const { poolRejected = 0, semaphoreRejected = 0 } = row.outcomes;
  const refusing = poolRejected + semaphoreRejected > 0;
  const acting = holds.length > 0 || !!pool?.queued;
  const quiet = adaptive || fixed ? 'Has room for every call' : 'There is none on calls at once';
  const doing = refusing ? 'Refuses calls' : acting ? 'Makes calls wait' : quiet;
  return (
    <Conduct label="Limit" doing={doing} tone={refusing ? 'bad' : acting && 'warn'} holds={holds}>
      {pool && `Pool: ${count(pool.running)} running of at most ${count(pool.limit)}, ${count(pool.queued)} waiting. `}
      {adaptive && 'It tunes itself, and holds calls back only while more at once bring no more answers. '}
      {fixed && `Fixed: ${fixed}.`}
    </Conduct>
  );
}

/** Policies that few commands have, and most guards. Each has a line only where it is present. */
const GATES = [
  { kind: 'loadShed', label: 'Shedding', outcome: 'shed' },
  { kind: 'rateLimit', label: 'Rate limit', outcome: 'rateLimited' },
] as const;

function Gate({
  row,
  details,
  gate,
}: ProtectionsProps & { readonly gate: (typeof GATES)[number] }): JSX.Element | null {
  const rules = details.explanation.policies.filter(({ kind }) => kind === gate.kind);
  if (rules.length === 0) return null;
  // The pacing's refusals have the same outcome as the rate limit's.
  const mixed = gate.kind === 'rateLimit' && holdsOf(row, 'pacing').length > 0;
  const refused = row.outcomes[gate.outcome] ?? 0;
  const doing = `Refuses ${percent(refused / row.calls)} of calls${mixed ? ', together with the pacing' : ''}`;
  return (
    <Conduct label={gate.label} doing={refused ? doing : 'Refuses no calls'} tone={refused > 0 && 'bad'} holds={[]}>
      {rules.map(({ summary }) => summary).join('; ')}
    </Conduct>
  );
}

/** What the policies that decide for themselves are doing now, and why. */
export function Protections(props: ProtectionsProps): JSX.Element {
  return (
    <Panel title="Protection">
      <dl class="facts padded protections">
        {GATES.map((gate) => (
          <Gate key={gate.kind} gate={gate} {...props} />
        ))}
        <Breaker {...props} />
        <Pacing {...props} />
        <Limit {...props} />
      </dl>
    </Panel>
  );
}
