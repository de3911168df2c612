import type { JSX } from 'preact';
import { useState } from 'preact/hooks';
import type { CommandDetails } from '../../../commands/registry/report.js';
import type { Target } from '../../../settings/overrides.js';
import { sameTarget } from '../../../settings/targets.js';
import { ChaosForm, SettingForm } from './forms.js';
import type { Order } from './orders.js';
import { Panel } from './parts.js';
import { Press } from './press.js';
import { useSession } from './session.js';
import { targetName } from './target-name.js';

/** In minutes. */
const SPANS = { '5 min': 5, '15 min': 15, '1 hour': 60, '4 hours': 240, '24 hours': 1_440 };
type Span = keyof typeof SPANS | '';

/** Each button has one meaning, whatever is set. One that is marked is set, and pressing it again changes nothing. */
function Switches({ target, timed }: { readonly target: Target; timed(order: Order): Order }): JSX.Element {
  const { overview, orders } = useSession();
  const name = targetName(target);
  const own = (setting: string): unknown =>
    overview.overrides.find(
      (each) => each.source === overview.ownSource && each.setting === setting && sameTarget(each.target, target),
    )?.value;
  const press = (label: string, order: Order, more?: object): JSX.Element => (
    <Press key={label} waiting={orders.busy} onPress={() => orders.give(order)} {...more}>
      {label}
    </Press>
  );
  const set = (label: string, setting: string, value: string, text: string, more?: object): JSX.Element =>
    press(label, timed({ action: { action: 'set', target, settings: { [setting]: value } }, text }), {
      'aria-pressed': own(setting) === value,
      ...more,
    });
  const stop = (label: string, setting: string): JSX.Element =>
    press(label, { action: { action: 'undo', target, setting }, text: `Undo ${setting} of ${name}` });
  return (
    <>
      <div class="row">
        <span class="label">Circuit</span>
        {['open', 'closed'].map((value) => set(`Force ${value}`, 'force', value, `Force ${name} ${value}`))}
        {stop('Stop forcing', 'force')}
        {press('Reset', { action: { action: 'reset', target }, text: `Reset ${name}` })}
      </div>
      <div class="row">
        <span class="label">Shed below</span>
        {['normal', 'high', 'critical'].map((priority) =>
          set(priority, 'shedBelow', priority, `Shed calls of ${name} below ${priority}`, {
            'aria-label': `Shed below ${priority}`,
          }),
        )}
        {stop('Stop shedding', 'shedBelow')}
      </div>
    </>
  );
}

/** How long the next override lasts, and whose it is. */
function Terms({ span, setSpan }: { readonly span: Span; setSpan(span: Span): void }): JSX.Element {
  const { user, name, setName } = useSession().operator;
  return (
    <div class="row terms">
      <span class="label">Overrides last</span>
      <select
        aria-label="Overrides last"
        value={span}
        onChange={({ currentTarget }) => setSpan(currentTarget.value as Span)}
      >
        <option value="">until undone</option>
        {Object.keys(SPANS).map((each) => (
          <option key={each}>{each}</option>
        ))}
      </select>
      {user ? (
        <span class="muted push">as {user}</span>
      ) : (
        <input
          class="push signature"
          aria-label="Your name, for the timeline"
          placeholder="Your name"
          maxLength={60}
          value={name}
          onInput={({ currentTarget }) => setName(currentTarget.value)}
        />
      )}
    </div>
  );
}

export interface ControlsProps {
  readonly target: Target;
  readonly title?: string;
  /** On a command's page, once they have come. */
  readonly details?: CommandDetails | undefined;
}

export function Controls({ target, title = 'Controls', details }: ControlsProps): JSX.Element {
  const { overview, locked } = useSession();
  const [span, setSpan] = useState<Span>('');
  // Until the details come, a name may be a command's or a watched policy's, so nothing is offered.
  const paths = target.command === undefined ? undefined : (details?.settings.map(({ path }) => path) ?? []);
  // Every command has this setting, and no watched policy.
  const only = paths?.includes('pooled')
    ? undefined
    : paths?.filter((path) => !['force', 'shedBelow', 'statsWindowMs'].includes(path));
  const timed = (order: Order): Order =>
    span ? { ...order, text: `${order.text} for ${span}`, forMs: SPANS[span] * 60_000 } : order;
  const remark = overview.problem
    ? 'Changes may fail until Redis answers.'
    : overview.fleet && 'They act on every process.';
  return (
    <Panel title={title} aside={<span class="muted">{locked ?? remark}</span>}>
      <fieldset class="controls padded" disabled={!!locked}>
        <Terms span={span} setSpan={setSpan} />
        {target.pool === undefined && <Switches target={target} timed={timed} />}
        <SettingForm target={target} only={only} timed={timed} />
        {details?.chaosAllowed && !only && <ChaosForm target={target} />}
      </fieldset>
    </Panel>
  );
}
