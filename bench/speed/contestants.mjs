// Each contestant turns a list of layers into `(work, signal) => Promise`. The peers get their fastest settings.

export const FALLBACK = 'fallback';
const HOUR = 3_600_000;
const TIMEOUT_MS = 30_000;
const CAPACITY = 2_000;

const compose = (wrap, policies) => (policies.length === 1 ? policies[0] : wrap(...policies));

/** Someone has the dashboard open on this command, and Prometheus scrapes it every second. */
async function watch(registry) {
  const [{ startDashboard }, { registerMetrics }, { register }, { fork }] = await Promise.all(
    ['seawall/dashboard', 'seawall/prometheus', 'prom-client', 'node:child_process'].map((name) => import(name)),
  );
  const { url } = await startDashboard({ registry, port: 0 });
  registerMetrics({ registry });
  setInterval(() => register.metrics(), 1_000);
  const viewer = fork(new URL('./viewer.mjs', import.meta.url), [url]);
  await new Promise((resolve) => viewer.once('message', resolve));
}

async function asCommand(watched) {
  const { command, createRegistry } = await import('seawall/commands');
  const registry = createRegistry();
  const call = command({
    name: 'work',
    registry,
    timeoutMs: TIMEOUT_MS,
    pool: { maxConcurrent: CAPACITY },
    run: (context, work) => work(context),
    fallback: () => FALLBACK,
  });
  if (watched) await watch(registry);
  return () => call;
}

export const CONTESTANTS = {
  /** The least that any library must do: call the work, make a signal if it is read, reject if open. */
  async floor({ open, read }) {
    const error = new Error('open');
    const settled = Promise.resolve();
    return (layers) => {
      if (open && layers.includes('fallback')) return async () => FALLBACK;
      if (open) return () => new Promise((_, reject) => settled.then(() => reject(error)));
      return read ? (work) => work({ signal: new AbortController().signal }) : (work) => work();
    };
  },

  async seawall() {
    const lib = await import('seawall');
    const make = {
      fallback: () => lib.fallback({ value: FALLBACK }),
      retry: () => lib.retry({ retries: 3, delay: 0 }),
      breaker: () => lib.circuitBreaker({ consecutiveFailures: 5, breakMs: HOUR }),
      timeout: () => lib.timeout({ ms: TIMEOUT_MS }),
      bulkhead: () => lib.bulkhead({ maxConcurrent: CAPACITY, maxQueue: CAPACITY }),
    };
    return (layers) => {
      const policy = compose(
        lib.wrap,
        layers.map((layer) => make[layer]()),
      );
      return (work, signal) => (signal ? policy.execute(work, { signal }) : policy.execute(work));
    };
  },

  command: () => asCommand(false),
  watched: () => asCommand(true),

  async cockatiel() {
    const lib = await import('cockatiel');
    const make = {
      fallback: () => lib.fallback(lib.handleAll, FALLBACK),
      retry: () => lib.retry(lib.handleAll, { maxAttempts: 3 }),
      breaker: () => lib.circuitBreaker(lib.handleAll, { halfOpenAfter: HOUR, breaker: new lib.ConsecutiveBreaker(5) }),
      timeout: () => lib.timeout(TIMEOUT_MS, { strategy: lib.TimeoutStrategy.Aggressive, abortOnReturn: false }),
      bulkhead: () => lib.bulkhead(CAPACITY, CAPACITY),
    };
    return (layers) => {
      const policy = compose(
        lib.wrap,
        layers.map((layer) => make[layer]()),
      );
      return (work, signal) => policy.execute(work, signal);
    };
  },

  /** Always a breaker with statistics, and never a retry, so its stack lacks that layer. */
  async opossum() {
    const { default: Breaker } = await import('opossum');
    return (layers) => {
      const breaker = new Breaker((work) => work(), {
        timeout: layers.includes('timeout') && TIMEOUT_MS,
        capacity: layers.includes('bulkhead') ? CAPACITY : undefined,
        resetTimeout: HOUR,
        enableSnapshots: false,
        rollingPercentilesEnabled: false,
      });
      if (layers.includes('fallback')) breaker.fallback(() => FALLBACK);
      return (work) => breaker.fire(work);
    };
  },
};
