import { warn } from '../../engine/listeners.js';
import { checkOptions } from '../../engine/options.js';
import { object, type Rule, text } from '../../engine/rules.js';
import { ConfigError } from '../../settings/config-error.js';
import { parseText } from '../../settings/files/parse.js';
import { fold } from '../../settings/names.js';
import { nest } from '../../settings/overrides.js';
import { fieldsOf } from '../../settings/read.js';
import { configurationRule, readDocument } from '../../settings/schema.js';
import { registryRule } from '../catalog.js';
import { asRegistry } from '../registry/registry.js';
import type { ConfigureResult, Registry } from '../registry/registry-types.js';

/** The options of `configureFromEnv`. */
export interface EnvOptions {
  /** Default: the shared `registry`. */
  readonly registry?: Registry | undefined;
  /** Default: `process.env`. */
  readonly env?: Readonly<Record<string, string | undefined>> | undefined;
  /** Default: `'SEAWALL_'`. */
  readonly prefix?: string | undefined;
}

const PREFIX = 'SEAWALL_';

/** The path in a document that the steps of a variable's name stand for. An unknown step is left for the reader to refuse. */
function pathOf(steps: readonly string[], of: Rule | undefined, spellings: Map<string, string>): string[] {
  const [step, ...rest] = steps;
  if (step === undefined) return [];
  const fields = fieldsOf(of) ?? {};
  const field = Object.keys(fields).find((name) => fold(name) === fold(step));
  if (field) return [field, ...pathOf(rest, fields[field], spellings)];
  // GET_USER and GETUSER are one command, so they must be one entry.
  const name = spellings.get(fold(step)) ?? step;
  spellings.set(fold(step), name);
  return [name, ...pathOf(rest, of?.item, spellings)];
}

/** Whether a name without a path was meant as a setting. Others may be a token, or what Kubernetes says of a service. */
const beginsWithSection = (name: string): boolean =>
  !!fieldsOf(configurationRule().fields?.[name.split('_')[0]?.toLowerCase() as string]);

/** Under the library's own prefix, such a name can only be a setting that lacks its section. */
const isSetting = (name: string): boolean =>
  Object.keys(fieldsOf(configurationRule().fields?.defaults) ?? {}).some((field) => fold(field) === fold(name));

/** Folded, since a refusal may spell a command's name as its code does. */
const overlaps = (a: string, b: string): boolean => fold(a).startsWith(fold(b)) || fold(b).startsWith(fold(a));

/**
 * Applies variables such as `SEAWALL_COMMANDS__GET_USER__BREAKER__FAILURE_RATE=0.3`. Two underscores separate the
 * steps of a path, and names match whatever their case and punctuation. Empty variables count as unset.
 * @throws {ConfigError} Naming the variable. Nothing changes then.
 */
export function configureFromEnv(options: EnvOptions = {}): ConfigureResult {
  checkOptions('configureFromEnv', options, { registry: registryRule, env: object, prefix: text });
  const { env = process.env, prefix = PREFIX } = options;
  const entries: [path: string[], value: unknown, variable: string][] = [];
  const spellings = new Map<string, string>();
  for (const [variable, value] of Object.entries(env)) {
    if (!variable.startsWith(prefix) || !value?.trim()) continue;
    const name = variable.slice(prefix.length).replace(/^_+/, '');
    if (!name.includes('__')) {
      if (prefix === PREFIX && isSetting(name))
        warn(`${variable} is skipped; did you mean ${prefix}DEFAULTS__${name}?`);
      if (!beginsWithSection(name)) continue;
      if (name.includes('_'))
        throw new ConfigError(`${variable}: put two underscores between steps, as in ${prefix}DEFAULTS__TIMEOUT_MS`);
    }
    const path = pathOf(name.split('__'), configurationRule(), spellings);
    const rival = entries.find(([other]) =>
      other.every((step, index) => index >= path.length || fold(step) === fold(path[index] as string)),
    );
    if (rival) throw new ConfigError(`${variable} and ${rival[2]} set the same thing; keep one`, path.join('.'));
    entries.push([path, /^\s*[[{"']/.test(value) ? parseText(value, variable).data : value, variable]);
  }
  try {
    const document = readDocument(nest(entries.map(([path, value]) => [path, value])), 'environment');
    return asRegistry(options.registry).attach({ name: 'environment', document, looseNames: true });
  } catch (error) {
    if (!(error instanceof ConfigError)) throw error;
    const { message, path } = error;
    const culprit =
      entries.find(([each]) => `${each.join('.')}.`.startsWith(`${path}.`)) ??
      entries.find(([each]) => overlaps(each.join('.'), path));
    if (!culprit) throw error;
    const named = message.replace('environment', () => culprit[2]);
    throw new ConfigError(named, path);
  }
}
