import { type Member, traitsOf } from '../engine/single-policy.js';
import type { CircuitBreaker } from '../policies/breaker/breaker.js';
import { Bulkhead } from '../policies/bulkhead/bulkhead.js';
import { Slots } from '../policies/bulkhead/slots.js';
import type { Cache } from '../policies/cache/cache.js';
import { InjectDelay, InjectError, InjectResult } from '../policies/chaos/inject.js';
import { DefaultTimeout, PatientTimeout } from '../policies/default-timeout.js';
import { Gate } from '../policies/gate.js';
import { Pacer } from '../policies/pace/pacer.js';
import { type RetryBudget, retryBudget } from '../policies/retry/budget.js';
import { selfTuningBudget } from '../policies/retry/self-tuning-budget.js';
import { Timeout } from '../policies/timeout.js';
import { chaosWithDefaults, gateFor } from '../settings/command-settings.js';
import { PARTS, type PartName, ROWS } from '../settings/parts.js';
import type { EffectiveSettings, Identity, PartOptions } from '../settings/resolve.js';
import type { Hub } from './hub.js';
import { Parts } from './parts.js';
import type { Pool } from './pool.js';
import { Monitor } from './stats/monitor.js';
import type { CommandState } from './stats/snapshot.js';

type Budgets = Map<string, RetryBudget>;

/** The copy drops the spare room that `filter` leaves. */
const present = (members: readonly (Member | false | undefined)[]): Member[] =>
  members.filter((member) => !!member).slice();

/** The policies under one command's name, with their state. Every definition of that name calls through it. */
export class Stack {
  readonly identity: Identity;
  readonly hub: Hub;
  readonly pool: Pool;
  readonly monitor: Monitor;
  /** Always there, since it is also what counts the command's running and abandoned calls. */
  readonly semaphore: Bulkhead;
  readonly fallbackSlots: Slots;
  settings!: EffectiveSettings;
  /** Why some of the configured settings are not in force. */
  problems: readonly string[] = [];
  /** From the gate to the pool, outermost first. A new list after every change; calls keep the one they began on. */
  members: readonly Member[] = [];
  chaos: readonly Member[] = [];
  /** What the latest definition has, which decides whether some settings have an effect. */
  definition: { readonly members: readonly Member[]; readonly behaviour: { readonly cacheKey: unknown } } | undefined;
  /** For the cache, which a definition with a `cacheKey` brings. */
  onApply: (() => void) | undefined;
  readonly parts: Parts;
  /** By their options, so that a retry and a hedge with the same ones share a budget, and a change elsewhere keeps it. */
  #budgets: Budgets | undefined;
  #stopHearing: (() => void) | undefined;

  constructor(hub: Hub, identity: Identity, pool: Pool) {
    const common = { name: identity.name, clock: hub.clock };
    this.identity = identity;
    this.hub = hub;
    this.pool = pool;
    this.semaphore = new Bulkhead({ ...common, maxConcurrent: Infinity });
    this.fallbackSlots = new Slots(hub.clock);
    this.monitor = new Monitor(hub, identity.name, identity.group, this.semaphore, identity.half !== 'attempt');
    this.parts = new Parts(common, this.monitor.hear);
  }

  get breaker(): CircuitBreaker | undefined {
    return this.parts.get('breaker') as CircuitBreaker | undefined;
  }

  get cache(): Cache | undefined {
    return this.parts.get('cache') as Cache | undefined;
  }

  get pacer(): Pacer | undefined {
    return this.parts.get('pacer') as Pacer | undefined;
  }

  get pooled(): boolean {
    return this.settings.pooled || this.identity.inWorker;
  }

  get state(): CommandState {
    const { force } = this.settings;
    return force === 'none' ? (this.breaker?.state ?? 'none') : `forced-${force}`;
  }

