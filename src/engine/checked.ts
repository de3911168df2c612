import { type Description, ruleOf } from './description.js';
import { check, combine, type Resolved, withDefaults } from './options.js';
import { isRecord, type Rules } from './rules.js';

/** A policy's options once they have passed their rules. It never changes, so policies can share one. */
export interface Checked<Options, Own> {
  /** As they were given. */
  readonly options: Options;
  readonly settings: Resolved<Options, Own>;
  /** Whether any of them is called with events. */
  readonly hooked: boolean;
}

/** How a message names a policy. */
export const ownerOf = (kind: string, name: string): string => (name === kind ? kind : `${kind} "${name}"`);

/**
 * The last options of each kind of policy, since a family builds one from the same numbers for each partition. Those with
 * an object or a function are not kept: an object can change, and either can keep much alive.
 */
const latest = new WeakMap<object, Checked<object, Rules>>();

const isPrimitive = (value: unknown): boolean => Object(value) !== value;

function areAlike(known: object, given: object): boolean {
  if (!isRecord(given) || Object.getPrototypeOf(given) !== Object.prototype) return false;
  const names = Object.keys(given);
  let index = 0;
  for (const name in known) if (name !== names[index++] || known[name as never] !== given[name]) return false;
  return index === names.length;
}

/** @throws {TypeError} Naming the policy, and the option that breaks its rule. */
export function checked<Options extends object, Own extends Rules>(
  description: Description<Options, Own>,
  given: Options,
  name: string,
): Checked<Options, Own> {
  const known = latest.get(description);
  if (known && areAlike(known.options, given)) return known as Checked<Options, Own>;
  check(ownerOf(description.kind, name), '', given, ruleOf(description as Description));
  const options = combine(given);
  const settings = withDefaults(description.fields, given);
  const fresh = { options, settings, hooked: Object.keys(settings).some((key) => key.startsWith('on')) };
  if (Object.values(options).every(isPrimitive)) latest.set(description, fresh);
  return fresh;
}
