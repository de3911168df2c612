import { IncomingMessage } from 'node:http';
import { Socket } from 'node:net';
import { describe, expect, test } from 'vitest';
import type { VirtualClock } from '../../src/engine/testing/index.js';
import type { ResilientFetchOptions } from '../../src/http/fetch/index.js';
import { clientSignal } from '../../src/http/server/index.js';
import { type CallOptions, type Policy, retry, TimeoutError, timeout } from '../../src/index.js';
import { caller, errorOf, flush, hang, track } from '../support/core.js';
import { virtualClient } from './support.js';

const ORIGIN = 'http://a.test';
const HOUR = 3_600_000;
const post = (more: object = {}): RequestInit => ({ method: 'POST', body: '{}', ...more });

describe.each([{}, { endpoints: [ORIGIN] }])('given %j', (base) => {
  /** A client whose server reads each request whole, and answers `answerMs` later. */
  function setUp(answerMs: number, options?: ResilientFetchOptions, answer = () => new Response('done')) {
    const client = virtualClient({
      async fetch(_, { body, signal } = {}) {
        if (body instanceof ReadableStream) await new Response(body).arrayBuffer();
        await client.clock.sleep(answerMs, signal ?? undefined);
        return answer();
      },
      ...base,
      ...options,
    });
    /** What the call ends in, and when. */
    async function ending(call: Promise<Response>): Promise<unknown> {
      const ended = call
        .then(
          ({ status }) => status,
          ({ name }) => name,
        )
        .then((how) => [how, client.clock.now()]);
      await flush();
      await client.clock.advance(HOUR);
      return Promise.race([ended, 'pending']);
    }
    return { ...client, ending };
  }

  test.for<[string, ResilientFetchOptions, RequestInit, number, unknown[]]>([
    ['a GET that hangs has 30 s', {}, {}, HOUR, ['TimeoutError', 30_000]],
    ['so has one with a signal', {}, { signal: caller().signal }, HOUR, ['TimeoutError', 30_000]],
    ['a POST that hangs has 10 s', {}, post(), HOUR, ['TimeoutError', 10_000]],
    ['a slow POST with a signal gets its answer', {}, post({ signal: caller().signal }), 600_000, [200, 600_000]],
    [
      'but not past timeoutMs',
      { timeoutMs: 10_000 },
      post({ signal: caller().signal }),
      HOUR,
      ['TimeoutError', 10_000],
    ],
    ['nor past a total', { totalTimeoutMs: 30_000 }, post({ signal: caller().signal }), HOUR, ['TimeoutError', 30_000]],
    ['a large upload has time', {}, post({ body: new Uint8Array(4e6) }), 100_000, [200, 100_000]],
    ['but not for ever', {}, post({ body: new Uint8Array(65_536 + 32e5) }), HOUR, ['TimeoutError', 110_000]],
    ['timeoutMs raises the default total', { timeoutMs: 60_000 }, {}, 59_999, [200, 59_999]],
    ['to itself', { timeoutMs: 60_000 }, {}, HOUR, ['TimeoutError', 60_000]],
    ['but not a given one', { timeoutMs: 60_000, totalTimeoutMs: 30_000 }, {}, 45_000, ['TimeoutError', 30_000]],
  ])('%s', async ([, options, init, answerMs, expected]) => {
    const { fetch, ending } = setUp(answerMs, options);
    expect(await ending(fetch(ORIGIN, init))).toEqual(expected);
  });

  test('a timeoutMs that is set live raises the total too', async () => {
    const { fetch, ending, registry } = setUp(45_000);
    registry.configure({ groups: { api: { timeoutMs: 60_000 } } });
    expect(await ending(fetch(ORIGIN))).toEqual([200, 45_000]);
  });

  test.for([
    [undefined, ['TimeoutError', 10_000]],
    [caller().signal, [200, 45_000]],
  ] as const)(
    'a POST as a Request is timed by its caller only if it was given a signal: %o',
    async ([signal, expected]) => {
      const { fetch, ending } = setUp(45_000);
      expect(await ending(fetch(new Request(ORIGIN, { method: 'POST', signal: signal ?? null })))).toEqual(expected);
    },
  );

  test.for<[string, (clock: VirtualClock) => Policy, CallOptions, unknown[]]>([
    ['no limit', () => retry({ retries: 0 }), {}, ['TimeoutError', 10_000]],
    ['only a priority', () => retry({ retries: 0 }), { priority: 'low' }, ['TimeoutError', 10_000]],
    ['a limit', (clock) => timeout({ ms: 60_000, clock }), {}, [200, 45_000]],
    ["its caller's signal", () => retry({ retries: 0 }), { priority: 'low', signal: caller().signal }, [200, 45_000]],
  ])('a POST with the signal of a call that has %s', async ([, build, options, expected]) => {
    const { fetch, ending, clock } = setUp(45_000);
    expect(await ending(build(clock).execute(({ signal }) => fetch(ORIGIN, post({ signal })), options))).toEqual(
      expected,
    );
  });

  test('a POST keeps its limit with a signal that only tells of a client leaving', async () => {
    const { fetch, ending } = setUp(45_000);
    const signal = clientSignal(new IncomingMessage(new Socket()));
    expect(await ending(fetch(ORIGIN, post({ signal })))).toEqual(['TimeoutError', 10_000]);
  });

  test('an error tells of the extra time that an upload had', async () => {
    const { fetch, clock } = setUp(HOUR);
    const error = errorOf(fetch(ORIGIN, post({ body: new Uint8Array(65_536 + 32e5) })));
    await flush();
    await clock.advance(HOUR);
    expect(await error).toHaveProperty('message', expect.stringContaining('after 110000 ms'));
  });

  test.for([
    [{}, 20, [200, 105_000]],
    [{}, 3, ['TimeoutError', 25_000]],
    [{ timeoutMs: 12_000 }, 20, ['TimeoutError', 12_000]],
  ] as const)(
    'with %j, an upload that gets %i of its 20 chunks out ends as %j',
    async ([options, chunks, expected]) => {
      const { fetch, ending, clock } = setUp(0, options);
      async function* body() {
        for (let chunk = 0; chunk < 20; chunk++)
          yield await (chunk < chunks ? clock.sleep(5_000) : hang()).then(() => new Uint8Array(1));
        await clock.sleep(5_000);
      }
      expect(await ending(fetch(ORIGIN, post({ body: body(), duplex: 'half' })))).toEqual(expected);
    },
  );

  test.for([
    ['text/event-stream', {}, false],
    ['application/x-ndjson', {}, false],
    ['text/event-stream', { idleMs: 30_000 }, true],
    ['application/json', {}, true],
  ] as const)('a quiet body of %s, with %j, times out: %s', async ([type, options, timesOut]) => {
    const quiet = () => new Response(new ReadableStream(), { headers: { 'content-type': type } });
    const { fetch, clock } = setUp(0, options, quiet);
    const text = track(fetch(ORIGIN).then((response) => response.text()));
    await clock.advance(29_999);
    expect(text.settled).toBe(false);
    await clock.advance(timesOut ? 1 : HOUR);
    expect(text.error instanceof TimeoutError).toBe(timesOut);
  });
});

test('explain says which limits give way', async () => {
  const { fetch, registry } = virtualClient({ fetch: async () => new Response(), timeoutMs: 5_000 });
  await fetch(ORIGIN);
  const { policies } = registry.details(`api:${ORIGIN}`).explanation;
  expect(policies.filter(({ kind }) => kind === 'timeout').map(({ summary }) => summary)).toEqual([
    '30 s, or longer for an upload and for some POSTs',
    '5 s',
  ]);
});
