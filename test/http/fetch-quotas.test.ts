import { describe, expect, test } from 'vitest';
import { map } from '../../src/commands/bulk/index.js';
import { command, createRegistry } from '../../src/commands/index.js';
import { ensureOk } from '../../src/http/fetch/index.js';
import { RateLimitError } from '../../src/index.js';
import { errorOf, track } from '../support/core.js';
import { API, each, FORMS, type Meter, provider, refilling, windowed } from './providers.js';

const chat = (model = 'large'): RequestInit => ({
  method: 'POST',
  body: JSON.stringify({ messages: ['{"model":"quoted"}'], model }),
  signal: new AbortController().signal,
});
const pathOf = ({ url }: Request): string => new URL(url).pathname;
const retryAfterOf = async (call: Promise<unknown>): Promise<number> => {
  const error = await errorOf(call);
  expect(error).toBeInstanceOf(RateLimitError);
  return (error as RateLimitError).retryAfterMs as number;
};

/** Runs a batch to its end, and gives how many of its items were answered. */
async function batch({ clock, connect, until }: ReturnType<typeof provider>, count: number): Promise<number> {
  const { fetch } = connect();
  let answered = 0;
  const run = async (): Promise<void> => {
    for await (const result of map(Array(count).fill(API), (url) => fetch(url), { clock }))
      if (result.ok && result.value.ok) answered++;
  };
  await until(run());
  return answered;
}

