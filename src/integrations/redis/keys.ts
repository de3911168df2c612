import { createHash } from 'node:crypto';
import { type Rule, rule } from '../../engine/rules.js';

/** Part of every key, so that a later format can live beside this one. */
const FORMAT = 'v1';
const MAX_NAME = 200;

// Braces would change which part of a key decides its slot in a cluster.
export const prefixRule: Rule = rule(
  'a non-empty string without { or }',
  (value) => typeof value === 'string' && /^[^{}]+$/.test(value),
);

/** A different text for every name, with no character that means something in a key. */
export function encodeName(name: string | undefined): string {
  if (name === undefined) return '~';
  if (name.length > MAX_NAME) return `#${createHash('sha256').update(name, 'utf16le').digest('hex')}`;
  return name.replace(/[^\w.-]/g, (character) => `%${character.charCodeAt(0).toString(16).padStart(4, '0')}`);
}

/** The name of a piece of shared state: its kind, its name, and the partitions that it is in. */
export const idOf = (kind: string, ...names: readonly (string | undefined)[]): string =>
  [kind, ...names.map(encodeName)].join(':');

export class Keys {
  readonly #prefix: string;

  constructor(prefix: string) {
    this.#prefix = `${prefix}:${FORMAT}:`;
  }

  /** Keys with the same `slot` can be used in one script on a cluster. */
  of(slot: string, part?: string): string {
    return `${this.#prefix}{${slot}}${part === undefined ? '' : `:${part}`}`;
  }

  /** What every process follows is in one slot, so that one script call covers it all. */
  control(...parts: string[]): string[] {
    return parts.map((part) => this.of('control', part));
  }
}
