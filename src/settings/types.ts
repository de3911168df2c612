import type { AlertRule } from './alert-rules.js';
import type { CommandSettings, LayerSettings } from './command-settings.js';
import type { PoolSettings } from './pool-settings.js';
import type { WatchedSettings } from './watched/sections.js';

/** Settings for a registry, as `registry.configure` takes them and a configuration file contains them. */
export interface Configuration {
  readonly $schema?: string | undefined;
  /** The format of the document. Default: 1, the only one. */
  readonly version?: 1 | undefined;
  /** For every command and pool. Weaker than code. */
  readonly defaults?: (LayerSettings & { readonly pool?: PoolSettings | undefined }) | undefined;
  /** By group name. Stronger than code. */
  readonly groups?: Readonly<Record<string, LayerSettings & WatchedSettings>> | undefined;
  /** By the name of a command or a watched policy. Stronger than groups. */
  readonly commands?: Readonly<Record<string, LayerSettings & WatchedSettings>> | undefined;
  /** By pool name. Stronger than code. */
  readonly pools?: Readonly<Record<string, PoolSettings>> | undefined;
  /** By a name of your choosing. */
  readonly alerts?: Readonly<Record<string, AlertRule>> | undefined;
}

/** Weakest first. A pool has `pool` in place of `group` and `command`. */
export type LayerName = 'built-in' | 'defaults' | 'code' | 'group' | 'command' | 'pool' | 'override';

/** The value of a setting, and the layer that it came from. */
export interface Setting<Value = unknown> {
  readonly value: Value;
  readonly from: LayerName;
}

type Effective<Value> =
  Exclude<Value, undefined> extends infer Given ? (object extends Given ? Exclude<Given, true> : Given) : never;

/** Every setting of a command. Nested options and the pool's also stand by path, as `breaker.breakMs` or `pool.maxQueue`. */
export type SettingsReport = {
  readonly [Name in keyof CommandSettings]-?: Setting<Effective<CommandSettings[Name]>>;
} & Readonly<Record<`${string}.${string}`, Setting | undefined>>;
