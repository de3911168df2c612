import { randomBytes } from 'node:crypto';
import { hostname } from 'node:os';
import { registryRule } from '../../commands/catalog.js';
import type { SharedParts } from '../../commands/hub.js';
import { asRegistry, type CommandRegistry } from '../../commands/registry/registry.js';
import type { Registry } from '../../commands/registry/registry-types.js';
import type { CommandDetails } from '../../commands/registry/report.js';
import { check, checkOptions } from '../../engine/options.js';
import { callback, finiteSpan, flag, number, object, text } from '../../engine/rules.js';
import { systemClock } from '../../engine/runtime/clock.js';
import { ignore } from '../../engine/runtime/host.js';
import type { Unsubscribe } from '../../engine/types.js';
import type { CacheStore } from '../../policies/cache/store-shelf.js';
import { type OverrideOptions, type Receipt, type Terms, termRules } from '../../settings/decide.js';
import type { Action, Target } from '../../settings/overrides.js';
import type { Configuration } from '../../settings/types.js';
import { FleetBreaker, type FleetBreakerOptions } from './breaker/breaker.js';
import { Breakers } from './breaker/breakers.js';
import { FleetBulkhead, type FleetBulkheadOptions } from './bulkhead.js';
import { type CacheStoreOptions, cacheStore } from './cache-store.js';
import { clientRule, isLegacy } from './client.js';
import type { FleetEvent } from './events.js';
import type { ChangeOptions, Fleet, FleetOptions } from './fleet-types.js';
import { Keys, prefixRule } from './keys.js';
import { Link, whenAwayRule } from './link.js';
import { Pulse } from './pulse.js';
import { FleetRateLimit, type FleetRateLimitOptions } from './rate-limit.js';
import { SettingsStore } from './settings/store.js';
import { type StoredSettings, settingsOf } from './settings/stored.js';
import { RegistrySubscriber } from './settings/subscriber.js';
import { readFarewells, sayFarewell } from './stats/farewells.js';
import { type FleetSnapshot, mergeSnapshots } from './stats/merge.js';
import { Publisher } from './stats/publisher.js';
import { StatsReader } from './stats/reader.js';

const rules = {
  prefix: prefixRule,
  timeoutMs: finiteSpan,
  whenAway: whenAwayRule,
  processes: number({ min: 1, whole: true, finite: true }),
  id: text,
  subscribe: flag,
};

/** Details come from the first process that has them, and only so many are asked. */
const DETAILS_FROM = 20;

/** By what each has plugged into a registry, which keeps using that after the fleet is closed. */
const links = new WeakMap<SharedParts, Link>();

class RedisFleet {
  readonly #link: Link;
  readonly #pulse: Pulse;
  readonly #breakers = new Breakers();
  readonly #store: SettingsStore;
  readonly #reader: StatsReader;
  #joined: CommandRegistry | undefined;
  #run: string | undefined;
  #joining: Promise<void> | undefined;
  #closing: Promise<void> | undefined;

  constructor(options: FleetOptions) {
    const { client, ...rest } = Object(options) as FleetOptions;
    // The value is not shown: a client, or a URL given in its place, holds the password.
    if (!clientRule.test(client))
      throw new TypeError(`redisFleet: client must be ${clientRule.expected}; got a value of type ${typeof client}`);
    if (isLegacy(client))
      throw new TypeError(
        'redisFleet: client answers through callbacks. Give one of node-redis 4 or later, without legacyMode or legacy()',
      );
    checkOptions('redisFleet', rest, rules);
    const { prefix = 'seawall', timeoutMs, whenAway = 'local', processes = 1, subscribe = true } = rest;
    const { id = `${hostname()}:${process.pid}:${randomBytes(3).toString('hex')}` } = rest;
    this.#link = new Link({ client, keys: new Keys(prefix), id, timeoutMs, whenAway, processes });
    this.#pulse = new Pulse(this.#link, subscribe);
    this.#pulse.followers.add(this.#breakers);
    this.#store = new SettingsStore(this.#link);
    this.#reader = new StatsReader(this.#link, () => this.#pulse.announce());
  }

  get id(): string {
    return this.#link.id;
  }

  get away(): boolean {
    return this.#link.away;
  }

  get processes(): number {
    return this.#link.processes;
  }

