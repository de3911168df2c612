// The one way in which an operator's action changes a ledger, for a registry and for a fleet.

import { toJson } from '../engine/json.js';
import { finiteNonNegative, isRecord, ms, type Rule, rule } from '../engine/rules.js';
import { refuseUnseenActions, refuseUnseenOverrides } from './conflicts.js';
import { withoutEnded } from './ends.js';
import { type Kept, type Ledger, logged, nextRevision, plainOverride, revised } from './ledger.js';
import { type Action, documentOf, type Edit, editOf, type Override, pathOf } from './overrides.js';
import { nameOf } from './targets.js';

/** For any action of an operator. */
export interface ActionOptions {
  /** Who acts, for the timeline and the `action` event. At most 200 characters. */
  readonly by?: string | undefined;
}

/** For setting overrides. */
export interface OverrideOptions extends ActionOptions {
  /** After this long they end by themselves. At most a year. Default: they last until they are undone. */
  readonly forMs?: number | undefined;
}

export interface Terms extends OverrideOptions {
  /** What the operator was looking at. */
  readonly revision?: number | undefined;
}

export const MAX_BY = 200;

export const termRules: Readonly<Record<keyof Terms, Rule>> = {
  by: rule(`a name of 1 to ${MAX_BY} characters`, (by) => typeof by === 'string' && !!by && by.length <= MAX_BY),
  forMs: /* @__PURE__ */ ms({ above: 0, max: 366 * 86_400_000 }),
  revision: finiteNonNegative,
};

/** What became of an action in the ledger. */
export interface Receipt {
  readonly revision: number;
  /** Why there was nothing to do, if so. */
  readonly unchanged?: string | undefined;
  /** The overrides that new ones have taken the place of. */
  readonly replaced: readonly Override[];
  /** They had the same values, so only the end is new. */
  readonly renewed?: boolean;
  readonly expiresAt?: number | undefined;
}

/** The end of an override is also that of an experiment in it, which must have one. */
function withExpiry(action: Action, expiresAt: number | undefined): Action {
  if (action.action !== 'set' || expiresAt === undefined) return action;
  const { chaos } = Object(action.settings);
  if (!isRecord(chaos) || chaos.expiresAt !== undefined) return action;
  return { ...action, settings: { ...action.settings, chaos: { ...chaos, expiresAt } } };
}

/** Whether it sets only values that are set already. */
function repeats({ added, removed }: Edit<Kept>): boolean {
  const said = ({ setting, value }: Override): string => toJson([setting, value]);
  const old = new Set(removed.map(said));
  return added.length > 0 && added.length === removed.length && added.every((each) => old.has(said(each)));
}

function whyUnchanged(action: Action, { added, removed }: Edit<Kept>, same: boolean): string | false {
  if (action.action === 'undo') {
    const which = action.setting === undefined ? 'override' : `override of ${action.setting}`;
    return removed.length === 0 && `There is no ${which} for ${nameOf(action.target)} to undo`;
  }
  const [old] = removed;
  if (same && old)
    return `${pathOf(old).join('.')} was already set to ${toJson(old.value)}${old.by ? ` by ${old.by}` : ''}`;
  return action.action === 'set' && added.length === 0 && 'No setting was given';
}

/**
 * Gives the ledger after an action, or the same one if there was nothing to do. `lastRead` stands in for a missing
 * revision. No person decided on it, so it only keeps an override from being replaced unread.
 * @throws {ConfigError} If the action is invalid.
 * @throws {ConflictError} If someone else has changed the same thing since the revision.
 */
export function decide<L extends Ledger>(
  before: L,
  given: Action,
  { forMs, by, revision: seen }: Terms,
  now: number,
  lastRead = before.revision,
): { readonly ledger: L; readonly receipt: Receipt } {
  const revision = nextRevision(before, now);
  const ledger = withoutEnded(before, now, revision);
  const expiresAt = forMs === undefined ? undefined : Math.ceil(now + forMs);
  const action = withExpiry(given, expiresAt);
  const edit = editOf(ledger.overrides, action);
  const renewed = repeats(edit);
  // Two ends count as alike, since no two operators ask at the same moment.
  const same = renewed && edit.removed.every((old) => (old.expiresAt === undefined) === (expiresAt === undefined));
  refuseUnseenOverrides(ledger, edit, seen ?? lastRead, same);
  if (seen !== undefined) refuseUnseenActions(ledger, action, edit, seen);
  const unchanged = whyUnchanged(action, edit, same && expiresAt === undefined);
  if (unchanged) return { ledger: before, receipt: { revision: before.revision, unchanged, replaced: [] } };

  const marks = { ...(by !== undefined && { by }), ...(expiresAt !== undefined && { expiresAt }) };
  const overrides = [
    ...ledger.overrides.filter((old) => !edit.removed.includes(old)),
    ...edit.added.map((override) => ({ revision, ...override, ...marks })),
  ];
  documentOf(overrides, 'override');
  const replaced = action.action === 'set' ? edit.removed.map(plainOverride) : [];
  return {
    ledger: revised(logged({ ...ledger, overrides }, [{ revision, action, time: now, ...marks }]), revision),
    receipt: { revision, replaced, renewed, expiresAt },
  };
}
