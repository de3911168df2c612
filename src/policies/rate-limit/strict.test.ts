import fc from 'fast-check';
import { expect } from 'vitest';
import { caller, errorOf, fail, flush, hang, test, timed, track } from '../../../test/support/core.js';
import { command, createRegistry } from '../../commands/index.js';
import { VirtualClock } from '../../engine/testing/index.js';
import { bulkhead, type Context, partitioned, RateLimitError, rateLimit, wrap } from '../../index.js';
import { SLOTS, Window } from './window.js';

interface Start {
  readonly at: number;
  cost: number;
}

/** The most that any span holds, by an exact log. */
const peak = (log: readonly Start[], perMs: number): number =>
  Math.max(
    0,
    ...log.map(({ at: from }) =>
      log.reduce((sum, { at, cost }) => (at >= from && at < from + perMs ? sum + cost : sum), 0),
    ),
  );

const share = fc.integer({ min: 0, max: 1_000 }).map((n) => n / 1_000);
const step = fc.record({
  gap: fc.oneof(
    fc.constant(0),
    share.map((n) => n / 100),
    share,
  ),
  cost: fc.oneof(
    share,
    share.map((n) => n / 10),
  ),
  refund: fc.option(fc.record({ after: share.map((n) => 2 * n), keeps: share })),
  abortAfter: fc.option(share, { freq: 2 }),
});

test('no span holds more than the rate, whatever the costs, waits, cancellations and refunds', async () => {
  const scenario = fc.record({
    rate: fc.constantFrom(0.3, 1, 7.5, 10_000, 5e6),
    perMs: fc.constantFrom(7, 1_000, 60_000),
    patience: fc.constantFrom(0, 0.5, 3, Infinity),
    steps: fc.array(step, { minLength: 30, maxLength: 80 }),
  });
  const holds = fc.asyncProperty(scenario, async ({ rate, perMs, patience, steps }) => {
    const waits: number[] = [];
    const clock = new VirtualClock();
    const also = { calls: { rate: 12, counts: 'calls' } } as const;
    const policy = rateLimit({ rate, perMs, also, maxWaitMs: patience * perMs, clock });
    const log: Start[] = [];
    for (const { gap, cost: part, refund, abortAfter } of steps) {
      await clock.advance(gap * perMs);
      const [cost, askedAt, { signal, abort }] = [part * rate, clock.now(), caller()];
      if (abortAfter !== null) clock.setTimer(abortAfter * perMs, abort);
      const work = ({ charge }: { charge(cost: number): void }): void => {
        const start = { at: clock.now(), cost };
        log.push(start);
        waits.push(start.at - askedAt);
        if (!refund) return;
        clock.setTimer(refund.after * perMs, () => {
          start.cost *= refund.keeps;
          charge(start.cost);
        });
      };
      track(policy.execute(work, { cost, signal }));
    }
    await clock.runAll();
    expect(peak(log, perMs)).toBeLessThanOrEqual(rate * (1 + 1e-9));
    expect(
      peak(
        log.map(({ at }) => ({ at, cost: 1 })),
        perMs,
      ),
    ).toBeLessThanOrEqual(12);
    expect(Math.max(...waits)).toBeLessThanOrEqual(patience * perMs * 1.01);
    expect([log.length > 0, policy.queued]).toEqual([true, 0]);
  });
  await fc.assert(holds, { seed: 15, numRuns: 120 });
});