  // Functions that stay the same, since a command keeps its policy for as long as its maker does.
  readonly rateLimit = (options: FleetRateLimitOptions): FleetRateLimit =>
    new FleetRateLimit(this.#enlist('rateLimit', options), options);
  readonly bulkhead = (options: FleetBulkheadOptions): FleetBulkhead =>
    new FleetBulkhead(this.#enlist('bulkhead', options), options);
  readonly circuitBreaker = (options: FleetBreakerOptions): FleetBreaker =>
    new FleetBreaker(this.#enlist('circuitBreaker', options), this.#breakers, options);
  readonly cacheStore = (options: CacheStoreOptions): CacheStore =>
    cacheStore(this.#enlist('cacheStore', options), options);

  async join(given?: Registry): Promise<void> {
    if (given !== undefined) check('fleet.join', 'the argument', given, registryRule);
    const registry = asRegistry(given);
    const { hub } = registry;
    if (this.#closing) throw new TypeError('fleet.join: the fleet is closed');
    if (this.#joined === registry) return this.#joining;
    if (this.#joined)
      throw new TypeError(
        'fleet.join: this fleet has a registry already; make another fleet, on the same client if you like',
      );
    if (hub.fleet && !links.get(hub.fleet)?.closed)
      throw new TypeError('fleet.join: the registry is in another fleet; close that one first');
    this.#joined = registry;
    const { rateLimit, bulkhead, circuitBreaker: breaker, cacheStore } = this;
    hub.fleet = { rateLimit, bulkhead, breaker, cacheStore } satisfies SharedParts;
    links.set(hub.fleet, this.#link);
    hub.rewire();
    hub.closers.add(() => this.close());

    const subscriber = new RegistrySubscriber(registry);
    const publisher = new Publisher(this.#link, registry, subscriber);
    this.#run = publisher.profiler.run;
    this.#store.subscribe(subscriber);
    this.#pulse.followers.add(this.#store).add(publisher);
    this.#pulse.start(true);
    this.#joining = this.#store
      .refresh()
      .catch(ignore)
      .then(() => publisher.publish());
    return this.#joining;
  }

  async settings(): Promise<StoredSettings> {
    return settingsOf(await this.#follow().refresh());
  }

  async configure(configuration: Configuration, options: Pick<ChangeOptions, 'revision'> = {}): Promise<number> {
    checkOptions('fleet', options, { revision: termRules.revision });
    return this.#announced(this.#follow().configure(configuration, options.revision));
  }

  async override(target: Target, settings: object, options?: ChangeOptions & OverrideOptions): Promise<number> {
    check('fleet.override', 'the settings', settings, object);
    return (await this.act({ action: 'set', target, settings }, options)).revision;
  }

  async undo(target: Target, setting?: string, options?: ChangeOptions): Promise<number> {
    if (setting !== undefined) check('fleet.undo', 'the setting', setting, text);
    return (await this.act({ action: 'undo', target, setting }, options)).revision;
  }

  async reset(target: Target, options?: ChangeOptions): Promise<number> {
    return (await this.act({ action: 'reset', target }, options)).revision;
  }

  /** The dashboard calls it too, for the whole receipt. */
  async act(action: Action, terms: Terms = {}): Promise<Receipt> {
    const { forMs: _, ...endless } = termRules;
    checkOptions('fleet', terms, action.action === 'set' ? termRules : endless);
    return this.#announced(this.#follow().act(action, terms));
  }

  async snapshot(): Promise<FleetSnapshot> {
    const [processes, record, farewells] = await Promise.all([
      this.#reader.view(),
      this.#follow().refresh(),
      readFarewells(this.#link),
    ]);
    return mergeSnapshots(await this.#reader.read(processes), record, systemClock.wallTime(), farewells, processes);
  }

  async details(command: string, process?: string): Promise<CommandDetails | undefined> {
    const processes = await this.#reader.view(command);
    for (const id of process === undefined ? processes.toSorted().slice(0, DETAILS_FROM) : [process]) {
      const found = (await this.#reader.read([id])).get(id)?.details.find(([name]) => name === command);
      if (found) return found[1];
    }
    return undefined;
  }

  on(listener: (event: FleetEvent) => unknown): Unsubscribe {
    check('fleet', 'a listener', listener, callback);
    return this.#link.on(listener);
  }

  close(): Promise<void> {
    // Permits that were just freed, and orders just given to a breaker, must reach Redis first.
    this.#closing ??= this.#link.drain().then(async () => {
      const left = Promise.all([this.#run && sayFarewell(this.#link, this.#run), this.#pulse.stop().catch(ignore)]);
      this.#link.closed = true;
      this.#breakers.close();
      this.#store.subscribe(undefined);
      await left;
    });
    return this.#closing;
  }

  #enlist(factory: string, options: { readonly name: string }): Link {
    check(`fleet.${factory}`, 'name', options?.name, text);
    this.#link.hasLimits ||= factory !== 'cacheStore';
    this.#pulse.start(true);
    return this.#link;
  }

  /** A script may end as soon as its change is stored, so the others must have been told by then. */
  async #announced<T>(change: Promise<T>): Promise<T> {
    const result = await change;
    await this.#pulse.announce();
    return result;
  }

  /** Whoever has read the settings holds them, and so can put them back. */
  #follow(): SettingsStore {
    this.#pulse.followers.add(this.#store);
    this.#pulse.start(false);
    return this.#store;
  }
}

/**
 * Shares limits, breakers, caches and settings between processes, on your own Redis client. When Redis fails or is
 * slow, every policy goes on without it and rejoins by itself.
 * @example
 * const fleet = redisFleet({ client: new Redis() });
 * const limit = fleet.rateLimit({ name: 'payments', rate: 100 });
 */
export function redisFleet(options: FleetOptions): Fleet {
  return new RedisFleet(options) as Fleet;
}
