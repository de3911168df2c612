import { dirname, resolve } from 'node:path';
import { sum } from '../../commands/stats/activity.js';
import {
  count,
  either,
  finiteNonNegative,
  finiteSpan,
  finiteWait,
  flag,
  integer,
  list,
  ms,
  number,
  required,
  share,
  span,
  text,
  wait,
} from '../../engine/rules.js';
import { commandFields } from '../../settings/command-settings.js';
import { parseFile, pathOf, readConfig } from '../../settings/files/file.js';
import { poolFields } from '../../settings/pool-settings.js';
import { dataOnly, named, read, refuse, settingsSection } from '../../settings/read.js';
import { configurationRule, versionRule } from '../../settings/schema.js';
import type { Section } from '../../settings/section.js';
import type { Configuration } from '../../settings/types.js';
import { checkChain, tiersOf } from './chain.js';
import { figure } from './limits.js';
import { phasesOf } from './phases.js';
import type { CallSettings, Incident, Latency, Scenario } from './types.js';

/** A few minutes' work at most. */
const MAX_CALLS = 10_000_000;
const MAX_PROCESSES = 10_000;
const MAX_SERVICES = 4;
const MAX_INCIDENTS = 1_000;
const MAX_VARIANTS = 20;

const spread = settingsSection(
  { median: required(finiteSpan), p99: required(finiteSpan) },
  {
    conflict: ({ median, p99 }: Exclude<Latency, number>) =>
      p99 < median && `must have a p99 (${p99}) of at least its median (${median})`,
  },
);

const latencyMs = either(wait, spread);
const dependencyFields = {
  capacity: count(0),
  latencyMs,
  failureRate: share,
  maxQueue: count(0),
  skipsAbandoned: flag,
};

const incident = settingsSection(
  { fromMs: required(finiteWait), toMs: required(finiteSpan), ratePerSecond: finiteNonNegative, ...dependencyFields },
  {
    conflict: (given: Incident) =>
      given.toMs <= given.fromMs
        ? `must have a toMs (${given.toMs}) after its fromMs (${given.fromMs})`
        : Object.keys(given).length === 2 && 'changes nothing',
  },
);

const service = settingsSection({
  name: required(text),
  processes: count(1, MAX_PROCESSES),
  latencyMs: either(finiteWait, spread),
  capacity: count(1),
  maxQueue: count(0),
});

const hop = settingsSection({ sendError: flag, propagate: flag, clientSignal: flag, timeoutMs: span });

const callFields = {
  ...commandFields,
  pool: settingsSection({ ...poolFields, name: text }),
  command: text,
  group: text,
  idempotent: flag,
};

const variant = settingsSection({ ...callFields, hops: hop, services: named(settingsSection({ ...callFields, hop })) });

const atMost =
  (limit: number) =>
  ({ length }: unknown[]): string | false =>
    length > limit && `has ${length} entries, and the limit is ${limit}`;

const scenarioRule = settingsSection({
  $schema: text,
  version: versionRule,
  name: text,
  seed: integer,
  // Some 30 years. Much later, a float can no longer tell one millisecond from the next.
  durationMs: required({ ...ms({ above: 0, max: 1e12 }), expected: 'above 0 and at most 1e12' }),
  traffic: required(
    settingsSection({
      ratePerSecond: required(number({ above: 0, finite: true })),
      deadlineMs: required(finiteSpan),
      clients: count(1, MAX_PROCESSES),
    }),
  ),
  services: { ...list(service), conflict: atMost(MAX_SERVICES) },
  dependency: required(settingsSection({ ...dependencyFields, latencyMs: required(latencyMs) })),
  incidents: { ...list(incident), conflict: atMost(MAX_INCIDENTS) },
  config: { ...configurationRule(), expected: 'a configuration, or in a scenario file the path of one' },
  variants: required({
    ...named(dataOnly(variant)),
    conflict(variants: Section) {
      const { length } = Object.keys(variants);
      if ('' in variants) return 'must each have a name';
      return (length < 1 || length > MAX_VARIANTS) && `must have from 1 to ${MAX_VARIANTS} entries; it has ${length}`;
    },
  }),
});

/** A misspelt name would quietly rehearse other settings than those meant. */
function checkNames(
  { command, group, pool }: CallSettings,
  config: Configuration | undefined,
  owner: string,
  path: string,
): void {
  if (command === undefined) return;
  if (!config) refuse(owner, path, 'needs the path of a configuration file as config, at the top of the scenario');
  const { commands = {}, groups = {}, pools = {} } = config;
  const [known, groupName] = [Object.keys(commands), group ?? command];
  if (
    known.length === 0 ||
    known.includes(command) ||
    Object.hasOwn(groups, groupName) ||
    Object.hasOwn(pools, pool?.name ?? groupName)
  )
    return;
  refuse(
    owner,
    path,
    `must be one of the configuration's commands (${known.join(', ')}), or have a group or pool that is there; got "${command}"`,
  );
}

function checkWhole(scenario: Scenario, owner: string): void {
  const { durationMs, traffic, services = [], incidents = [], variants, config } = scenario;
  const late = incidents.findIndex(({ fromMs }) => fromMs >= durationMs);
  if (late >= 0)
    refuse(
      owner,
      `incidents.${late}.fromMs`,
      `must be before the end, at ${durationMs}; got ${incidents[late]?.fromMs}`,
    );
  checkChain(scenario, owner);
  for (const { path, settings } of Object.keys(variants).flatMap((name) => tiersOf(scenario, name)))
    checkNames(settings, config, owner, `${path}.command`);
  const processes = (traffic.clients ?? 1) + sum(services, (each) => each.processes ?? 1);
  if (processes > MAX_PROCESSES)
    refuse(
      owner,
      'services',
      `and the clients are ${figure(processes)} processes together, and the limit is ${figure(MAX_PROCESSES)}`,
    );
  const each = phasesOf(scenario).reduce(
    (calls, { fromMs, toMs, ratePerSecond }) => calls + (ratePerSecond && (ratePerSecond * (toMs - fromMs)) / 1_000),
    0,
  );
  if (each < 1)
    refuse(
      owner,
      '',
      'makes less than one call. Lengthen durationMs, which is in milliseconds, or raise ratePerSecond',
    );
  const calls = Math.round(each * (1 + services.length) * Object.keys(variants).length);
  if (calls > MAX_CALLS) {
    refuse(
      owner,
      '',
      `is too large: about ${figure(calls)} calls over all variants${services.length > 0 ? ' and hops' : ''}, and the limit is ${figure(MAX_CALLS)}. Shorten durationMs or lower ratePerSecond`,
    );
  }
}

/** @throws {ConfigError} Naming the path, the value and what is allowed. */
export function checkScenario(value: unknown, owner: string): Scenario {
  const scenario = read<Scenario>(scenarioRule, value, owner);
  checkWhole(scenario, owner);
  return scenario;
}

/**
 * Reads and checks a scenario in YAML or JSON, with the configuration file that it names.
 * @throws {ConfigError} If either is invalid, or the scenario is too large to finish.
 */
export async function readScenario(file: string | URL): Promise<Scenario> {
  const path = pathOf('readScenario', file);
  const data = (await parseFile(path)).data ?? {};
  const { config } = Object(data);
  return checkScenario(
    typeof config === 'string' ? { ...data, config: await readConfig(resolve(dirname(path), config)) } : data,
    path,
  );
}