test("no span of a command's work holds more, whatever its pool, its pace and its settings do", async () => {
  const scenario = fc.record({
    maxConcurrent: fc.constantFrom<number | 'adaptive'>(1, 3, 'adaptive'),
    maxWaitMs: fc.constantFrom(0, 1_500, Infinity),
    steps: fc.array(
      fc.record({ step, takes: fc.oneof(share, fc.constantFrom(0, 0, 3)), throttled: fc.nat(15), updates: fc.nat(9) }),
      {
        minLength: 30,
        maxLength: 80,
      },
    ),
  });
  const holds = fc.asyncProperty(scenario, async ({ maxConcurrent, maxWaitMs, steps }) => {
    const clock = new VirtualClock();
    const registry = createRegistry({ clock });
    const log: Start[] = [];
    const ask = command({
      name: 'ask',
      registry,
      breaker: false,
      pool: { maxConcurrent },
      rateLimit: { rate: 100, maxWaitMs, also: { calls: { rate: 5, counts: 'calls' } } },
      run: (context, work: (context: Context) => Promise<void>) => work(context),
    });
    const calls = [];
    for (const { step, takes, throttled, updates } of steps) {
      await clock.advance(step.gap * 300);
      if (updates < 2) registry.override({ command: 'ask' }, { rateLimit: { rate: updates ? 100 : 60 } });
      const [cost, { signal, abort }] = [step.cost * 60, caller()];
      if (step.abortAfter !== null) clock.setTimer(step.abortAfter * 2_000, abort);
      const work = async ({ charge }: Context): Promise<void> => {
        const start = { at: clock.now(), cost };
        log.push(start);
        if (throttled === 15) throw Object.assign(new Error('429'), { status: 429, headers: { 'retry-after': '2' } });
        await clock.sleep(takes * 1_000);
        start.cost *= step.refund?.keeps ?? 1;
        charge(start.cost);
      };
      calls.push(track(ask.with({ cost, signal })(work)));
    }
    await clock.advance(200_000);
    expect(calls.filter(({ settled }) => !settled)).toEqual([]);
    expect(peak(log, 1_000)).toBeLessThanOrEqual(100 + 1e-6);
    expect(
      peak(
        log.map(({ at }) => ({ at, cost: 1 })),
        1_000,
      ),
    ).toBeLessThanOrEqual(5);
    const refusals = calls.flatMap(({ error }) =>
      error instanceof RateLimitError && /over its rate/.test(error.message) ? error : [],
    );
    expect(refusals.filter(({ retryAfterMs }) => !Number.isFinite(retryAfterMs))).toEqual([]);
    await registry.shutdown();
    expect(clock.pendingTimers).toBe(0);
  });
  await fc.assert(holds, { seed: 15, numRuns: 80 });
});

test('a batch through the default pool starts 900 in any minute, and loses only the wait for the pool', async ({
  clock,
}) => {
  const log: Start[] = [];
  const ask = command({
    name: 'ask',
    registry: createRegistry({ clock }),
    rateLimit: { rate: 900, perMs: 60_000, maxWaitMs: Infinity },
    run: () => log.push({ at: clock.now(), cost: 1 }) && clock.sleep(300),
  });
  for (let call = 0; call < 2_700; call++) track(ask());
  await clock.advance(123_000);
  expect([peak(log, 60_000), log.length]).toEqual([900, 2_700]);
});

test('a plain limit counts a call from when it passes, as a guard needs', async ({ clock }) => {
  const limit = rateLimit({ rate: 2, clock });
  const policy = wrap(limit, bulkhead({ maxConcurrent: 1, maxQueue: 1, clock }));
  for (let call = 0; call < 2; call++) track(policy.execute(() => clock.sleep(900)));
  await clock.advance(1_000);
  expect(limit.tokens).toBe(2);
});

test('a call is refused only if an exact log, half a percent longer, has no room for it', () => {
  const holds = fc.property(fc.array(step, { minLength: 100, maxLength: 200 }), (steps) => {
    const window = new Window(1, 1_000);
    const log: Start[] = [];
    let now = 0;
    for (const { gap, cost } of steps) {
      now += gap * 300;
      const recent = log.reduce((sum, each) => (each.at + 1_005 > now ? sum + each.cost : sum), 0);
      if (window.waitMs(cost, now) > 0) expect(recent + cost).toBeGreaterThan(1);
      else {
        window.take(cost, now);
        log.push({ at: now, cost });
      }
    }
  });
  fc.assert(holds, { seed: 15 });
});

test.for([900, 5e6])('a steady demand gets 99% of a rate of %i, from a log that stays short', (rate) => {
  const window = new Window(rate, 60_000);
  const cost = Math.ceil(rate / 20_000);
  let [taken, longest] = [0, 0];
  for (let now = 0; now < 600_000; now += 2) {
    if (window.waitMs(cost, now) > 0) continue;
    window.take(cost, now);
    taken += cost;
    if (now % 1_000 === 0) longest = Math.max(longest, window.debts(now, Infinity).length / 2);
  }
  expect(taken / (10 * rate)).toBeGreaterThanOrEqual(0.99);
  expect(taken).toBeLessThanOrEqual(10 * rate);
  expect(longest).toBeLessThanOrEqual(SLOTS + 2);
});

test('900 a minute are 900 in the first minute, all at once, and come back exactly a minute later', async ({
  clock,
}) => {
  const policy = rateLimit({ rate: 900, perMs: 60_000, clock });
  for (let call = 0; call < 900; call++) policy.executeSync(() => 1);
  await clock.advance(59_999);
  expect([policy.tokens, await errorOf(policy.execute(fail))]).toMatchObject([0, { retryAfterMs: 1 }]);
  await clock.advance(1);
  expect(policy.tokens).toBe(900);
});

