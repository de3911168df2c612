import { dirname, resolve } from 'node:path';
import { seedRule, shareRule } from '../chaos/inject.js';
import { duration, flag, number, share } from '../commands/settings/scalars.js';
import { commandFields, configurationShape, poolShape, versionShape } from '../commands/settings/schema.js';
import {
  either,
  list,
  named,
  type Place,
  read,
  refuse,
  type Section,
  type Shape,
  section,
  text,
  within,
} from '../commands/settings/shape.js';
import type { CommandSettings, Configuration, PoolSettings } from '../commands/settings/types.js';
import { pathOf, readConfig, readData } from '../config/file.js';
import { count, finiteNonNegative, finitePositive, nonNegative, numeric } from '../core/options.js';

/** A fixed time, or a log-normal one with this median and p99. */
export type Latency = number | { readonly median: number; readonly p99: number };

export interface Dependency {
  /** Requests served at once; the rest queue, first in first out. Default: no limit. */
  readonly capacity?: number | undefined;
  readonly latencyMs: Latency;
  /** The share of requests that end in an error, after their usual time. Default: 0. */
  readonly failureRate?: number | undefined;
  /** Beyond this many waiting requests it answers with an error at once. Default: no limit. */
  readonly maxQueue?: number | undefined;
  /** Whether it skips waiting requests whose clients have given up. Default: false, as in most servers. */
  readonly skipsAbandoned?: boolean | undefined;
}

/** Changes the dependency or the traffic for a time. Where incidents overlap, the later in the list wins. */
export interface Incident extends Partial<Dependency> {
  readonly fromMs: number;
  readonly toMs: number;
  readonly ratePerSecond?: number | undefined;
}

export interface Variant extends CommandSettings {
  readonly pool?: PoolSettings | undefined;
  /** A command of the scenario's `config`. The variant's own settings are laid over that one's. */
  readonly command?: string | undefined;
  /** What that command's code says, which no file does. */
  readonly group?: string | undefined;
  readonly idempotent?: boolean | undefined;
}

export interface Scenario {
  readonly version?: 1 | undefined;
  /** Default: 1. */
  readonly seed?: number | undefined;
  readonly durationMs: number;
  readonly traffic: {
    /** Poisson arrivals, over all clients. */
    readonly ratePerSecond: number;
    /** A later answer is of no use. The call is not cancelled then; `totalTimeoutMs` does that. */
    readonly deadlineMs: number;
    /** Processes, each with a registry of its own. Default: 1. */
    readonly clients?: number | undefined;
  };
  readonly dependency: Dependency;
  readonly incidents?: readonly Incident[] | undefined;
  /** For variants that name a command. In a file, the path of a configuration file, from the scenario's folder. */
  readonly config?: Configuration | undefined;
  readonly variants: Readonly<Record<string, Variant>>;
}

/** About a minute's work, and a few hundred megabytes at worst. */
const MAX_CALLS = 10_000_000;
const MAX_CLIENTS = 10_000;
const MAX_INCIDENTS = 1_000;
const MAX_VARIANTS = 20;

/** A shape with a further check on the value that it has read. */
const checked = <T>(shape: Shape, problem: (value: T) => string | false): Shape => ({
  ...shape,
  read(value, place) {
    const exact = shape.read(value, place);
    const found = exact !== undefined && problem(exact as T);
    return found ? refuse(place, found) : exact;
  },
});

const spread = checked<Exclude<Latency, number>>(
  section({ median: duration(finitePositive), p99: duration(finitePositive) }, { required: ['median', 'p99'] }),
  ({ median, p99 }) => p99 < median && `must have a p99 (${p99}) of at least its median (${median})`,
);

const dependencyFields = {
  capacity: number(count(0)),
  latencyMs: either(duration(nonNegative), spread),
  failureRate: share(shareRule),
  maxQueue: number(count(0)),
  skipsAbandoned: flag,
};

const incident = checked<Incident>(
  section(
    {
      fromMs: duration(finiteNonNegative),
      toMs: duration(finitePositive),
      ratePerSecond: number(finiteNonNegative),
      ...dependencyFields,
    },
    { required: ['fromMs', 'toMs'] },
  ),
  (given) =>
    given.toMs <= given.fromMs
      ? `must have a toMs (${given.toMs}) after its fromMs (${given.fromMs})`
      : Object.keys(given).length === 2 && 'changes nothing',
);

const clients = numeric(
  `a whole number from 1 to ${MAX_CLIENTS}`,
  (value) => count(1).test(value) && value <= MAX_CLIENTS,
);

