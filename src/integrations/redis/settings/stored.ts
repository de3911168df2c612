import { ConflictError } from '../../../settings/conflicts.js';
import {
  type Entry,
  type Kept,
  knows,
  type Ledger,
  logged,
  nextRevision,
  plainOverride,
  revised,
} from '../../../settings/ledger.js';
import { displaces, type Override } from '../../../settings/overrides.js';
import type { Configuration } from '../../../settings/types.js';

/** The settings in Redis. */
export interface StoredSettings {
  /** Rises with each change; 0 if nothing is stored. */
  readonly revision: number;
  readonly config: Configuration;
  readonly overrides: readonly Override[];
}

/** Format 1 of the stored record, as JSON. Later releases must go on reading it. */
export interface Record1 extends Ledger {
  readonly format: 1;
  readonly config: Configuration;
  readonly configRevision: number;
  /** When a process last put back what Redis had lost, by Redis's clock. */
  readonly restoredAt?: number;
}

export const NOTHING: Record1 = {
  format: 1,
  history: [],
  revision: 0,
  config: {},
  configRevision: 0,
  overrides: [],
  actions: [],
};

export const settingsOf = ({ revision, config, overrides }: Record1): StoredSettings => ({
  revision,
  config,
  overrides: overrides.map(plainOverride),
});

export function parseRecord(body: string): Record1 {
  let record: Partial<Record1> = {};
  try {
    record = Object(JSON.parse(body));
  } catch {
    // Refused below, like any other text that is no record.
  }
  const { format = 1, history, overrides, actions } = record;
  if (format !== 1) throw new TypeError(`The settings in Redis have format ${format}, and this release reads format 1`);
  if (![history, overrides, actions].every(Array.isArray))
    throw new TypeError(
      'The settings in Redis are damaged; delete their key, and the processes put back what they hold',
    );
  return record as Record1;
}

/** @throws {ConflictError} If the configuration was replaced after the revision `seen`. */
export function configured(record: Record1, config: Configuration, now: number, seen: number): Record1 {
  if (record.configRevision > seen) {
    const message = 'The configuration was changed by someone else meanwhile; read it and try again';
    throw new ConflictError(message, record.revision);
  }
  const revision = nextRevision(record, now);
  return revised({ ...record, config, configRevision: revision }, revision);
}

const byRevision = (a: { revision: number }, b: { revision: number }): number => a.revision - b.revision;

/** What should be stored, if Redis has lost something that this process `held`. */
export function recovered(held: Record1, stored: Record1): Record1 | undefined {
  if (knows(stored, held.revision)) return undefined;
  if (knows(held, stored.revision)) return held;
  // Someone wrote to an empty or outdated Redis before anyone had put things back. An override that one side knew and
  // no longer has was undone. Of the rest, the newer wins where they meet.
  const inBoth = (override: Kept): boolean =>
    held.overrides.some((other) => other.revision === override.revision && displaces(other, override));
  const overrides = [
    ...held.overrides.filter(({ revision }) => !knows(stored, revision)),
    ...stored.overrides.filter((override) => !knows(held, override.revision) || inBoth(override)),
  ]
    .sort(byRevision)
    .reduce<Kept[]>((kept, added) => [...kept.filter((old) => !displaces(added, old)), added], []);
  const { config, configRevision } = held.configRevision > stored.configRevision ? held : stored;
  const history = [...new Set([...held.history, ...stored.history])].sort((a, b) => a - b);
  const actions: Entry[] = [...held.actions.filter(({ revision }) => !knows(stored, revision)), ...stored.actions];
  return revised(
    logged({ ...stored, history, config, configRevision, overrides, actions: [] }, actions.sort(byRevision)),
    Math.max(held.revision, stored.revision) + 1,
  );
}
