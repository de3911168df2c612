// What is said of changes: of a policy's state, of an alert, and of the settings.

import { reasonOf } from '../../commands/alerts/words.js';
import { redact } from '../../commands/error-text/redact.js';
import type {
  ActionEvent,
  AlertEvent,
  CommandPolicyEvent,
  ConfigErrorEvent,
  ConfigEvent,
} from '../../commands/events.js';
import type { BreakEvent } from '../../engine/events.js';
import { failure } from '../../engine/result.js';
import type { Entry } from './digest.js';
import { lineFrom, lineOf, optionally, type Saying } from './wording.js';

const BREAKS: Readonly<Record<BreakEvent['reason'], string>> = {
  faults: 'too many calls failed',
  silence: 'calls got no answer',
  slow: 'too many calls were slow',
  probe: 'a probe failed',
  isolated: 'it was isolated',
  fleet: 'other processes have found it down',
};
const MAX_UNMATCHED = 10;

export const STATE_CHANGES = ['break', 'halfOpen', 'reset', 'hold', 'release'] as const;
export type StateChange = CommandPolicyEvent & { readonly type: (typeof STATE_CHANGES)[number] };

function sayState(event: StateChange): Saying {
  switch (event.type) {
    case 'break': {
      const { reason, why = BREAKS[reason], outcome, breakMs } = event;
      const fields = { reason, breakMs: breakMs < Infinity ? Math.round(breakMs) : undefined };
      return {
        level: reason === 'isolated' ? 'warn' : 'error',
        what: 'the circuit opened',
        why,
        fault: outcome,
        fields,
      };
    }
    case 'halfOpen':
      return { level: 'info', what: 'the circuit is half-open' };
    case 'reset':
      return { level: 'info', what: 'the circuit closed' };
    case 'hold':
      return { level: 'warn', what: 'calls are held back', why: event.why, fields: { reason: event.reason } };
    case 'release':
      return { level: 'info', what: 'calls are no longer held back' };
  }
}

/** All the changes of one circuit are of a kind, so that their sum ends on the state that it is in. */
export function stateEntry(event: StateChange): Entry {
  const { type, command, pool, group = `pool ${pool}`, name, partition } = event;
  const holds = type === 'hold' || type === 'release';
  const kind = JSON.stringify([holds, command, pool, optionally(name), optionally(partition)]);
  return { kind, topic: type, group, line: (full) => lineFrom(event, sayState(event), full) };
}

export function alertEntry(event: AlertEvent): Entry {
  const { type, status, alert, command, group, when, value, above, error, fallbackError, userErrorRate } = event;
  const names = { alert: redact(alert), command: optionally(command), group: optionally(group) };
  const who = `alert ${names.alert} of ${names.command ?? `group ${names.group}`}`;
  const why = reasonOf(event);
  // The field `error` is an error's record in every other line.
  const fields = { status, ...names, when, value, above, mainError: error, fallbackError, userErrorRate };
  const saying: Saying =
    status === 'firing' ? { level: 'error', what: 'firing', why, fields } : { level: 'info', what: 'resolved', fields };
  return { kind: who, topic: status, group: alert, line: (full) => lineOf(who, type, saying, full) };
}

function sayConfig({ unmatched }: ConfigEvent): Saying {
  const listed = unmatched.slice(0, MAX_UNMATCHED);
  const typo = unmatched.find(({ nearest }) => nearest);
  // Without a name that is close, the command may just not have been defined yet.
  const why = typo && redact(`${typo.path} matches nothing; did you mean ${typo.nearest}?`);
  const fields = { unmatched: listed.length > 0 ? listed.map(({ path }) => redact(path)) : undefined };
  return { level: typo ? 'warn' : 'info', what: 'settings were applied', why, fields };
}

/** As text, since their shape varies, which an index of fields cannot bear. What chaos returns may be like a user's data. */
const settingsText = (settings: object | undefined): string =>
  redact(
    JSON.stringify(settings ?? {}, (key, value) => (key === 'result' ? '…' : value === Infinity ? 'Infinity' : value)),
    1_000,
  );

function sayAction(event: ActionEvent): Saying {
  const { action } = event;
  if (action === 'reset') return { level: 'warn', what: 'an operator reset the breakers' };
  if (action === 'undo') {
    const setting = optionally(event.setting);
    if (event.ended) return { level: 'info', what: 'an override has ended', why: setting, fields: { setting } };
    return { level: 'warn', what: 'an operator undid overrides', why: setting, fields: { setting } };
  }
  const settings = settingsText(event.settings);
  return { level: 'warn', what: 'an operator overrode settings', why: settings, fields: { settings } };
}

export function actionEntry(event: ActionEvent): Entry {
  const { type, action, target, source, by, expiresAt } = event;
  const [command, group, pool] = [target.command, target.group, target.pool].map(optionally);
  const who = command ?? (group ? `group ${group}` : pool ? `pool ${pool}` : 'every command');
  const said = sayAction(event);
  const origin = { source: redact(source), by: optionally(by), expiresAt };
  const saying = { ...said, fields: { action, command, group, pool, ...origin, ...said.fields } };
  return { kind: `${type} ${who}`, topic: action, group: type, line: (full) => lineOf(who, type, saying, full) };
}

export function configEntry(event: ConfigEvent | ConfigErrorEvent): Entry {
  const { type } = event;
  const source = redact(event.source);
  const said: Saying =
    event.type === 'config'
      ? sayConfig(event)
      : { level: 'error', what: 'settings were refused, and the last good ones stay', fault: failure(event.error) };
  const saying = { ...said, fields: { source, ...said.fields } };
  // The stack would show only the reader of settings.
  return { kind: `config ${source}`, topic: type, group: source, line: () => lineOf(source, type, saying, false) };
}
