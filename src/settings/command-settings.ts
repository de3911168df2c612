import { PRIORITIES, priorityRule } from '../engine/call-options.js';
import type { Fields } from '../engine/description.js';
import { type Resolved, withDefaults } from '../engine/options.js';
import {
  anything,
  count,
  either,
  finiteSpan,
  finiteWait,
  flag,
  integer,
  oneOf,
  optional,
  partial,
  type Rule,
  type Rules,
  rule,
  share,
  span,
} from '../engine/rules.js';
import type { CommonOptions, Optional, Priority } from '../engine/types.js';
import type { CircuitBreakerOptions } from '../policies/breaker/options.js';
import type { CacheOptions } from '../policies/cache/options.js';
import type { CacheStore } from '../policies/cache/store-shelf.js';
import type { HedgeOptions } from '../policies/hedge.js';
import type { LimitOptions, RateLimitOptions } from '../policies/rate-limit/options.js';
import { budgetFields, budgetRule, type RetryBudget, type RetryBudgetOptions } from '../policies/retry/budget.js';
import type { RetryOptions } from '../policies/retry/options.js';
import { type PARTS, type PartName, ROWS } from './parts.js';
import { settingsSection, switchable } from './read.js';
import { newSection } from './section.js';

/** A policy's options as one layer gives them: any of them, or `false` for none. */
type Part<Options, Extra> = false | (Optional<Omit<Options, keyof CommonOptions | keyof Extra>> & Optional<Extra>);

/** What a policy's options have in a command, and not in a plain policy. */
export interface PartSettings {
  /** Keep the state in Redis, for all processes, once the registry has joined a fleet. */
  readonly shared: boolean;
  /**
   * Caps the extra attempts of the command's retry and hedge as a share of traffic.
   * @default With `retries` given, a budget with its own defaults; without, one that follows whether retries help
   */
  readonly budget: boolean | Omit<RetryBudgetOptions, 'clock'> | RetryBudget;
}
type Shareable = Pick<PartSettings, 'shared'>;
type Further = { readonly also: Readonly<Record<string, Optional<LimitOptions>>> };
type Budgeted = Pick<PartSettings, 'budget'>;

/** Those whose options need no more than their own type says. */
type OtherParts = {
  readonly [Name in Exclude<PartName, 'breaker' | 'retry' | 'hedge' | 'rateLimit' | 'cache'>]?:
    | true
    | Part<NonNullable<ConstructorParameters<(typeof PARTS)[Name]['Policy']>[0]>, object>
    | undefined;
};

/** The faults to inject into a command, and when to stop. */
export interface ChaosSettings {
  /** When it stops: an ISO date with its zone, or milliseconds since 1970. Nothing is injected without one. */
  readonly expiresAt?: Date | string | number | undefined;
  /** The share of attempts that get a `ChaosError`. */
  readonly errorRate?: number | undefined;
  /** How long an attempt is held back. */
  readonly delayMs?: number | undefined;
  /** The share of attempts that are delayed. */
  readonly delayRate?: number | undefined;
  /** Returned in place of running the work. */
  readonly result?: unknown;
  /** The share of attempts that get `result`. */
  readonly resultRate?: number | undefined;
  /** The same seed affects the same calls. */
  readonly seed?: number | undefined;
}

/** What can be changed while a command runs. Functions among a policy's options can only be given in code. */
export interface CommandSettings<T = unknown> extends OtherParts {
  /**
   * The time limit of one attempt, including its waits for pacing and the pool. See [time limits](docs/configuration.md#time-limits).
   */
  readonly timeoutMs?: number | undefined;
  /** The time limit of all attempts and the waits between them. Fallbacks are outside it. */
  readonly totalTimeoutMs?: number | undefined;
  /** The time limit of each item of a stream after the first. */
  readonly idleMs?: number | undefined;
  /** The options of [circuitBreaker](docs/policies/circuit-breaker.md). Without thresholds it tunes itself. */
  readonly breaker?: true | Part<CircuitBreakerOptions<T>, Shareable> | undefined;
  /**
   * `'open'` [turns every call away](docs/commands.md#degrading-on-purpose). `'closed'` bypasses the breaker, which
   * counts nothing meanwhile.
   */
  readonly force?: 'open' | 'closed' | 'none' | undefined;
  /** The options of [retry](docs/policies/retry.md). `fitDeadline` is on by default. */
  readonly retry?: true | Part<RetryOptions<T>, Budgeted> | undefined;
  /** The options of [hedge](docs/policies/hedge.md). */
  readonly hedge?: Part<HedgeOptions<T>, Budgeted> | undefined;
  /** The options of [rateLimit](docs/policies/rate-limit.md). */
  readonly rateLimit?: Part<RateLimitOptions, Shareable & Further> | undefined;
  /** Whether to [slow down when the dependency says so](docs/defaults.md#pacing-and-retry-after). */
  readonly pacing?: boolean | undefined;
  /** Whether a fault's status or code decides its [kind](docs/defaults.md#kinds-of-fault). */
  readonly faultKinds?: boolean | undefined;
  /** The options of [cache](docs/policies/cache.md). It needs the command's `cacheKey`. */
  readonly cache?: Part<CacheOptions<T>, Shareable> | undefined;
  /** Whether calls with equal `cacheKey`s share an answer within a [request scope](docs/request-scope.md). */
  readonly requestCache?: boolean | undefined;
  /**
   * The command's own cap on calls running or queued in its pool. Beyond it, a call gets `BulkheadFullError` at once.
   */
  readonly maxConcurrent?: number | undefined;
  /** With `false`, its calls take no slot in its pool. Work in [worker threads](docs/workers.md) always does. */
  readonly pooled?: boolean | undefined;
  /** Fallbacks that may run at once. */
  readonly fallbackMaxConcurrent?: number | undefined;
  /** With `false`, faults reach the caller. */
  readonly fallbackEnabled?: boolean | undefined;
  /** The priority of calls that do not give their own. */
  readonly priority?: Priority | undefined;
  /** Calls below this priority [go straight to their fallbacks](docs/commands.md#degrading-on-purpose). */
  readonly shedBelow?: Priority | 'none' | undefined;
  /** How far back the [statistics](docs/statistics.md) reach. A change starts the window afresh. */
  readonly statsWindowMs?: number | undefined;
  /** [Faults to inject](docs/chaos.md#in-commands). */
  readonly chaos?: false | ChaosSettings | undefined;
}

