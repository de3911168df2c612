import { expect } from 'vitest';
import { boom, errorOf, fail, hang, script, test, track } from '../../test/support/core.js';
import { CircuitOpenError, circuitBreaker, definePolicy, fallback, retry, timeout, wrap } from '../index.js';

test('the first policy is outermost, however wraps nest', async () => {
  const order: string[] = [];
  const step = (name: string) =>
    definePolicy(
      (next) => {
        order.push(name);
        return next().finally(() => order.push(name.toUpperCase()));
      },
      { name },
    );
  const policy = wrap(wrap(step('a'), wrap()), step('b'), wrap(wrap(step('c'))));
  await policy.execute(() => order.push('-'));
  expect(order.join('')).toBe('abc-CBA');
  expect(policy.name).toBe('wrap(a, b, c)');
});

test('an empty wrap runs the work', async () => {
  expect(await wrap().execute(() => 'done')).toBe('done');
});

test('a policy shares its state and its updates between wraps', async ({ clock }) => {
  const breaker = circuitBreaker({ clock });
  const [one, other] = [wrap(breaker), wrap(retry({ clock }), breaker)];
  breaker.update({ consecutiveFailures: 1 });
  await errorOf(one.execute(fail));
  await expect(other.execute(() => 'done')).rejects.toBeInstanceOf(CircuitOpenError);
});

test('a listener hears every member once, until it unsubscribes', async () => {
  const once = retry({ retries: 1, delay: 0 });
  const policy = wrap(fallback({ value: 1 }), wrap(once), once);
  const types: string[] = [];
  const stop = policy.on((event) => types.push(event.type));
  await policy.execute(script(boom, boom, boom, boom));
  stop[Symbol.dispose]();
  await policy.execute(fail);
  expect(types).toEqual(['retry', 'giveUp', 'retry', 'retry', 'giveUp', 'giveUp', 'fallback']);
});

test.for([undefined, null, retry, [retry()], { execute() {} }])('what is no policy is refused (%#)', (junk) => {
  expect(() => wrap(retry(), junk as never)).toThrow('wrap: argument 2 must be a seawall policy; got');
});

test('the usual stack retries timeouts, breaks, substitutes and recovers', async ({ clock }) => {
  const policy = wrap(
    fallback({ value: 'guest' }),
    circuitBreaker({ consecutiveFailures: 1, breakMs: 3_000, clock }),
    retry({ retries: 1, delay: 500, clock }),
    timeout({ ms: 1_000, clock }),
  );
  const timeline: string[] = [];
  policy.on((event) => timeline.push(`${clock.now()} ${event.type}`));
  track(policy.execute(hang));
  await clock.advance(5_499);
  expect(await policy.execute(() => 'user')).toBe('guest');
  await clock.advance(1);
  expect(await policy.execute(() => 'user')).toBe('user');
  expect(timeline.join(', ')).toBe(
    '1000 timeout, 1000 retry, 2500 timeout, 2500 giveUp, 2500 break, 2500 fallback, ' +
      '5499 reject, 5499 fallback, 5500 halfOpen, 5500 reset',
  );
});
