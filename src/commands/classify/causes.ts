import type { FaultKind } from '../../engine/fault.js';
import { fieldOf } from '../../engine/result.js';

/** The first row that matches decides. The patterns have no flags. */
export type Table = readonly (readonly [FaultKind, RegExp])[];

/** Most texts match no row, and one search for all of a table's patterns shows that several times as fast. */
const anyRow = new WeakMap<Table, RegExp>();

export function lookUp(table: Table, text: unknown): FaultKind | undefined {
  if (typeof text !== 'string') return undefined;
  if (!anyRow.has(table)) anyRow.set(table, new RegExp(table.map(([, { source }]) => source).join('|')));
  return anyRow.get(table)?.test(text) ? table.find(([, pattern]) => pattern.test(text))?.[0] : undefined;
}

export const MAX_DEPTH = 4;

/** The cause of one of seawall's own errors is an earlier fault, and says nothing of how the last attempt ended. */
export const isOurs = (code: unknown): boolean => typeof code === 'string' && code.startsWith('SEAWALL_');

/** What `read` makes of the error, or else of the nearest one that it wraps. */
export function readCauses<T>(error: unknown, read: (error: unknown) => T | undefined): T | undefined {
  for (let each = error, depth = 0; each && depth <= MAX_DEPTH; depth++) {
    if (isOurs(fieldOf(each, 'code'))) break;
    const found = read(each);
    if (found !== undefined) return found;
    // TypeORM and Sequelize have names of their own for it.
    each = fieldOf(each, 'cause') ?? fieldOf(each, 'driverError') ?? fieldOf(each, 'original');
  }
  return undefined;
}
