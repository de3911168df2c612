import { describe, expect, test } from 'vitest';
import { type Ending, Estimator } from './estimator.js';
import type { Sample } from './round.js';

/** Feeds an estimator whole rounds, each call of which sees the same concurrency. */
class Feed {
  readonly estimator = new Estimator();
  now = 0;

  admit(count: number, load: number, queued = true): Sample[] {
    return Array.from({ length: count }, () => this.estimator.admit(this.now, load, queued) ?? []).flat();
  }

  /** Gives the limit afterwards. */
  end(samples: readonly Sample[], how: Ending = 'answered'): number {
    for (const sample of samples) this.estimator.end(sample, this.now, how, sample.load);
    return this.wait(0, 0);
  }

  wait(ms: number, load: number): number {
    this.now += ms;
    this.estimator.review(this.now, load);
    return this.estimator.limit;
  }

  round(load: number, ms: number, { queued = true, how = 'answered' as Ending } = {}): number {
    const samples = this.admit(1_000, load, queued);
    this.now += ms;
    return this.end(samples, how);
  }

  /** The limits that follow so many rounds of unbounded demand on a dependency that queues beyond its slots. */
  overload(rounds: number, slots: number, ms: number): number[] {
    return Array.from({ length: rounds }, () => {
      const { limit } = this.estimator;
      return this.round(limit, ms * Math.max(1, limit / slots));
    });
  }
}

/** With a baseline of `ms`, from a light first round. */
function started(ms = 40): Feed {
  const feed = new Feed();
  feed.round(1, ms, { queued: false });
  return feed;
}

/** At a limit of 50, just after a probe. */
function settled(): Feed {
  const feed = started();
  expect(feed.overload(4, 25, 40)).toEqual([50, 25, 13, 50]);
  return feed;
}

describe('the start', () => {
  test.for([
    [0, 1, 100],
    [80, 1, 100],
    [200, 1, 40],
    [5_000, 1, 16],
    [5_000, 70, 70],
  ] as const)('a first answer after %i ms, with %i calls running, leaves a limit of %i', ([ms, load, limit]) => {
    const feed = new Feed();
    expect(feed.estimator.limit).toBe(100);
    expect(feed.round(load, ms, { queued: false })).toBe(limit);
  });

  test('a slow dependency that keeps up earns six times its load, up to 100', () => {
    const feed = started(500);
    expect([2, 5, 20].map((load) => feed.round(load, 500, { queued: false }))).toEqual([16, 30, 100]);
  });

  test('a first round that missed the slow calls of a wide mix is not held against them', () => {
    const feed = started(10);
    const samples = feed.admit(100, 100);
    feed.now += 10;
    feed.end(samples.slice(0, 80));
    feed.now += 90;
    expect(feed.end(samples.slice(80))).toBe(200);
  });
});

describe('following the knee', () => {
  test('the limit doubles while calls queue and latency holds', () => {
    expect(started().overload(3, 1_000, 40)).toEqual([200, 400, 800]);
  });

  test('the limit holds while no call queues, whatever the latency', () => {
    const feed = started();
    expect([40, 400, 4_000, 4].map((ms) => feed.round(10, ms, { queued: false }))).toEqual([100, 100, 100, 100]);
  });

  test('calls refused without a queue are pressure too', () => {
    const feed = started();
    for (let call = 0; call < 1_001; call++) feed.estimator.heldBack();
    expect(feed.round(100, 40, { queued: false })).toBe(200);
  });

  test('a small change of capacity is followed without a probe', () => {
    const feed = settled();
    expect(feed.overload(2, 20, 40)).toEqual([40, 40]);
    expect(feed.overload(2, 30, 40)).toEqual([60, 60]);
  });

  test('min and max bound it, at once', () => {
    const feed = started();
    feed.estimator.bound(1, 30);
    expect([feed.estimator.limit, ...feed.overload(2, 1_000, 40)]).toEqual([30, 30, 30]);
    feed.estimator.bound(60, 90);
    expect([feed.estimator.limit, feed.round(60, 300, { how: 'cut short' })]).toEqual([60, 60]);
  });
});

