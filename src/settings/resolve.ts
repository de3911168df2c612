import { ruleOf } from '../engine/description.js';
import { check, mergeOptions, withDefaults } from '../engine/options.js';
import { budgetFields } from '../policies/retry/budget.js';
import { GENEROUS } from '../policies/retry/self-tuning-budget.js';
import { type ChaosSettings, type CommandSettings, commandFields } from './command-settings.js';
import { ConfigError } from './config-error.js';
import { merge, type Node, type Origin, plainValue, type SettingsLayer } from './layers.js';
import { type PartName, REPEATS, ROWS, rowOf } from './parts.js';
import { type PoolSettings, poolDefaults } from './pool-settings.js';
import { newSection, type Section } from './section.js';
import type { Sources } from './sources.js';

/** What a command's own code cannot say, and a client that is built from commands can. */
export interface Role {
  /**
   * A job that may go to any of several places is two commands. One has the policies around a call, and one for each
   * place has those around an attempt. A setting on their group reaches both, and acts in the half that it belongs to.
   */
  readonly half?: 'call' | 'attempt' | undefined;
  /** Defaults of its own. They are stronger than a configuration's `defaults`, but nobody chose them. */
  readonly presets?: Section | undefined;
  /** In place of the built-in defaults, and so weaker than any configuration. */
  readonly builtIn?: Section | undefined;
}

const rowsOff = (side: string): object =>
  Object.fromEntries(ROWS.flatMap(([name, { around, Policy }]) => (Policy && around === side ? [[name, false]] : [])));

/** For each half, the settings of the other, turned off. */
const OFF = {
  call: newSection(
    { timeoutMs: Infinity, idleMs: Infinity, pacing: false, maxConcurrent: Infinity, chaos: false },
    rowsOff('attempt'),
  ),
  attempt: newSection({ totalTimeoutMs: Infinity }, rowsOff('call')),
};

/** What code says about a command, apart from its functions. Two definitions of one name must agree on it. */
export interface Identity extends Role {
  readonly name: string;
  readonly group: string;
  readonly pool: string;
  readonly idempotent: boolean | undefined;
  readonly inWorker: boolean;
  /** Whether it is not idempotent, and has a `classify` to say what may be repeated all the same. */
  readonly classifies?: boolean;
  readonly code: Section;
}

export type PartOptions = Readonly<Record<string, unknown>>;

export type EffectiveSettings = {
  readonly [Name in Exclude<keyof CommandSettings, PartName | 'chaos'>]-?: Exclude<CommandSettings[Name], undefined>;
} & Readonly<Record<PartName, PartOptions | false>> & {
    readonly chaos: (ChaosSettings & { readonly expiresAt: number }) | false;
    /** Which of the settings that give way to the work or its caller nobody has chosen. */
    readonly unchosen: Readonly<Record<'timeoutMs' | 'totalTimeoutMs' | 'idleMs' | 'budget' | 'priority', boolean>>;
  };

const DEFAULTS = withDefaults(commandFields, {});
const BUILT_IN: SettingsLayer = { from: 'built-in', values: newSection(DEFAULTS) };
/** A copy of this takes a fifth of the memory of an object that gains the same properties one by one. */
const BLANK: object = { ...DEFAULTS, unchosen: undefined };

export interface Resolution {
  readonly tree: Node;
  readonly settings: EffectiveSettings;
  /** Sections that were valid in each layer but are not once merged. Each stands as code alone gives it. */
  readonly problems: readonly ConfigError[];
}

function problemOf(command: string, name: string, options: unknown): ConfigError | undefined {
  const [row, path] = [rowOf(name), `commands.${command}.${name}`];
  if (!options) return undefined;
  if (name === 'chaos' && !(options as ChaosSettings).expiresAt)
    return new ConfigError(`${path}: expiresAt is missing; chaos must end by itself`, path);
  const { shared: _, budget: __, ...own } = options as PartOptions;
  // As when `rateLimit.burst` is given where there is no rate limit.
  const [missing] =
    Object.entries(row?.description.fields ?? {}).find(([key, rule]) => rule.required && !(key in own)) ?? [];
  if (missing) return new ConfigError(`${path}: ${missing} is missing; set ${name}.${missing} too`, path);
  try {
    if (row) check(path, '', own, ruleOf(row.description));
    return undefined;
  } catch (error) {
    return new ConfigError((error as Error).message, path);
  }
}

const isChosen = (node: Node | undefined): boolean => !!node && node.origin.from !== 'built-in' && !node.origin.preset;

/** Whoever says how many retries there are, or gives a budget, gets the budget as it is written. */
function tunesItsBudget(retry: Node | undefined): boolean {
  if (!retry || retry.value === false) return false;
  const [retries, delay, budget] = ['retries', 'delay', 'budget'].map((name) => retry.children?.get(name));
  const budgeted = !!budget && budget.value !== true && (budget.value !== undefined || !!budget.children?.size);
  return !isChosen(retries) && !Array.isArray(delay?.value) && !budgeted;
}

/**
 * A time limit that nobody chose makes way for one that somebody did. `attempt` is the limit of an attempt, even if
 * another command carries the attempts out.
 */