describe('a quota that the provider announces', () => {
  test.each(Object.entries(FORMS))('is used up in each window and never passed: %s', async (_, form) => {
    const { seen, connect, work } = provider(windowed(50, 5_000, form));
    const { fetch } = connect();
    await work(300, 40, (index) => fetch(`${API}/items/${index}`));
    expect(seen).toMatchObject({ accepted: 300, refused: 0 });
    // GitHub's reset and its date are both rounded.
    expect(seen.lastAt).toBeLessThan(5 * (form === FORMS.github ? 6_300 : 5_300));
  });

  test('counts a burst that left before the first answer, and refuses the rest with the time to wait', async () => {
    const { clock, seen, connect } = provider(windowed(100, 60_000));
    const { fetch } = connect();
    const calls = Array.from({ length: 150 }, () => track(fetch(API)));
    await clock.advance(2_000);
    expect(seen).toMatchObject({ accepted: 100, refused: 0 });
    const waits = calls.flatMap(({ error }) => (error as RateLimitError | undefined)?.retryAfterMs ?? []);
    expect([waits.length, waits.every((ms) => ms > 59_000 && ms < 60_100)]).toEqual([50, true]);
  });

  test('slows nothing while plenty remains', async () => {
    const ends: number[] = [];
    for (const pacing of [true, false]) {
      const { seen, connect, work } = provider(windowed(400, 60_000));
      const { fetch } = connect({ pacing });
      await work(300, 30, () => fetch(API));
      ends.push(seen.lastAt);
    }
    expect(ends[0]).toBe(ends[1]);
  });

  test.each([
    ['requests', 60, 1],
    ['tokens', 60_000, 1_000],
  ] as const)('of %s that comes back bit by bit is used as it comes', async (unit, limit, cost) => {
    const { seen, connect, work } = provider(refilling(unit, limit, cost), 400);
    const { fetch } = connect();
    await work(120, 8, () => fetch(API, chat()));
    expect(seen).toMatchObject({ accepted: 120, refused: 0 });
    expect(seen.lastAt).toBeLessThan(63_000);
  });

  test.each([
    ['a window', () => windowed(30, 60_000), 6 * 62_000],
    ['a refill', () => refilling('requests', 30), 6 * 62_000],
  ])('is not held up by answers that take minutes: %s', async (_, meter, boundMs) => {
    const { clock, seen, connect } = provider(meter(), 120_000);
    const { fetch } = connect({ timeoutMs: 900_000 });
    for (let call = 0; call < 10; call++) track(fetch(API, chat()));
    await clock.advance(300_000);
    for (let call = 0; call < 180; call++) track(fetch(API, chat()));
    await clock.advance(boundMs);
    expect(seen).toMatchObject({ accepted: 190, refused: 0 });
  });

  test.each([
    ['a window', () => windowed(200, 5_000), 25_000],
    ['a refill', () => refilling('requests', 600), 60_000],
  ])('is shared by four processes with few refusals: %s', async (_, meter, leastMs) => {
    const { seen, connect, work } = provider(meter());
    const clients = Array.from({ length: 4 }, () => connect().fetch);
    await work(1_200, 40, (index) => clients[index % 4]?.(API) as Promise<Response>);
    expect(seen.refused).toBeLessThan(60);
    expect(seen.lastAt).toBeLessThan(1.15 * leastMs);
  });

  test('of a small bucket is not held to the whole second that its reset is rounded to', async () => {
    let [level, at] = [10, 0];
    const { seen, connect, work } = provider((now) => {
      [level, at] = [Math.min(10, level + (now - at) / 10), now];
      const status = level >= 1 ? 200 : 429;
      if (level >= 1) level--;
      return { status, headers: { ratelimit: `"a";r=${Math.floor(level)};t=1`, 'ratelimit-policy': '"a";q=100;w=1' } };
    }, 10);
    const { fetch } = connect();
    await work(400, 10, () => fetch(API));
    expect(seen.lastAt).toBeLessThan(8_000);
  });

  test('for an hour is tested once by a batch, which loses no item', async () => {
    const api = provider(windowed(150, 3_600_000, FORMS.github), 2_000);
    expect([await batch(api, 200), api.seen.refused]).toEqual([200, 1]);
    expect(api.seen.lastAt).toBeLessThan(3_630_000);
  });

  test('is tested at doubling intervals while callers keep coming', async () => {
    const { clock, seen, connect, work } = provider(windowed(3, 3_600_000));
    const { fetch } = connect();
    await work(3, 1, () => fetch(API));
    const refusedAt: number[] = [];
    for (let second = 10; second <= 500; second += 10) {
      await clock.advance(10_000);
      void fetch(API).then(
        () => refusedAt.push(second),
        () => {},
      );
    }
    expect([refusedAt, seen.refused]).toEqual([[70, 200, 460], 3]);
  });

  test('whose reset is when a bucket is full again is not overrun by a batch', async () => {
    let [level, at] = [100, 0];
    const api = provider((now) => {
      [level, at] = [Math.min(100, level + (now - at) / 100), now];
      const status = level >= 1 ? 200 : 429;
      if (level >= 1) level--;
      return { status, headers: FORMS.ietf(100, Math.floor(level), 100 * (100 - level), now) };
    });
    expect(await batch(api, 400)).toBe(400);
    expect(api.seen.refused).toBeLessThan(20);
  });

  test('shows its waiting calls and why they wait, until it has room', async () => {
    const { clock, connect, until } = provider(windowed(1, 3_000));
    const { fetch, registry } = connect();
    const types: string[] = [];
    registry.on(({ type }) => ['hold', 'release'].includes(type) && types.push(type));
    await until(fetch(API));
    const waiting = fetch(API);
    await clock.advance(0);
    expect(JSON.stringify(registry.snapshot().commands)).toMatch(
      /"queued":1.*its quota is spent|its quota is spent.*"queued":1/,
    );
    await until(waiting);
    await clock.advance(4_000);
    expect(JSON.stringify(registry.snapshot().commands)).not.toContain('quota');
    expect(types).toEqual(['hold', 'release']);
  });

  test('is not followed with pacing off', async () => {
    const { connect, until } = provider(windowed(1, 60_000));
    const { fetch } = connect({ pacing: false });
    expect([(await until(fetch(API))).status, (await until(fetch(API))).status]).toEqual([200, 429]);
  });

  test("that another process has spent shows in GitHub's 403, which is waited out", async () => {
    const { seen, connect, until } = provider(windowed(1, 3_000, FORMS.github));
    await until(connect().fetch(API));
    expect((await until(connect().fetch(API))).status).toBe(200);
    expect(seen).toMatchObject({ accepted: 2, refused: 1 });
  });

  test('gets back what calls took that were never sent', async () => {
    const { clock, seen, connect, until, work } = provider(windowed(10, 60_000));
    const { fetch } = connect({ pool: { maxConcurrent: 1 } });
    await until(fetch(API));
    const controller = new AbortController();
    for (let call = 0; call < 20; call++) track(fetch(API, { signal: controller.signal }));
    await clock.advance(20);
    controller.abort();
    await work(8, 8, () => fetch(API));
    expect([seen.accepted, seen.refused, seen.lastAt < 1_000]).toEqual([10, 0, true]);
  });
});

