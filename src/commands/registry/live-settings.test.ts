import { describe, expect } from 'vitest';
import { heard, statsOf, test, times } from '../../../test/support/commands.js';
import { fail, hang, track } from '../../../test/support/core.js';
import type { CallOptions } from '../../engine/types.js';
import {
  adaptiveLimit,
  bulkhead,
  circuitBreaker,
  fallback,
  type Policy,
  partitioned,
  rateLimit,
  retry,
  TimeoutError,
  timeout,
  wrap,
} from '../../index.js';
import { configureFromEnv } from '../config/env.js';
import { command } from '../index.js';
import { asRegistry } from './registry.js';

/** How many of so many calls at one moment get through. */
async function admitted(policy: Policy, options?: CallOptions, calls = 20): Promise<number> {
  let count = 0;
  await times(calls, () => policy.execute(() => count++, options));
  return count;
}

const door = { command: 'door' };

describe('by name', () => {
  test('each layer takes precedence in turn, and undoing restores the code', async ({ registry, clock }) => {
    const limit = registry.watch(rateLimit({ name: 'door', rate: 2, clock }), { group: 'edge', groupSettings: true });
    const standing = async (): Promise<unknown[]> => {
      await clock.advance(1_000);
      return [await admitted(limit), registry.settings('door')['rateLimit.rate']];
    };
    registry.configure({ groups: { edge: { rateLimit: { rate: 3 } } } }, { source: 'late' });
    expect(await standing()).toEqual([3, { value: 3, from: 'group' }]);
    expect(registry.configure({ commands: { door: { rateLimit: { rate: 4 } } } }).unmatched).toEqual([]);
    expect(await standing()).toEqual([4, { value: 4, from: 'command' }]);
    registry.override(door, { rateLimit: { rate: 5 } });
    expect(await standing()).toEqual([5, { value: 5, from: 'override' }]);
    expect(registry.details('door').settings).toEqual(
      expect.arrayContaining([
        { path: 'rateLimit.rate', value: 5, from: 'override', source: 'operator' },
        { path: 'rateLimit.perMs', value: 1_000, from: 'built-in' },
      ]),
    );
    registry.undo(door);
    registry.configure({});
    registry.configure({}, { source: 'late' });
    expect(await standing()).toEqual([2, { value: 2, from: 'code' }]);
  });

  test('what was read before the watch applies, from variables too', async ({ registry, clock }) => {
    const env = { SEAWALL_COMMANDS__FRONT_DOOR__POLICIES__PER_DAY__RATE_LIMIT__RATE: '3' };
    configureFromEnv({ registry, env });
    const limits = wrap(rateLimit({ rate: 10, clock }), rateLimit({ name: 'perDay', rate: 9, clock }));
    expect(await admitted(registry.watch(limits, { name: 'frontDoor' }))).toBe(3);
    expect(registry.snapshot().unmatched).toEqual([]);
  });

  test('used tokens, running calls and the queue survive a change', async ({ registry, clock }) => {
    const policy = wrap(rateLimit({ rate: 3, clock }), bulkhead({ maxConcurrent: 1, maxQueue: 2, clock }));
    registry.watch(policy, { name: 'door' });
    for (let call = 0; call < 3; call++) track(policy.execute(hang));
    registry.override(door, { maxConcurrent: 2, bulkhead: { maxQueue: 9 }, rateLimit: { rate: 4 } });
    for (let call = 0; call < 3; call++) track(policy.execute(hang));
    await clock.advance(0);
    expect(statsOf(registry, 'door')).toMatchObject({ running: 2, queued: 2, outcomes: { rateLimited: 2 } });
    expect(registry.settings('door').maxConcurrent).toEqual({ value: 2, from: 'override' });
  });

  test('timeoutMs is the limit of its timeout', async ({ registry, clock }) => {
    const policy = registry.watch(timeout({ name: 'door', ms: 1_000, clock }));
    registry.override(door, { timeoutMs: 50 });
    const ends: unknown[] = [];
    policy.execute(hang).catch((error) => ends.push(error));
    await clock.advance(49);
    expect(ends).toEqual([]);
    await clock.advance(1);
    expect(ends).toEqual([expect.any(TimeoutError)]);
  });

  test('nested options merge, exclusive ones replace each other, and functions stay', async ({ registry, clock }) => {
    let breaks = 0;
    const policy = wrap(
      rateLimit({ rate: 100, also: { day: { rate: 50, perMs: 1e8 } }, clock }),
      circuitBreaker({ failureRate: 0.9, onBreak: () => breaks++, clock }),
    );
    registry.watch(policy, { name: 'door' });
    registry.override(door, { rateLimit: { also: { day: { rate: 7 } } }, breaker: { consecutiveFailures: 2 } });
    await times(2, () => policy.execute(fail));
    const settings = registry.settings('door');
    expect([breaks, settings['breaker.failureRate']]).toEqual([1, undefined]);
    expect(settings['rateLimit.also.day']?.value).toEqual({ rate: 7, perMs: 1e8 });
  });

  test('false turns a member off until a stronger layer turns it on', async ({ registry, clock }) => {
    const policy = registry.watch(wrap(retry({ delay: [0], clock }), rateLimit({ rate: 2, clock })), { name: 'door' });
    registry.configure({ commands: { door: { rateLimit: false, retry: false } } });
    expect([await admitted(policy), registry.settings('door').rateLimit]).toEqual([
      20,
      { value: false, from: 'command' },
    ]);
    let refusals = 0;
    policy.on(({ type }) => type === 'reject' && refusals++);
    registry.override(door, { rateLimit: true });
    expect([await admitted(policy), refusals]).toEqual([2, 18]);
  });

  test('the window of its statistics can be set', ({ registry }) => {
    registry.watch(retry({ name: 'door' }));
    registry.override(door, { statsWindowMs: 60_000 });
    expect(statsOf(registry, 'door').windowMs).toBe(60_000);
  });
});