const scenarioShape = section(
  {
    $schema: text,
    version: versionShape,
    seed: number(seedRule),
    durationMs: duration(finitePositive),
    traffic: section(
      { ratePerSecond: number(finitePositive), deadlineMs: duration(finitePositive), clients: number(clients) },
      { required: ['ratePerSecond', 'deadlineMs'] },
    ),
    dependency: section(dependencyFields, { required: ['latencyMs'] }),
    // An empty heading is no incident.
    incidents: {
      ...checked<unknown[]>(
        list(incident),
        ({ length }) => length > MAX_INCIDENTS && `has ${length} entries, and the limit is ${MAX_INCIDENTS}`,
      ),
      fields: {},
    },
    config: configurationShape,
    variants: checked<Section>(
      named(section({ ...commandFields, pool: poolShape, command: text, group: text, idempotent: flag })),
      (variants) => {
        const { length } = Object.keys(variants);
        return (length < 1 || length > MAX_VARIANTS) && `must have from 1 to ${MAX_VARIANTS} entries; it has ${length}`;
      },
    ),
  },
  { required: ['durationMs', 'traffic', 'dependency', 'variants'] },
);

/** A stretch of time in which nothing changes. */
export interface Phase extends Dependency {
  readonly fromMs: number;
  readonly toMs: number;
  readonly ratePerSecond: number;
}

/** The last one has no traffic and no end: calls that are under way finish in it. */
export function phasesOf({ durationMs, traffic, dependency, incidents = [] }: Scenario): Phase[] {
  const edges = [...new Set([0, durationMs, ...incidents.flatMap(({ fromMs, toMs }) => [fromMs, toMs])])].sort(
    (a, b) => a - b,
  );
  return edges.map((fromMs, index) => {
    const active = incidents.filter((each) => each.fromMs <= fromMs && fromMs < each.toMs);
    const phase: Phase = Object.assign({ ...dependency, ratePerSecond: traffic.ratePerSecond }, ...active);
    return {
      ...phase,
      fromMs,
      toMs: edges[index + 1] ?? Infinity,
      ratePerSecond: fromMs < durationMs ? phase.ratePerSecond : 0,
    };
  });
}

function checkWhole(scenario: Scenario, place: Place): void {
  const { durationMs, incidents = [], variants, config } = scenario;
  const late = incidents.findIndex(({ fromMs }) => fromMs >= durationMs);
  if (late >= 0)
    refuse(
      within(place, `incidents.${late}.fromMs`),
      `must be before the end, at ${durationMs}; got ${incidents[late]?.fromMs}`,
    );
  for (const [name, { command }] of Object.entries(variants)) {
    const at = within(place, `variants.${name}.command`);
    if (command !== undefined && !config)
      refuse(at, 'needs the path of a configuration file as config, at the top of the scenario');
    const known = Object.keys(config?.commands ?? {});
    if (command !== undefined && !known.includes(command))
      refuse(
        at,
        `must be one of the configuration's commands (${known.join(', ') || 'it has none'}); got "${command}"`,
      );
  }
  const each = phasesOf(scenario).reduce(
    (calls, { fromMs, toMs, ratePerSecond }) => calls + (ratePerSecond && (ratePerSecond * (toMs - fromMs)) / 1_000),
    0,
  );
  const calls = Math.round(each * Object.keys(variants).length);
  if (calls > MAX_CALLS) {
    refuse(
      place,
      `is too large: about ${calls.toLocaleString('en')} calls over all variants, and the limit is ${MAX_CALLS.toLocaleString('en')}. Shorten durationMs or lower ratePerSecond`,
    );
  }
}

/** @throws {ConfigError} Naming the path, the value and what is allowed. */
export function checkScenario(value: unknown, owner: string): Scenario {
  const place = { owner, path: '' };
  const scenario = read(scenarioShape, value, place) as Scenario;
  checkWhole(scenario, place);
  return scenario;
}

/**
 * Reads and checks a scenario in YAML or JSON, with the configuration file that it names.
 * @throws {ConfigError} If either is invalid, or the scenario is too large to finish.
 */
export async function readScenario(file: string | URL): Promise<Scenario> {
  const path = pathOf('readScenario', file);
  const data = (await readData(path)) ?? {};
  const { config } = Object(data);
  return checkScenario(
    typeof config === 'string' ? { ...data, config: await readConfig(resolve(dirname(path), config)) } : data,
    path,
  );
}
