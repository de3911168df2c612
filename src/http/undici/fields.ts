// Headers as undici and `node:http` have them: an object, a flat list, or an iterable of pairs.

import { OWN_HEADERS, type Terms, writeTerms } from '../propagation.js';

type Pair = [name: unknown, value: unknown];

/** An iterator can be read only once, and the caller may fill its object anew for another request. */
export function copyOf(given: unknown): unknown {
  if (typeof given !== 'object' || !given) return given;
  if (Array.isArray(given)) return [...given];
  return Symbol.iterator in given ? [...(given as Iterable<Pair>)].flat() : { ...given };
}

function pairsOf(given: unknown): Pair[] {
  if (!Array.isArray(given)) return Object.entries(given ?? {});
  const pairs: Pair[] = [];
  for (let index = 1; index < given.length; index += 2) pairs.push([given[index - 1], given[index]]);
  return pairs;
}

const textOf = (value: unknown): string =>
  Array.isArray(value)
    ? value.map(textOf).join(', ')
    : Buffer.isBuffer(value)
      ? value.toString('latin1')
      : `${value ?? ''}`;

/** To read by name. `Headers` would take far longer, and refuse some that undici accepts. */
export class Fields extends Map<string, string> {
  constructor(given: unknown) {
    super();
    for (const [key, value] of pairsOf(given)) {
      if (value === undefined) continue;
      const name = textOf(key).toLowerCase();
      const known = super.get(name);
      this.set(name, known === undefined ? textOf(value) : `${known}, ${textOf(value)}`);
    }
  }

  override get(name: string): string | undefined {
    return super.get(name.toLowerCase());
  }

  override has(name: string): boolean {
    return super.has(name.toLowerCase());
  }
}

/** In the same form, without the headers that are `dropped` and with those that are `added`. */
export function amended(given: unknown, dropped: readonly string[], added: Iterable<Pair>): unknown {
  const pairs = [...pairsOf(given).filter(([name]) => !dropped.includes(textOf(name).toLowerCase())), ...added];
  return Array.isArray(given) ? pairs.flat() : Object.fromEntries(pairs as [string, unknown][]);
}

export function withTerms(given: unknown, terms: Terms): unknown {
  const own = new Map<string, string>();
  writeTerms(own as unknown as Headers, terms);
  return amended(given, OWN_HEADERS, own);
}
