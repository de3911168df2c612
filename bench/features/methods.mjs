const work = async () => 1;

/** As `experimentalDecorators` applies a decorator, which is the mode that cockatiel has. */
function decorated(decorator) {
  class Users {
    async get() {
      return 1;
    }
  }
  const descriptor = Object.getOwnPropertyDescriptor(Users.prototype, 'get');
  Object.defineProperty(Users.prototype, 'get', decorator(Users.prototype, 'get', descriptor) ?? descriptor);
  const users = new Users();
  return () => users.get();
}

const ECHO = new URL('./echo.mjs', import.meta.url);
const THREADS = 2;

function threads(valueFor) {
  const piscina = (options) => async () => {
    const { Piscina } = await import('piscina');
    const [pool, value] = [new Piscina({ filename: ECHO.href, minThreads: THREADS, maxThreads: THREADS }), valueFor()];
    return () => pool.run(value, options());
  };
  return {
    async seawall() {
      const [{ command }, { inWorker }] = [await import('seawall/commands'), await import('seawall/workers')];
      const echo = command({ name: 'measured', timeoutMs: 60_000, pool: { threads: THREADS }, run: inWorker(ECHO) });
      const value = valueFor();
      return () => echo(value);
    },
    piscina: piscina(() => undefined),
    'piscina with a time limit': piscina(() => ({ signal: AbortSignal.timeout(60_000) })),
  };
}

export const methods = {
  // Beside a plain command. `currentCall` needs an async context, which before Node 24 slows every promise.
  '@Command': {
    calls: 200_000,
    atMost: 1.75,
    contestants: {
      seawall: async () => decorated((await import('seawall/decorators')).Command()),
      bare: async () => (await import('seawall/commands')).command({ name: 'measured', run: work }),
      async opossum() {
        const breaker = new (await import('opossum')).default(work, { timeout: 1_000, capacity: 100 });
        return decorated(() => ({ value: () => breaker.fire() }));
      },
    },
  },
  '@UsePolicy': {
    calls: 300_000,
    atLeast: 0.6,
    contestants: {
      async seawall() {
        const [{ UsePolicy }, { retry }] = [await import('seawall/decorators'), await import('seawall')];
        return decorated(UsePolicy(retry()));
      },
      async cockatiel() {
        const { handleAll, retry, usePolicy } = await import('cockatiel');
        return decorated(usePolicy(retry(handleAll, { maxAttempts: 3 })));
      },
    },
  },
  // Each task goes through piscina, so its speed is the most that there can be.
  'worker task': { calls: 8_000, width: THREADS, atLeast: 0.7, contestants: threads(() => 7) },
  'worker task with 1,000 records': {
    calls: 300,
    width: THREADS,
    atLeast: 0.9,
    contestants: threads(() => Array.from({ length: 1_000 }, (_, id) => ({ id, name: 'Ada' }))),
  },
};
