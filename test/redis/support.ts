import { setTimeout as sleep } from 'node:timers/promises';
import { test as base, expect, vi } from 'vitest';
import { command, createRegistry } from '../../src/commands/index.js';
import { type AnyPolicy, type CallOptions, cache } from '../../src/index.js';
import {
  type Codec,
  type Fleet,
  type FleetEvent,
  type FleetOptions,
  redisFleet,
} from '../../src/integrations/redis/index.js';
import { connect, startProxy, startRedis } from '../support/redis.mjs';
import { spawnMember } from './fixtures/spawn.mjs';
import { PATIENT_MS } from './patience.js';
import { VirtualTime } from './time.js';

export { CLIENTS, OLD_CLIENTS } from '../support/redis.mjs';
export { impatient, PATIENT_MS } from './patience.js';
export { sleep };

export type Server = Awaited<ReturnType<typeof startRedis>>;
type Address = { readonly url: string; readonly cluster?: boolean };
type Options = Partial<FleetOptions> & {
  readonly kind?: string;
  readonly via?: Address;
  readonly clientOptions?: object;
};

export const HOUR = 3_600_000;

/** The parts of a fleet on one Redis. They use the two clients in turn, unless told which. */
export class World {
  readonly #address: Address;
  readonly #closers: (() => unknown)[] = [];
  #count = 0;
  prefix: string | undefined;
  time: VirtualTime | undefined;

  constructor(address: Address) {
    this.#address = address;
  }

