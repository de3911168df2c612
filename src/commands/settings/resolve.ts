import { checkSpec, mergeOptions } from '../../core/single-policy.js';
import type { Priority } from '../../core/types.js';
import { budgetDefaults } from '../../policies/retry/budget.js';
import { retriesOf } from '../../policies/retry/retry.js';
import { host } from '../../runtime/host.js';
import { merge, type Node, type Origin, plainValue, type SettingsLayer } from './layers.js';
import { type PartName, specOf } from './schema.js';
import { ConfigError, newSection, type Section } from './shape.js';
import type { Sources } from './sources.js';
import type { ChaosSettings, CommandSettings } from './types.js';

/** For commands that share one job: an outer one makes the attempts, and inner ones carry them out. */
export interface Role {
  /** Settings that no layer can change. */
  readonly fixed?: Section | undefined;
  readonly inner?: true | undefined;
}

/** What code says about a command, apart from its functions. Two definitions of one name must agree on it. */
export interface Identity extends Role {
  readonly name: string;
  readonly group: string;
  readonly pool: string;
  readonly idempotent: boolean | undefined;
  readonly inWorker: boolean;
  readonly code: Section;
}

export type PartOptions = Readonly<Record<string, unknown>>;

export type EffectiveSettings = {
  readonly [Name in Exclude<keyof CommandSettings, PartName | 'chaos'>]-?: Exclude<CommandSettings[Name], undefined>;
} & Readonly<Record<PartName, PartOptions | false>> & {
    readonly chaos: (ChaosSettings & { readonly expiresAt: number }) | false;
  };

export interface EffectivePool {
  readonly maxConcurrent: number | 'adaptive';
  readonly maxQueue: number;
  readonly threads: number;
  readonly keepAliveMs: number;
  readonly maxHeapMb: number;
  readonly shared: boolean;
}

const BUILT_IN: SettingsLayer = {
  from: 'built-in',
  values: newSection({
    timeoutMs: 1_000,
    totalTimeoutMs: Infinity,
    idleMs: Infinity,
    breaker: newSection(),
    force: 'none',
    retry: false,
    hedge: false,
    rateLimit: false,
    cache: false,
    requestCache: true,
    maxConcurrent: Infinity,
    fallbackMaxConcurrent: 1_000,
    fallbackEnabled: true,
    priority: 'normal' satisfies Priority,
    shedBelow: 'none',
    statsWindowMs: 10_000,
    chaos: false,
  }),
};

/** The settings that make a call run more than once. */
export const REPEATS: readonly PartName[] = ['retry', 'hedge'];

export interface Resolution {
  readonly tree: Node;
  readonly settings: EffectiveSettings;
  /** Sections that were valid in each layer but are not once merged. Each stands as code alone gives it. */
  readonly problems: readonly ConfigError[];
}

function problemOf(command: string, name: string, options: unknown): ConfigError | undefined {
  const [spec, path] = [specOf(name), `commands.${command}.${name}`];
  if (!options) return undefined;
  if (name === 'chaos' && !(options as ChaosSettings).expiresAt)
    return new ConfigError(`${path}: expiresAt is missing; chaos must end by itself`, path);
  const { shared: _, budget: __, ...own } = options as PartOptions;
  try {
    if (spec) checkSpec(spec, own, path);
    return undefined;
  } catch (error) {
    return new ConfigError((error as Error).message, path);
  }
}

export function resolveCommand({ name, group, idempotent, code, fixed }: Identity, sources: Sources): Resolution {
  const codeLayer: SettingsLayer = { from: 'code', values: code, locked: idempotent === false ? REPEATS : [] };
  const last: SettingsLayer[] = fixed ? [{ from: 'code', values: fixed }] : [];
  const tree = merge([BUILT_IN, ...sources.commandLayers(name, group, codeLayer, idempotent ? [] : REPEATS), ...last]);
  const children = tree.children as Map<string, Node>;
  const problems: ConfigError[] = [];
  for (const setting of Object.keys(fixed ?? {})) {
    const path = `commands.${name}.${setting}`;
    if (sources.sets(name, setting))
      problems.push(new ConfigError(`${path} has no effect on this command; set it on the group ${group}`, path));
  }
  for (const [setting, node] of children) {
    const problem = node.value === undefined && problemOf(name, setting, plainValue(node));
    if (!problem) continue;
    problems.push(problem);
    const inCode = merge([BUILT_IN, codeLayer, ...last]).children?.get(setting) as Node;
    const off: Node = { origin: inCode.origin, value: false, children: undefined };
    children.set(setting, problemOf(name, setting, plainValue(inCode)) ? off : inCode);
  }
  return { tree, settings: plainValue(tree) as EffectiveSettings, problems };
}

let cpuCount: number | undefined;

export function resolvePool(name: string, code: Section, sources: Sources): Node {
  cpuCount ??= host?.getBuiltinModule?.('os').availableParallelism() ?? 1;
  const values = {
    maxConcurrent: 100,
    maxQueue: 1_000,
    threads: cpuCount,
    keepAliveMs: 60_000,
    maxHeapMb: Infinity,
    shared: false,
  };
  return merge([
    { from: 'built-in', values: newSection(values) },
    ...sources.poolLayers(name, { from: 'code', values: code }),
  ]);
}

export interface SettingEntry extends Origin {
  /** Such as `timeoutMs`, `breaker`, `breaker.breakMs` or `pool.maxQueue`. */
  readonly path: string;
  readonly value: unknown;
}

/** The options that a policy takes from its own defaults, as far as they have a meaning beside the given ones. */
function inheritedOptions(name: string, given: PartOptions): PartOptions {
  const spec = specOf(name);
  const all: Section = { ...mergeOptions(spec?.defaults ?? {}, given, spec?.exclusive) };
  if (name === 'breaker' && !given.slowCallMs) {
    delete all.slowCallRate;
    if (given.consecutiveFailures) for (const unused of ['minimumCalls', 'windowMs']) delete all[unused];
  }
  if (name === 'breaker' && given.windowCalls && all.minimumCalls)
    all.minimumCalls = Math.min(all.minimumCalls as number, given.windowCalls as number);
  if (name === 'retry') Object.assign(all, { retries: retriesOf(given), fitDeadline: true });
  if (REPEATS.includes(name as PartName)) all.budget = { ...budgetDefaults };
  return Object.fromEntries(Object.entries(all).filter(([option]) => !(option in given)));
}

/** Every value under a node, sections first and then what is in them. */
export function entriesOf(node: Node, prefix = ''): SettingEntry[] {
  return [...(node.children ?? [])].flatMap(([name, child]): SettingEntry[] => {
    const path = prefix + name;
    if (child.value !== undefined) return [{ path, value: child.value, ...child.origin }];
    const given = plainValue(child) as PartOptions;
    const inherited = inheritedOptions(path, given);
    return [
      { path, value: { ...inherited, ...given }, ...child.origin },
      ...entriesOf(child, `${path}.`),
      ...Object.entries(inherited).map(([option, value]) => ({
        path: `${path}.${option}`,
        value,
        from: 'built-in' as const,
      })),
    ];
  });
}
