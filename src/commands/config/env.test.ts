import { expect, onTestFinished, test, vi } from 'vitest';
import { command, createRegistry } from '../index.js';
import { configureFromEnv } from './index.js';

function setUp() {
  const registry = createRegistry();
  command({ name: 'Users.getById', group: 'user-service', registry, run: () => {} });
  const apply = (env: Record<string, string>, prefix?: string) => configureFromEnv({ registry, env, prefix });
  return { registry, apply, settings: () => registry.settings('Users.getById') };
}

test('variables reach every layer, whatever the case and punctuation of a name', () => {
  const { apply, settings } = setUp();
  const result = apply({
    SEAWALL_DEFAULTS__TIMEOUT_MS: '2s',
    SEAWALL_DEFAULTS__POOL__MAX_QUEUE: '0',
    SEAWALL_GROUPS__USER_SERVICE__FORCE: 'OPEN',
    SEAWALL_COMMANDS__USERS_GET_BY_ID__BREAKER__FAILURE_RATE: '30%',
    SEAWALL_COMMANDS__USERS_GET_BY_ID__RETRY__DELAY: '[100, 1s]',
    SEAWALL_POOLS__USERSERVICE__MAX_CONCURRENT: '"7"',
  });
  expect(result).toEqual({ unmatched: [] });
  expect(settings()).toMatchObject({
    timeoutMs: { value: 2_000, from: 'defaults' },
    force: { value: 'open', from: 'group' },
    'breaker.failureRate': { value: 0.3, from: 'command' },
    'retry.delay': { value: [100, 1_000] },
    'pool.maxQueue': { value: 0 },
    'pool.maxConcurrent': { value: 7 },
  });
});

test('a variable changes one of several limits, and adds none beside it', () => {
  const registry = createRegistry();
  const rateLimit = { rate: 9, also: { perDay: { rate: 5, counts: 'calls' } } } as const;
  command({ name: 'ask', registry, rateLimit, run: () => {} });
  configureFromEnv({ registry, env: { SEAWALL_COMMANDS__ASK__RATE_LIMIT__ALSO__PER_DAY__RATE: '8' } });
  expect(registry.settings('ask')['rateLimit.also']?.value).toEqual({ perDay: { rate: 8, counts: 'calls' } });
});

test('two spellings of one command both apply', () => {
  const { apply, settings } = setUp();
  apply({ SEAWALL_COMMANDS__USERS_GET_BY_ID__TIMEOUT_MS: '5', SEAWALL_COMMANDS__USERS_GETBYID__FORCE: 'open' });
  expect(settings()).toMatchObject({ timeoutMs: { value: 5 }, force: { value: 'open' } });
});

test('a whole section can be one variable, under any prefix', () => {
  const { apply, settings } = setUp();
  apply({ APP__DEFAULTS: '{"timeoutMs": 5}', APP__NAME: 'shop' }, 'APP__');
  expect(settings().timeoutMs.value).toBe(5);
});

test('it reads process.env, and a second reading replaces the first', () => {
  const { registry, apply, settings } = setUp();
  vi.stubEnv('SEAWALL_DEFAULTS__TIMEOUT_MS', '5');
  onTestFinished(() => void vi.unstubAllEnvs());
  configureFromEnv({ registry });
  expect(settings().timeoutMs.value).toBe(5);
  apply({ SEAWALL_DEFAULTS__TIMEOUT_MS: ' ', SEAWALL_TOKEN: 'x', SEAWALL_PORT_80_TCP: 'x', OTHER__A: '1' });
  expect(settings().timeoutMs).toEqual({ value: 10_000, from: 'built-in' });
});

test('a setting without its section is skipped with a warning, and no other name is warned of', () => {
  const warned = vi.spyOn(process, 'emitWarning').mockImplementation(() => {});
  onTestFinished(() => warned.mockRestore());
  const { apply, settings } = setUp();
  const others = ['MODE', 'CONFIG', 'LOG', 'DASHBOARD', 'TOKEN', 'PROMETHEUS', 'IGNORE', 'PORT_80_TCP'];
  apply({ SEAWALL_TIMEOUT_MS: '5s', ...Object.fromEntries(others.map((name) => [`SEAWALL_${name}`, 'x'])) });
  apply({ APP_TIMEOUT_MS: '5s' }, 'APP_');
  expect(settings().timeoutMs.from).toBe('built-in');
  expect(warned.mock.calls.map(([warning]) => (warning as Error).message)).toEqual([
    'SEAWALL_TIMEOUT_MS is skipped; did you mean SEAWALL_DEFAULTS__TIMEOUT_MS?',
  ]);
});

test('a name that matches nothing is reported', () => {
  expect(setUp().apply({ SEAWALL_GROUPS__USER_SERVCE__FORCE: 'open' }).unmatched).toEqual([
    { source: 'environment', path: 'groups.USER_SERVCE', nearest: 'user-service' },
  ]);
});

test.for([
  ['SEAWALL_DEFAULTS__TIMEOUT_MS', 'soon', 'defaults.timeoutMs must be'],
  ['SEAWALL_DEFAULTS__TIMOUT_MS', '5', 'did you mean timeoutMs?'],
  ['SEAWALL_DEFALTS__TIMEOUT_MS', '5', 'did you mean defaults?'],
  ['SEAWALL_DEFAULTS_TIMEOUT_MS', '5', 'put two underscores between steps'],
  ['SEAWALL_DEFAULTS__RETRY__DELAY', '[1, 2', 'line 1'],
  ['SEAWALL_DEFAULTS', '{}', 'set the same thing'],
  ['SEAWALL_COMMANDS__USERS_GET_BY_ID__RATE_LIMIT__BURST', '5', 'rateLimit'],
] as const)('%s=%s is refused by name, and nothing changes', ([variable, value, message]) => {
  const { apply, settings } = setUp();
  const attempt = () => apply({ SEAWALL_DEFAULTS__FORCE: 'open', [variable]: value });
  expect(attempt).toThrow(new RegExp(`^${variable}\\b`));
  expect(attempt).toThrow(message);
  expect(settings().force.value).toBe('none');
});
