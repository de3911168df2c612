import { expect, test } from 'vitest';
import type { Explanation } from '../../src/policies/explain/explain.js';
import { newFolder } from '../config/folder.js';
import { seawall } from './program.js';

const file = (text: string): string => newFolder().write('seawall.yaml', text);

async function entriesOf(text: string): Promise<Explanation[]> {
  return JSON.parse((await seawall('check', file(text), '--json')).out).entries;
}
const codesOf = async (text: string): Promise<Record<string, string[]>> =>
  Object.fromEntries((await entriesOf(text)).map(({ name, findings }) => [name, findings.map(({ code }) => code)]));

test('it prints the policies in order, with the worst latency and load', async () => {
  const path = file(`commands: { getUser: { timeoutMs: 200, retry: { retries: 2, delay: 50 } } }
pools: { getUser: { maxConcurrent: 8 } }`);
  expect(await seawall('check', path, '--strict')).toEqual({
    code: 0,
    err: '',
    out: `commands.getUser
  1. retry           up to 2 more attempts, under a budget
  2. circuitBreaker  opens on a run of faults or on silence, until a probe is answered
  3. timeout         200 ms
  4. pacer           slows down when the dependency says so
  5. bulkhead        8 at once, 1000 more may wait
  Worst-case latency: 700 ms
  Worst-case requests: 3 for one call, 1.1 per call under heavy traffic

${path} is valid, with no mistakes.
`,
  });
});

test('it finds each mistake that a file can hold', async () => {
  expect(
    await codesOf(`
commands:
  longWaits: { totalTimeoutMs: 3s, retry: { retries: 3, delay: 2s } }
  longAttempts: { totalTimeoutMs: 2s, retry: { retries: 5 } }
  noTimeout: { timeoutMs: Infinity, breaker: { failureRate: 0.5 } }
  totalFirst: { timeoutMs: 5s, totalTimeoutMs: 1s, breaker: { failureRate: 0.5 } }
  endless: { retry: { retries: .inf, delay: 0 } }
  neverSlow: { breaker: { slowCallMs: 20s } }
  lateHedge: { hedge: { delayMs: 10s } }
  longPacing: { totalTimeoutMs: 2s, rateLimit: { rate: 5, maxWaitMs: 3s } }
  incomplete: { hedge: { hedges: 2 } }
  upToCode: { cache: { ttlMs: 1s }, breaker: { shared: true }, chaos: { errorRate: 1, expiresAt: 4e12 } }
pools:
  Search: { maxConcurrent: adaptive, shared: true }`),
  ).toEqual({
    'commands.longWaits': ['retries-do-not-fit'],
    'commands.longAttempts': ['retries-do-not-fit'],
    'commands.noTimeout': ['breaker-blind-to-hangs'],
    'commands.totalFirst': ['breaker-blind-to-hangs'],
    'commands.endless': ['endless-retry'],
    'commands.neverSlow': ['slow-call-unreachable'],
    'commands.lateHedge': ['hedge-too-late'],
    'commands.longPacing': ['wait-outlasts-timeout'],
    'commands.incomplete': ['settings-refused'],
    'commands.upToCode': [],
    'pools.Search': ['shared-adaptive-pool'],
  });
});

test('a mistake can come of two layers together', async () => {
  expect(
    await codesOf(`
defaults: { timeoutMs: 1s, retry: { retries: 1 } }
groups: { Users: { totalTimeoutMs: 500, breaker: false } }
commands: { toString: { timeoutMs: 100 } }`),
  ).toEqual({ defaults: [], 'groups.Users': ['retries-do-not-fit'], 'commands.toString': [] });
});

test('--json names policies after their entry, and writes no limit as a word', async () => {
  const [entry] = await entriesOf('defaults: { timeoutMs: Infinity, hedge: {} }');
  expect(entry).toMatchObject({ name: 'defaults', worstLatencyMs: 'Infinity', worstAttempts: 1 });
  expect(new Set(entry?.policies.map(({ name }) => name))).toEqual(new Set(['defaults']));
  expect(entry?.findings[0]?.problem).toMatch(/^hedge: delayMs is missing/);
});

test('an empty file has the built-in defaults', async () => {
  expect(await codesOf('# nothing yet')).toEqual({ defaults: [] });
});

test('a mistake is printed with its cure, and fails only under --strict', async () => {
  const path = file('groups: { Users: { retry: { retries: Infinity, delay: 0 } } }');
  const out =
    expect.stringContaining(`  ! "groups.Users" retries for ever with no wait, which floods a dependency that is down.
    Give it a backoff as its delay, or a number of retries.

${path} is valid, with 1 mistake (marked !).`);
  expect(await seawall('check', path)).toEqual({ code: 0, out, err: '' });
  expect(await seawall('check', path, '--strict')).toEqual({ code: 1, out, err: '' });
});

test.for([
  ['defaults: { timeoutMS: 5 }', 'defaults.timeoutMS is unknown (set to 5); did you mean timeoutMs?'],
  ['pools: { a: { maxConcurrent: 0 } }', 'pools.a.maxConcurrent must be'],
  ['alerts: { a: { nonsense: 1 } }', 'alerts.a.nonsense is unknown'],
  ['defaults: {', 'line 1'],
] as const)('the invalid file "%s" fails', async ([text, problem]) => {
  expect(await seawall('check', file(text))).toEqual({ code: 1, out: '', err: expect.stringContaining(problem) });
});

test('a name cannot steer the terminal', async () => {
  expect((await seawall('check', file('commands: { "a\\e[2J": }'))).out).toMatch(/^commands\.a\uFFFD\[2J\n/);
});
