import { isOpen } from '../../../commands/stats/snapshot.js';
import type { CommandRow } from '../../dashboard/protocol.js';

/** A smaller share of errors is everyday noise. */
export const NOTABLE = 0.01;

export const isHeld = ({ holds, heldByPool }: CommandRow): boolean => !!(holds ?? heldByPool);

/** From 0 to 21, in steps of 5%, so that rows do not swap places over a small change. */
const step = (share: number): number => (share < NOTABLE ? 0 : 1 + Math.round(20 * share));

/** Errors that reach users count twice. An open circuit weighs nearly as much as all calls failing for them. Idle commands come last. */
const severity = (row: CommandRow): number =>
  Math.sign(row.calls) / 2 +
  (isOpen(row.state) ? 40 : Number(isHeld(row))) +
  step(row.errorRate) +
  (row.inner ? 0 : step(row.userErrorRate));

/** The highest first, and then by name. */
export const ORDERS = {
  worst: ['Worst first', severity],
  errors: ['Error rate', ({ errorRate }) => errorRate],
  p99: ['p99', ({ p99Ms }) => p99Ms ?? -1],
  rate: ['Call rate', ({ ratePerSecond }) => ratePerSecond],
  name: ['Name', () => 0],
  group: ['Group', ({ group }) => -placeOf(group)],
} satisfies Record<string, readonly [label: string, weight: (row: CommandRow) => number]>;
export type Order = keyof typeof ORDERS;

export const byText = new Intl.Collator('en', { numeric: true }).compare;

/** Comparing a thousand names takes as long as a whole update may, so their places are kept until a new one comes. */
let places = new Map<string, number>();
/** So many names that are no longer seen may stay known. */
const SPARE_NAMES = 10_000;
const placeOf = (name: string): number => places.get(name) ?? 0;

function learn(names: readonly string[]): void {
  if (names.every((name) => places.has(name))) return;
  const kept = places.size < names.length + SPARE_NAMES ? places.keys() : [];
  places = new Map([...new Set([...kept, ...names])].sort(byText).map((name, place) => [name, place]));
}

/** The heaviest first, and then by name. */
export function heaviestFirst<T extends { readonly name: string }>(
  items: readonly T[],
  weigh: (item: T) => number,
): T[] {
  const weighed = items.map((item) => ({ item, weight: weigh(item), place: places.get(item.name) ?? -1 }));
  if (weighed.every(({ place }) => place >= 0))
    return weighed.sort((a, b) => b.weight - a.weight || a.place - b.place).map(({ item }) => item);
  learn(items.map(({ name }) => name));
  return heaviestFirst(items, weigh);
}

/** The status card and the table both want an update's rows in this order. */
const worstFirst = new WeakMap<readonly CommandRow[], readonly CommandRow[]>();

export function ranked(rows: readonly CommandRow[], order: Order): readonly CommandRow[] {
  if (order === 'group') learn(rows.flatMap(({ name, group }) => [name, group]));
  if (order !== 'worst') return heaviestFirst(rows, ORDERS[order][1]);
  if (!worstFirst.has(rows)) worstFirst.set(rows, heaviestFirst(rows, severity));
  return worstFirst.get(rows) as CommandRow[];
}

/** The rows in which every word of the search is found. */
export function matching(
  rows: readonly CommandRow[],
  search: string,
  hasAlert: (row: CommandRow) => boolean,
): readonly CommandRow[] {
  const words = search.toLowerCase().match(/\S+/g);
  if (!words) return rows;
  return rows.filter((row) => {
    const marks = [isHeld(row) ? 'held back' : '', hasAlert(row) ? 'alert' : ''];
    const text = [row.name, row.group, row.pool, row.state, row.trouble?.error, ...marks].join(' ').toLowerCase();
    return words.every((word) => text.includes(word));
  });
}
