import { asRegistry, type Registry, registryRule } from '../commands/registry.js';
import type { ConfigureResult } from '../commands/registry-types.js';
import { fold } from '../commands/settings/names.js';
import { nest } from '../commands/settings/overrides.js';
import { configurationShape, readDocument } from '../commands/settings/schema.js';
import { ConfigError, type Shape } from '../commands/settings/shape.js';
import { checkOptions, object, text } from '../core/options.js';
import { parseText } from './parse.js';

export interface EnvOptions {
  /** Default: the shared `registry`. */
  readonly registry?: Registry | undefined;
  /** Default: `process.env`. */
  readonly env?: Readonly<Record<string, string | undefined>> | undefined;
  /** Default: `'SEAWALL_'`. */
  readonly prefix?: string | undefined;
}

/** The path in a document that the steps of a variable's name stand for. An unknown step is left for the reader to refuse. */
function pathOf(steps: readonly string[], shape: Shape | undefined): string[] {
  const [step, ...rest] = steps;
  if (step === undefined) return [];
  const field = Object.keys(shape?.fields ?? {}).find((name) => fold(name) === fold(step));
  return [field ?? step, ...pathOf(rest, field ? shape?.fields?.[field] : shape?.entry)];
}

/**
 * Applies variables such as `SEAWALL_COMMANDS__GET_USER__BREAKER__FAILURE_RATE=0.3`. Two underscores separate the
 * steps of a path, and names match whatever their case and punctuation. Empty variables count as unset.
 * @throws {ConfigError} Naming the variable. Nothing changes then.
 */
export function configureFromEnv(options: EnvOptions = {}): ConfigureResult {
  checkOptions('configureFromEnv', options, { registry: registryRule, env: object, prefix: text });
  const { env = process.env, prefix = 'SEAWALL_' } = options;
  const entries: [path: string[], value: unknown, variable: string][] = [];
  for (const [variable, value] of Object.entries(env)) {
    // One without a path is not a setting: it may be the dashboard's token, or what Kubernetes says of a service.
    if (!variable.startsWith(prefix) || !variable.includes('__') || !value?.trim()) continue;
    const path = pathOf(variable.slice(prefix.length).replace(/^_+/, '').split('__'), configurationShape);
    const rival = entries.find(([other]) =>
      other.every((step, index) => index >= path.length || fold(step) === fold(path[index] as string)),
    );
    if (rival) throw new ConfigError(`${variable} and ${rival[2]} set the same thing; keep one`, path.join('.'));
    entries.push([path, /^\s*[[{"']/.test(value) ? parseText(value, variable) : value, variable]);
  }
  try {
    const document = readDocument(nest(entries.map(([path, value]) => [path, value])), 'environment');
    return asRegistry(options.registry).attach({ name: 'environment', document, looseNames: true });
  } catch (error) {
    const { message, path } = error as ConfigError;
    const culprit = entries.find(
      ([each]) => `${each.join('.')}.`.startsWith(`${path}.`) || path.startsWith(`${each.join('.')}.`),
    );
    throw culprit
      ? new ConfigError(
          message.replace('environment', () => culprit[2]),
          path,
        )
      : error;
  }
}
