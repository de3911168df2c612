// When overrides end by themselves. Times are by the clock of the ledger that they are in.

import { type Entry, type Ledger, logged } from './ledger.js';
import type { Override } from './overrides.js';
import { sameTarget } from './targets.js';

const isChaos = ({ setting }: Override): boolean => setting.startsWith('chaos.');

/**
 * An experiment ends as a whole. An expiry with no faults beside it is no experiment: it may be what stops a
 * configured one early, which would start again without it.
 */
function experimentEnd(override: Override, all: readonly Override[]): number {
  const parts = isChaos(override)
    ? all.filter((each) => isChaos(each) && sameTarget(each.target, override.target))
    : [];
  const expiry = parts.length > 1 && parts.find(({ setting }) => setting === 'chaos.expiresAt');
  return expiry ? Math.min(Number(expiry.value), expiry.expiresAt ?? Infinity) : Infinity;
}

const endOf = (override: Override, all: readonly Override[]): number =>
  Math.min(override.expiresAt ?? Infinity, experimentEnd(override, all));

export const nextEnd = ({ overrides }: Ledger): number =>
  overrides.reduce((first, override) => Math.min(first, endOf(override, overrides)), Infinity);

/** The same in every process that works it out. */
export const endKey = ({ time, action }: Entry): string => JSON.stringify([time, action]);

/**
 * Takes out what has ended by `now`, or gives the same ledger if nothing has. Each end is logged as an undo under
 * `revision`, which is how 0.1.0 hears of it.
 */
export function withoutEnded<L extends Ledger>(ledger: L, now: number, revision = ledger.revision): L {
  const ends = new Map<string, Entry>();
  const overrides = ledger.overrides.filter((override, _, all) => {
    const time = endOf(override, all);
    if (!(time <= now)) return true;
    const setting = experimentEnd(override, all) === time ? 'chaos' : override.setting;
    const entry: Entry = { revision, action: { action: 'undo', target: override.target, setting }, time, ended: true };
    ends.set(endKey(entry), entry);
    return false;
  });
  return ends.size === 0 ? ledger : logged({ ...ledger, overrides }, [...ends.values()]);
}
