// What an operator is told of a change: where it acts, where it does not, and who has yet to say.

import { type Effect, MAX_NAMES } from '../../commands/registry/effects.js';
import type { Miss } from '../../commands/registry/registry-types.js';
import { groupBy } from '../../commands/stats/snapshot.js';
import { toJson } from '../../engine/json.js';
import type { Receipt } from '../../settings/decide.js';
import type { Action } from '../../settings/overrides.js';
import { nameOf } from '../../settings/targets.js';

/**
 * `done`: it acts wherever it was aimed. `partial`: in some places only. `idle`: it is stored, and acts nowhere.
 * `unconfirmed`: it is stored, and some processes have not said what it did. `unchanged`: there was nothing to do.
 */
export type Outcome = 'done' | 'partial' | 'idle' | 'unconfirmed' | 'unchanged';

export interface Answer {
  readonly ok: true;
  readonly outcome: Outcome;
  readonly revision: number;
  readonly expiresAt: number | undefined;
  /** In a fleet, each has the first ten of the processes that it is true of. */
  readonly missed: readonly (Miss & { readonly processes?: readonly string[] })[];
  /** All of it in sentences. */
  readonly notes: readonly string[];
}

/** The body of an error. */
export interface Failure {
  readonly error: string;
  /** For a conflict: the revision that the change met, and whether the other change did what this one asked for. */
  readonly revision?: number | undefined;
  readonly already?: boolean | undefined;
  /** With a status of 500 or more, only this says that nothing was changed. */
  readonly changed?: false;
}

/** What the processes made of a change. A lone registry is one process without a name. */
export interface Reports {
  readonly effects: readonly (readonly [process: string | undefined, effect: Effect])[];
  /** They have not applied it yet. */
  readonly late?: readonly string[];
  /** They do not say what a change did. */
  readonly silent?: readonly string[];
  /** Why the processes could not be asked. */
  readonly problem?: string | undefined;
}

const counted = (count: number, noun: string, nouns = `${noun}s`): string => `${count} ${count === 1 ? noun : nouns}`;

function listed(names: readonly string[], count = names.length): string {
  const shown = names.slice(0, 3);
  return shown.join(', ') + (count > shown.length ? ` and ${count - shown.length} more` : '');
}

type Merged = Miss & { readonly processes: readonly string[] };

function mergeMisses({ effects }: Reports): Merged[] {
  const all = effects.flatMap(([process, { missed }]) => missed.map((miss) => ({ process, miss })));
  return Array.from(groupBy(all, ({ miss }) => JSON.stringify([miss.setting, miss.why])).values(), (same) => {
    const names = [...new Set(same.flatMap(({ miss }) => miss.names))];
    return {
      ...(same[0]?.miss as Miss),
      names: names.slice(0, MAX_NAMES),
      count: Math.max(names.length, ...same.map(({ miss }) => miss.count)),
      processes: same.flatMap(({ process }) => process ?? []),
    };
  });
}

function missNote({ action }: Action, { setting, why, names, count, processes }: Merged): string {
  const where = listed(names, count) + (processes.length > 0 ? ` (in ${listed(processes)})` : '');
  if (action === 'undo') return `Still overridden on ${where}: ${why}.`;
  return `${setting ? `${setting} has no` : 'No'} effect on ${where}: ${why}.`;
}

function reachNote(action: Action, { effects, late = [], silent = [], problem }: Reports): string | false {
  const { target } = action;
  const all = effects.length + late.length + silent.length;
  const acting = effects.filter(([, { reached }]) => reached > 0);
  const [first] = acting;
  if (first?.[0] !== undefined)
    return `It ${all > effects.length ? 'is known to act' : 'acts'} in ${acting.length} of ${counted(all, 'process', 'processes')}.`;
  if (first) {
    const { pool, ...others } = Object(action.action === 'set' && action.settings);
    const noun = pool && Object.keys(others).length === 0 ? 'pool' : 'command';
    return (target.command ?? target.pool) === undefined && `It acts on ${counted(first[1].reached, noun)}.`;
  }
  if (
    action.action === 'undo' ||
    problem ||
    all > effects.length ||
    effects.some(([, { missed }]) => missed.length > 0)
  )
    return false;
  const guess = effects.find(([, { nearest }]) => nearest)?.[1].nearest;
  const name = target.command === undefined ? nameOf(target).replace('every ', '') : `command ${target.command}`;
  const lack = all === 0 ? 'No process is running.' : `There is no ${name}${guess ? `; did you mean ${guess}?` : '.'}`;
  return action.action === 'set' ? `${lack} The override is kept, and applies once there is one.` : lack;
}

function waitNotes({ late = [], silent = [], problem }: Reports, ends: boolean): (string | false | undefined)[] {
  return [
    problem && `The processes could not be asked what it did: ${problem}.`,
    late.length > 0 && `Not yet applied in ${listed(late)}.`,
    silent.length > 0 && `No word from ${listed(silent)}: seawall 0.1.0 does not say what a change did.`,
    silent.length > 0 &&
      ends &&
      'There it ends on time only while Redis, and a newer process or this dashboard, are up.',
  ];
}

function replacedNote({ replaced, renewed, expiresAt }: Receipt): string | false {
  const old = listed(replaced.map(({ setting, value, by }) => `${setting} = ${toJson(value)}${by ? ` by ${by}` : ''}`));
  if (renewed) return `It was set already (${old}), so only its end has changed.`;
  return replaced.length > 0 && `It replaces ${old}${expiresAt === undefined ? '' : ', which will not come back'}.`;
}

function outcomeOf(action: Action, reports: Reports, missed: boolean): Outcome {
  const { effects, late = [], silent = [], problem } = reports;
  const acts = action.action === 'undo' || effects.some(([, { reached }]) => reached > 0);
  if (acts && missed) return 'partial';
  if (problem || late.length + silent.length > 0) return 'unconfirmed';
  return acts ? 'done' : 'idle';
}

export function answerOf(action: Action, receipt: Receipt, reports: Reports): Answer {
  const { revision, expiresAt, unchanged } = receipt;
  const missed = mergeMisses(reports);
  const notes = [
    unchanged ? `${unchanged}.` : reachNote(action, reports),
    ...missed.map((miss) => missNote(action, miss)),
    ...waitNotes(reports, expiresAt !== undefined),
    replacedNote(receipt),
  ];
  return {
    ok: true,
    outcome: unchanged ? 'unchanged' : outcomeOf(action, reports, missed.length > 0),
    revision,
    expiresAt,
    missed: missed.map(({ processes, ...miss }) =>
      processes.length > 0 ? { ...miss, processes: processes.slice(0, MAX_NAMES) } : miss,
    ),
    notes: notes.filter((note): note is string => !!note),
  };
}
