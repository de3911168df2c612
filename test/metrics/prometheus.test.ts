import { spawnSync } from 'node:child_process';
import { mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { AggregatorRegistry, register as globalRegister, Registry as Register } from 'prom-client';
import { describe, expect, onTestFinished } from 'vitest';
import { pathOf } from '../../scripts/programs.mjs';
import { command, createRegistry, type Registry } from '../../src/commands/index.js';
import type { VirtualClock } from '../../src/engine/testing/index.js';
import { registerMetrics } from '../../src/integrations/prometheus/index.js';
import { test as base } from '../support/commands.js';
import { fail, hang } from '../support/core.js';
import { privateTraffic } from './support.js';

const test = base.extend<{ register: Register }>({
  register({ registry }, use) {
    const register = new Register();
    registerMetrics({ registry, register });
    return use(register);
  },
});

function promtool(args: string[], input?: string) {
  const { status, stdout, stderr } = spawnSync(pathOf('promtool'), args, { input, encoding: 'utf8' });
  return { status, output: stdout + stderr };
}

const linesOf = async (register: Register) => (await register.metrics()).split('\n');

/** A success after 25 ms, a failure that is retried, and a timeout whose work hangs on. */
async function traffic(registry: Registry, clock: VirtualClock): Promise<void> {
  const call = command({
    name: 'a',
    group: 'g',
    registry,
    timeoutMs: 1_000,
    totalTimeoutMs: 300,
    retry: { retries: 1, delay: 0 },
    run: (_, work: () => unknown) => work(),
    fallback() {},
  });
  command({ name: 'odd "name"\\\né', registry, force: 'open', pool: { maxConcurrent: Infinity }, run() {} });
  registry.configure({ alerts: { open: { when: 'circuitOpen', forMs: 1_000 } } });
  for (const work of [() => clock.sleep(25), fail, hang]) void call(work);
  await clock.advance(3_000);
}

test('gives counts, states, gauges and durations', async ({ registry, register, clock }) => {
  await traffic(registry, clock);
  const a = 'command="a",group="g"';
  expect(await linesOf(register)).toEqual(
    expect.arrayContaining([
      `seawall_calls_total{${a},outcome="success"} 1`,
      `seawall_calls_total{${a},outcome="failure"} 1`,
      `seawall_calls_total{${a},outcome="timeout"} 1`,
      `seawall_calls_total{${a},outcome="shed"} 0`,
      `seawall_fallbacks_total{${a},result="success"} 2`,
      `seawall_retries_total{${a}} 1`,
      `seawall_hedges_total{${a}} 0`,
      `seawall_circuit_state{${a},state="closed"} 1`,
      `seawall_circuit_state{${a},state="open"} 0`,
      `seawall_command_abandoned{${a}} 1`,
      'seawall_pool_running{pool="g"} 1',
      'seawall_pool_limit{pool="g"} 100',
      String.raw`seawall_pool_limit{pool="odd \"name\"\\\né"} +Inf`,
      String.raw`seawall_alert_firing{alert="open",command="odd \"name\"\\\né",group=""} 1`,
      `seawall_call_duration_seconds_bucket{${a},le="0.01"} 1`,
      `seawall_call_duration_seconds_bucket{${a},le="0.025"} 2`,
      `seawall_call_duration_seconds_bucket{${a},le="0.25"} 2`,
      `seawall_call_duration_seconds_bucket{${a},le="+Inf"} 3`,
      `seawall_call_duration_seconds_sum{${a}} 0.325`,
      `seawall_call_duration_seconds_count{${a}} 3`,
    ]),
  );
});

test('counters outlast the window, a change of it and a reset', async ({ registry, register, clock }) => {
  const call = command({ name: 'a', registry, run() {} });
  await call();
  await register.metrics();
  await clock.advance(60_000);
  registry.override({}, { statsWindowMs: 1_000 });
  registry.reset({});
  register.resetMetrics();
  await call();
  expect(await linesOf(register)).toContain('seawall_calls_total{command="a",group="a",outcome="success"} 2');
  registry.remove('a');
  expect(await register.metrics()).not.toContain('command="a"');
});

test('promtool finds no fault, with or without commands', async ({ registry, register, clock }) => {
  expect(promtool(['check', 'metrics'], await register.metrics())).toEqual({ status: 0, output: '' });
  await traffic(registry, clock);
  register.setDefaultLabels({ region: 'north' });
  expect(promtool(['check', 'metrics'], await register.metrics())).toEqual({ status: 0, output: '' });
});

test('Prometheus reads the same series in the OpenMetrics format', async ({ registry, register, clock }) => {
  await traffic(registry, clock);
  const samples = (lines: string[]) => lines.filter((line) => /^\w/.test(line));
  const plain = samples(await linesOf(register));
  register.setContentType(Register.OPENMETRICS_CONTENT_TYPE as never);
  await register.metrics();
  const lines = await linesOf(register);
  expect(samples(lines)).toEqual(plain);
  expect(lines).toContain('# TYPE seawall_calls counter');

  // `check metrics` knows only the older format. The importer has the parser for this one, and wants timestamps.
  const folder = mkdtempSync(join(tmpdir(), 'seawall-metrics-'));
  onTestFinished(() => rmSync(folder, { recursive: true }));
  writeFileSync(join(folder, 'in'), lines.map((line) => (/^\w/.test(line) ? `${line} 1700000000` : line)).join('\n'));
  expect(promtool(['tsdb', 'create-blocks-from', 'openmetrics', join(folder, 'in'), join(folder, 'out')])).toEqual({
    status: 0,
    output: expect.stringMatching(new RegExp(` ${plain.length} +${plain.length} +${plain.length} `)),
  });
});

test('no label comes from a cache key, a partition or a URL’s path', async ({ registry, register }) => {
  await privateTraffic(registry);
  const text = await register.metrics();
  expect(text).toContain('seawall_calls_total{command="tenants",group="tenants",outcome="success"} 1');
  expect(text).not.toContain('private');
});

test('the workers of a cluster add up', async ({ registry, register, clock }) => {
  await traffic(registry, clock);
  const worker = async () => JSON.parse(JSON.stringify(await register.getMetricsAsJSON()));
  expect(await linesOf(AggregatorRegistry.aggregate([await worker(), await worker()]))).toEqual(
    expect.arrayContaining([
      'seawall_retries_total{command="a",group="g"} 2',
      'seawall_call_duration_seconds_count{command="a",group="g"} 6',
    ]),
  );
});

describe('registering', () => {
  test('uses the global registry, and can be taken back once', async ({ registry }) => {
    const stop = registerMetrics({ registry });
    expect(await globalRegister.metrics()).toContain('seawall_calls_total');
    stop();
    expect(globalRegister.getMetricsAsArray()).toEqual([]);
    onTestFinished(registerMetrics({ registry }));
    stop();
    expect(globalRegister.getSingleMetric('seawall_calls_total')).toBeDefined();
  });

  test('a second registry needs a valid prefix of its own', async ({ register }) => {
    const registry = createRegistry();
    expect(() => registerMetrics({ registry, register })).toThrow('give a second registry a prefix of its own');
    expect(() => registerMetrics({ registry, register, prefix: 'a-' })).toThrow('prefix must be');
    expect(() => registerMetrics({ registry: register as never })).toThrow('registry must be');
    registerMetrics({ registry, register, prefix: 'jobs_' });
    expect(await linesOf(register)).toContain('# TYPE jobs_calls_total counter');
  });
});

describe('the example rules', () => {
  const rules = fileURLToPath(new URL('../../examples/prometheus/alerts.yaml', import.meta.url));

  test('are valid, and fire when they should', () => {
    const passed = { status: 0, output: expect.stringContaining('SUCCESS') };
    expect(promtool(['check', 'rules', rules])).toEqual(passed);
    expect(promtool(['test', 'rules', fileURLToPath(new URL('alerts.test.yaml', import.meta.url))])).toEqual(passed);
  });

  test('use only metrics that are exported', async ({ registry, register, clock }) => {
    await traffic(registry, clock);
    const text = await register.metrics();
    for (const [name] of readFileSync(rules, 'utf8').matchAll(/seawall_\w+/g)) expect(text).toContain(`\n${name}{`);
  });
});

test('a series keeps its own labels when others come and go between scrapes', async ({ registry, register, clock }) => {
  const firing = async () => (await linesOf(register)).filter((line) => line.startsWith('seawall_alert_firing'));
  const line = (name: string) => `seawall_alert_firing{alert="open",command="${name}",group=""} 1`;
  for (const name of ['a', 'b']) command({ name, registry, force: 'open', run() {} });
  registry.configure({ alerts: { open: { when: 'circuitOpen', forMs: 1_000 } } });
  await clock.advance(3_000);
  expect(await firing()).toEqual([line('a'), line('b')]);
  registry.override({ command: 'a' }, { force: 'closed' });
  await clock.advance(120_000);
  expect(await firing()).toEqual([line('b')]);
});