describe('switches', () => {
  test('forced open, it sends calls to its fallback, also inside another wrap', async ({ registry, clock }) => {
    const policy = wrap(timeout({ ms: 9, clock }), fallback({ value: 'spare' }), retry({ clock }));
    const outer = wrap(registry.watch(policy, { name: 'door' }));
    const call = (): Promise<unknown> => outer.execute(() => 'work');
    expect(await call()).toBe('work');
    registry.override(door, { force: 'open' });
    expect([await call(), statsOf(registry, 'door').state]).toEqual(['spare', 'forced-open']);
    registry.override(door, { fallbackEnabled: false });
    await expect(call()).rejects.toThrow('"door" refused the call: the circuit is forced open');
    registry.undo(door);
    expect([await call(), registry.details('door').changes.map(({ state }) => state)]).toEqual([
      'work',
      ['forced-open', 'none'],
    ]);
  });

  test('forced closed, it bypasses every breaker, which keeps its state', async ({ registry, clock }) => {
    const breaker = () => circuitBreaker({ consecutiveFailures: 1, clock });
    const policy = registry.watch(wrap(breaker(), partitioned(breaker)), { name: 'door' });
    await times(1, () => policy.execute(fail, { partition: 'a' }));
    registry.override(door, { force: 'closed' });
    expect([await admitted(policy, { partition: 'a' }), statsOf(registry, 'door').state]).toEqual([
      20,
      'forced-closed',
    ]);
    registry.undo(door);
    expect([await admitted(policy, { partition: 'a' }), statsOf(registry, 'door').state]).toEqual([0, 'open']);
  });

  test('commands follow the switches of a policy that sheds for them', async ({ registry, clock }) => {
    registry.override(door, { force: 'open' });
    registry.shedWith(registry.watch(bulkhead({ name: 'door', maxConcurrent: 9, clock })));
    const get = command({ name: 'get', registry, run: () => 'work', fallback: () => 'spare' });
    expect(await get()).toBe('spare');
    registry.undo(door);
    expect(await get()).toBe('work');
    registry.override(door, { force: 'open' });
    expect(await get()).toBe('spare');
    registry.remove('door');
    expect(await get()).toBe('work');
  });

  test('shedBelow turns away the calls of lower priority', async ({ registry, clock }) => {
    const policy = registry.watch(bulkhead({ name: 'door', maxConcurrent: 9, clock }));
    registry.override(door, { shedBelow: 'high' });
    expect([await admitted(policy), await admitted(policy, { priority: 'high' })]).toEqual([0, 20]);
  });
});

