import { describe, expect, vi } from 'vitest';
import {
  boom,
  caller,
  errorOf,
  eventsOf,
  fail,
  failed,
  flush,
  manual,
  ok,
  reason,
  script,
  test,
  throws,
  track,
  typesOf,
} from '../../test/support/core.js';
import { FallbackError, fallback, handle, handleResult, timeout, wrap } from '../index.js';

describe('value', () => {
  test.for(['guest', undefined, null, fail])('%s replaces an error, and not a success', async (value) => {
    const policy = fallback({ value });
    expect(await policy.execute(fail)).toBe(value);
    expect(await policy.execute(() => 'real')).toBe('real');
  });

  test('replaces only what is handled, and is not judged again', async () => {
    const policy = fallback({ value: 503, handle: handle(RangeError).orResult((status: number) => status >= 500) });
    expect(await policy.execute(() => 500)).toBe(503);
    expect(await policy.execute(throws(new RangeError()))).toBe(503);
    await expect(policy.execute(fail)).rejects.toBe(boom);
  });

  test('is an event', async () => {
    const onFallback = vi.fn();
    await fallback({ name: 'guest', value: 1, onFallback }).execute(fail, { data: 'd' });
    expect(onFallback.mock.calls).toEqual([
      [{ type: 'fallback', name: 'guest', outcome: failed(boom), step: 0, data: 'd' }],
    ]);
  });
});

describe('run', () => {
  test('sees the fault, the signal and the data', async () => {
    const { signal } = caller();
    const policy = fallback({
      run: ({ outcome, error, errors, signal, data }) => ({ outcome, error, errors, signal, data }),
      handle: () => true,
    });
    const common = { errors: [], signal, data: 'd' };
    expect(await policy.execute(fail, { signal, data: 'd' })).toEqual({
      outcome: failed(boom),
      error: boom,
      ...common,
    });
    expect(await policy.execute(() => 503, { signal, data: 'd' })).toEqual({ outcome: ok(503), ...common });
  });

  test('may throw a tidier error, which passes unchanged', async () => {
    const tidy = new Error('tidy');
    const policy = fallback({ run: async () => Promise.reject(tidy) });
    const events = eventsOf(policy);
    await expect(policy.execute(fail, { data: 'd' })).rejects.toBe(tidy);
    expect(events).toEqual([{ type: 'fallbackError', name: 'fallback', step: 0, error: tidy, data: 'd' }]);
    expect(await wrap(fallback({ value: 'outer' }), policy).execute(fail)).toBe('outer');
  });

  test('does not start after a cancellation', async () => {
    const { signal, abort } = caller();
    const run = script('substitute');
    const work = manual();
    const call = track(fallback({ run, handle: () => true }).execute(work, { signal }));
    abort();
    await work.run(0).reject();
    expect(call.error).toBe(reason);
    expect(run).not.toHaveBeenCalled();
  });

  test('is bound by a timeout outside, and a late answer is no event', async ({ clock }) => {
    const run = manual();
    const policy = wrap(timeout({ ms: 10, clock }), fallback({ run }));
    const events = eventsOf(policy);
    const call = track(policy.execute(fail));
    expect(run.run(0).context.remainingMs).toBe(10);
    await clock.advance(10);
    await run.run(0).resolve('late');
    expect(run.run(0).signal.reason).toBe(call.error);
    expect(typesOf(events)).toEqual(['timeout']);
  });
});

