import { MeterProvider, MetricReader } from '@opentelemetry/sdk-metrics';
import { expect, onTestFinished } from 'vitest';
import { command, type Registry } from '../../src/commands/index.js';
import { instrument } from '../../src/otel/index.js';
import { test } from '../support/commands.js';
import { fail } from '../support/core.js';
import { privateTraffic } from './support.js';

class Reader extends MetricReader {
  protected async onShutdown(): Promise<void> {}
  protected async onForceFlush(): Promise<void> {}
}

function measure(registry: Registry) {
  const reader = new Reader();
  const meterProvider = new MeterProvider({ readers: [reader] });
  onTestFinished(() => meterProvider.shutdown());
  async function collect() {
    const { resourceMetrics, errors } = await reader.collect();
    expect(errors).toEqual([]);
    return resourceMetrics.scopeMetrics.flatMap(({ metrics }) => metrics);
  }
  /** The values of a metric whose attributes include these. */
  async function values(name: string, wanted: Record<string, string> = {}) {
    const points = (await collect()).find(({ descriptor }) => descriptor.name === `seawall.${name}`)?.dataPoints ?? [];
    return points
      .filter(({ attributes }) =>
        Object.entries(wanted).every(([key, value]) => attributes[`seawall.${key}`] === value),
      )
      .map(({ value }) => value);
  }
  return { collect, values, stop: instrument({ registry, meterProvider }) };
}

test('gives counts, states, gauges and the time that callers waited', async ({ registry, clock }) => {
  const retry = { retries: 2, delay: 10 };
  const call = command({ name: 'a', group: 'g', registry, retry, run: fail, fallback: () => clock.sleep(30) });
  const { values } = measure(registry);
  void call();
  await clock.advance(60_000);
  expect(await values('calls', { command: 'a', group: 'g', outcome: 'failure' })).toEqual([1]);
  expect(await values('fallbacks', { result: 'success' })).toEqual([1]);
  expect(await values('retries')).toEqual([2]);
  expect(await values('circuit.state', { state: 'closed' })).toEqual([1]);
  expect(await values('pool.limit', { pool: 'g' })).toEqual([100]);
  expect(await values('call.duration', { outcome: 'failure' })).toMatchObject([
    { count: 1, sum: 0.05, buckets: { boundaries: expect.arrayContaining([0.001, 25]) } },
  ]);
});

test('a resolved alert and a removed command’s state do not stay at 1', async ({ registry, clock }) => {
  const { values } = measure(registry);
  command({ name: 'a', registry, force: 'open', run() {} });
  registry.configure({ alerts: { open: { when: 'circuitOpen', forMs: 1_000 } } });
  await clock.advance(3_000);
  expect(await values('alert.firing')).toEqual([1]);
  registry.remove('a');
  await clock.advance(3_000);
  expect(await values('alert.firing')).not.toContain(1);
  expect(await values('circuit.state')).not.toContain(1);
});

test('no attribute comes from a cache key, a partition or a URL’s path', async ({ registry }) => {
  const { collect, values } = measure(registry);
  await privateTraffic(registry);
  expect(await values('call.duration', { command: 'tenants' })).toMatchObject([{ count: 1 }]);
  expect(JSON.stringify(await collect())).not.toContain('private');
});

test('once stopped it records nothing, and can be started again', async ({ registry }) => {
  const call = command({ name: 'a', registry, run() {} });
  const { values, stop } = measure(registry);
  expect(() => instrument({ registry })).toThrow('the registry is instrumented already');
  stop();
  await call();
  expect([await values('calls'), await values('call.duration')]).toEqual([[], []]);
  expect(await measure(registry).values('calls', { outcome: 'success' })).toEqual([1]);
});

test('bad options are refused', () => {
  expect(() => instrument({ meterProvider: {} as never })).toThrow('meterProvider must be');
  expect(() => instrument({ span: false } as never)).toThrow('span');
});
