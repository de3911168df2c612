// The overrides of one source, with the changes that led to them. A registry keeps its own in memory, and a fleet
// keeps one in Redis, where 0.1.0 reads and rewrites it too. That release carries unknown fields along untouched.

import { toJson } from '../engine/json.js';
import type { Action, Override } from './overrides.js';

/** An override with the revision that set it. */
export type Kept = Override & { readonly revision: number };

export interface Entry {
  readonly revision: number;
  readonly action: Action;
  /** 0.1.0 gives none, but its revisions are times too. */
  readonly time?: number | undefined;
  readonly by?: string | undefined;
  readonly expiresAt?: number | undefined;
  /** Nobody undid it: its time was up. */
  readonly ended?: true | undefined;
}

export interface Ledger {
  readonly revision: number;
  /** The last revisions that this one is built on, itself included, oldest first. */
  readonly history: readonly number[];
  readonly overrides: readonly Kept[];
  /** The last few, oldest first. */
  readonly actions: readonly Entry[];
  /** What was undone up to this revision is no longer on record. */
  readonly forgotten?: number | undefined;
}

export const KEPT_REVISIONS = 200;
const KEPT_ACTIONS = 50;
/** Large changes of the past must leave room in Redis for the next one. */
const KEPT_CHARACTERS = 100_000;

/** It began at `now`, so a revision from before a restart is not one of its own. */
export function newLedger(now: number): Ledger {
  const revision = Math.floor(now);
  return { revision, history: [revision], overrides: [], actions: [], forgotten: revision };
}

/** By the clock, so that revisions go on rising after a restart or a flush. */
export const nextRevision = ({ revision }: Ledger, now: number): number => Math.max(Math.floor(now), revision + 1);

export function revised<L extends Ledger>(ledger: L, revision: number): L {
  return { ...ledger, revision, history: [...ledger.history, revision].slice(-KEPT_REVISIONS) };
}

/** Whether a ledger has taken a revision into account. It is trusted to have, if its history no longer reaches back. */
export const knows = ({ history }: Ledger, revision: number): boolean =>
  revision === 0 || history.includes(revision) || (history.length >= KEPT_REVISIONS && revision < (history[0] ?? 0));

/** Adds entries, and drops the oldest to make room. The newest always stays. */
export function logged<L extends Ledger>(ledger: L, entries: readonly Entry[]): L {
  const all = [...ledger.actions, ...entries];
  let room = KEPT_CHARACTERS;
  const lastDropped = all.findLastIndex((entry, index) => {
    room -= toJson(entry).length;
    return index < all.length - KEPT_ACTIONS || (room < 0 && index < all.length - 1);
  });
  const undo = all.slice(0, lastDropped + 1).findLast(({ action, ended }) => action.action === 'undo' && !ended);
  return { ...ledger, actions: all.slice(lastDropped + 1), ...(undo && { forgotten: undo.revision }) };
}

/** As users see it. */
export const plainOverride = ({ revision: _, ...override }: Kept): Override => override;
