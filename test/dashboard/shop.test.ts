import { execFile } from 'node:child_process';
import { readFileSync } from 'node:fs';
import { fileURLToPath } from 'node:url';
import { expect, onTestFinished, test } from 'vitest';
import { until } from '../http/support.js';
import { act, bearer } from './support.js';

/** With `virtualMs`, time stands still until `start()`, and then so much of it passes. */
function shop(args: string[], virtualMs?: number) {
  const cwd = fileURLToPath(new URL('../..', import.meta.url));
  const run = { out: '', err: '' };
  // The clock is replaced in dist/esm/, which the package's name leads to only under this condition.
  const virtual = ['--conditions=module', '--import=./test/dashboard/virtual-time.mjs'];
  const imports = ['--import=tsx', ...(virtualMs ? virtual : [])];
  const env = { ...process.env, VIRTUAL_MS: `${virtualMs}` };
  const child = execFile(process.execPath, [...imports, 'examples/shop/main.ts', ...args], { cwd, env });
  child.stdout?.on('data', (chunk) => Object.assign(run, { out: run.out + chunk }));
  child.stderr?.on('data', (chunk) => Object.assign(run, { err: run.err + chunk }));
  onTestFinished(() => void child.kill('SIGKILL'));
  return Object.assign(run, {
    start: () => child.kill('SIGUSR2'),
    stop: () => child.kill('SIGINT'),
    code: new Promise((resolve) => child.on('close', resolve)),
  });
}

/** What must be told, in this order. */
const STORY = [
  / OVERLOAD +the inventory/,
  /pool Inventory +holding back: the dependency is overloaded/,
  / OUTAGE +the catalog/,
  /getProduct +the circuit opens: \d+ calls in a row have failed/,
  / OUTAGE OVER/,
  /getProduct +recovered/,
  / QUOTA +the recommendations/,
  /getRecommendations +holding back: the dependency (asked to be left alone|refuses calls)/,
  / QUOTA OVER/,
  /getRecommendations +released/,
];

test('the shop goes through an overload, an outage and a quota, and says why it holds calls back', async () => {
  const run = shop(['--port', '0'], 50_000);
  await until(() => run.out + run.err).toContain('#token=');
  const [, url = '', token] = /(http:\S+)\/#token=(\S+)/.exec(run.out) ?? [];
  const action = { action: 'set', target: { command: 'chargeCard' }, settings: { timeoutMs: 15_000 } };
  expect((await act(url, action, bearer(token))).status).toBe(200);
  run.start();
  await expect.poll(() => run.out, { timeout: 240_000 }).toMatch(/QUOTA OVER.*getRecommendations +released/s);
  run.stop();

  expect([await run.code, run.err]).toEqual([0, '']);
  expect(run.out).toMatch(new RegExp(STORY.map(({ source }) => source).join('.*'), 's'));
  expect(run.out).toMatch(/OVERLOAD OVER.*pool Inventory +released/s);
  expect(run.out).not.toMatch(/(getRecommendations|chargeCard) +the circuit opens/);
  expect(run.out.split('\n').length).toBeLessThan(90);
  expect(run.out).toMatch(/operator +set \{"command":"chargeCard","timeoutMs":15000\}/);
  expect(run.out).toMatch(/\nSummary\ncommand +calls.*\n(\w+( +\d+){5}\n){6}$/);
});

test('the shop stops by itself after --seconds', async () => {
  const run = shop(['--seconds', '0.5', '--port', '0']);
  expect([await run.code, run.err]).toEqual([0, '']);
  expect(run.out).toContain('\nSummary\n');
});

test('the shop has the same address and token after a restart', async () => {
  const addressOf = async (port: string) => {
    const run = shop(['--seconds', '0.1', '--port', port]);
    expect(await run.code).toBe(0);
    return new URL(String(/http:\S+/.exec(run.out)));
  };
  const first = await addressOf('0');
  expect((await addressOf(first.port)).href).toBe(first.href);
});

test('the shop has no tuned numbers', () => {
  const source = readFileSync(new URL('../../examples/shop/gateway.ts', import.meta.url), 'utf8');
  expect(source).not.toMatch(/\b(timeoutMs|totalTimeoutMs|breaker|pools?|maxConcurrent|maxQueue|retries|rateLimit):/);
});

test('the shop refuses a bad --seconds', async () => {
  const run = shop(['--seconds', 'soon']);
  expect(await run.code).toBe(2);
  expect(run.err).toContain('--seconds must be a number above 0; got "soon"');
});