describe('settings that were written for commands', () => {
  const strict = { rateLimit: { rate: 1 }, maxConcurrent: 1, force: 'open' } as const;

  test('defaults and the entry of a group leave it alone, whenever its commands come', async ({ registry, clock }) => {
    const errors = heard(registry, 'configError');
    const named = registry.watch(rateLimit({ name: 'api', rate: 5, clock }));
    const { unmatched } = registry.configure({
      defaults: { ...strict, rateLimit: { burst: 1, rate: 1 } },
      groups: { api: strict },
    });
    const grouped = registry.watch(rateLimit({ name: 'door', rate: 5, clock }), { group: 'api' });
    expect(unmatched).toMatchObject([{ path: 'groups.api' }]);
    registry.override({}, strict);
    expect([await admitted(named), await admitted(grouped), errors]).toEqual([5, 5, []]);
  });

  test("of a group's overrides it takes only the switches", async ({ registry, clock }) => {
    const limit = registry.watch(rateLimit({ name: 'door', rate: 5, clock }), { group: 'api' });
    registry.override({ group: 'api' }, strict);
    expect(await admitted(limit)).toBe(0);
    registry.undo({ group: 'api' }, 'force');
    expect(await admitted(limit)).toBe(5);
    const watched = asRegistry(registry).catalog.watched.get('door');
    expect(watched?.whyIgnored('groups', 'rateLimit.rate')).toContain('without groupSettings');
    expect(watched?.whyIgnored('groups', 'force')).toBeUndefined();
  });

  test("a command is refused a watched policy's section, and a group's is listed until one takes it", ({
    registry,
  }) => {
    command({ name: 'get', group: 'api', registry, run: fail });
    const settings = { bulkhead: { maxQueue: 1 } };
    expect(() => registry.configure({ commands: { get: settings } })).toThrow(
      'commands.get.bulkhead is only for a watched policy, and get is a command',
    );
    expect(registry.configure({ groups: { api: settings } }).unmatched).toMatchObject([
      { path: 'groups.api.bulkhead' },
    ]);
    expect(registry.settings('get')).not.toHaveProperty('bulkhead');
    registry.watch(bulkhead({ maxConcurrent: 1 }), { group: 'api', groupSettings: true });
    expect(registry.snapshot().unmatched).toEqual([]);
  });
});

describe('settings that do not fit', () => {
  test.for([
    [{ retry: { retries: 1 } }, 'retry.retries', 'it has no retry'],
    [{ timeoutMs: 5 }, 'timeoutMs', 'it has no timeout'],
    [{ pacing: false }, 'pacing', 'only a command has that setting'],
    [{ breaker: { shared: true } }, 'breaker.shared', 'only its code can choose shared'],
    [
      { rateLimit: { rate: 1 } },
      'rateLimit.rate',
      'it has more than one rateLimit; set policies.rateLimit.rateLimit or policies.rateLimit-2.rateLimit',
    ],
    [
      { policies: { other: { breaker: false } } },
      'policies.other.breaker',
      'it has no breaker named other, only circuitBreaker',
    ],
  ] as const)('%j is reported once, and the rest applies', async ([settings, path, why], { registry, clock }) => {
    const errors = heard(registry, 'configError');
    const policy = wrap(rateLimit({ rate: 8, clock }), rateLimit({ rate: 9, clock }), circuitBreaker({ clock }));
    registry.watch(policy, { name: 'door' });
    registry.configure({ commands: { door: settings } });
    registry.override(door, { policies: { 'rateLimit-2': { rateLimit: { rate: 3 } } } });
    const message = `app: commands.door.${path} has no effect on this watched policy: ${why}`;
    expect(errors.map(({ error }) => error.message)).toEqual([message]);
    expect(registry.details('door').explanation.findings).toContainEqual(
      expect.objectContaining({ problem: `${message}.` }),
    );
    expect(await admitted(policy)).toBe(3);
    expect(registry.settings('door')['policies.rateLimit.rateLimit.rate']).toEqual({ value: 8, from: 'code' });
  });

  test('options that conflict refuse the whole document, but not a later watch', ({ registry, clock }) => {
    const errors = heard(registry, 'configError');
    const settings = { adaptiveLimit: { min: 20 } };
    registry.watch(adaptiveLimit({ name: 'door', max: 10, clock }));
    expect(() => registry.configure({ commands: { door: { ...settings, force: 'open' } } })).toThrow(
      'app: commands.door.adaptiveLimit: min (20) must be at most max (10)',
    );
    expect(statsOf(registry, 'door').state).toBe('none');
    registry.configure({ commands: { late: settings } });
    const late = registry.watch(adaptiveLimit({ name: 'late', max: 10, clock }));
    expect([late.limit <= 10, errors.length]).toEqual([true, 1]);
    late.update({ max: 20 });
    expect(late.limit).toBe(20);
  });
});

