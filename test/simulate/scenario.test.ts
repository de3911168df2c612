import { describe, expect, test } from 'vitest';
import { readScenario, type Scenario, simulate } from '../../src/tools/simulate/index.js';
import { newFolder } from '../config/folder.js';
import { runOne, small } from './support.js';

const refusal = (changes: object): Promise<unknown> =>
  simulate(small(changes as Scenario)).catch(({ name, message }: Error) => `${name}: ${message}`);

const named = (...names: string[]) => names.map((name) => ({ name }));
const chain = (services: object) => ({ services: named('orders'), variants: { a: { services } } });

describe('a bad scenario', () => {
  const incident = (given: object) => ({ incidents: [{ fromMs: 1_000, toMs: 2_000, failureRate: 1, ...given }] });

  test.for<[object, string]>([
    [{ durationMS: 5 }, 'durationMS is unknown (set to 5); did you mean durationMs?'],
    [{ durationMs: undefined }, 'durationMs is missing'],
    [{ durationMs: Infinity }, 'durationMs must be'],
    [{ durationMs: 1 }, 'the document makes less than one call'],
    [{ seed: 1.5 }, 'seed must be'],
    [{ traffic: { ratePerSecond: 5 } }, 'traffic.deadlineMs is missing'],
    [{ traffic: { ratePerSecond: 5, deadlineMs: 5, clients: 0 } }, 'traffic.clients must be a whole number from 1 to'],
    [{ dependency: { latencyMs: 5, failureRate: 50 } }, 'dependency.failureRate must be'],
    [{ dependency: { latencyMs: { median: 9, p99: 5 } } }, 'dependency.latencyMs must have a p99 (5) of at least'],
    [incident({ toMs: 1_000 }), 'incidents.0 must have a toMs (1000) after its fromMs (1000)'],
    [incident({ failureRate: undefined }), 'incidents.0 changes nothing'],
    [incident({ fromMs: 10_000, toMs: 11_000 }), 'incidents.0.fromMs must be before the end, at 10000'],
    [{ variants: {} }, 'variants must have from 1 to 20 entries; it has 0'],
    [{ variants: { '': {} } }, 'variants must each have a name'],
    [{ variants: { a: { retry: { retires: 3 } } } }, 'variants.a.retry.retires is unknown (set to 3); did you mean'],
    [{ variants: { a: { command: 'x' } } }, 'variants.a.command needs the path of a configuration file'],
    [{ config: 5 }, 'config must be a configuration, or in a scenario file the path of one; got 5'],
    [{ services: { name: 'b' } }, 'services must be a list'],
    [{ services: [{}] }, 'services.0.name is missing'],
    [{ services: [{ name: 'b', process: 2 }] }, 'services.0.process is unknown (set to 2); did you mean processes?'],
    [{ services: [{ name: 'b', latencyMs: Infinity }] }, 'services.0.latencyMs must be a finite number'],
    [{ services: [{ name: 'b', capacity: 0 }] }, 'services.0.capacity must be a whole number, 1 or more'],
    [{ services: named('b', 'c', 'b') }, 'services.2.name must differ from those before it; got "b" again'],
    [{ services: named('dependency') }, 'services.0.name cannot be "dependency"'],
    [{ services: named(...'bcdef') }, 'services has 5 entries, and the limit is 4'],
    [{ variants: { a: { hops: { propagate: true } } } }, 'variants.a.hops needs a list of services'],
    [{ variants: { a: { services: { b: {} } } } }, 'variants.a.services needs a list of services'],
    [chain({ order: {} }), 'variants.a.services.order is no service; did you mean orders? the scenario has: orders'],
    [chain({ orders: { hops: {} } }), 'variants.a.services.orders.hops is unknown (set to {}); did you mean hop?'],
    [chain({ orders: { hop: { timeoutMs: 0 } } }), 'variants.a.services.orders.hop.timeoutMs must be a number above 0'],
    [chain({ orders: { fallback: () => 1 } }), 'variants.a.services.orders.fallback is unknown'],
    [chain({ orders: { command: 'x' } }), 'variants.a.services.orders.command needs the path of a configuration'],
  ])('%j is refused', async ([changes, message]) => {
    expect(await refusal(changes)).toContain(`ConfigError: scenario: ${message}`);
  });

  test.for([{}, { command: 'get.user' }])('incomplete settings are refused under their variant: %j', async (more) => {
    const variants = { first: {}, 'last.one': { ...more, hedge: {} } };
    expect(await refusal({ config: {}, variants })).toMatch(
      /^ConfigError: variants\.last\.one\.hedge: delayMs is missing/,
    );
  });

  test("a service's incomplete settings are refused under that service", async () => {
    expect(await refusal(chain({ orders: { hedge: {} } }))).toMatch(
      /^ConfigError: variants\.a\.services\.orders\.hedge: delayMs is missing/,
    );
  });
});

