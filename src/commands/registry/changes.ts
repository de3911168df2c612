// Operators' changes as entries of the timeline.

import { toJson } from '../../engine/json.js';
import { isRecord } from '../../engine/rules.js';
import type { Entry, Ledger } from '../../settings/ledger.js';
import { leavesOf } from '../../settings/overrides.js';
import type { Section } from '../../settings/section.js';
import { shorten } from '../error-text/redact.js';
import type { TimelineEntry } from '../stats/timeline.js';

const UNITS = [
  ['h', 3_600_000],
  ['min', 60_000],
  ['s', 1_000],
] as const;
const MAX_TEXT = 300;

function spanText(ms: number): string {
  const [unit, size] = UNITS.find(([, size]) => ms >= size) ?? ['ms', 1];
  return `${Number((ms / size).toFixed(1))} ${unit}`;
}

/** What chaos returns may be like a user's data. */
function settingsText(settings: object): string {
  const said = leavesOf(Object(settings) as Section, isRecord)
    .filter(([setting, value]) => value !== undefined && setting !== 'chaos.expiresAt')
    .map(([setting, value]) => {
      if (/^chaos\.result\b/.test(setting)) return 'chaos.result';
      return `${setting} = ${typeof value === 'object' ? toJson(value) : value}`;
    });
  return [...new Set(said)].join(', ') || 'chaos.expiresAt';
}

function textOf({ action, time = 0, expiresAt, ended }: Entry): string {
  if (action.action === 'reset') return 'Reset the breakers';
  if (action.action === 'set') {
    const shown = shorten(settingsText(action.settings), MAX_TEXT);
    return `Set ${shown}${expiresAt === undefined ? '' : ` for ${spanText(expiresAt - time)}`}`;
  }
  return ended ? `The override of ${action.setting} ended` : `Undid ${action.setting ?? 'all overrides'}`;
}

export function changeOf(entry: Entry): TimelineEntry {
  const { revision, time = revision, action, by } = entry;
  return { time, kind: 'change', target: action.target, text: textOf(entry), ...(by !== undefined && { by }) };
}

export const changesOf = ({ actions }: Pick<Ledger, 'actions'>): TimelineEntry[] => actions.map(changeOf);