describe('probes', () => {
  test('the queue stays sized for the limit from before', () => {
    const feed = started();
    feed.overload(2, 25, 40);
    expect([feed.estimator.limit, feed.estimator.usualLimit]).toEqual([25, 100]);
  });

  test('the next is due after thirty times the length of the last', () => {
    // It took 160 ms, and a round takes 80.
    expect(settled().overload(62, 25, 40)).toEqual([...Array(59).fill(50), 25, 13, 50]);
  });

  test('latency that tripled for good becomes the baseline after one cut', () => {
    expect(started().overload(3, 1_000, 120)).toEqual([50, 200, 400]);
  });

  test('a dependency that slows down during a probe does not end it', () => {
    const feed = started();
    expect([feed.round(100, 160), feed.round(50, 400)]).toEqual([50, 25]);
  });

  test('latency under a load that the dependency keeps up with becomes the baseline without one', () => {
    const feed = started();
    feed.round(60, 120, { queued: false });
    feed.round(60, 120, { queued: false });
    expect(feed.round(100, 120)).toBe(200);
  });
});

describe('calls that give no answer', () => {
  test('timeouts quarter the limit, and it resumes at a quarter of where it was', () => {
    const feed = settled();
    expect([50, 13, 3, 1].map((load) => feed.round(load, 300, { how: 'cut short' }))).toEqual([13, 3, 1, 1]);
    expect([feed.round(1, 40), ...feed.overload(2, 25, 40)]).toEqual([13, 26, 50]);
  });

  test('timeouts from before a recovery are not measured with the answers after it', () => {
    const feed = settled();
    feed.round(50, 300, { how: 'cut short' });
    const lost = feed.admit(3, 13);
    feed.now += 300;
    feed.end(lost, 'cut short');
    feed.round(13, 40);
    feed.round(13, 40);
    expect([feed.estimator.limit, feed.estimator.latencyMs]).toEqual([26, 40]);
  });

  test.for(['failed', 'cut short'] as const)('calls that are %s within half the baseline are left out', (how) => {
    const feed = settled();
    expect([feed.round(50, 20, { how }), feed.estimator.latencyMs]).toEqual([50, 40]);
    expect(feed.round(50, 100)).toBe(40);
  });

  test('failures before any answer set no baseline', () => {
    const feed = new Feed();
    expect([feed.round(100, 1, { how: 'failed' }), feed.estimator.expectedMs]).toEqual([100, 0]);
  });

  test('slow failures count as latency', () => {
    expect(settled().round(50, 100, { how: 'failed' })).toBe(40);
  });

  test('calls past three times the baseline cut the limit before they end, but only if it is reached', () => {
    const feed = settled();
    feed.admit(100, 50);
    expect([feed.wait(120, 50), feed.wait(1, 49), feed.wait(0, 50)]).toEqual([50, 50, 13]);
  });

  test('a few very slow calls among quick ones are waited for', () => {
    const feed = settled();
    const samples = feed.admit(100, 50);
    feed.now += 40;
    feed.end(samples.slice(0, 51));
    expect(feed.wait(1_000, 50)).toBe(50);
  });

  test('a round stalled by calls that hang is closed after ten seconds', () => {
    const feed = started();
    const samples = feed.admit(100, 10, false);
    feed.now += 40;
    feed.end(samples.slice(0, 50));
    feed.wait(9_960, 50);
    expect(feed.admit(1, 10)).toHaveLength(0);
    feed.wait(1, 50);
    expect(feed.admit(1, 10)).toHaveLength(1);
  });
});

describe('the size of a round', () => {
  test('is 100 calls, or the limit if that is more', () => {
    const feed = started();
    expect(feed.admit(1_000, 1)).toHaveLength(100);
    const grown = started();
    grown.overload(1, 1_000, 40);
    expect(grown.admit(1_000, 1)).toHaveLength(200);
  });

  test('is 8 after half a second, if calls vary little', () => {
    const feed = started();
    feed.admit(1, 1);
    feed.now += 500;
    expect(feed.admit(1_000, 1)).toHaveLength(7);
  });
});