describe('a scenario too large to finish', () => {
  const endless = { breaker: false, retry: { retries: Infinity, delay: 0, budget: false } };

  test('is refused with its size, over all variants and incidents', async () => {
    const incidents = [{ fromMs: 0, toMs: 5_000, ratePerSecond: 1_000_000 }];
    expect(await refusal({ incidents, variants: { a: {}, b: {} } })).toContain(
      'is too large: about 10,001,000 calls over all variants, and the limit is 10,000,000',
    );
  });

  test.for<[object, string]>([
    [{ durationMs: 4e7, services: named('b', 'c') }, 'about 12,000,000 calls over all variants and hops'],
    [{ services: [{ name: 'b', processes: 10_000 }] }, 'are 10,001 processes together, and the limit is 10,000'],
    [
      {
        services: [{ name: 'b', processes: 20 }],
        variants: { a: { breaker: { windowCalls: 5 }, services: { b: { breaker: { windowCalls: 1e6 } } } } },
      },
      'variants.a.services.b is too large: each of 20 processes keeps 1,000,000 numbers',
    ],
  ])('is refused by the size of its whole chain: %j', async ([changes, message]) => {
    expect(await refusal(changes)).toContain(message);
  });

  test('is stopped when retries that take no time multiply along its chain', async () => {
    const many = { breaker: false, pacing: false, retry: { retries: 200, delay: 0, budget: false } };
    const changes = {
      services: named('b', 'c'),
      dependency: { latencyMs: 0, failureRate: 1 },
      variants: {
        a: {
          ...many,
          hops: { sendError: false },
          services: { b: many, c: { ...many, rateLimit: { rate: 1, perMs: 1 } } },
        },
      },
    };
    expect(await refusal(changes)).toMatch(/too large to finish: after \d+ ms, 1 calls have taken 50\d,\d+ steps/);
  });

  test.for<[string, object]>([
    ['failures that take no time', { dependency: { latencyMs: 0, failureRate: 1 }, variants: { a: endless } }],
    ['refusals that send nothing', { variants: { a: { ...endless, rateLimit: { rate: 1 } } } }],
  ])('is stopped when its retries never end, on %s', async ([, changes]) => {
    expect(await refusal(changes)).toMatch(
      /^ConfigError: variants\.a is too large to finish: after [\d,]+ ms, \d+ calls have taken [\d,]+ steps and sent [\d,]+ requests\. Bound its retries/,
    );
  });

  test('is stopped before its unanswered calls fill the memory', async () => {
    const changes = {
      traffic: { ratePerSecond: 100_000, deadlineMs: 1_000 },
      dependency: { latencyMs: Infinity },
      variants: { a: { timeoutMs: Infinity, pool: { maxConcurrent: Infinity } } },
    };
    expect(await refusal(changes)).toMatch(/too large to finish: .* have left 20\d,\d+ calls and .* unanswered/);
  });

  test('endless retries that end with the incident are run', async () => {
    const incidents = [{ fromMs: 1_000, toMs: 1_500, failureRate: 1 }];
    expect((await runOne(endless as object, { incidents })).successRate).toBe(1);
  });
});

describe('a variant that names a command', () => {
  const CONFIG = `
defaults: { breaker: false }
groups: { Users: { retry: { retries: 2, delay: 0, budget: false } } }
commands:
  getUser: { retry: { retries: 1, delay: 0, budget: false } }
  broken: { hedge: { hedges: 2 } }
pools: { Tiny: { maxConcurrent: 1, maxQueue: 0 } }
`;

  async function run(variants: string) {
    const { write } = newFolder();
    write('seawall.yaml', CONFIG);
    const text = `config: seawall.yaml
durationMs: 5s
traffic: { ratePerSecond: 100, deadlineMs: 1s }
dependency: { latencyMs: 10, failureRate: 100% }
variants: ${variants}`;
    return (await simulate(await readScenario(write('scenario.yaml', text)))).variants;
  }

  test.for([
    ['{ command: getUser }', 2],
    ['{ command: getUser, retry: { retries: 4 } }', 5],
    ['{ command: getUser, retry: false }', 1],
    ['{ command: getUser, idempotent: false }', 1],
    ['{ command: listUsers, group: Users }', 1],
    ['{ command: listUsers, group: Users, idempotent: true }', 3],
    ['{ command: getUser, group: Tiny, pool: { maxQueue: 100, maxConcurrent: 100 } }', 2],
  ] as const)('%s sends %d requests a call', async ([variant, amplification]) => {
    expect((await run(`{ a: ${variant} }`)).a?.amplification).toBe(amplification);
  });

  test('has the pool of its group, or the one that it names', async () => {
    const { a, b } = await run('{ a: { command: other, group: Tiny }, b: { command: other, pool: { name: Tiny } } }');
    expect(a?.amplification).toBeCloseTo(0.5, 1);
    expect(b).toEqual(a);
  });

  test('may be that of a service', async () => {
    const { a } = await run(
      '{ a: { command: getUser, services: { b: { command: listUsers, group: Users, idempotent: true } } } }\nservices: [{ name: b }]',
    );
    expect([a?.services?.b?.amplification, a?.amplification]).toEqual([1, 3]);
  });

  test('leaves the other variants without the configuration', async () => {
    // The default breaker opens, and then every seventh call is a probe.
    expect((await run('{ a: {} }')).a?.amplification).toBeLessThan(1 / 7);
  });

  test('reports settings of the file that are incomplete', async () => {
    expect((await run('{ a: { command: broken } }')).a?.findings.map(({ code }) => code)).toEqual(['settings-refused']);
  });

  test.for(['getUsr', 'toString'])('is refused if the file says nothing of it: %s', async (name) => {
    await expect(run(`{ a: { command: ${name} } }`)).rejects.toThrow(
      `scenario.yaml: variants.a.command must be one of the configuration's commands (getUser, broken), or have a group or pool that is there; got "${name}"`,
    );
  });

  test('a mistake in the configuration names that file', async () => {
    const { write, at } = newFolder();
    write('bad.yaml', 'defaults: { timeoutMS: 5 }');
    await expect(readScenario(write('s.yaml', 'config: bad.yaml'))).rejects.toThrow(
      `${at('bad.yaml')}: defaults.timeoutMS is unknown`,
    );
  });
});