function fitTimeLimits(settings: Map<string, Node>, attempt: Node): void {
  const total = settings.get('totalTimeoutMs') as Node;
  const [attemptMs, totalMs] = [attempt.value, total.value] as [number, number];
  if (!isChosen(total)) settings.set('totalTimeoutMs', { ...total, value: Math.max(totalMs, attemptMs) });
  else if (attempt.origin.from === 'built-in' && totalMs < Infinity) {
    // An attempt that hangs must leave time for a retry.
    const share = settings.get('retry')?.value === false ? totalMs : Math.min(attemptMs, totalMs / 2);
    settings.set('timeoutMs', { ...attempt, value: share });
  }
}

export function resolveCommand(identity: Identity, sources: Sources): Resolution {
  const { name, group, idempotent, classifies, code, half, presets, builtIn } = identity;
  const fixed = half && OFF[half];
  const locked = idempotent === false ? REPEATS.filter((each) => !(each === 'retry' && classifies && code.retry)) : [];
  const codeLayers: SettingsLayer[] = [
    ...(presets ? [{ from: 'code' as const, values: presets, preset: true }] : []),
    { from: 'code', values: code, locked },
  ];
  const last: SettingsLayer[] = fixed ? [{ from: 'code', values: fixed }] : [];
  const first: SettingsLayer[] = builtIn ? [BUILT_IN, { from: 'built-in', values: builtIn }] : [BUILT_IN];
  const layers = [...first, ...sources.commandLayers(name, group, codeLayers, idempotent ? [] : REPEATS)];
  const tree = merge([...layers, ...last]);
  const children = tree.children as Map<string, Node>;
  const problems: ConfigError[] = [];
  for (const setting of Object.keys(fixed ?? {})) {
    const path = `commands.${name}.${setting}`;
    if (sources.sets(name, setting))
      problems.push(new ConfigError(`${path} has no effect on this command; set it on the group ${group}`, path));
  }
  for (const setting of children.keys()) {
    if (Object.hasOwn(commandFields, setting)) continue;
    children.delete(setting);
    const path = `commands.${name}.${setting}`;
    if (sources.sets(name, setting))
      problems.push(new ConfigError(`${path} is only for a watched policy, and ${name} is a command`, path));
  }
  for (const [setting, node] of children) {
    const problem = node.value === undefined && problemOf(name, setting, plainValue(node));
    if (!problem) continue;
    problems.push(problem);
    const inCode = merge([...first, ...codeLayers, ...last]).children?.get(setting) as Node;
    const off: Node = { origin: inCode.origin, value: false, children: undefined };
    children.set(setting, problemOf(name, setting, plainValue(inCode)) ? off : inCode);
  }
  fitTimeLimits(children, (fixed?.timeoutMs ? merge(layers) : tree).children?.get('timeoutMs') as Node);
  const unchosen = {
    timeoutMs: !isChosen(children.get('timeoutMs')),
    totalTimeoutMs: !isChosen(children.get('totalTimeoutMs')),
    idleMs: !isChosen(children.get('idleMs')),
    priority: !isChosen(children.get('priority')),
    budget: tunesItsBudget(children.get('retry')),
  };
  const settings = Object.assign({ ...BLANK }, plainValue(tree) as EffectiveSettings, { unchosen });
  return { tree, settings, problems };
}

export function resolvePool(name: string, code: Section, sources: Sources): Node {
  const layers = sources.poolLayers(name, { from: 'code', values: code });
  return merge([
    { from: 'built-in', values: newSection(poolDefaults(plainValue(merge(layers)) as PoolSettings)) },
    ...layers,
  ]);
}

/** One setting of a command, with its value and where the value came from. */
export interface SettingEntry extends Omit<Origin, 'preset'> {
  /** Such as `timeoutMs`, `breaker`, `breaker.breakMs` or `pool.maxQueue`. */
  readonly path: string;
  readonly value: unknown;
}

/** The options that a policy takes from its own defaults, as far as they have a meaning beside the given ones. */
function inheritedOptions(name: string, given: PartOptions, parent: Node): PartOptions {
  const row = rowOf(name);
  if (!row) return {};
  const { fields, exclusive, implied } = row.description;
  const defaults = mergeOptions(withDefaults(fields, {}), given, exclusive);
  const budget = fields.budget && {
    budget: tunesItsBudget(parent.children?.get('retry')) ? { ...GENEROUS } : withDefaults(budgetFields, {}),
  };
  return { ...(implied?.(given as never, defaults) ?? defaults), ...row.defaults, ...budget };
}

/** Every value under a node, sections first and then what is in them. */
export function entriesOf(node: Node, prefix = '', defaultsOf = inheritedOptions): SettingEntry[] {
  return [...(node.children ?? [])].flatMap(([name, child]): SettingEntry[] => {
    const path = prefix + name;
    const { preset: _, ...origin } = child.origin;
    if (child.value !== undefined) return [{ path, value: child.value, ...origin }];
    const given = plainValue(child) as PartOptions;
    const inherited = Object.entries(defaultsOf(path, given, node)).filter(
      ([option, value]) => value !== undefined && !(option in given),
    );
    return [
      { path, value: { ...Object.fromEntries(inherited), ...given }, ...origin },
      ...entriesOf(child, `${path}.`, defaultsOf),
      ...inherited.map(([option, value]) => ({
        path: `${path}.${option}`,
        value,
        from: 'built-in' as const,
      })),
    ];
  });
}