describe('chain', () => {
  const [own, provider] = [new Error('own server'), new Error('provider')];

  test('is tried in turn until a step answers', async () => {
    const hook = vi.fn();
    const unreached = script('unreached');
    const policy = fallback({
      chain: [throws(own), async () => Promise.reject(provider), ({ error, errors }) => [error, ...errors], unreached],
      onFallback: hook,
      onFallbackError: hook,
    });
    expect(await policy.execute(fail)).toEqual([boom, own, provider]);
    expect(hook.mock.calls.flat()).toMatchObject([
      { type: 'fallbackError', step: 0, error: own },
      { type: 'fallbackError', step: 1, error: provider },
      { type: 'fallback', step: 2, outcome: failed(boom) },
    ]);
    expect(unreached).not.toHaveBeenCalled();
  });

  test('that runs out keeps the first error as the cause, and the rest', async () => {
    const error = await errorOf(fallback({ name: 'mail', chain: [throws(own), throws(provider)] }).execute(fail));
    expect(error).toBeInstanceOf(FallbackError);
    expect(error).toMatchObject({
      policy: 'mail',
      cause: boom,
      errors: [own, provider],
      message: '"mail" has no answer: every step of its chain of 2 failed',
    });
  });

  test('stops at a cancellation between steps', async () => {
    const { signal, abort } = caller();
    const second = script('second');
    const call = fallback({ chain: [fail, second], onFallbackError: abort }).execute(fail, { signal });
    await expect(call).rejects.toBe(reason);
    expect(second).not.toHaveBeenCalled();
  });

  test('under way is not changed by an update', async () => {
    const first = manual();
    const policy = fallback({ chain: [first, () => 'second'] });
    const call = track(policy.execute(fail));
    policy.update({ value: 'new' });
    await first.run(0).reject();
    expect([call.value, await policy.execute(fail)]).toEqual(['second', 'new']);
  });
});

describe('maxConcurrent', () => {
  test('refuses one fallback too many, keeping the cause, until one ends', async () => {
    const run = manual();
    const onReject = vi.fn();
    const policy = fallback({ run, maxConcurrent: 2, onReject });
    const calls = [1, 2, 3].map(() => track(policy.execute(fail)));
    expect(await policy.execute(() => 'healthy')).toBe('healthy');
    await run.run(0).reject();
    expect(calls[2]?.error).toMatchObject({
      name: 'FallbackError',
      cause: boom,
      message: '"fallback" is already running its maxConcurrent of 2 fallbacks',
    });
    expect(onReject.mock.calls).toMatchObject([[{ code: 'SEAWALL_FALLBACK' }]]);
    track(policy.execute(fail));
    expect(run.runs).toHaveLength(3);
    policy.update({ maxConcurrent: 3 });
    track(policy.execute(fail));
    expect(run.runs).toHaveLength(4);
  });

  test('gets back the slot of a cancelled fallback that never ends, after a minute', async ({ clock }) => {
    const run = manual();
    const policy = fallback({ run, maxConcurrent: 1, clock });
    const { signal, abort } = caller();
    track(policy.execute(fail, { signal }));
    abort();
    await clock.advance(59_999);
    await expect(policy.execute(fail)).rejects.toBeInstanceOf(FallbackError);
    await clock.advance(1);
    track(policy.execute(fail));
    expect(run.runs).toHaveLength(2);
  });
});

describe('discard', () => {
  test.for([{ value: 200 }, { run: () => 200 }, { run: fail }])('gets the replaced value (%#)', async (answer) => {
    const discard = vi.fn();
    track(fallback({ ...(answer as { value: number }), handle: handleResult(503), discard }).execute(() => 503));
    await flush();
    expect(discard.mock.calls).toEqual([[503]]);
  });

  test('waits for the fallback, and gets a refused value at once', async () => {
    const discard = vi.fn();
    const run = manual();
    const policy = fallback({ run, maxConcurrent: 1, handle: () => true, discard });
    track(policy.execute(() => 'replaced'));
    track(policy.execute(() => 'refused'));
    await run.run(0).resolve('substitute');
    expect(discard.mock.calls).toEqual([['refused'], ['replaced']]);
  });

  test('spares a value that the fallback hands back', async () => {
    const discard = vi.fn();
    expect(await fallback({ run: () => 503, handle: handleResult(503), discard }).execute(() => 503)).toBe(503);
    expect(discard).not.toHaveBeenCalled();
  });
});
