// Lays settings over the options that code gave to one plain policy.

import { type Description, ruleOf } from '../../engine/description.js';
import { check, mergeOptions, withDefaults } from '../../engine/options.js';
import { isRecord, type Rule } from '../../engine/rules.js';
import type { Member } from '../../engine/single-policy.js';
import { ConfigError } from '../config-error.js';
import { merge, type Node, plainValue, type SettingsLayer } from '../layers.js';
import { fieldsOf, isData } from '../read.js';
import { entriesOf, type PartOptions, type SettingEntry } from '../resolve.js';
import { newSection } from '../section.js';

/** A policy that takes live settings. Those of an older copy of the package do not. */
export interface Tunable extends Member {
  readonly description: Description;
  readonly coded: PartOptions;
  tune(adjust: ((coded: PartOptions) => PartOptions) | undefined): void;
}

/** What one watch says of a policy. */
export interface Tuning {
  /** Such as `commands.door.rateLimit`. */
  readonly path: string;
  readonly section: string;
  /** Weakest first. Each has nothing but that section. */
  readonly layers: readonly SettingsLayer[];
  refused(error: ConfigError): void;
}

/** By watch, since a policy may be a member of several watched wraps. */
const tunings = new WeakMap<Tunable, Map<object, Tuning>>();
const STRENGTH = ['group', 'command', 'override'];

const layersOf = (all: Iterable<Tuning>): SettingsLayer[] =>
  [...all].flatMap(({ layers }) => layers).sort((a, b) => STRENGTH.indexOf(a.from) - STRENGTH.indexOf(b.from));

/** Turns nested options into sections, so that a layer can change one part of them. */
function asSections(of: Rule | undefined, value: unknown): unknown {
  const fields = fieldsOf(of);
  if (!fields || !isRecord(value)) return value;
  const given = Object.entries(value).filter(([, each]) => each !== undefined);
  return newSection(
    Object.fromEntries(given.map(([name, each]) => [name, asSections(of?.item ?? fields[name], each)])),
  );
}

const liveOptions = ({ fields }: Description, options: PartOptions): PartOptions =>
  Object.fromEntries(Object.entries(options).filter(([name]) => fields[name] && isData(fields[name])));

interface Resolved {
  readonly tree: Node;
  readonly options: PartOptions;
  /** Why the layers do not go with the code, which then stands alone. */
  readonly problem?: string;
}

function resolve(member: Tunable, section: string, layers: readonly SettingsLayer[]): Resolved {
  const { description, coded } = member;
  const rule = ruleOf(description);
  const code = newSection({ [section]: asSections(rule, liveOptions(description, coded)) });
  const tree = merge([{ from: 'code', values: code }, ...layers]);
  const changes = [...(tree.children?.get(section)?.children ?? [])]
    .filter(([name, { origin }]) => origin.from !== 'code' && description.fields[name])
    .map(([name, node]) => [name, plainValue(node)]);
  if (changes.length === 0) return { tree, options: coded };
  const options = mergeOptions(coded, Object.fromEntries(changes), description.exclusive);
  try {
    check(section, '', options, rule);
    return { tree, options };
  } catch (error) {
    return { ...resolve(member, section, []), problem: (error as Error).message.slice(section.length) };
  }
}

/** What would be wrong if this watch gave the policy this tuning. */
export function problemWith(member: Tunable, watch: object, tuning: Tuning): ConfigError | undefined {
  const { problem } = resolve(
    member,
    tuning.section,
    layersOf(new Map(tunings.get(member)).set(watch, tuning).values()),
  );
  return problem ? new ConfigError(tuning.path + problem, tuning.path) : undefined;
}

/** Replaces what a watch has said of the policy. With nothing left from any, the policy is as its code gives it. */
export function tune(member: Tunable, watch: object, tuning: Tuning | undefined): void {
  if (tunings.get(member)?.get(watch) === tuning) return;
  const all = tunings.get(member) ?? new Map<object, Tuning>();
  if (tuning) all.set(watch, tuning);
  else all.delete(watch);
  const [first] = all.values();
  if (first) tunings.set(member, all);
  else tunings.delete(member);
  member.tune(
    first &&
      (() => {
        const { options, problem } = resolve(member, first.section, layersOf(all.values()));
        if (problem) for (const { path, refused } of all.values()) refused(new ConfigError(path + problem, path));
        return options;
      }),
  );
}

/** The policy's section and each option in it, with where it came from. */
export function entriesOfMember(member: Tunable, section: string): SettingEntry[] {
  const { fields, exclusive, implied } = member.description;
  const { tree, options } = resolve(member, section, layersOf(tunings.get(member)?.values() ?? []));
  const defaults = mergeOptions(withDefaults(fields, {}), options, exclusive);
  const all = liveOptions(member.description, (implied?.(options, defaults) ?? defaults) as PartOptions);
  return entriesOf(tree, '', (path) => (path === section ? all : {}));
}