test('at a rate under 1 a call counts for as many periods as it is worth', async ({ clock }) => {
  const policy = rateLimit({ rate: 0.25, maxWaitMs: 8_000, clock });
  const work = timed(clock);
  const calls = [1, 2, 3, 4].map(() => track(policy.execute(work)));
  await clock.runAll();
  expect([work.startedAt, calls[3]?.error]).toMatchObject([[0, 4_000, 8_000], { retryAfterMs: 4_000 }]);
});

test('a wait is foreseen by whole calls, and anew when one leaves', async ({ clock }) => {
  const policy = rateLimit({ rate: 1_000, maxWaitMs: 2_000, clock });
  const [work, { signal, abort }] = [timed(clock), caller()];
  for (const each of [undefined, signal, undefined]) track(policy.execute(work, { cost: 600, signal: each }));
  expect(await errorOf(policy.execute(fail, { cost: 600 }))).toMatchObject({ retryAfterMs: 1_000 });
  abort();
  track(policy.execute(work, { cost: 600 }));
  await clock.runAll();
  expect(work.startedAt).toEqual([0, 1_000, 2_000]);
});

test('an update keeps what is spent, also between a quota and a bucket', async ({ clock }) => {
  const policy = rateLimit({ rate: 10, clock });
  policy.executeSync(() => 1, { cost: 8 });
  const after = (changes: object): number => {
    policy.update(changes);
    return policy.tokens;
  };
  expect([{ rate: 20 }, { rate: 5 }, { rate: 10, perMs: 5_000 }].map(after)).toEqual([12, 0, 2]);
  await clock.advance(4_999);
  expect([{ burst: 12 }, { burst: undefined }].map(after)).toEqual([4, 2]);
});

test('a clock that is set back holds nothing for longer', () => {
  const window = new Window(1, 100);
  window.take(1, 5_000);
  expect(window.waitMs(1, 0)).toBe(100);
});

const also = { requests: { rate: 2, counts: 'calls' } } as const;

test('several limits are taken together or not at all', async ({ clock }) => {
  const policy = rateLimit({ name: 'ai', rate: 100, perMs: 60_000, also, clock });
  await policy.execute(() => 1, { cost: 60 });
  for (let call = 0; call < 3; call++)
    await expect(policy.execute(fail, { cost: 60 })).rejects.toThrow(/^"ai" is over its rate of 100 per 60000 ms$/);
  await policy.execute(() => 1, { cost: 0 });
  await expect(policy.execute(fail, { cost: 10 })).rejects.toThrow('over its rate of 2 per 60000 ms (requests)');
  expect(policy.tokens).toBe(40);
});

test('a call that waits for one limit takes from the others only when it starts', async ({ clock }) => {
  const slow = { requests: { rate: 1, perMs: 5_000, counts: 'calls' } } as const;
  const policy = rateLimit({ rate: 100, also: slow, maxWaitMs: 5_000, clock });
  for (let call = 0; call < 2; call++) track(policy.execute(hang, { cost: 30 }));
  expect([policy.queued, policy.tokens]).toEqual([1, 70]);
  await clock.advance(5_000);
  expect([policy.queued, policy.tokens]).toEqual([0, 70]);
});

test.for<[unknown, string]>([
  [{ a: {} }, 'also.a.rate must be a number above 0; got undefined'],
  [{ a: { rate: 1, counts: 'tokens' } }, 'also.a.counts must be one of ["cost","calls"]'],
  [{ 'a.b': { rate: 1 } }, 'the name of a limit must be 1 to 64 letters, digits, _ or -; got "a.b"'],
  [[{ rate: 1 }], 'also must be limits by name'],
])('also: %j is refused', ([given, message]) => {
  expect(() => rateLimit({ rate: 1, also: given as never })).toThrow(message);
});

test('a partition that is forgotten between its calls gets no more than its quota, and most of it', async ({
  clock,
}) => {
  const build = () => rateLimit({ rate: 100, also: { calls: { rate: 20, counts: 'calls' } }, clock });
  const policy = partitioned(build);
  const log: Start[] = [];
  for (let round = 0; round < 6; round++, await clock.advance(250)) {
    const before = policy.get('a');
    for (let call = 0; call < 8; call++)
      track(policy.execute(() => log.push({ at: clock.now(), cost: 1 }), { partition: 'a' }));
    await flush();
    for (let index = 0; index < 10_001; index++) policy.get(`${round} ${index}`);
    expect(policy.get('a')).not.toBe(before);
  }
  expect([peak(log, 1_000), log.length]).toEqual([20, 36]);
});
