// What a document can say to a watched policy: a section for each kind of member, under the name that a command has for it.

import type { Description, Fields } from '../../engine/description.js';
import type { Rule, Rules } from '../../engine/rules.js';
import type { CommonOptions, Optional } from '../../engine/types.js';
import { type AdaptiveLimitOptions, adaptiveDescription } from '../../policies/adaptive/options.js';
import { type BulkheadOptions, bulkheadDescription } from '../../policies/bulkhead/bulkhead.js';
import { type FallbackOptions, fallbackDescription } from '../../policies/fallback.js';
import { type LoadShedOptions, loadShedDescription } from '../../policies/load-shed.js';
import { type PartitionedOptions, partitionedDescription } from '../../policies/partitioned/partitioned.js';
import { type TimeoutOptions, timeoutDescription } from '../../policies/timeout.js';
import { commandFields, type DataOnly, type LayerSettings, layered } from '../command-settings.js';
import { type PartName, ROWS } from '../parts.js';
import { named, settingsSection, switchable } from '../read.js';

type Live<Options> = DataOnly<Optional<Omit<Options, keyof CommonOptions>>>;

/** The sections that only a watched policy takes, each with the options of one of its members. */
export interface WatchedSettings {
  /** For a watched policy: the options of its [bulkhead](docs/policies/bulkhead.md). */
  readonly bulkhead?: boolean | Live<BulkheadOptions> | undefined;
  /** For a watched policy: the options of its [adaptiveLimit](docs/policies/adaptive-limit.md). */
  readonly adaptiveLimit?: boolean | Live<AdaptiveLimitOptions> | undefined;
  /** For a watched policy: the options of its [loadShed](docs/servers.md#loadshed). */
  readonly loadShed?: boolean | Live<LoadShedOptions> | undefined;
  /** For a watched policy: the options of its [timeout](docs/policies/timeout.md). */
  readonly timeout?: boolean | Live<TimeoutOptions> | undefined;
  /** For a watched policy: the options of its [fallback](docs/policies/fallback.md). */
  readonly fallback?: boolean | Pick<FallbackOptions, 'maxConcurrent'> | undefined;
  /** For a watched policy: the options of its [partitioned](docs/policies/partitioned.md). */
  readonly partitioned?: Live<PartitionedOptions> | undefined;
  /** For a watched wrap with several policies of one kind: settings for each of them, by its name. */
  readonly policies?: Readonly<Record<string, MemberSettings>> | undefined;
}

/** The settings for one policy inside a watched wrap. */
export type MemberSettings = Omit<WatchedSettings, 'policies'> & Pick<LayerSettings, PartName>;

/** The policies that have no row among a command's. */
export const OWN = {
  bulkhead: bulkheadDescription,
  adaptiveLimit: adaptiveDescription,
  loadShed: loadShedDescription,
  timeout: timeoutDescription,
  fallback: fallbackDescription,
  partitioned: partitionedDescription,
};

/** By the kind of the policy. */
export const SECTIONS: ReadonlyMap<string, string> = new Map(
  [...ROWS.map(([name, { description }]) => [name, description] as const), ...Object.entries(OWN)].map(
    ([name, { kind }]) => [kind, name],
  ),
);

/** A command's plain settings that stand for a member's option, or for its whole section. */
export const SHORTHANDS: Readonly<Record<string, readonly [section: string, option?: string]>> = {
  timeoutMs: ['timeout', 'ms'],
  idleMs: ['timeout', 'idleMs'],
  maxConcurrent: ['bulkhead', 'maxConcurrent'],
  fallbackMaxConcurrent: ['fallback', 'maxConcurrent'],
  fallbackEnabled: ['fallback'],
};

/** A command's settings that are about the policy as a whole. */
export const WHOLE = ['force', 'shedBelow', 'statsWindowMs'] as const;
/** Those that an operator means alike for everything in a group. */
export const SWITCHES: readonly string[] = ['force', 'shedBelow'];

const optionsRule = ({ fields }: Pick<Description, 'fields'>): Rule => settingsSection(layered(fields));

const ownFields = {
  ...Object.fromEntries(Object.entries(OWN).map(([name, description]) => [name, switchable(optionsRule(description))])),
  // Without it there would be nothing to say which policies a call goes through.
  partitioned: optionsRule(OWN.partitioned),
} as Record<keyof typeof OWN, Rule>;

const partFields: Rules = Object.fromEntries(ROWS.map(([name]) => [name, commandFields[name]]));

export const watchedFields = {
  ...ownFields,
  policies: named(settingsSection({ ...partFields, ...ownFields })),
} satisfies Fields<WatchedSettings>;
