import type { Names } from '../fleet-view.js';

const MAX_NAMED = 3;

export const namesOf = (all: readonly string[]): Names => ({ first: all.slice(0, MAX_NAMED), count: all.length });

/** As in "a, b, c and 2 more". */
export function listed({ first, count }: Names): string {
  const parts = count > first.length ? [...first, `${count - first.length} more`] : first;
  return parts.length < 2 ? parts.join('') : `${parts.slice(0, -1).join(', ')} and ${parts.at(-1)}`;
}

export const list = (all: readonly string[]): string => listed(namesOf(all));

export const processCount = (count: number): string => `${count} ${count === 1 ? 'process' : 'processes'}`;
