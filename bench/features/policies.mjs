const work = async () => 1;
const together = (count, call) => () => Promise.all(Array.from({ length: count }, (_, index) => call(index)));
const seawall = () => import('seawall');
const loadAll = async (ids) => ids;

const someKeys = (count) => () => (index) => `k${index % count}`;
function newKeys() {
  let made = 0;
  return () => `k${made++}`;
}

const keyedLimits = (keys, duration) => ({
  async seawall() {
    const { partitioned, rateLimit } = await seawall();
    const [policy, keyOf] = [partitioned(() => rateLimit({ rate: 1e9 })), keys()];
    return (index) => policy.execute(work, { partition: keyOf(index) });
  },
  async 'rate-limiter-flexible'() {
    const { RateLimiterMemory } = (await import('rate-limiter-flexible')).default;
    const [limiter, keyOf] = [new RateLimiterMemory({ points: 1e9, duration }), keys()];
    return (index) => limiter.consume(keyOf(index)).then(work);
  },
});

const caches = (keys) => ({
  async seawall() {
    const [policy, keyOf] = [(await seawall()).cache({ ttlMs: 60_000 }), keys()];
    return (index) => policy.execute(work, { key: keyOf(index) });
  },
  async 'lru-cache'() {
    const { LRUCache } = await import('lru-cache');
    const [cache, keyOf] = [new LRUCache({ max: 10_000, ttl: 60_000, fetchMethod: work }), keys()];
    return (index) => cache.fetch(keyOf(index));
  },
});

const batches = (dataloaderOptions) => ({
  async seawall() {
    return together(100, (await import('seawall/scope')).batch(loadAll, { scope: 'global' }));
  },
  async dataloader() {
    const { default: DataLoader } = await import('dataloader');
    const loader = new DataLoader(loadAll, dataloaderOptions);
    const load = together(100, (id) => loader.load(id));
    return dataloaderOptions.cache ? () => load().finally(() => loader.clearAll()) : load;
  },
});

async function* items() {
  for (let item = 0; item < 10_000; item++) yield item;
}
const reading = (stream) => async () => {
  for await (const _ of stream());
};

const error = new Error('down');
const fail = () => Promise.reject(error);

export const policies = {
  'queue of 10,000 behind 10 slots': {
    calls: 30,
    items: 10_000,
    atLeast: 0.8,
    contestants: {
      async seawall() {
        const policy = (await seawall()).bulkhead({ maxConcurrent: 10, maxQueue: 1e6 });
        return together(10_000, () => policy.execute(work));
      },
      async 'p-limit'() {
        const limit = (await import('p-limit')).default(10);
        return together(10_000, () => limit(work));
      },
      async cockatiel() {
        const policy = (await import('cockatiel')).bulkhead(10, 1e6);
        return together(10_000, () => policy.execute(work));
      },
    },
  },
  'rate limit': {
    calls: 500_000,
    atLeast: 1,
    contestants: {
      async seawall() {
        const policy = (await seawall()).rateLimit({ rate: 1e9 });
        return () => policy.execute(work);
      },
      async limiter() {
        const limiter = new (await import('limiter')).RateLimiter({ tokensPerInterval: 1e9, interval: 1_000 });
        return () => limiter.tryRemoveTokens(1) && work();
      },
    },
  },
  'rate limit for 5,000 keys': { calls: 500_000, atLeast: 1, contestants: keyedLimits(someKeys(5_000), 60) },
  'rate limit, every key new': { calls: 100_000, atLeast: 1, contestants: keyedLimits(newKeys, 1) },
  'cache hit': { calls: 500_000, atLeast: 0.8, contestants: caches(someKeys(1_000)) },
  'cache miss': { calls: 100_000, atLeast: 2, contestants: caches(newKeys) },
  'batch of 100': { calls: 2_000, items: 100, atLeast: 1, contestants: batches({ cache: false }) },
  // Only with its cache does dataloader load an equal key once, as `batch` always does.
  'batch of 100, equal keys merged': { calls: 2_000, items: 100, contestants: batches({ cache: true }) },
  command: {
    calls: 300_000,
    atLeast: 1,
    contestants: {
      seawall: async () => (await import('seawall/commands')).command({ name: 'measured', run: work }),
      async opossum() {
        const breaker = new (await import('opossum')).default(work, { timeout: 1_000, capacity: 100 });
        return () => breaker.fire();
      },
    },
  },
  'command that fails to its fallback': {
    calls: 100_000,
    atLeast: 8,
    contestants: {
      async seawall() {
        const { command } = await import('seawall/commands');
        return command({ name: 'measured', breaker: false, run: fail, fallback: work });
      },
      async cockatiel() {
        const { fallback, handleAll, timeout, wrap } = await import('cockatiel');
        const policy = wrap(fallback(handleAll, work), timeout(1_000, 'aggressive'));
        return () => policy.execute(fail);
      },
    },
  },
  'item of a stream': {
    calls: 30,
    items: 10_000,
    atMost: 3,
    contestants: {
      async seawall() {
        return reading((await import('seawall/commands')).command({ name: 'measured', idleMs: 1_000, stream: items }));
      },
      bare: async () => reading(items),
    },
  },
  'import of seawall/commands': {
    calls: 1,
    cold: true,
    atLeast: 0.25,
    contestants: {
      seawall: () => () => import('seawall/commands'),
      opossum: () => () => import('opossum'),
      cockatiel: () => () => import('cockatiel'),
    },
  },
};
