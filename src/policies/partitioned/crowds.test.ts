// More partitions than are kept as whole policies.

import { expect, vi } from 'vitest';
import { boom, collectGarbage, eventsOf, fail, hang, test, track } from '../../../test/support/core.js';
import type { VirtualClock } from '../../engine/testing/index.js';
import { type AnyPolicy, bulkhead, circuitBreaker, type Policy, partitioned, rateLimit, wrap } from '../../index.js';

const CROWD = 12_000;

function admits(policy: AnyPolicy, partition: string | number, work: () => unknown = () => 1, cost = 1): boolean {
  const spied = { ran: false };
  try {
    (policy as Policy).executeSync(
      () => {
        spied.ran = true;
        return work();
      },
      { partition: partition, cost },
    );
  } catch {}
  return spied.ran;
}

/** How many of a crowd are admitted. */
function visit(policy: AnyPolicy, size = CROWD, work?: () => unknown, prefix = 'visitor'): number {
  let admitted = 0;
  for (let index = 0; index < size; index++) if (admits(policy, `${prefix} ${index}`, work)) admitted++;
  return admitted;
}

const oneAMinute = (clock: VirtualClock) => rateLimit({ rate: 1, perMs: 60_000, clock });

test.for<[string, (clock: VirtualClock) => AnyPolicy]>([
  ['a rate limit', oneAMinute],
  ['a wrap', (clock) => wrap(circuitBreaker(), rateLimit({ rate: 9, clock }), oneAMinute(clock))],
  ['a breaker', (clock) => circuitBreaker({ consecutiveFailures: 1, breakMs: 60_000, clock })],
  ['a family of its own', (clock) => partitioned(() => oneAMinute(clock))],
])('under %s a crowd is admitted once each, and forgotten when that has worn off', async ([, make], { clock }) => {
  const policy = partitioned(() => make(clock), { clock });
  expect([visit(policy, CROWD, fail), visit(policy, CROWD, fail), policy.size]).toEqual([CROWD, 0, CROWD]);
  await clock.advance(59_999);
  expect([admits(policy, 'visitor 0'), policy.size]).toEqual([false, CROWD]);
  await clock.advance(3_000);
  expect([policy.size, admits(policy, 'visitor 1')]).toEqual([10_000, true]);
});

test('a crowd of calls in flight has a slot each, and their policies go when they end', async ({ clock }) => {
  const policy = partitioned(() => bulkhead({ maxConcurrent: 1 }), { clock });
  const held = clock.sleep(10_000);
  const work = vi.fn(() => held);
  for (let index = 0; index < 2 * CROWD; index++) track(policy.execute(work, { partition: String(index % CROWD) }));
  expect([work.mock.calls.length, policy.size]).toEqual([CROWD, CROWD]);
  await clock.runAll();
  expect(policy.size).toBe(10_000);
});

test('a partition comes back with the tokens that it had, and what it has earned since', async ({ clock }) => {
  const shared = rateLimit({ rate: 1e9, clock });
  const own = new Map<unknown, { tokens: number }[]>();
  const policy = partitioned((partition) => {
    const limits = [
      rateLimit({ rate: 10, burst: 10, clock }),
      rateLimit({ rate: 100, perMs: 100_000, burst: 100, clock }),
      rateLimit({ rate: 10, clock }),
    ];
    own.set(partition, limits);
    return wrap(shared, ...limits);
  });
  admits(policy, 'a', undefined, 7);
  const before = own.get('a');
  visit(policy);
  await clock.advance(200);
  policy.get('a');
  expect(own.get('a')).not.toBe(before);
  expect(own.get('a')?.map(({ tokens }) => tokens)).toEqual([expect.closeTo(5, 9), expect.closeTo(93.2, 9), 3]);
});

test('a policy that the factory keeps is not charged twice', ({ clock }) => {
  const kept = rateLimit({ rate: 2, clock });
  const policy = partitioned((partition) => (partition === 'a' ? kept : oneAMinute(clock)));
  admits(policy, 'a');
  visit(policy);
  expect([admits(policy, 'a'), admits(policy, 'a')]).toEqual([true, false]);
});

test('a factory that throws at a return does not clear the debt', ({ clock }) => {
  const build = vi.fn(() => oneAMinute(clock));
  const policy = partitioned(build);
  visit(policy);
  build.mockImplementationOnce(fail);
  expect(() => policy.get('visitor 0')).toThrow(boom);
  expect(admits(policy, 'visitor 0')).toBe(false);
});

