// A contestant is plain data, so that it can be sent to its own process. `connect` makes the client there.
import { setMaxListeners } from 'node:events';
import { inspect } from 'node:util';

export const unprotected = () => ({ library: 'none' });
/** The figures of its README: the first example, with the timeout of that section innermost. */
export const cockatiel = (changes) => ({ library: 'cockatiel', timeoutMs: 2_000, ...changes });
/** The first example of its README. The AbortController shown later is shared, so one timeout would abort all calls. */
export const opossum = () => ({
  library: 'opossum',
  options: { timeout: 3_000, errorThresholdPercentage: 50, resetTimeout: 30_000 },
});
export const seawall = (settings = {}) => ({ library: 'seawall', settings });

const show = (value) => inspect(value, { breakLength: Infinity });

async function get(fetch, url, signal) {
  const response = await fetch(url, { signal });
  await response.text();
  if (!response.ok) throw new Error(`HTTP ${response.status}`);
}

function inTurn(choices) {
  let turn = 0;
  return () => choices[turn++ % choices.length];
}

const LIBRARIES = {
  none: {
    describe: (_, several) => `fetch${several ? ', to the endpoints in turn' : ''}`,
    connect(_, urls) {
      const next = inTurn(urls);
      return () => get(fetch, next());
    },
  },

  cockatiel: {
    describe: ({ timeoutMs, bulkhead, sampling }, several) =>
      [
        bulkhead && `bulkhead(${bulkhead.join(', ')})`,
        'retry(maxAttempts 3, ExponentialBackoff)',
        `${sampling ? `SamplingBreaker(${show(sampling)})` : 'ConsecutiveBreaker(5)'} for 10 s`,
        `timeout(${timeoutMs}, aggressive)`,
        several && 'a breaker for each endpoint, attempts in turn to those not open',
      ]
        .filter(Boolean)
        .join(', '),
    async connect({ timeoutMs, bulkhead, sampling }, urls) {
      // Each call in flight listens to one signal of cockatiel's, which Node would warn of.
      setMaxListeners(0);
      const c = await import('cockatiel');
      const retry = c.retry(c.handleAll, { maxAttempts: 3, backoff: new c.ExponentialBackoff() });
      // Outermost, where its refusals neither open the breaker nor are retried.
      const outer = bulkhead ? c.wrap(c.bulkhead(...bulkhead), retry) : retry;
      const timeout = c.timeout(timeoutMs, c.TimeoutStrategy.Aggressive);
      const next = inTurn(
        urls.map((url) => {
          const breaker = c.circuitBreaker(c.handleAll, {
            halfOpenAfter: 10_000,
            breaker: sampling ? new c.SamplingBreaker(sampling) : new c.ConsecutiveBreaker(5),
          });
          const policy = c.wrap(breaker, timeout);
          return () => policy.execute(({ signal }) => get(fetch, url, signal));
        }),
      );
      const attempt = () =>
        next()().catch((error) =>
          urls.length > 1 && c.isBrokenCircuitError(error) ? next()() : Promise.reject(error),
        );
      return () => outer.execute(attempt);
    },
  },

  opossum: {
    describe: ({ options }, several) =>
      `${show(options)}${several ? ', a breaker for each endpoint, in turn, with the other as its fallback' : ''}`,
    async connect({ options }, urls) {
      const { default: CircuitBreaker } = await import('opossum');
      const breakers = urls.map((url) => new CircuitBreaker(() => get(fetch, url), { ...options }));
      const next = inTurn(breakers);
      return () => {
        const first = next();
        const other = breakers.find((breaker) => breaker !== first);
        return other ? first.fire().catch(() => other.fire()) : first.fire();
      };
    },
  },

  seawall: {
    describe: ({ settings }, several) =>
      `resilientFetch(${several ? '{ endpoints }' : Object.keys(settings).length > 0 ? show(settings) : ''})`,
    async connect({ settings }, urls) {
      const { resilientFetch } = await import('seawall/fetch');
      const several = urls.length > 1;
      const fetch = resilientFetch(several ? { ...settings, endpoints: urls } : settings);
      return () => get(fetch, several ? '/' : urls[0]);
    },
  },
};

/** What it was given, in words. */
export const describe = (contestant, several) => LIBRARIES[contestant.library].describe(contestant, several);
/** Gives a function that makes one call, and rejects unless a whole good response came. */
export const connect = (contestant, urls) => LIBRARIES[contestant.library].connect(contestant, urls);
