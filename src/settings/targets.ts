// The dashboard's page uses these too, so this file imports no code.

import type { Target } from './overrides.js';

/** A command or a watched policy, as far as a target can name it. */
export interface Named {
  readonly name: string;
  readonly group: string;
  readonly pool?: string | undefined;
}

export const covers = (target: Target, { name, group, pool }: Named): boolean =>
  (target.command ?? name) === name && (target.group ?? group) === group && (target.pool ?? pool) === pool;

export const sameTarget = (a: Target, b: Target): boolean =>
  a.command === b.command && a.group === b.group && a.pool === b.pool;

export function nameOf({ command, group, pool }: Target): string {
  if (group !== undefined) return `group ${group}`;
  return pool === undefined ? (command ?? 'every command') : `pool ${pool}`;
}
