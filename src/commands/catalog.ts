import { type Rule, rule } from '../engine/rules.js';
import { type Clock, systemClock } from '../engine/runtime/clock.js';
import { ConfigError } from '../settings/config-error.js';
import { sameSettings } from '../settings/layers.js';
import { resolveCommand, resolvePool } from '../settings/resolve.js';
import { keptSection, newSection, type Section } from '../settings/section.js';
import { type Reach, type Scope, type Source, Sources } from '../settings/sources.js';
import { type Claim, refuseConflicts, refuseIncomplete } from './claim.js';
import { Hub } from './hub.js';
import { Pool } from './pool.js';
import type { Watched } from './registry/watched.js';
import { Stack } from './stack.js';

/** The commands, pools and watched policies of a registry, kept in step with its sources. */
export class Catalog {
  readonly stacks = new Map<string, Stack>();
  readonly pools = new Map<string, Pool>();
  readonly watched = new Map<string, Watched>();
  sources = new Sources();
  readonly hub: Hub;
  /** Pools whose commands were removed while calls ran. A command that is defined again must find those calls counted. */
  readonly #draining = new Map<string, Pool>();
  #removalsUntilSweep = 0;

  constructor(clock: Clock) {
    this.hub = new Hub(clock, () => this.#rewire());
  }

  /** @throws {TypeError} If it conflicts with an earlier definition, or its settings are incomplete. */
  define(claim: Claim): Stack {
    const { identity, poolCode } = claim;
    const { name } = identity;
    const known = this.stacks.get(name);
    if (this.watched.has(name)) throw new TypeError(`command "${name}": a watched policy has that name`);
    refuseConflicts(claim, known?.identity, this.pools.get(identity.pool)?.code);
    const resolution = known ? undefined : resolveCommand(identity, this.sources);
    // Only the code's own mistake may throw here: a stray entry in a file must not stop a command from being defined.
    if (resolution?.problems.length) refuseIncomplete(identity);

    const pool =
      this.pools.get(identity.pool) ?? this.#draining.get(identity.pool) ?? new Pool(this.hub, identity.pool);
    this.#draining.delete(pool.name);
    this.pools.set(pool.name, pool);
    if (Object.keys(poolCode).length > 0) {
      pool.claims ??= new Map();
      pool.claims.set(name, newSection(pool.claims.get(name) ?? {}, poolCode));
    }
    const code = keptSection(newSection(pool.code, poolCode));
    const inUse = pool.users.loop + pool.users.threads > 0;
    const firstOfKind = !known && ++pool.users[identity.inWorker ? 'threads' : 'loop'] === 1;
    if (inUse) this.#recode(pool, code);
    else pool.code = code;
    if (firstOfKind) pool.apply(resolvePool(pool.name, code, this.sources));
    if (!resolution) return known as Stack;

    const stack = new Stack(this.hub, identity, pool);
    stack.problems = resolution.problems.map(({ message }) => message);
    stack.apply(resolution.settings);
    this.stacks.set(name, stack);
    for (const problem of resolution.problems) this.hub.reportConfigError(name, problem);
    return stack;
  }

  remove(name: string): boolean {
    this.watched.get(name)?.stop();
    const stack = this.stacks.get(name);
    if (!stack) return this.watched.delete(name);
    const { pool } = stack;
    const { users, threads, claims } = pool;
    users[stack.identity.inWorker ? 'threads' : 'loop']--;
    if (users.loop + users.threads === 0) {
      this.pools.delete(pool.name);
      void threads?.close();
      claims?.clear();
      pool.code = newSection();
      if (pool.busy) this.#draining.set(pool.name, pool);
      this.#sweep();
    } else if (claims?.delete(name)) this.#recode(pool, newSection(...claims.values()));
    return this.stacks.delete(name);
  }

  /**
   * Works out what a source would change, and gives the function that makes the change.
   * @throws {ConfigError} If it would leave a command or a watched policy with invalid settings.
   */
  prepare(source: Source): () => void {
    const sources = this.sources.with(source);
    const resolved = Array.from(this.stacks.values(), (stack) => {
      const { settings, problems } = resolveCommand(stack.identity, sources);
      const fresh = problems.find(({ message }) => !stack.problems.includes(message));
      if (fresh) throw new ConfigError(`${source.name}: ${fresh.message}`, fresh.path);
      return { stack, settings, problems };
    });
    const changes = [...this.watched.values()].flatMap((watched) => watched.prepare(sources) ?? []);
    const conflict = changes.find((change) => change.conflict)?.conflict;
    if (conflict) throw new ConfigError(`${source.name}: ${conflict.message}`, conflict.path);
    return () => {
      this.sources = sources;
      const changed = new Set<Pool>();
      for (const pool of this.pools.values()) {
        const before = pool.settings;
        pool.apply(resolvePool(pool.name, pool.code, sources));
        if (!sameSettings(before, pool.settings)) changed.add(pool);
      }
      for (const { stack, settings, problems } of resolved) {
        stack.problems = problems.map(({ message }) => message);
        if (changed.has(stack.pool) || !sameSettings(stack.settings, settings)) stack.apply(settings);
      }
      for (const change of changes) change.apply();
    };
  }

  /** Builds every route again, after something that they all depend on has changed. */
  #rewire(): void {
    for (const pool of this.pools.values()) pool.apply();
    for (const stack of this.stacks.values()) stack.apply();
  }

  /** Stops what goes on without a caller. */
  async close(): Promise<void> {
    for (const { cache } of this.stacks.values()) cache?.stopRefreshing();
    await Promise.all(Array.from(this.pools.values(), ({ threads }) => threads?.close()));
  }

  namesIn(scope: Scope, reach: Reach = 'all'): Set<string> {
    if (scope === 'pools') return new Set(this.pools.keys());
    const watched = [...this.watched.values()].filter(
      (each) => scope !== 'groups' || reach === 'all' || each.groupSettings,
    );
    const all = reach === 'watched' ? watched : [...this.stacks.values(), ...watched];
    return new Set(all.map(({ monitor }) => (scope === 'groups' ? monitor.group : monitor.name)));
  }

  /** Drops the pools that have drained. The more there are, the rarer this is, so a removal's cost stays constant. */
  #sweep(): void {
    if (--this.#removalsUntilSweep > 0) return;
    for (const each of this.#draining.values()) if (!each.busy) this.#draining.delete(each.name);
    this.#removalsUntilSweep = this.#draining.size;
  }

  #recode(pool: Pool, code: Section): void {
    if (sameSettings(code, pool.code)) return;
    pool.code = code;
    pool.apply(resolvePool(pool.name, code, this.sources));
    for (const stack of this.stacks.values()) if (stack.pool === pool) stack.apply();
  }
}

/** Holds every command that names no other registry. */
export const sharedCatalog: Catalog = /* @__PURE__ */ new Catalog(systemClock);

export const registryRule: Rule = rule('a registry from createRegistry()', (value) => 'catalog' in Object(value));

/** Opens up the registry that a user handed in. Defining a command needs no more of it, and so bundles no more. */
export const catalogOf = (registry: object | undefined): Catalog =>
  (registry as { catalog: Catalog } | undefined)?.catalog ?? sharedCatalog;
