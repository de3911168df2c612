export type { FaultKind } from '../engine/fault.js';
export type { AlertRule } from '../settings/alert-rules.js';
export type { ChaosSettings, CommandSettings, LayerSettings } from '../settings/command-settings.js';
export { ConfigError } from '../settings/config-error.js';
export type { ActionOptions, OverrideOptions } from '../settings/decide.js';
export { hystrixDefaults } from '../settings/hystrix-defaults.js';
export type { Action, Override, Target } from '../settings/overrides.js';
export type { PoolSettings } from '../settings/pool-settings.js';
export type { SettingEntry } from '../settings/resolve.js';
export type { Unmatched } from '../settings/sources.js';
export type { Configuration, LayerName, Setting, SettingsReport } from '../settings/types.js';
export type { MemberSettings, WatchedSettings } from '../settings/watched/sections.js';
export type { Alert } from './alerts/alert.js';
export type { Health, HealthOptions } from './alerts/health.js';
export type { Classification, Classify } from './classify/classify.js';
export { command } from './command.js';
export type {
  Command,
  CommandCallOptions,
  CommandCommonOptions,
  CommandOptions,
  StreamCommand,
  StreamCommandOptions,
} from './command-types.js';
export type {
  ActionEvent,
  AlertEvent,
  BodyErrorEvent,
  CallEvent,
  CommandPolicyEvent,
  ConfigErrorEvent,
  ConfigEvent,
  RegistryEvent,
  ShutdownEvent,
  WebhookErrorEvent,
} from './events.js';
export { createRegistry, registry } from './registry/registry.js';
export type {
  ConfigureOptions,
  ConfigureResult,
  Miss,
  OverrideResult,
  Registry,
  RegistryOptions,
  WatchOptions,
} from './registry/registry-types.js';
export type { CommandDetails } from './registry/report.js';
export type { ShutdownOptions, ShutdownResult } from './registry/shutdown.js';
export type { CallRecord } from './request.js';
export type { Activity, Counts, FallbackResult, OutcomeName, Shares } from './stats/activity.js';
export type { Histogram } from './stats/histogram.js';
export type { StateChange } from './stats/monitor.js';
export type { CommandSnapshot, CommandState, GroupSnapshot, PoolSnapshot, Snapshot } from './stats/snapshot.js';
export type { TimelineEntry, TimelineKind } from './stats/timeline.js';
export type { ErrorGroup, Trouble } from './stats/trouble.js';
