// Whether a change was decided on a view that others have since made out of date.

import { identify, SeawallError } from '../engine/errors.js';
import { toJson } from '../engine/json.js';
import { type Entry, type Kept, knows, type Ledger } from './ledger.js';
import { type Action, type Edit, pathOf, startsWith } from './overrides.js';
import { nameOf, sameTarget } from './targets.js';

/** Someone else changed the same thing first. Nothing has changed. */
export class ConflictError extends SeawallError {
  declare readonly name: 'ConflictError';
  declare readonly code: 'SEAWALL_CONFLICT';
  /** The revision that the change met. Give it, to make the change all the same. */
  readonly revision: number | undefined;
  /** Whether the other change did what this one asked for. */
  readonly already: boolean;

  constructor(message?: string, revision?: number, already = false) {
    super(message);
    this.revision = revision;
    this.already = already;
  }

  static {
    identify(ConflictError, 'ConflictError', 'SEAWALL_CONFLICT');
  }
}

const AGAIN = 'look again, then repeat the change';

function conflict(ledger: Ledger, what: string, deed: string, by: string | undefined, already: boolean): never {
  const who = by ?? 'someone else';
  const message = already
    ? `${what} was already ${deed} by ${who}`
    : `${what} was ${deed} by ${who} meanwhile; ${AGAIN}`;
  throw new ConflictError(message, ledger.revision, already);
}

/** @throws {ConflictError} If it would replace or undo something that was set after `seen`. */
export function refuseUnseenOverrides(ledger: Ledger, { removed }: Edit<Kept>, seen: number, same: boolean): void {
  const unseen = removed.find(({ revision }) => revision > seen);
  if (unseen) conflict(ledger, pathOf(unseen).join('.'), `set to ${toJson(unseen.value)}`, unseen.by, same);
}

/** @throws {ConflictError} If `seen` is from before a restart, or the same thing has been undone or reset since. */
export function refuseUnseenActions(
  ledger: Ledger,
  action: Action,
  { added, removed }: Edit<Kept>,
  seen: number,
): void {
  if (!knows(ledger, seen) || seen < (ledger.forgotten ?? 0)) {
    const why = 'The change is based on a view from before a restart, or from too long ago';
    throw new ConflictError(`${why}; ${AGAIN}`, ledger.revision);
  }
  const last = (concerns: (earlier: Action) => boolean): Entry | undefined =>
    ledger.actions.findLast((entry) => entry.revision > seen && !entry.ended && concerns(entry.action));
  if (action.action === 'reset') {
    const reset = last((earlier) => earlier.action === 'reset' && sameTarget(earlier.target, action.target));
    if (reset) conflict(ledger, nameOf(action.target), 'reset', reset.by, true);
    return;
  }
  // What is left to undo was seen, or it would have been refused as an unseen override.
  if (action.action === 'undo' && removed.length > 0) return;
  for (const path of action.action === 'undo' ? [pathOf(action)] : added.map(pathOf)) {
    const undo = last(
      (earlier) =>
        earlier.action === 'undo' && (startsWith(path, pathOf(earlier)) || startsWith(pathOf(earlier), path)),
    );
    if (undo) conflict(ledger, path.join('.'), 'undone', undo.by, action.action === 'undo');
  }
}