  apply(settings = this.settings): void {
    const { timeoutMs, totalTimeoutMs, idleMs, force, unchosen } = settings;
    const { parts, hub, identity } = this;
    const { busy } = hub.events;
    const wasForced = this.settings?.force ?? 'none';
    const budgets = this.#budgets;
    this.settings = settings;
    this.#budgets = undefined;

    // Only work that comes with limits of its own knows when they should give way. Otherwise a total is a choice too.
    const Unchosen = identity.presets ? PatientTimeout : unchosen.totalTimeoutMs ? DefaultTimeout : Timeout;
    const limit = (role: string, byDefault: boolean, options: object | false): Member | undefined =>
      parts.fit(role, byDefault ? Unchosen : Timeout, options, busy);
    const rows = present(
      ['call', 'attempt'].flatMap((side) =>
        ROWS.map(([name, { around }]) => around === side && this.#fitRow(name, budgets)),
      ),
    );
    // If the one attempt has all the time, its limit inside the breaker does the total's job, and a hang is a fault.
    const takesTime = (row: Member): boolean => !traitsOf(row).judges && !!(row.waits || traitsOf(row).repeats);
    const oneLimit = !identity.presets && unchosen.timeoutMs && !rows.some(takesTime);
    this.onApply?.();
    this.members = present([
      parts.fit('gate', Gate, gateFor(settings), busy),
      ...(identity.half === 'attempt' ? [] : [...hub.shedders].flatMap((members) => members())),
      limit('totalTimeout', unchosen.totalTimeoutMs, totalTimeoutMs < Infinity && !oneLimit && { ms: totalTimeoutMs }),
      ...rows,
      limit('timeout', unchosen.timeoutMs, Math.min(timeoutMs, idleMs) < Infinity && { ms: timeoutMs, idleMs }),
      parts.fit('pacer', Pacer, settings.pacing && { recentRate: this.#recentRate }, true),
      this.semaphore,
      this.pooled && this.pool.limiter(identity.inWorker),
    ]);
    this.chaos = this.#fitChaos(busy);

    if (settings.maxConcurrent !== this.semaphore.settings.maxConcurrent)
      this.semaphore.update({ maxConcurrent: settings.maxConcurrent });
    if (!busy) this.#stopHearing?.();
    this.#stopHearing = busy ? (this.#stopHearing ?? this.semaphore.on(this.monitor.hear)) : undefined;
    this.fallbackSlots.resize(settings.fallbackMaxConcurrent);
    this.monitor.meter.resize(settings.statsWindowMs);
    if (force !== wasForced) this.monitor.changed(this.state, 'force');
  }

  readonly #recentRate = (): number => this.monitor.meter.successesPerSecond(this.hub.clock.now());

  #fitRow(name: PartName, earlier: Budgets | undefined): Member | undefined {
    const { Policy, description, defaults, counted = this.hub.events.busy } = PARTS[name];
    if (!Policy) return undefined;
    const { shared, ...given } = this.settings[name] || {};
    const options = this.settings[name] && {
      ...defaults,
      ...(description.fields.budget ? this.#withBudget(given, earlier) : given),
    };
    const part = this.parts.fit(name, (shared ? this.hub.fleet?.[name] : undefined) ?? Policy, options, counted);
    // It keeps its state while it is bypassed.
    return part && this.settings.force === 'closed' && traitsOf(part).judges ? undefined : part;
  }

  #withBudget({ budget = true, ...options }: PartOptions, earlier: Budgets | undefined): object {
    if (budget === false) return options;
    const given = budget === true ? {} : (budget as object);
    if ('withdraw' in given) return { ...options, budget };
    const { clock } = this.hub;
    const tunesItself = Object.keys(given).length === 0 && this.settings.unchosen.budget;
    const key = tunesItself ? '' : JSON.stringify(given);
    this.#budgets ??= new Map();
    const made =
      this.#budgets.get(key) ??
      earlier?.get(key) ??
      (tunesItself ? selfTuningBudget(clock) : retryBudget({ ...given, clock }));
    this.#budgets.set(key, made);
    return { ...options, budget: made };
  }

  #fitChaos(heard: boolean): Member[] {
    const chaos = this.hub.chaosAllowed && this.settings.chaos;
    const { expiresAt, seed, errorRate, delayMs, delayRate, result, resultRate } = chaosWithDefaults(chaos || {});
    // With one seed, all three would pick the same calls.
    const common = (offset: number): object => ({ expiresAt, seed: seed === undefined ? seed : seed + offset });
    const { parts } = this;
    return present([
      parts.fit('delay', InjectDelay, !!delayMs && { ...common(1), rate: delayRate, ms: delayMs }, heard),
      parts.fit('error', InjectError, !!errorRate && { ...common(0), rate: errorRate }, heard),
      parts.fit(
        'result',
        InjectResult,
        result !== undefined && { ...common(2), rate: resultRate, value: result },
        heard,
      ),
    ]);
  }
}
