import { execFile } from 'node:child_process';
import { fileURLToPath } from 'node:url';
import { expect, onTestFinished, test } from 'vitest';
import { until } from '../http/support.js';
import { act, bearer } from './support.js';

function shop(...args: string[]) {
  const cwd = fileURLToPath(new URL('../..', import.meta.url));
  const run = { out: '', err: '' };
  const child = execFile(process.execPath, ['--import', 'tsx', 'examples/shop/main.ts', ...args], { cwd });
  child.stdout?.on('data', (chunk) => Object.assign(run, { out: run.out + chunk }));
  child.stderr?.on('data', (chunk) => Object.assign(run, { err: run.err + chunk }));
  onTestFinished(() => void child.kill('SIGKILL'));
  return Object.assign(run, { code: new Promise((resolve) => child.on('close', resolve)) });
}

test('the shop breaks within 10 s, prints a dashboard with controls, and ends with a summary', {
  timeout: 60_000,
}, async () => {
  const run = shop('--seconds', '9');
  await until(() => run.out + run.err).toContain('#token=');
  const [, url = '', token] = /(http:\S+)\/#token=(\S+)/.exec(run.out) ?? [];
  const action = { action: 'set', target: { command: 'chargeCard' }, settings: { timeoutMs: 1_500 } };
  expect((await act(url, action, bearer(token))).status).toBe(200);

  expect([await run.code, run.err]).toEqual([0, '']);
  expect(Number(/([\d.]+) s +getRecommendations +the circuit breaks open/.exec(run.out)?.[1])).toBeLessThan(10);
  expect(run.out).toMatch(/operator +set \{"command":"chargeCard","timeoutMs":1500\}/);
  expect(run.out).toMatch(/\nSummary\ncommand +calls.*\n(\w+( +\d+){5}\n){6}$/);
});

test('the shop refuses a bad --seconds', async () => {
  const run = shop('--seconds', 'soon');
  expect(await run.code).toBe(2);
  expect(run.err).toContain('--seconds must be a number above 0; got "soon"');
});
