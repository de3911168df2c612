// A priority changes nothing where no call waits, but it keeps a call from any shortcut. So the two ways must agree.

import fc from 'fast-check';
import { expect, test } from 'vitest';
import { VirtualClock } from '../../src/engine/testing/index.js';
import { type CallOptions, type Context, cache, type Policy, partitioned, rateLimit } from '../../src/index.js';
import { flush } from '../support/core.js';

const POLICIES: Record<string, (clock: VirtualClock) => Policy> = {
  quota: (clock) => rateLimit({ rate: 4, perMs: 100, clock }),
  bucket: (clock) => rateLimit({ rate: 2, perMs: 100, burst: 3, also: { calls: { rate: 9, perMs: 500 } }, clock }),
  cache: (clock) => cache({ ttlMs: 100, maxEntries: 2, clock }),
  'sliding cache': (clock) => cache({ ttlMs: 100, sliding: true, clock }),
  'partitioned quota': (clock) => partitioned(() => rateLimit({ rate: 2, perMs: 100, clock }), { max: 2, clock }),
  'partitioned cache': (clock) => partitioned(() => cache({ ttlMs: 100, clock }), { clock }),
};

const name = fc.constantFrom(undefined, 'a', 'b', '[', 1);
const step = fc.record({
  afterMs: fc.constantFrom(0, 0, 10, 50, 100),
  options: fc.record({ key: name, partition: name, cost: fc.constantFrom(undefined, undefined, 2), data: fc.nat(9) }),
  charges: fc.array(fc.constantFrom(0, 1, 3, -1), { maxLength: 2 }),
  ending: fc.constantFrom('value', 'promise', 'throw', 'reject', 'late'),
});
type Step = typeof step extends fc.Arbitrary<infer Each> ? Each : never;

async function play(build: (clock: VirtualClock) => Policy, steps: Step[], more: CallOptions) {
  const clock = new VirtualClock();
  const policy = build(clock);
  const outcomes: unknown[] = [];
  for (const [index, { afterMs, options, charges, ending }] of steps.entries()) {
    const work = ({ attempt, data, remainingMs, signal, charge }: Context) => {
      const seen = [index, attempt, data, remainingMs, signal.aborted];
      const pay = () => {
        for (const cost of charges) charge(cost);
        return seen;
      };
      if (ending === 'late') return new Promise<void>((resolve) => clock.setTimer(175, resolve)).then(pay);
      pay();
      if (ending === 'throw') throw new Error(`${seen}`);
      if (ending === 'reject') return Promise.reject(new Error(`${seen}`));
      return ending === 'value' ? seen : Promise.resolve(seen);
    };
    await clock.advance(afterMs);
    const call = policy.execute(work, { ...options, ...more });
    outcomes.push(call.catch(({ message, retryAfterMs }) => ({ message, retryAfterMs })));
    await flush();
  }
  await clock.advance(1_000);
  return Promise.all(outcomes);
}

test.for(Object.entries(POLICIES))('a plain call through a %s ends as any other would', async ([, build]) => {
  await fc.assert(
    fc.asyncProperty(fc.array(step, { minLength: 10, maxLength: 30 }), async (steps) => {
      expect(await play(build, steps, {})).toEqual(await play(build, steps, { priority: 'normal' }));
    }),
    { seed: 18, numRuns: 60 },
  );
});
