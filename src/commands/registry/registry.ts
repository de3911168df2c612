import { asPolicy } from '../../engine/base-policy.js';
import { disposable } from '../../engine/listeners.js';
import { check, checkOptions } from '../../engine/options.js';
import { callback, clockRule, flag, list, nonNegative, rule, text } from '../../engine/rules.js';
import { systemClock } from '../../engine/runtime/clock.js';
import { flatten, traitsOf } from '../../engine/single-policy.js';
import type { AnyPolicy, Unsubscribe } from '../../engine/types.js';
import { type ActionOptions, type OverrideOptions, termRules } from '../../settings/decide.js';
import { locate, type Target } from '../../settings/overrides.js';
import { readDocument } from '../../settings/schema.js';
import type { Source, Unmatched } from '../../settings/sources.js';
import type { Configuration, SettingsReport } from '../../settings/types.js';
import { Alerts } from '../alerts/alerts.js';
import { type Health, type HealthOptions, healthOf } from '../alerts/health.js';
import { Catalog, sharedCatalog } from '../catalog.js';
import { EVENT_TYPES, type RegistryEvent } from '../events.js';
import type { Hub } from '../hub.js';
import type { Snapshot } from '../stats/snapshot.js';
import { Once } from './once.js';
import { OPERATOR, Operators } from './operators.js';
import type {
  ConfigureOptions,
  ConfigureResult,
  OverrideResult,
  Registry,
  RegistryOptions,
  WatchOptions,
} from './registry-types.js';
import { type CommandDetails, detailsOf, settingsOf, statisticsOf, unknownName } from './report.js';
import { GRACE_MS, Shutdown, type ShutdownOptions, type ShutdownResult } from './shutdown.js';
import { Watched } from './watched.js';

const eventType = rule(`one of ${EVENT_TYPES.join(', ')}`, (value) => EVENT_TYPES.includes(value as string));

/** A registry with what the other entry points need of it. */
export class CommandRegistry implements Registry {
  readonly hub: Hub;
  readonly catalog: Catalog;
  readonly operators: Operators;
  readonly #alerts: Alerts;
  #shutdown: Shutdown | undefined;

  constructor(catalog: Catalog) {
    this.catalog = catalog;
    this.hub = catalog.hub;
    this.operators = new Operators(catalog);
    this.#alerts = new Alerts(this.hub, () => statisticsOf(this.catalog));
    this.hub.closers.add(() => this.catalog.close());
  }

  configure(configuration: Configuration, options: ConfigureOptions = {}): ConfigureResult {
    checkOptions('configure', options, { source: text });
    const name = options.source ?? 'app';
    return this.attach({ name, document: readDocument(configuration, name) });
  }

  attach(source: Source): ConfigureResult {
    this.catalog.prepare(source)();
    this.#alerts.follow(this.catalog.sources.alerts);
    const unmatched = this.#unmatched().filter((entry) => entry.source === source.name);
    this.hub.timeline.add({ kind: 'config', text: `Settings from ${source.name} were applied` });
    this.hub.events.emit({ type: 'config', source: source.name, unmatched });
    return { unmatched };
  }

  settings(command: string): SettingsReport {
    const entries =
      this.catalog.watched.get(command)?.entries ??
      settingsOf(this.catalog, this.catalog.stacks.get(command) ?? unknownName(this.catalog, command));
    return Object.fromEntries(entries.map(({ path, value, from }) => [path, { value, from }])) as SettingsReport;
  }

  details(command: string): CommandDetails {
    return detailsOf(this.catalog, command);
  }

  snapshot(): Snapshot {
    return {
      time: this.hub.clock.wallTime(),
      ...statisticsOf(this.catalog),
      alerts: this.#alerts.firing,
      overrides: this.operators.overrides,
      unmatched: this.#unmatched(),
      timeline: this.hub.timeline.entries,
    };
  }

  health(options: HealthOptions = {}): Health {
    checkOptions('health', options, { requires: list(text, 'a list of names') });
    const { stacks, watched } = this.catalog;
    const unusedMs = (name: string): number => {
      const breakers = watched.get(name)?.breakers ?? [stacks.get(name)?.breaker ?? []].flat();
      return Math.min(...breakers.filter(({ state }) => state === 'open').map((breaker) => breaker.unusedMs));
    };
    return healthOf(this.snapshot(), this.hub.closed, options.requires ?? [], unusedMs);
  }