describe('beside its own methods', () => {
  test('update changes the code, under the settings', async ({ registry, clock }) => {
    const limit = registry.watch(rateLimit({ name: 'door', rate: 2, clock }));
    registry.override(door, { rateLimit: { rate: 4 } });
    limit.update({ rate: 6, perMs: 500 });
    expect(() => limit.update({ rate: -1 })).toThrow('rate must be');
    expect([await admitted(limit), registry.settings('door')['rateLimit.perMs']]).toEqual([
      4,
      { value: 500, from: 'code' },
    ]);
    registry.undo(door);
    await clock.advance(500);
    expect(await admitted(limit)).toBe(6);
  });

  test('an update that conflicts with a setting is obeyed, and that is reported', ({ registry, clock }) => {
    const errors = heard(registry, 'configError');
    const limit = registry.watch(adaptiveLimit({ name: 'door', clock }));
    registry.override(door, { adaptiveLimit: { min: 500 } });
    limit.update({ max: 2 });
    expect([limit.limit, errors.length, registry.settings('door')['adaptiveLimit.min']?.from]).toEqual([
      2,
      1,
      'built-in',
    ]);
    expect(() => registry.override(door, { force: 'open' })).not.toThrow();
  });

  test('remove restores the code, and a new watch finds the settings again', async ({ registry, clock }) => {
    const policy = registry.watch(partitioned(() => rateLimit({ rate: 2, clock }), { name: 'door' }));
    await admitted(policy, { partition: 'a' }, 1);
    registry.override(door, { rateLimit: { rate: 9 }, shedBelow: 'high' });
    registry.remove('door');
    expect([await admitted(policy, { partition: 'a' }), await admitted(policy, { partition: 'b' })]).toEqual([1, 2]);
    registry.watch(policy);
    expect(await admitted(policy, { partition: 'c', priority: 'high' })).toBe(9);
  });

  test('a member of two watched wraps takes the strongest setting of either', async ({ registry, clock }) => {
    const limit = rateLimit({ rate: 2, clock });
    registry.watch(wrap(limit), { name: 'door' });
    registry.watch(wrap(limit), { name: 'gate' });
    registry.override(door, { rateLimit: { rate: 9 } });
    registry.configure({ commands: { gate: { rateLimit: { rate: 5 } } } });
    expect([limit.tokens, registry.settings('gate')['rateLimit.rate']]).toEqual([9, { value: 9, from: 'override' }]);
    registry.remove('door');
    expect(limit.tokens).toBe(5);
  });
});

describe('partitions', () => {
  test('each one, old or new, gets the setting over its own code', async ({ registry, clock }) => {
    const family = partitioned((name) => rateLimit({ name: `for ${name}`, rate: name === 'gold' ? 8 : 2, clock }));
    registry.watch(family, { name: 'door' });
    const counts = async (): Promise<number[]> => {
      await clock.advance(1_000);
      return [await admitted(family, { partition: 'gold' }), await admitted(family, { partition: `${clock.now()}` })];
    };
    expect(await counts()).toEqual([8, 2]);
    registry.override(door, { rateLimit: { also: { cap: { rate: 5 } } } });
    expect(await counts()).toEqual([5, 2]);
    registry.override(door, { rateLimit: { rate: 3 } });
    expect(await counts()).toEqual([3, 3]);
    registry.undo(door);
    expect(await counts()).toEqual([8, 2]);
  });

  test('a limit for each is told from one for all, in nested partitions too', async ({ registry, clock }) => {
    const each = partitioned(() => partitioned(() => rateLimit({ name: 'each', rate: 2, clock })));
    const policy = registry.watch(wrap(each, rateLimit({ name: 'all', rate: 6, clock })), { name: 'door' });
    registry.override(door, { policies: { each: { rateLimit: { rate: 4 } } } });
    expect([await admitted(policy, { partition: 'a' }), await admitted(policy, { partition: 'b' })]).toEqual([4, 2]);
  });

  test('a setting does not keep a flood of names from being trimmed', async ({ registry, clock }) => {
    let built = 0;
    const family = partitioned(() => rateLimit({ name: `${built++}`, rate: 1, clock }));
    registry.watch(family, { name: 'door' });
    registry.override(door, { rateLimit: { rate: 3 } });
    for (let name = 0; name < 10_010; name++) family.executeSync(() => 1, { partition: `${name}` });
    const before = built;
    for (let name = 9_990; name < 10_010; name++) expect(await admitted(family, { partition: `${name}` }, 3)).toBe(2);
    expect(built).toBeGreaterThan(before);
  });

  test('a function that needs a partition is named as the reason, and stops nothing', async ({ registry, clock }) => {
    const errors = heard(registry, 'configError');
    const family = partitioned((name) => rateLimit({ rate: (name as string).length, clock }));
    registry.watch(family, { name: 'door' });
    registry.configure({ commands: { door: { rateLimit: { rate: 9 } } } });
    expect(errors[0]?.error.message).toContain('"partitioned" builds none for undefined: TypeError');
    expect([await admitted(family, { partition: 'abc' }), registry.settings('door').force.value]).toEqual([3, 'none']);
  });

  test('one that is watched by itself can be forced open', async ({ registry, clock }) => {
    const family = partitioned((name) => registry.watch(rateLimit({ name: `${name}`, rate: 9, clock })));
    await admitted(family, { partition: 'door' }, 1);
    registry.override(door, { force: 'open' });
    expect([await admitted(family, { partition: 'door' }), await admitted(family, { partition: 'b' })]).toEqual([0, 9]);
  });
});