  /** A fleet with a connection of its own, which to Redis is another process. */
  async member({ kind = this.#nextKind(), via = this.#address, clientOptions, ...options }: Options = {}) {
    const { client, close } = await connect(kind, via, clientOptions);
    this.time?.govern(client);
    const fleet = redisFleet({ client, prefix: this.prefix, timeoutMs: PATIENT_MS, ...options });
    const events: FleetEvent['type'][] = [];
    fleet.on(({ type }) => events.push(type));
    this.#closers.push(() => {
      close();
      void fleet.close();
    });
    return Object.assign(fleet, { events, client });
  }

  members(count: number, options?: Options) {
    return Promise.all(Array.from({ length: count }, () => this.member(options)));
  }

  /** A member that has joined a registry with the command `work`. */
  async service(options?: Options, settings: object = {}) {
    const registry = createRegistry();
    const run = (_: unknown, step: () => unknown = () => 'done'): unknown => step();
    const work = command({ name: 'work', registry, run, ...settings });
    const fleet = await this.member(options);
    await fleet.join(registry);
    return { fleet, registry, work, setting: (path: string): unknown => registry.settings('work')[path]?.value };
  }

  async process(options: Options & { readonly aheadMs?: number } = {}) {
    const child = await spawnMember(this.#address, { kind: this.#nextKind(), prefix: this.prefix, ...options });
    this.#closers.push(child.kill);
    return child;
  }

  async proxy(delayMs?: number) {
    const proxy = await startProxy(this.#address, delayMs);
    this.#closers.push(proxy.close);
    return proxy;
  }

  async close(): Promise<void> {
    await Promise.all(this.#closers.map((close) => close()));
  }

  #nextKind(): string {
    return this.#count++ % 2 ? 'node-redis' : 'ioredis';
  }
}

/** Each test has a server of its own. One that asks for `time` runs in virtual time. */
export const test = base.extend<{ redis: Server; world: World; time: VirtualTime }>({
  redis: async ({ task: _ }, use) => {
    const redis = await startRedis();
    await use(redis);
    await redis.close();
  },
  world: async ({ redis }, use) => {
    const world = new World(redis);
    await use(world);
    await world.close();
  },
  time: async ({ world }, use) => {
    world.time = new VirtualTime();
    await use(world.time);
    world.time.end();
  },
});

const WAIT = { timeout: 60_000, interval: 5 };
export const eventually = <T>(read: () => T) => expect.poll(read, WAIT);
export const until = (holds: () => unknown) => vi.waitUntil(holds, WAIT);

export const named = (call: Promise<unknown>): Promise<unknown> => call.catch((error: Error) => error.name);
export const attempt = (policy: AnyPolicy, options?: CallOptions) => named(policy.execute(() => 'done', options));
export const down = (): Promise<never> => Promise.reject(new Error('down'));
export const fail = (policy: AnyPolicy, options?: CallOptions) => named(policy.execute(down, options));

/** How many of so many calls made at once get through. */
export async function admitted(policy: AnyPolicy, count: number, options?: CallOptions): Promise<number> {
  const outcomes = await Promise.all(Array.from({ length: count }, () => attempt(policy, options)));
  return outcomes.filter((outcome) => outcome === 'done').length;
}

/** Resolves once the work runs, with the function that ends it. */
export function hold(policy: AnyPolicy, options?: CallOptions): Promise<() => Promise<unknown>> {
  return new Promise((started, refused) => {
    const call = policy.execute(() => new Promise<void>((end) => started(() => Promise.all([end(), call]))), options);
    call.catch(refused);
  });
}

export async function timeOf(redis: Server): Promise<number> {
  const [seconds, micros] = ((await redis.call('TIME')) as string[]).map(Number);
  return 1_000 * seconds + micros / 1_000;
}

export const keysOf = async (redis: Server, pattern = '*'): Promise<string[]> =>
  ((await redis.call('KEYS', pattern)) as string[]).sort();

export const cacheOf = (fleet: Fleet, options: object = {}, codec?: Codec) =>
  cache({ ttlMs: HOUR, storeTimeoutMs: PATIENT_MS, store: fleet.cacheStore({ name: 'users', codec }), ...options });

/** The values in Redis, as they were encoded. A key that has only been read has none. */
export async function valuesIn(redis: Server, pattern = '*cache*}:*'): Promise<string[]> {
  const bodies = await Promise.all((await keysOf(redis, pattern)).map((key) => redis.call('HGET', key, 'body')));
  return bodies.filter((body) => body !== null).map((body) => String(body).replace(/^\S+ /, ''));
}

export const stored = (redis: Server, count = 1) => until(async () => (await valuesIn(redis)).length === count);

/** Uses every part of a fleet from two members, and checks that each is shared. */
export async function useEverything(world: World, options: Options): Promise<void> {
  const [a, b] = await Promise.all(['a', 'b'].map((id) => world.service({ ...options, id })));
  const fleets = [a.fleet, b.fleet];
  const names = Array.from({ length: 12 }, (_, index) => `name${index}`);
  const [first, second] = fleets.map((fleet) => cacheOf(fleet));
  const read = (value: string) => Promise.all(names.map((key) => second.execute(() => value, { key })));
  await Promise.all(
    names.map(async (name) => {
      const limits = fleets.map((fleet) => fleet.rateLimit({ name, rate: 3, perMs: HOUR }));
      expect([await admitted(limits[0], 2), await admitted(limits[1], 2)]).toEqual([2, 1]);
      const slots = fleets.map((fleet) =>
        fleet.bulkhead({ name, maxConcurrent: 1, maxQueue: 1, queueTimeoutMs: PATIENT_MS }),
      );
      const release = await hold(slots[0]);
      const waited = new Promise((queued) => slots[1].on(queued));
      await Promise.all([expect(attempt(slots[1])).resolves.toBe('done'), waited.then(release)]);
      await a.fleet
        .cacheStore({ name: 'users' })
        .set(name, { value: 'old', ttlMs: HOUR, freshUntil: 0, storedAt: 0 }, HOUR);
    }),
  );
  expect(await read('new')).not.toContain('new');
  await first.delete(names[0]);
  expect((await read('new')).lastIndexOf('new')).toBe(0);
  await first.clear();
  expect(await read('new')).not.toContain('old');

  const breakers = fleets.map((fleet) => fleet.circuitBreaker({ name: 'x', minimumCalls: 2, breakMs: HOUR }));
  await Promise.all([...breakers.map((breaker) => fail(breaker)), a.work(), b.work()]);
  await eventually(() => breakers.map(({ state }) => state)).toEqual(['open', 'open']);
  await a.fleet.override({}, { priority: 'low' });
  await eventually(() => b.setting('priority')).toBe('low');
  expect(Object.keys((await a.fleet.snapshot()).processes)).toEqual(['a', 'b']);
  await Promise.all(fleets.map((fleet) => fleet.close()));
  expect([a.fleet.events, b.fleet.events]).toEqual([[], []]);
}

/** Counts what a client is asked to send to keys that hold `part`. */
export function countCalls(client: object, part: string): () => number {
  const spy = vi.spyOn(client as { evalsha(): unknown }, ('evalsha' in client ? 'evalsha' : 'evalSha') as 'evalsha');
  return () => spy.mock.calls.filter((call) => JSON.stringify(call).includes(part)).length;
}

/** Waits until so many connections listen to the fleet's announcements, on all these servers together. */
export function subscribers(servers: readonly Server[], count: number, prefix = 'seawall'): Promise<void> {
  const on = async (server: Server) =>
    ((await server.call('PUBSUB', 'NUMSUB', `${prefix}:v1:{control}:news`)) as [string, number])[1];
  return eventually(async () => (await Promise.all(servers.map(on))).reduce((a, b) => a + b)).toBe(count);
}

/** Makes a client's scripts fail, so that only announcements reach its fleet. */
export function stopPolls(client: object): void {
  const target = client as Record<string, (...args: unknown[]) => unknown>;
  const refuse = () => Promise.reject(new Error('cut off'));
  const send = target.sendCommand.bind(client);
  target['evalsha' in client ? 'evalsha' : 'evalSha'] = refuse;
  target.sendCommand = (...args) => (args.join().includes('evalsha') ? refuse() : send(...args));
}

/** Makes an ioredis client's commands fail until the returned function is called. */
export function cutOff(client: object, part = ''): () => void {
  const target = client as { evalsha(...args: unknown[]): unknown };
  const send = target.evalsha.bind(target);
  target.evalsha = (...args) => (args.join().includes(part) ? Promise.reject(new Error('cut off')) : send(...args));
  return () => {
    target.evalsha = send;
  };
}
