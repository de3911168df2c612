import { expect, test } from 'vitest';
import { VirtualClock } from '../../src/engine/testing/index.js';
import { ProbeRight } from '../../src/integrations/redis/breaker/probe-right.js';

const REPLY = { state: 'open', version: '1', breakMs: 1_000, leftMs: 0, contested: false, now: '0' } as const;

test.for([
  [10, 740],
  [900, 250],
])('a right to probe that takes %i ms to arrive lasts %i ms', async ([tripMs, lastsMs]) => {
  const clock = new VirtualClock();
  const [right, sentAt] = [new ProbeRight(clock), clock.now()];
  await clock.advance(tripMs);
  right.answered({ ...REPLY, leaseMs: 0 }, sentAt, false);
  expect(right.held).toBe(false);
  right.answered({ ...REPLY, leaseMs: 1_000 }, sentAt, false);
  await clock.advance(lastsMs - 1);
  expect(right.held).toBe(true);
  await clock.advance(1);
  expect(right.held).toBe(false);
});