test('a limit that was updated, has waiting calls or has another clock stays whole, and the others are let go', async ({
  clock,
}) => {
  const policy = partitioned((partition) =>
    rateLimit({
      rate: 1,
      perMs: 3_600_000,
      maxWaitMs: partition === 'waiting' ? Infinity : 0,
      clock: partition === 'other' ? undefined : clock,
    }),
  );
  const partitions = ['plain', 'updated', 'waiting', 'other'];
  for (const partition of partitions) await policy.execute(() => 1, { partition });
  policy.get('updated').update({ rate: 2 });
  track(policy.get('waiting').execute(hang));
  const held = partitions.map((partition) => new WeakRef(policy.get(partition)));
  visit(policy);
  await collectGarbage();
  expect([held.map((each) => !!each.deref()), policy.size]).toEqual([[false, true, true, true], CROWD + 4]);
});

test('past an explicit max newcomers share one limit, until debts are cleared', async ({ clock }) => {
  const policy = partitioned(() => oneAMinute(clock), { max: 11_000 });
  const events = eventsOf(policy);
  expect([visit(policy, 11_010), policy.size]).toEqual([11_001, 11_000]);
  expect(events.filter(({ type }) => type === 'overflow')).toHaveLength(10);
  expect([visit(policy, 11_000), policy.size]).toEqual([0, 11_000]);
  // Time passes, and no timer fires.
  Object.assign(clock, { now: () => 60_000 });
  expect(visit(policy, 11_000, undefined, 'next')).toBe(11_000);
  expect(policy.size).toBeLessThanOrEqual(11_000);
});

test('an explicit max keeps that many idle policies, if they remember anything', () => {
  const policy = partitioned(() => circuitBreaker({ consecutiveFailures: 2 }), { max: CROWD + 1 });
  admits(policy, 'a', fail);
  visit(policy);
  admits(policy, 'a', fail);
  expect(policy.get('a').state).toBe('open');
});

test('names that differ anywhere have debts of their own, however long they are', ({ clock }) => {
  const policy = partitioned(() => oneAMinute(clock));
  const long = 'x'.repeat(5_000);
  const names = ['', '\0', '\0\0', 'ab', 'ba', `a${long}`, `b${long}`, `${long}a`, `${long}b`];
  for (const name of names) {
    expect(admits(policy, name)).toBe(true);
    visit(policy, name ? 0 : 10_000);
  }
  visit(policy, 10_000, undefined, 'next');
  expect([names.filter((name) => admits(policy, name)), policy.size]).toEqual([[], 20_000 + names.length]);
});

test('a newcomer costs no more among ten times as many', ({ clock }) => {
  const readings = (size: number): number => {
    let count = 0;
    const counted = {
      now: () => count++ && 0,
      wallTime: () => 0,
      random: () => 0,
      setTimer: clock.setTimer.bind(clock),
    };
    const policy = partitioned(() => rateLimit({ rate: 1, clock: counted }));
    visit(policy, size);
    count = 0;
    expect(visit(policy, 1_000, undefined, 'next')).toBe(1_000);
    return count;
  };
  expect(readings(110_000)).toBe(readings(11_000));
});

test('a number is the same partition as its string', ({ clock }) => {
  const onOverflow = vi.fn();
  const policy = partitioned(() => oneAMinute(clock), { max: 1, onOverflow });
  expect([admits(policy, 7), admits(policy, '7'), admits(policy, 8)]).toEqual([true, false, true]);
  expect(policy.get(7)).toBe(policy.get('7'));
  expect(onOverflow.mock.calls[0]?.[0].partition).toBe('8');
});

test('a flood of names leaves the regulars their policies, and every limit holds', ({ clock }) => {
  const build = vi.fn(() => rateLimit({ rate: 1, perMs: 900_000, clock }));
  const policy = partitioned(build, { clock });
  visit(policy, 10_000, undefined, 'earlier');
  expect(visit(policy, 100, undefined, 'regular') + visit(policy, 100, undefined, 'regular')).toBe(100);
  expect(visit(policy)).toBe(CROWD);
  build.mockClear();
  expect(visit(policy, 100, undefined, 'regular')).toBe(0);
  expect(build).not.toHaveBeenCalled();
  expect(visit(policy)).toBe(0);
});

test('new regulars that never owe anything come to have policies of their own in a full house', ({ clock }) => {
  const build = vi.fn(() => bulkhead({ maxConcurrent: 1, clock }));
  const policy = partitioned(build, { clock });
  visit(policy);
  for (let round = 0; round < 200; round++) visit(policy, 10, undefined, 'regular');
  build.mockClear();
  expect(visit(policy, 10, undefined, 'regular')).toBe(10);
  expect(build.mock.calls.length).toBeLessThanOrEqual(1);
});
