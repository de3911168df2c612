import { object } from '../engine/rules.js';
import { ConfigError } from './config-error.js';
import { isNewExperiment } from './layers.js';
import { rowOf } from './parts.js';
import { type Document, readDocument } from './schema.js';
import { isSection, newSection, type Section } from './section.js';
import type { Scope } from './sources.js';

/** What an operator acts on. With no name, it is every command. */
export type Target =
  | { readonly command: string; readonly group?: never; readonly pool?: never }
  | { readonly group: string; readonly command?: never; readonly pool?: never }
  | { readonly pool: string; readonly command?: never; readonly group?: never }
  | { readonly command?: never; readonly group?: never; readonly pool?: never };

/** One setting that an operator has set. */
export interface Override {
  readonly target: Target;
  /** Such as `force` or `breaker.breakMs`. */
  readonly setting: string;
  readonly value: unknown;
  /** When it ends by itself, in milliseconds since 1970. Absent if it lasts until it is undone. */
  readonly expiresAt?: number | undefined;
  /** Who set it, if that is known. */
  readonly by?: string | undefined;
}

/** What an operator can do. `settings` are as in a configuration; `undo` without a `setting` takes back all of a target's. */
export type Action =
  | { readonly action: 'set'; readonly target: Target; readonly settings: object }
  | { readonly action: 'undo'; readonly target: Target; readonly setting?: string | undefined }
  | { readonly action: 'reset'; readonly target: Target };

const KINDS = ['command', 'group', 'pool'] as const;

/** @throws {ConfigError} Unless it names at most one thing. */
export function locate(target: Target): readonly [Scope, string] | readonly ['defaults'] {
  const given = Object.entries(Object(target)).filter(([, name]) => name !== undefined);
  const [kind, name] = given[0] ?? [];
  // Not `{ command: undefined }`: a name that went missing must not mean every command.
  if (object.test(target) && Object.keys(target).length === 0) return ['defaults'];
  if (given.length === 1 && KINDS.some((each) => each === kind) && typeof name === 'string')
    return [`${kind}s` as Scope, name];
  throw new ConfigError(
    'override: the target must be one of { command }, { group } and { pool }, or {} for every command',
  );
}

/** Where a setting stands in a document. Without a setting, it is the place of all the target's. */
export const pathOf = ({
  target,
  setting,
}: {
  readonly target: Target;
  readonly setting?: string | undefined;
}): string[] => [...locate(target), ...(setting?.split('.') ?? [])];
export const startsWith = (path: readonly string[], start: readonly string[]): boolean =>
  start.every((step, index) => path[index] === step);

/** Each value under its path. `isBranch` says what to look into. */
export function leavesOf(values: Section, isBranch = isSection, prefix = ''): [string, unknown][] {
  return Object.entries(values).flatMap(([name, value]): [string, unknown][] => {
    if (!isBranch(value)) return [[prefix + name, value]];
    return Object.keys(value).length > 0 ? leavesOf(value, isBranch, `${prefix}${name}.`) : [[prefix + name, {}]];
  });
}

/** A document from paths and their values. */
export function nest(entries: readonly (readonly [readonly string[], unknown])[]): Section {
  const root = newSection();
  for (const [path, value] of entries) {
    let parent = root;
    for (const step of path.slice(0, -1)) {
      if (!isSection(parent[step])) parent[step] = newSection();
      parent = parent[step] as Section;
    }
    parent[path.at(-1) as string] = value;
  }
  return root;
}

export const documentOf = (overrides: readonly Override[], owner: string): Document =>
  readDocument(nest(overrides.map((override) => [pathOf(override), override.value])), owner);

/** Whether a new override leaves no room for an old one: it is the same setting, holds it, or excludes it. */
export function displaces(added: Override, old: Override): boolean {
  const [a, b] = [pathOf(added), pathOf(old)];
  if (startsWith(a, b) || startsWith(b, a)) return true;
  const rivals = rowOf(a.at(-2) ?? '')?.description.exclusive?.find((names) => names.includes(a.at(-1) as string));
  return !!rivals?.some((rival) => startsWith(b, [...a.slice(0, -1), rival]));
}

/** What an action does to a list of overrides. */
export interface Edit<Old extends Override> {
  readonly added: readonly Override[];
  readonly removed: readonly Old[];
}

/** @throws {ConfigError} If the action's target or settings are invalid. */
export function editOf<Old extends Override>(overrides: readonly Old[], action: Action): Edit<Old> {
  const place = locate(action.target);
  if (action.action === 'reset') return { added: [], removed: [] };
  if (action.action === 'undo')
    return { added: [], removed: overrides.filter((override) => startsWith(pathOf(override), pathOf(action))) };
  const exact = place.reduce(
    (parent, step) => parent[step] as Section,
    readDocument(nest([[place, action.settings ?? {}]]), 'override') as Section,
  );
  const added = leavesOf(exact).map(([setting, value]) => ({ target: { ...action.target }, setting, value }));
  const displacing = isNewExperiment(exact.chaos)
    ? [...added, { target: action.target, setting: 'chaos', value: {} }]
    : added;
  return { added, removed: overrides.filter((old) => displacing.some((each) => displaces(each, old))) };
}