  override(target: Target, settings: object, options: OverrideOptions = {}): OverrideResult {
    checkOptions('override', options, { by: termRules.by, forMs: termRules.forMs });
    const { missed = [] } = this.operators.act({ action: 'set', target, settings }, options).effect ?? {};
    const path = locate(target).join('.');
    return {
      unmatched: this.#unmatched().filter((entry) => entry.source === OPERATOR && entry.path === path),
      ...(missed.length > 0 && { missed }),
    };
  }

  undo(target: Target, setting?: string, options: ActionOptions = {}): void {
    if (setting !== undefined) check('undo', 'the setting', setting, text);
    checkOptions('undo', options, { by: termRules.by });
    this.operators.act({ action: 'undo', target, setting }, options);
  }

  reset(target: Target, options: ActionOptions = {}): void {
    checkOptions('reset', options, { by: termRules.by });
    this.operators.act({ action: 'reset', target }, options);
  }

  on(
    ...args: [listener: (event: never) => unknown] | [type: RegistryEvent['type'], listener: (event: never) => unknown]
  ): Unsubscribe {
    const [type, listener] = args.length === 1 ? [undefined, args[0]] : args;
    check('registry', 'a listener', listener, callback);
    if (args.length > 1) check('registry', 'the type of event', type, eventType);
    return this.hub.events.on({ type, listener });
  }

  watch<P extends AnyPolicy>(policy: P, options: WatchOptions = {}): P {
    checkOptions('watch', options, { name: text, group: text, groupSettings: flag });
    const inner = asPolicy('watch', 'the first argument', policy);
    const { name = inner.name, group = name, groupSettings = false } = options;
    const { stacks, watched } = this.catalog;
    if (watched.get(name)?.policy === inner) return policy;
    if (stacks.has(name) || watched.has(name))
      throw new TypeError(`watch: the name "${name}" is taken; give the policy another`);
    if (inner.surrounded) throw new TypeError(`watch: "${inner.name}" is already being watched`);
    watched.set(name, new Watched(this.hub, inner, { name, group, groupSettings }, this.catalog.sources));
    return policy;
  }

  shedWith(policy: AnyPolicy): Unsubscribe {
    const { hub } = this;
    const shedder = asPolicy('shedWith', 'the argument', policy);
    const repeating = flatten(shedder.members).filter((member) => traitsOf(member).repeats);
    const known = repeating.find((member) => !traitsOf(member).unknown);
    if (known) throw new TypeError(`shedWith: "${known.name}" would repeat commands that are not idempotent`);
    const once = repeating.length > 0 ? [new Once(policy.name, hub.clock)] : [];
    const added = () => [...shedder.members, ...once];
    hub.shedders.add(added);
    hub.rewire();
    return disposable(() => {
      hub.shedders.delete(added);
      hub.rewire();
    });
  }

  allowChaos(): void {
    this.hub.chaosAllowed = true;
    this.hub.rewire();
  }

  remove(name: string): boolean {
    return this.catalog.remove(name);
  }

  async shutdown(options: ShutdownOptions = {}): Promise<ShutdownResult> {
    checkOptions('shutdown', options, { graceMs: nonNegative });
    this.#shutdown ??= new Shutdown(this.hub);
    return this.#shutdown.within(options.graceMs ?? GRACE_MS);
  }

  #unmatched(): Unmatched[] {
    return this.catalog.sources.unmatched((scope, withWatched) => this.catalog.namesIn(scope, withWatched));
  }
}

/** Makes a registry of its own, for a test or a tenant. */
export function createRegistry(options: RegistryOptions = {}): Registry {
  checkOptions('createRegistry', options, { clock: clockRule, allowChaos: flag });
  const catalog = new Catalog(options.clock ?? systemClock);
  catalog.hub.chaosAllowed = options.allowChaos ?? false;
  return new CommandRegistry(catalog);
}

/** The registry of every command that names no other. */
export const registry: Registry = /* @__PURE__ */ new CommandRegistry(sharedCatalog);

/** Opens up the registry that a user handed in, or the shared one. */
export const asRegistry = (given: Registry | undefined): CommandRegistry => (given ?? registry) as CommandRegistry;
