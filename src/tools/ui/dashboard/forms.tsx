import type { ComponentChildren, JSX } from 'preact';
import { useRef, useState } from 'preact/hooks';
import type { Target } from '../../../settings/overrides.js';
import { covers } from '../../../settings/targets.js';
import { offersFor } from './offers.js';
import type { Order } from './orders.js';
import { ignoreRepeat, Press } from './press.js';
import { useSession } from './session.js';
import { targetName } from './target-name.js';

type Fields = Readonly<Record<string, string>>;

interface FormProps {
  readonly label: string;
  readonly button: string;
  /** Gives the order, or says what is wrong with the fields. */
  read(fields: Fields): Order | string;
  onReset?(): void;
  readonly children: ComponentChildren;
}

/**
 * Its text stands for a decision made when the typing began, so that revision goes with it for as long as it stays.
 * It is emptied once the order is stored.
 */
function Form({ label, button, read, onReset, children }: FormProps): JSX.Element {
  const { overview, orders } = useSession();
  const began = useRef<number | undefined>(undefined);
  return (
    <form
      class="row"
      aria-label={label}
      onKeyDown={ignoreRepeat}
      onInput={({ currentTarget }) => {
        const typed = [...currentTarget.querySelectorAll('input')].some((each) => each.value !== each.defaultValue);
        began.current = typed ? (began.current ?? overview.revision) : undefined;
        if (orders.message?.tone === 'bad') orders.tell(undefined);
      }}
      onReset={() => {
        began.current = undefined;
        onReset?.();
      }}
      onSubmit={(event) => {
        event.preventDefault();
        const form = event.currentTarget;
        const text = (): string => JSON.stringify([...new FormData(form)]);
        const [sent, order] = [text(), read(Object.fromEntries(new FormData(form)) as Fields)];
        if (typeof order === 'string') return orders.tell({ label: 'Not sent', tone: 'bad', text: order });
        orders.give({
          ...order,
          revision: began.current,
          // The operator may have begun on the next one.
          stored: () => text() === sent && form.reset(),
          conflicted: (revision) => {
            began.current = revision;
          },
        });
      }}
    >
      <span class="label">{label}</span>
      {children}
      <Press waiting={orders.busy}>{button}</Press>
    </form>
  );
}

/** The server reads `2s`, `50%` and `false` from text, as it does in a file. Only structures need parsing here. */
function typed(text: string): unknown {
  try {
    return /^\s*[[{]/.test(text) ? JSON.parse(text) : text;
  } catch {
    return text;
  }
}

export interface SettingFormProps {
  readonly target: Target;
  /** For a watched policy, the settings that it has. */
  readonly only: readonly string[] | undefined;
  /** Adds the end that the operator has chosen. */
  timed(order: Order): Order;
}

export function SettingForm({ target, only, timed }: SettingFormProps): JSX.Element {
  const { overview } = useSession();
  const [chosen, setChosen] = useState('');
  const rows = overview.commands.filter((row) => covers(target, row));
  const pools = [...new Set(rows.flatMap(({ pool }) => pool ?? []))];
  const offers = offersFor(target, only, pools);

  function read({ setting = '', value = '' }: Fields): Order | string {
    let [aim, path] = [target, setting.trim().split('.')];
    // The list of a command's settings shows those of its pool under this prefix. For every command it is a setting.
    if (path[0] === 'pool' && Object.keys(target).length > 0) {
      const [pool, ...others] = target.pool === undefined ? pools : [target.pool];
      if (pool === undefined) return `${targetName(target)} uses no pool.`;
      if (others.length > 0) return `${targetName(target)} uses several pools. Open the one that you mean.`;
      [aim, path] = [{ pool }, path.slice(1)];
    }
    const settings = path.reduceRight((inner: unknown, name) => ({ [name]: inner }), typed(value)) as object;
    return timed({
      action: { action: 'set', target: aim, settings },
      text: `Set ${path.join('.') || 'the settings'} of ${targetName(aim)} to ${value}`,
      wide: aim !== target && overview.commands.some((row) => covers(aim, row) && !covers(target, row)),
    });
  }

  return (
    <div>
      <Form label="Setting" button="Set" read={read} onReset={() => setChosen('')}>
        <input
          name="setting"
          list="settings"
          aria-label="Name of the setting"
          aria-describedby="meaning"
          placeholder={[...offers.keys()][0]}
          autocomplete="off"
          autocapitalize="off"
          spellcheck={false}
          required
          onInput={({ currentTarget }) => setChosen(currentTarget.value.trim())}
        />
        <input name="value" class="short" aria-label="Value" placeholder="value" autocomplete="off" required />
      </Form>
      <datalist id="settings">
        {Array.from(offers, ([name, meaning]) => (
          <option key={name} value={name} label={meaning} />
        ))}
      </datalist>
      <p id="meaning" class="muted hint">
        {offers.get(chosen) || 'Values are written as in 500ms, 30% or false.'}
      </p>
    </div>
  );
}

export function ChaosForm({ target }: { readonly target: Target }): JSX.Element {
  function read({ errors, delay, minutes }: Fields): Order | string {
    if (!Number(errors) && !Number(delay)) return 'Give a share of errors or a delay to inject.';
    const chaos = {
      ...(Number(errors) > 0 && { errorRate: Number(errors) / 100 }),
      ...(Number(delay) > 0 && { delayMs: Number(delay) }),
    };
    return {
      action: { action: 'set', target, settings: { chaos } },
      text: `Inject faults into ${targetName(target)} for ${minutes} min`,
      forMs: Math.round(Number(minutes) * 60_000),
    };
  }
  return (
    <Form label="Inject faults" button="Start" read={read}>
      <label>
        <input name="errors" type="number" min="0" max="100" step="any" placeholder="0" autocomplete="off" /> % errors
      </label>
      <label>
        <input name="delay" type="number" min="0" placeholder="0" autocomplete="off" /> ms delay
      </label>
      <label>
        for <input name="minutes" type="number" min="0.01" max="1440" step="any" defaultValue="5" required /> min
      </label>
    </Form>
  );
}