describe('a spent quota holds only', () => {
  test.each(['authorization', 'x-user-id'])('for its own %s, which no event shows', async (name) => {
    const byKey = each(
      ({ headers }) => headers.get(name),
      () => windowed(1, 60_000),
    );
    const { seen, connect, until } = provider(byKey);
    const { fetch, registry } = connect();
    const events: { type: string }[] = [];
    registry.on((event) => events.push(event));
    const as = (key: string) => until(fetch(API, { headers: { [name]: key } }));
    await as('secret-a');
    expect(await retryAfterOf(as('secret-a'))).toBeCloseTo(60_000, -2);
    expect([(await as('secret-b')).status, seen.refused]).toEqual([200, 0]);
    const why = 'the dependency says that its quota is spent, so calls are held for 60 s';
    expect(events.filter(({ type }) => type === 'hold')).toMatchObject([{ reason: 'pace', why }]);
    expect(JSON.stringify([events, registry.snapshot()])).not.toContain('secret');
  });

  test('for its own model, even after a refusal', async () => {
    const byModel = each(
      (_, body) => JSON.parse(body).model,
      () => windowed(2, 60_000, FORMS.openai),
    );
    const { seen, connect, until, work } = provider(byModel);
    const [{ fetch }, other] = [connect(), connect()];
    await work(2, 1, () => other.fetch(API, chat('large')));
    expect((await until(fetch(API, chat('large')))).status).toBe(429);
    expect(await retryAfterOf(until(fetch(API, chat('large'))))).toBeGreaterThan(59_000);
    await work(2, 2, () => fetch(API, chat('small')));
    expect([seen.accepted, seen.refused, seen.lastAt < 1_000]).toEqual([4, 1, true]);
  });

  test.each<[string, Meter]>([
    ['another quota', windowed(500, 60_000, FORMS.github)],
    ['none', () => ({ status: 200 })],
  ])('for its own routes, when the others have %s', async (_, rest) => {
    const bySearch = each(
      (request) => pathOf(request) === '/search',
      (search) => (search ? windowed(3, 60_000, FORMS.github) : rest),
    );
    const { seen, connect, until, work } = provider(bySearch);
    const { fetch } = connect();
    await work(3, 1, () => fetch(`${API}/search`));
    await until(Promise.all([...'abcdefgh'].map((name) => fetch(`${API}/repos/${name}`))));
    expect(await retryAfterOf(until(fetch(`${API}/search`)))).toBeGreaterThan(58_000);
    expect([seen.accepted, seen.refused, seen.lastAt < 2_000]).toEqual([11, 0, true]);
  });

  test('for its own route, though another has a quota of the same name and size', async () => {
    const { seen, connect, until, work } = provider(each(pathOf, () => windowed(5, 60_000)));
    const { fetch } = connect();
    await work(2, 1, () => fetch(`${API}/a`));
    await work(5, 1, () => fetch(`${API}/b`));
    await work(3, 1, () => fetch(`${API}/a`));
    for (const path of ['a', 'b']) await retryAfterOf(until(fetch(`${API}/${path}`)));
    expect([seen.accepted, seen.refused, seen.lastAt < 2_000]).toEqual([10, 0, true]);
  });

  test('for new routes if their neighbours draw on it', async () => {
    const bySection = each(
      (request) => pathOf(request).startsWith('/search'),
      (search) => windowed(search ? 30 : 5, 60_000, FORMS.github),
    );
    const { seen, connect, until } = provider(bySection);
    const { fetch } = connect();
    for (const owner of 'abcde') await until(fetch(`${API}/repos/${owner}/code`));
    for (const path of ['f/code', 'a/other']) await retryAfterOf(until(fetch(`${API}/repos/${path}`)));
    await until(fetch(`${API}/search/code`));
    expect(seen).toMatchObject({ accepted: 6, refused: 0 });
  });
});

