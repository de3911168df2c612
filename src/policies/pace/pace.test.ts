import { describe, expect } from 'vitest';
import { statsOf, test } from '../../../test/support/commands.js';
import { errorOf, track } from '../../../test/support/core.js';
import { command, type RegistryEvent } from '../../commands/index.js';
import { RateLimitError } from '../../index.js';
import { Hold } from './hold.js';
import { OUTAGE, Rate } from './rate.js';

describe('the rate', () => {
  /** Gives a function that plays one second, and gives the pace after it. */
  function paced(outage = OUTAGE.throttled) {
    const rate = new Rate(0, 0, outage);
    let now = 0;
    const second = (accepted: number, refused: number, pressed = true): number => {
      for (let call = 0; call < accepted + refused; call++) rate.count(now, call < accepted);
      if (pressed) rate.pressed();
      now += 1_000;
      rate.review(now);
      return Math.round(rate.perSecond);
    };
    return { rate, second };
  }

  test('stays just above what is accepted, grows while nothing is refused, and ends when nobody waits', () => {
    const { rate, second } = paced();
    expect([second(100, 200), second(100, 18), second(118, 0), second(141, 0)]).toEqual([117, 117, 141, 240]);
    expect([second(150, 0, false), rate.over]).toEqual([Infinity, true]);
  });

  test('leaves a few refusals alone', () => {
    expect(paced().second(90, 10)).toBe(Infinity);
  });

  test('rests when it costs answers, and returns for good if more calls only bring more refusals', () => {
    const { rate, second } = paced();
    expect([second(400, 600), second(186, 279), second(400, 600), rate.useless]).toEqual([
      465,
      Infinity,
      Infinity,
      true,
    ]);
    expect([second(100, 900), rate.useless]).toEqual([117, false]);
  });

  test('takes 503s and nothing else for an outage, and 429s for a quota that is spent', () => {
    expect([paced(OUTAGE.unavailable).second(0, 50), paced().second(0, 50)]).toEqual([Infinity, 4]);
  });

  test("does not take the probes of another service's circuit for a quota", () => {
    const paceOf = (accepted: number, refused: number) => paced(OUTAGE.untilLater).second(accepted, refused);
    expect([paceOf(1, 49), paceOf(3, 5), paceOf(100, 100)]).toEqual([Infinity, Infinity, 117]);
  });
});

describe('a hold', () => {
  const at = (route: string, resource = route) => ({ sender: undefined, route, resource });

  test('is questioned ever more rarely', () => {
    const hold = new Hold();
    hold.refused(0, 300_000, 1, at('/a'));
    const seconds = Array.from({ length: 300 }, (_, second) => second);
    expect(seconds.filter((second) => hold.takeTrial(1_000 * second, at('/a')))).toEqual([5, 10, 20, 40, 80, 160]);
  });

  test('lets one call try another route, and holds for the refused resource alone if that is answered', () => {
    const hold = new Hold();
    hold.refused(0, 3_000, 1, at('/a', '1'));
    expect([at('/a', '2'), at('/b'), at('/c')].map((each) => hold.takeTrial(10, each))).toEqual([false, true, false]);
    expect(hold.leftMs(10)).toBe(2_990);
    hold.answered(20, 2, true, at('/b'));
    expect([hold.leftMs(20), hold.leftMsFor(20, at('/a', '1')), hold.leftMsFor(20, at('/c'))]).toEqual([0, 2_980, 0]);
  });
});

describe('a command', () => {
  const throttled = (seconds: number) =>
    Object.assign(new Error('slow down'), { status: 429, headers: { 'retry-after': String(seconds) } });

  test("keeps to Retry-After for that partition's calls only, and says why", async ({ registry, clock }) => {
    const sent: string[] = [];
    const events: RegistryEvent[] = [];
    for (const type of ['hold', 'release'] as const) registry.on(type, (event) => events.push(event));
    const run = ({ data }: { data: unknown }) => {
      if (sent.push(`${data} at ${clock.now()}`) === 1) throw throttled(3);
    };
    const get = command({ name: 'get', registry, run });
    for (const partition of ['a', 'a', 'b']) track(get.with({ partition, data: partition })());
    const why = 'the dependency asked to be left alone, so calls are held for 3 s more';
    expect(statsOf(registry, 'get')).toMatchObject({ queued: 1, heldBack: [why] });
    await clock.advance(10_000);
    expect(sent).toEqual(['a at 0', 'b at 0', 'a at 3000']);
    expect(events).toMatchObject([{ type: 'hold', reason: 'retryAfter', why, command: 'get' }]);
    expect([statsOf(registry, 'get').heldBack, clock.pendingTimers]).toEqual([undefined, 0]);
  });

  test('refuses at once what cannot wait that long, unless pacing is off', async ({ registry }) => {
    const error = throttled(60);
    const get = command({ name: 'get', registry, run: () => Promise.reject(error) });
    await errorOf(get());
    const refusal = await errorOf(get());
    expect(refusal).toBeInstanceOf(RateLimitError);
    expect(refusal).toMatchObject({ retryAfterMs: 60_000 });
    registry.configure({ defaults: { pacing: false } });
    expect(await errorOf(get())).toBe(error);
  });

  test('holds 1,000 senders, and lets go of the one that was refused longest ago', async ({ registry }) => {
    const error = throttled(60);
    let released = 0;
    registry.on('release', () => released++);
    const get = command({ name: 'get', registry, run: () => Promise.reject(error) });
    const isHeld = async (partition: number) => (await errorOf(get.with({ partition })())) !== error;
    for (let sender = 0; sender < 1_000; sender++) await isHeld(sender);
    expect([await isHeld(0), released]).toEqual([true, 0]);
    await isHeld(1_000);
    expect([released, await isHeld(1), await isHeld(0)]).toEqual([1, true, false]);
  });

  test('does not send calls that were waiting for the pool during the hold', async ({ registry, clock }) => {
    const sentAt: number[] = [];
    const run = async () => {
      const first = sentAt.push(clock.now()) === 1;
      await clock.sleep(10);
      if (first) throw throttled(2);
    };
    const get = command({ name: 'get', registry, run, pool: { maxConcurrent: 1 } });
    for (let call = 0; call < 3; call++) track(get());
    await clock.advance(5_000);
    expect(sentAt).toEqual([0, 2_010, 2_020]);
  });
});
