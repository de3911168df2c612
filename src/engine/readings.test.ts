// Layers hand a reading of the clock to their neighbours, for as long as it is still the time.

import { expect, vi } from 'vitest';
import { fail, hang, test, track } from '../../test/support/core.js';
import { command, createRegistry } from '../commands/index.js';
import { type Clock, circuitBreaker, timeout, wrap } from '../index.js';
import { Call } from './call.js';
import { type Layer, routeThrough } from './layer.js';
import { VirtualClock } from './testing/index.js';

/** A clock that user code can move, as by taking its time. */
function movable(clock: Clock): Clock & { lateMs: number } {
  return {
    lateMs: 0,
    now() {
      return clock.now() + this.lateMs;
    },
    wallTime: () => clock.wallTime(),
    random: () => clock.random(),
    setTimer: (ms, callback) => clock.setTimer(ms, callback),
  };
}

/** Hands on a reading of its own, and notes those that it is given. */
function reader(clock: Clock, given: unknown[]): Layer {
  return {
    name: 'reader',
    clock,
    enter(frame, now) {
      given.push(now);
      frame.inward(clock.now());
    },
    exit(frame, result, _, now) {
      given.push(now);
      frame.outward(result, clock.now());
    },
  };
}

test('a command reads the clock once on the way in and once on the way out', async ({ clock }) => {
  const registry = createRegistry({ clock });
  const call = command({ name: 'work', registry, run: () => clock.sleep(5) });
  const now = vi.spyOn(clock, 'now');
  const done = call();
  expect(now).toHaveBeenCalledTimes(1);
  await clock.advance(5);
  await done;
  expect(now).toHaveBeenCalledTimes(2);
  expect(registry.snapshot().commands.work?.latency.maxMs).toBe(5);
});

test('a reading goes only to a layer with the same clock', async ({ clock }) => {
  const other = new VirtualClock();
  await clock.advance(7);
  await other.advance(100);
  const given: unknown[] = [];
  const route = routeThrough([reader(clock, given), reader(clock, given), reader(other, given)]);
  await new Call(() => 1, undefined).promise(route);
  expect(given).toEqual([undefined, 7, undefined, undefined, undefined, 7]);
});

test("the time that a breaker's handle takes is part of a command's latency", async ({ clock: base }) => {
  const clock = movable(base);
  const registry = createRegistry({ clock });
  const handle = (): boolean => {
    clock.lateMs += 30;
    return false;
  };
  await command({ name: 'work', registry, breaker: { handle }, run: async () => 1 })();
  expect(registry.snapshot().commands.work?.latency.maxMs).toBe(30);
});

test('no reading is handed on past a listener to a change of the circuit', async ({ clock }) => {
  const breaker = circuitBreaker({ consecutiveFailures: 1, breakMs: 10, slowCallMs: 1_000, clock });
  const given: unknown[] = [];
  const route = routeThrough([reader(clock, given), breaker as unknown as Layer, reader(clock, given)]);
  const run = async (work: () => unknown): Promise<unknown[]> => {
    given.length = 0;
    await new Call(work, undefined).promise(route).catch(() => {});
    return [given[1], given[3]];
  };
  expect(await run(() => 1)).toEqual([0, 0]);
  expect(await run(fail)).toEqual([0, undefined]);
  await clock.advance(10);
  expect(await run(() => 1)).toEqual([undefined, undefined]);
});

test('a timeout inside a breaker with another clock keeps its own time', async ({ clock }) => {
  await clock.advance(1e12);
  const call = track(wrap(circuitBreaker({ clock }), timeout({ ms: 5 })).execute(hang));
  await expect.poll(() => call.error).toMatchObject({ code: 'SEAWALL_TIMEOUT' });
});