describe('reports that are not true', () => {
  test.each([
    [0, 1, 5_000],
    [0, 4, 14_000],
    [2, 60, 1_000],
  ])('that %i remain for %i s, for ever, soon slow nothing', async (remaining, reset, boundMs) => {
    const { seen, connect, work } = provider(() => ({ headers: FORMS.ietf(100, remaining, reset * 1_000, 0) }));
    const { fetch } = connect();
    await work(1, 1, () => fetch(API));
    await work(200, 20, () => fetch(API));
    expect(seen.lastAt).toBeLessThan(boundMs);
  });

  test('that nothing remains for an hour are found out by a call after 5 s', async () => {
    const { clock, seen, connect, until, work } = provider(() => ({ headers: FORMS.ietf(100, 0, 3_600_000, 0) }));
    const { fetch } = connect();
    await until(fetch(API));
    await retryAfterOf(until(fetch(API)));
    await clock.advance(5_000);
    await work(200, 20, () => fetch(API));
    expect(seen.lastAt).toBeLessThan(6_500);
  });

  test('that give milliseconds for seconds stop a batch once, for about a minute', async () => {
    const api = provider(windowed(100, 5_000, (limit, left, ms) => FORMS.ietf(limit, left, 1_000 * ms, 0)));
    expect(await batch(api, 400)).toBe(400);
    expect(api.seen.lastAt).toBeLessThan(85_000);
  });

  test.each(Object.entries(FORMS))(
    'with any numbers at all stop a batch for about a minute at most: %s',
    async (_, form) => {
      const numbers = [0, 0, 1, 2, 0.5, 100, 60_000, 8e7, 1e14, 1e300, -1, Number.NaN];
      const any = (): number => numbers[Math.floor(api.clock.random() * numbers.length)] as number;
      const gaps: number[] = [];
      const api: ReturnType<typeof provider> = provider((now) => {
        gaps.push(now - api.seen.lastAt);
        return { headers: form(any(), any(), any(), any()) };
      }, 400);
      expect(await batch(api, 400)).toBe(400);
      expect(Math.max(...gaps)).toBeLessThan(80_000);
    },
  );

  test('of a cache that only keeps the old date are ignored', async () => {
    const live = windowed(100, 60_000, FORMS.github);
    const { seen, connect, work } = provider((now, request, body) =>
      pathOf(request) === '/7' ? { headers: FORMS.github(100, 0, 50_000, -30_000) } : live(now, request, body),
    );
    const { fetch } = connect();
    await work(20, 1, (index) => fetch(`${API}/${index}`));
    expect(seen.lastAt).toBeLessThan(2_000);
  });

  test('are forgotten when the answers no longer have any', async () => {
    const { seen, connect, work } = provider((now) => ({ headers: now < 20 ? FORMS.ietf(2, 0, 2_000, 0) : {} }));
    const { fetch } = connect();
    await work(1, 1, () => fetch(API));
    await work(100, 5, () => fetch(API));
    expect([seen.lastAt > 2_000, seen.lastAt < 3_300]).toEqual([true, true]);
  });
});

test('the default pool lets a burst wait its turn, though answers take longer than the default time limit', async () => {
  const { seen, connect, work } = provider(() => ({}), 30_000);
  const { fetch } = connect({ idempotent: true });
  await work(40, 10, () => fetch(API, chat()));
  await work(300, 300, () => fetch(API, chat()));
  expect(seen.accepted).toBe(340);
});

describe('a command', () => {
  test.each([429, 403])('waits for the reset after an error with the status %i', async (status) => {
    const { clock } = provider(() => ({}));
    const sentAt: number[] = [];
    const run = (): unknown =>
      sentAt.push(clock.now()) > 1 ||
      ensureOk(new Response(null, { status, headers: FORMS.github(10, 0, 3_000, clock.now()) }));
    const get = command({ name: 'get', registry: createRegistry({ clock }), run });
    await errorOf(get());
    for (let call = 0; call < 3; call++) track(get());
    await clock.advance(10_000);
    expect(sentAt).toEqual([0, 3_000, 3_000, 3_000]);
  });
});