/** Without the options that only code can give. */
export type DataOnly<Setting> = Setting extends object
  ? {
      [Name in keyof Setting as NonNullable<Setting[Name]> extends CacheStore | ((...args: never) => unknown)
        ? never
        : Name]: Setting[Name];
    }
  : Setting;

/** A command's settings in a configuration or an override, where `true` may turn on what a weaker layer describes. */
export type LayerSettings = Omit<CommandSettings, PartName> & {
  readonly [Name in PartName]?: true | DataOnly<CommandSettings[Name]>;
};

/** In code, a budget may also be one that the user made. */
const budget = either(budgetRule, switchable(settingsSection(budgetFields)));

/** A layer may also give only some options of an entry that a weaker layer describes. */
export const layered = (fields: Rules): Rules =>
  Object.fromEntries(
    Object.entries(partial(fields)).map(([name, field]) => [
      name,
      field.type === 'named' && field.item?.fields
        ? { ...field, item: settingsSection(partial(field.item.fields)) }
        : field,
    ]),
  );

/** One layer's options for a policy. What it requires, and its conflicts, are checked once the layers are merged. */
const partRules = ROWS.map(([name, { description, on, shareable }]) => {
  const { fields, exclusive } = description;
  const own = { ...layered(fields), ...(fields.budget && { budget }), ...(shareable && { shared: flag }) };
  return [name, optional(switchable(settingsSection(own, { exclusive })), on ? newSection() : false)];
});

export const chaosFields = {
  expiresAt: rule('a date with its zone, as in 2030-01-31T18:00:00Z, or milliseconds since 1970', Number.isFinite, {
    type: 'date',
  }),
  errorRate: share,
  delayMs: finiteWait,
  delayRate: optional(share, 1),
  result: { ...anything, type: 'data' },
  resultRate: optional(share, 1),
  seed: integer,
} satisfies Fields<ChaosSettings>;

export const chaosWithDefaults = (chaos: ChaosSettings): Resolved<ChaosSettings, typeof chaosFields> =>
  withDefaults(chaosFields, chaos);

/** The options of the gate that these settings ask for, if they ask for one. */
export const gateFor = ({ force, shedBelow }: Pick<CommandSettings, 'force' | 'shedBelow'>): object | false =>
  (force === 'open' || shedBelow !== 'none') && {
    open: force === 'open',
    shedBelow: shedBelow === 'none' ? 'low' : shedBelow,
  };

export const commandFields = {
  timeoutMs: optional(span, 10_000),
  totalTimeoutMs: optional(span, Infinity),
  idleMs: optional(span, Infinity),
  ...(Object.fromEntries(partRules) as Record<PartName, Rule>),
  force: optional(oneOf('open', 'closed', 'none'), 'none'),
  pacing: optional(flag, true),
  faultKinds: optional(flag, true),
  requestCache: optional(flag, true),
  maxConcurrent: optional(count(1), Infinity),
  pooled: optional(flag, true),
  fallbackMaxConcurrent: optional(count(1), Infinity),
  fallbackEnabled: optional(flag, true),
  priority: optional(priorityRule, 'normal'),
  shedBelow: optional(oneOf(...PRIORITIES, 'none'), 'none'),
  statsWindowMs: optional(finiteSpan, 10_000),
  chaos: optional(switchable(settingsSection(chaosFields)), false),
} satisfies Fields<CommandSettings>;
