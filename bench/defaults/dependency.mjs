// A modelled dependency whose health changes by phase. A phase's fields:
//   s, rate, burst            its seconds; calls a second, at random times; calls made at once at its start
//   slots, ms, shape          requests served at once (the rest queue); the mean time of one; its distribution
//   awayMs                    the time that an answer takes to come back
//   thrash, backlog           how much queued requests slow the served ones; the queue beyond which it answers 503
//   quota, retryAfter         requests a second beyond which it answers 429; whether it says when to come back
//   down, swallows, flaky     connections are refused; the share that is never answered; the share that gets 500
//   brokenKeys, brokenStatus  the share of URLs that always fail, and with what

const ROUND_TRIP_MS = 2;
/** A request that was swallowed ends as a reset connection, as it would behind a proxy. */
const SWALLOWED_MS = 60_000;
const MAX_CROWDING = 20;

const normal = (random) => Math.sqrt(-2 * Math.log(1 - random())) * Math.cos(2 * Math.PI * random());
const narrow = (random) => 0.75 + random() / 2;
/** Each gives a service time with a mean of 1. */
const SHAPES = {
  narrow,
  lognormal: (random) => Math.exp(0.6 * normal(random) - 0.18),
  heavy: (random) => Math.exp(1.2 * normal(random) - 0.72),
  mixed: (random) => (random() < 0.1 ? 9.7 : 1 / 30) * narrow(random),
};

const networkError = (code) => new TypeError('fetch failed', { cause: Object.assign(new Error(code), { code }) });

/** Gives `(key, signal) => Promise<Response>`. It serves in order, and works on whether or not the caller is there. */
export function dependency(clock, phase, random) {
  const queue = [];
  let [head, busy, second, spent] = [0, 0, -1, 0];

  function serve() {
    const { slots = Infinity, ms, shape = 'lognormal', thrash = 0 } = phase();
    while (busy < slots && head < queue.length) {
      const answer = queue[head];
      queue[head++] = undefined;
      const crowding = Math.min(MAX_CROWDING, 1 + (thrash * (queue.length - head)) / slots);
      busy++;
      clock.setTimer(ms * SHAPES[shape](random) * crowding, () => {
        busy--;
        answer();
        serve();
      });
    }
  }

  /** The status with which a request is turned away at once, if it is. */
  function refusalOf(key) {
    const { flaky = 0, brokenKeys = 0, brokenStatus = 500, quota = Infinity, backlog = Infinity } = phase();
    if (key < brokenKeys) return brokenStatus;
    if (random() < flaky) return 500;
    if (second !== Math.floor(clock.now() / 1_000)) [second, spent] = [Math.floor(clock.now() / 1_000), 0];
    if (++spent > quota) return 429;
    return queue.length - head >= backlog ? 503 : undefined;
  }

  return (key, signal) =>
    new Promise((resolve, reject) => {
      const { down, swallows = 0, retryAfter, awayMs } = phase();
      const reply = (status, headers) => resolve(new Response(null, { status, headers }));
      signal?.addEventListener('abort', () => reject(signal.reason));
      if (down) clock.setTimer(ROUND_TRIP_MS, () => reject(networkError('ECONNREFUSED')));
      else if (random() < swallows) clock.setTimer(SWALLOWED_MS, () => reject(networkError('ECONNRESET')));
      else {
        const status = refusalOf(key);
        const headers = retryAfter && status === 429 ? { 'retry-after': '1' } : {};
        if (status) clock.setTimer(ROUND_TRIP_MS, () => reply(status, headers));
        else queue.push(() => (awayMs ? clock.setTimer(awayMs, () => reply(200)) : reply(200)));
        serve();
      }
    });
}

/** Calls a second that a client which knew everything, and never hedged, could get answered in this phase. */
export function ceiling({ rate, down, swallows = 0, brokenKeys = 0, slots = Infinity, ms, quota = Infinity }) {
  return down ? 0 : Math.min(rate * (1 - brokenKeys) * (1 - swallows), (slots * 1_000) / ms, quota);
}
