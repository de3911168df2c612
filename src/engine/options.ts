// The one validator, and how it speaks to a programmer. `settings/read.ts` makes it speak to the author of a file.

import { type Rule, type Rules, section } from './rules.js';
import { ignore, isThenable } from './runtime/host.js';

/** Each says what is wrong at a path, and throws. */
export interface Complaints {
  wrong(path: string, rule: Rule, value: unknown): never;
  unknown(path: string, value: unknown, fields: Rules): never;
  clash(path: string, names: readonly string[]): never;
  conflict(path: string, problem: string): never;
}

export const pathTo = (path: string, name: string | number): string => (path ? `${path}.${name}` : String(name));

/** A field that is `undefined` counts as left out. */
export function validate(rule: Rule, value: unknown, path: string, complain: Complaints): void {
  if (!rule.test(value)) complain.wrong(path, rule, value);
  const { forms, item, fields, exclusive, conflict } = rule;
  const parts = value as Readonly<Record<string, unknown>>;
  if (forms) validate(forms.find((form) => form.test(value)) as Rule, value, path, complain);
  if (item) {
    for (const [name, part] of Array.isArray(value) ? value.entries() : Object.entries(parts))
      validate(item, part, pathTo(path, name), complain);
  }
  if (fields) {
    for (const name of Object.keys(parts)) {
      if (!Object.hasOwn(fields, name)) complain.unknown(pathTo(path, name), parts[name], fields);
      if (parts[name] !== undefined) validate(fields[name] as Rule, parts[name], pathTo(path, name), complain);
    }
    for (const name in fields) {
      const field = fields[name] as Rule;
      if (field.required && parts[name] === undefined) complain.wrong(pathTo(path, name), field, undefined);
    }
  }
  for (const names of exclusive ?? []) {
    const given = names.filter((name) => parts[name] !== undefined);
    if (given.length > 1) complain.clash(path, given);
  }
  const problem = conflict?.(value as never);
  if (problem) complain.conflict(path, problem);
}

/** A value as it reads in a message. */
export function show(value: unknown): string {
  try {
    const plain = typeof value === 'string' || (typeof value === 'object' && !(value instanceof Error));
    return (plain ? JSON.stringify(value) : String(value)).slice(0, 200);
  } catch {
    return typeof value;
  }
}

/** @throws {TypeError} Naming the option, its value and what is allowed. */
export function invalid(owner: string, name: string, expected: string, value: unknown): never {
  throw new TypeError(`${owner}: ${name} must be ${expected}; got ${show(value)}`);
}

export function unknown(owner: string, name: string, value: unknown, allowed: readonly string[]): never {
  throw new TypeError(`${owner}: unknown option ${name} (set to ${show(value)}); allowed: ${allowed.join(', ')}`);
}

function inCode(owner: string): Complaints {
  const conflict = (_: string, problem: string): never => {
    throw new TypeError(`${owner}: ${problem}`);
  };
  return {
    wrong: (path, { expected }, value) => invalid(owner, path || 'options', expected, value),
    unknown: (path, value, fields) => unknown(owner, path, value, Object.keys(fields)),
    clash: (path, names) => conflict(path, `give only one of ${names.join(' and ')}`),
    conflict,
  };
}

/** `name` is empty for a whole object of options. */
export function check(owner: string, name: string, value: unknown, rule: Rule): void {
  if (typeof value === 'object' || !rule.test(value)) validate(rule, value, name, inCode(owner));
}

/** Checks every option that is set, and refuses those without a rule. */
export function checkOptions(owner: string, options: unknown, rules: Rules): void {
  check(owner, '', options, section(rules));
}

/** Options in which those whose rule has a default are always set. */
export type Resolved<Options, Fields> = Options & {
  readonly [K in keyof Fields & keyof Options as Fields[K] extends { readonly default: unknown }
    ? K
    : never]-?: Exclude<Options[K], undefined>;
};

/** The rules' defaults, under whatever `options` really sets. */
export function withDefaults<Options extends object, Fields extends Rules>(
  fields: Fields,
  options: Options,
): Resolved<Options, Fields> {
  const resolved: Record<string, unknown> = {};
  for (const name in fields) if (fields[name]?.default !== undefined) resolved[name] = fields[name]?.default;
  for (const [name, value] of Object.entries(options)) if (value !== undefined) resolved[name] = value;
  return resolved as Resolved<Options, Fields>;
}

/** `changes` laid over `base`, where setting one of some exclusive options drops the others. */
export function mergeOptions<T extends object>(base: T, changes: object, exclusive: Rule['exclusive']): T {
  const kept = { ...base } as Record<string, unknown>;
  for (const names of exclusive ?? []) {
    if (names.some((name) => Object(changes)[name] !== undefined)) for (const name of names) delete kept[name];
  }
  return { ...kept, ...changes } as T;
}

/** Asks a user's predicate. A promise is truthy, so an async one would otherwise always say yes. */
export function decide<T>(owner: string, name: string, predicate: (value: T) => unknown, value: T): boolean {
  const answer = predicate(value);
  if (isThenable(answer)) {
    answer.then(undefined, ignore);
    throw new TypeError(`${owner}: ${name} must return true or false, not a promise`);
  }
  return !!answer;
}

/** As spreading them would. But on Node 20 a spread that adds a field makes a new shape each time, in a microsecond. */
export function combine<A extends object, B extends object = object>(first: A | undefined, second?: B): A & B {
  const combined = {};
  return Object.assign(combined, first, second);
}
