import {
  type Action,
  displaces,
  documentOf,
  locate,
  type Override,
  overridesAfter,
} from '../../commands/settings/overrides.js';
import { readDocument } from '../../commands/settings/schema.js';
import type { Configuration } from '../../commands/settings/types.js';

/** Someone else changed the same thing first. Nothing has changed. */
export class ConflictError extends Error {
  override readonly name = 'ConflictError';
  readonly code = 'SEAWALL_CONFLICT';
}

/** The settings in Redis. */
export interface StoredSettings {
  /** Rises with each change; 0 if nothing is stored. */
  readonly revision: number;
  readonly config: Configuration;
  readonly overrides: readonly Override[];
}

/** Format 1 of the stored record, as JSON. Later releases must go on reading it. */
export interface Record1 extends StoredSettings {
  readonly format: 1;
  /** The same through all changes, so that a record begun anew after a flush is told from a later revision. */
  readonly lineage: string;
  /** Earlier lineages whose settings are merged into this one. */
  readonly absorbed: readonly string[];
  readonly configRevision: number;
  readonly overrides: readonly (Override & { readonly revision: number })[];
  /** The last few, for their events and for resets. */
  readonly actions: readonly { readonly revision: number; readonly action: Action }[];
}

export const NOTHING: Record1 = {
  format: 1,
  lineage: '',
  absorbed: [],
  revision: 0,
  config: {},
  configRevision: 0,
  overrides: [],
  actions: [],
};
const KEPT = 20;

/** Makes the next record. `seen` is the revision that the operator was looking at. */
export type Change = (record: Record1, revision: number, seen: number) => Record1;

export function parseRecord(body: string): Record1 {
  const record = JSON.parse(body) as Record1;
  if (record.format !== 1)
    throw new TypeError(`The settings in Redis have format ${record.format}, and this release reads format 1`);
  return record;
}

export function configured(config: Configuration): Change {
  const exact = readDocument(config, 'fleet.configure') as Configuration;
  return (record, revision, seen) => {
    if (record.configRevision > seen)
      throw new ConflictError('The configuration was changed by someone else meanwhile; read it and try again');
    return { ...record, config: exact, configRevision: revision };
  };
}

export function acted(action: Action): Change {
  return (record, revision, seen) => {
    const after = overridesAfter(record.overrides, action);
    const unseen = record.overrides.find((old) => old.revision > seen && !after.includes(old));
    if (unseen) {
      const path = [...locate(unseen.target), unseen.setting].join('.');
      throw new ConflictError(
        `${path} was set to ${JSON.stringify(unseen.value)} by someone else meanwhile; look again, then repeat the change`,
      );
    }
    documentOf(after, 'override');
    const actions = [...record.actions, { revision, action }].slice(-KEPT);
    return { ...record, overrides: after.map((override) => ({ revision, ...override })), actions };
  };
}

/** What should be stored, if Redis has lost something that this process `held`. */
export function recovered(held: Record1, stored: Record1): Record1 | undefined {
  if (held.revision === 0 || stored.absorbed.includes(held.lineage)) return undefined;
  if (stored.revision === 0 || stored.lineage === held.lineage)
    return stored.revision < held.revision ? held : undefined;
  // Someone wrote to the empty Redis before anyone had put the old settings back. The newer ones win where they meet.
  const [older, newer] = held.revision < stored.revision ? [held, stored] : [stored, held];
  const overrides = newer.overrides.reduce(
    (kept, added) => [...kept.filter((old) => !displaces(added, old)), added],
    older.overrides,
  );
  const { config, configRevision } = newer.configRevision > 0 ? newer : older;
  const absorbed = [...older.absorbed, ...newer.absorbed, older.lineage].slice(-KEPT);
  return { ...newer, revision: newer.revision + 1, config, configRevision, overrides, absorbed };
}
