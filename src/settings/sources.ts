import type { AlertRule } from './alert-rules.js';
import { commandFields } from './command-settings.js';
import type { SettingsLayer } from './layers.js';
import { fold, nearest } from './names.js';
import type { Document } from './schema.js';
import { newSection, type Section } from './section.js';
import type { LayerName } from './types.js';

export interface Source {
  readonly name: string;
  readonly document: Document;
  /** An operator's, which wins over every layer of the others. */
  readonly override?: boolean | undefined;
  /** Names match whatever their case and punctuation, for where those cannot be typed. */
  readonly looseNames?: boolean | undefined;
}

export type Scope = 'groups' | 'commands' | 'pools';
export const SCOPES: readonly Scope[] = ['groups', 'commands', 'pools'];

/** An entry that applies to nothing so far. It is kept, and applies as soon as its command is defined. */
export interface Unmatched {
  readonly source: string;
  /** Such as `commands.getUsr`. */
  readonly path: string;
  /** The closest name in use. */
  readonly nearest?: string | undefined;
}

/**
 * Whose names are meant: those of everything in a registry, of all that a document's settings reach, or of just the
 * watched policies among those.
 */
export type Reach = 'all' | 'configured' | 'watched';

/** Finding the nearest name costs a pass over all names, which is worth it for a few typos only. */
const MAX_SUGGESTIONS = 20;

function entryOf({ document, looseNames }: Source, scope: Scope, name: string): Section | undefined {
  const entries = document[scope];
  if (!entries || !looseNames) return entries?.[name];
  return Object.entries(entries).find(([key]) => fold(key) === fold(name))?.[1];
}

type Mention = readonly [name: string, path: string, reach: Reach];

/** The names in a scope that a source's settings or alert rules refer to. */
function mentionsIn({ document, override }: Source, scope: Scope, inAlerts: boolean): Mention[] {
  if (inAlerts) {
    return Object.entries(document.alerts ?? {}).flatMap(([alert, rule]): Mention[] => {
      const name = rule[scope.slice(0, -1)];
      return typeof name === 'string' ? [[name, `alerts.${alert}`, 'all']] : [];
    });
  }
  return Object.entries(document[scope] ?? {}).flatMap(([name, entry]): Mention[] => {
    const path = `${scope}.${name}`;
    const forWatched = scope === 'groups' ? Object.keys(entry).filter((setting) => !(setting in commandFields)) : [];
    return [
      [name, path, override ? 'all' : 'configured'],
      ...forWatched.map((setting): Mention => [name, `${path}.${setting}`, 'watched']),
    ];
  });
}

/** The documents that a registry has been given, in the order they were attached. A change makes a new set. */
export class Sources {
  readonly all: readonly Source[];

  constructor(all: readonly Source[] = []) {
    this.all = all;
  }

  /** A source that is there already keeps its place. */
  with(source: Source): Sources {
    const isSame = ({ name, override }: Source): boolean => name === source.name && !override === !source.override;
    return new Sources(
      this.all.some(isSame) ? this.all.map((each) => (isSame(each) ? source : each)) : [...this.all, source],
    );
  }

  /** What the sources say of one command, around its code. Weakest first. */
  commandLayers(name: string, group: string, code: SettingsLayer[], broadLocks: readonly string[]): SettingsLayer[] {
    const defaults = ({ document }: Source): Section | undefined => {
      const { pool: _, ...settings } = document.defaults ?? {};
      return document.defaults && newSection(settings);
    };
    const layers = (override: boolean): SettingsLayer[] => [
      ...this.#layers(override, 'defaults', defaults, broadLocks),
      ...(override ? [] : code),
      ...this.entryLayers('groups', group, override, broadLocks),
      ...this.entryLayers('commands', name, override, code.at(-1)?.locked),
    ];
    return [...layers(false), ...layers(true)];
  }

  /** What the operators' sources, or the others, have under one name. Weakest first. */
  entryLayers(scope: Scope, name: string, override: boolean, locked?: readonly string[]): SettingsLayer[] {
    return this.#layers(override, scope.slice(0, -1) as LayerName, (source) => entryOf(source, scope, name), locked);
  }

  /** Whether an entry for this very command has the setting. */
  sets(command: string, setting: string): boolean {
    return this.all.some((source) => setting in (entryOf(source, 'commands', command) ?? {}));
  }

  poolLayers(name: string, code: SettingsLayer): SettingsLayer[] {
    const layers = (override: boolean): SettingsLayer[] => [
      ...this.#layers(override, 'defaults', ({ document }) => document.defaults?.pool as Section | undefined),
      ...(override ? [] : [code]),
      ...this.entryLayers('pools', name, override),
    ];
    return [...layers(false), ...layers(true)];
  }

  /** A later source's rule replaces an earlier one of the same name. */
  get alerts(): Readonly<Record<string, AlertRule>> {
    return newSection(...this.all.map(({ document }) => document.alerts ?? {})) as Record<string, AlertRule>;
  }

  unmatched(inUse: (scope: Scope, reach: Reach) => ReadonlySet<string>): Unmatched[] {
    const found: Unmatched[] = [];
    const seek = (scope: Scope, forAlerts: boolean): void => {
      const known: Partial<Record<Reach, ReadonlySet<string>>> = {};
      for (const each of this.all) {
        const { name: source, looseNames } = each;
        for (const [name, path, reach] of mentionsIn(each, scope, forAlerts)) {
          known[reach] ??= inUse(scope, reach);
          const names = known[reach];
          const loose = looseNames && !forAlerts;
          if (names.has(name) || (loose && [...names].some((each) => fold(each) === fold(name)))) continue;
          found.push({ source, path, nearest: found.length < MAX_SUGGESTIONS ? nearest(name, [...names]) : undefined });
        }
      }
    };
    for (const forAlerts of [false, true]) for (const scope of SCOPES) seek(scope, forAlerts);
    return found;
  }

  #layers(
    override: boolean,
    from: LayerName,
    pick: (source: Source) => Section | undefined,
    locked: readonly string[] = [],
  ): SettingsLayer[] {
    return this.all.flatMap((source) => {
      const values = !source.override === !override && pick(source);
      return values ? [{ values, from: override ? 'override' : from, source: source.name, locked }] : [];
    });
  }
}
