import type { Clock } from '../../engine/runtime/clock.js';
import type { AnyPolicy, Unsubscribe } from '../../engine/types.js';
import type { LayerSettings } from '../../settings/command-settings.js';
import type { ActionOptions, OverrideOptions } from '../../settings/decide.js';
import type { Target } from '../../settings/overrides.js';
import type { PoolSettings } from '../../settings/pool-settings.js';
import type { Unmatched } from '../../settings/sources.js';
import type { Configuration, SettingsReport } from '../../settings/types.js';
import type { WatchedSettings } from '../../settings/watched/sections.js';
import type { Health, HealthOptions } from '../alerts/health.js';
import type { RegistryEvent } from '../events.js';
import type { Snapshot } from '../stats/snapshot.js';
import type { CommandDetails } from './report.js';
import type { ShutdownOptions, ShutdownResult } from './shutdown.js';

/** The options of `createRegistry`. */
export interface RegistryOptions {
  /** For all its commands. Default: the system clock. */
  readonly clock?: Clock | undefined;
  /** Lets the `chaos` setting take effect. Default: false. */
  readonly allowChaos?: boolean | undefined;
}

/** The options of `registry.configure`. */
export interface ConfigureOptions {
  /** Where the document comes from. It replaces the last one from there. Default: `'app'`. */
  readonly source?: string | undefined;
}

/** What a change of settings returns: the entries that match no command yet. */
export interface ConfigureResult {
  /** Entries that match no command, group or pool so far. */
  readonly unmatched: readonly Unmatched[];
}

/** Commands or pools on which a change does not act, for one reason. */
export interface Miss {
  /** Such as `force` or `retry`. Absent for a reset, and for an undo of all a target's overrides. */
  readonly setting?: string | undefined;
  /** Such as "it is not idempotent". */
  readonly why: string;
  /** The first ten. A pool is named as in `pool Accounts`. */
  readonly names: readonly string[];
  /** How many there are. */
  readonly count: number;
}

/** What became of an override. */
export interface OverrideResult extends ConfigureResult {
  /** The commands or pools on which it has no effect, and why. Absent if there are none. */
  readonly missed?: readonly Miss[];
}

/** The options of `registry.watch`. */
export interface WatchOptions {
  /** Default: the policy's own. */
  readonly name?: string | undefined;
  /** Default: the name. */
  readonly group?: string | undefined;
  /**
   * Whether it takes all the settings of its group. Otherwise those are left to the group's commands, except for an
   * override of `force` or `shedBelow`. Default: false.
   */
  readonly groupSettings?: boolean | undefined;
}

/** Holds commands by name, with their settings and statistics. */
export interface Registry {
  /**
   * Applies a document to the commands there are and to those defined later. Calls in flight go on.
   * @throws {ConfigError} If any of it is invalid. Nothing changes then.
   */
  configure(configuration: Configuration, options?: ConfigureOptions): ConfigureResult;
  /** Each setting of a command, with the layer that it came from. */
  settings(command: string): SettingsReport;
  /** A command's settings with their sources, its policies and mistakes, and its last changes of state. */
  details(command: string): CommandDetails;
  snapshot(): Snapshot;
  health(options?: HealthOptions): Health;

  /** Sets something as an operator: above every source and layer, until it is undone or `forMs` has passed. */
  override(target: { readonly pool: string }, settings: PoolSettings, options?: OverrideOptions): OverrideResult;
  override(
    target: Target & { readonly pool?: never },
    settings: LayerSettings & WatchedSettings,
    options?: OverrideOptions,
  ): OverrideResult;
  /** Takes back one override, such as `'force'` or `'breaker.breakMs'`, or all of a target's. */
  undo(target: Target, setting?: string, options?: ActionOptions): void;
  /** Closes the breakers of a target and makes them forget past calls. */
  reset(target: Target, options?: ActionOptions): void;

  /** Listens to everything, which makes each call build events. */
  on(listener: (event: RegistryEvent) => unknown): Unsubscribe;
  /** Listens to one type. Changes of state, configuration and alerts cost a call nothing. */
  on<Type extends RegistryEvent['type']>(
    type: Type,
    listener: (event: RegistryEvent & { readonly type: Type }) => unknown,
  ): Unsubscribe;

  /** Gives a plain policy a command's live settings, statistics, alerts and place on the dashboard, and returns it. */
  watch<P extends AnyPolicy>(policy: P, options?: WatchOptions): P;
  /** Puts a policy such as `loadShed()` before every command, inside its fallbacks and cache. */
  shedWith(policy: AnyPolicy): Unsubscribe;
  /** Lets the `chaos` setting take effect. */
  allowChaos(): void;
  /**
   * Forgets a command or a watched policy, and says whether there was one. Both can still be called: a command with its
   * last settings, and a policy as its code gives it.
   */
  remove(name: string): boolean;
  /**
   * Refuses new calls with an `OverloadError`, lets running ones end, and cancels those that outlast `graceMs`.
   * Then it stops worker threads, alerts and watched files.
   */
  shutdown(options?: ShutdownOptions): Promise<ShutdownResult>;
}
