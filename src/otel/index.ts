import {
  type BatchObservableCallback,
  type Meter,
  type MeterProvider,
  metrics,
  type TracerProvider,
  trace,
} from '@opentelemetry/api';
import { asRegistry, type Registry, registryRule } from '../commands/registry.js';
import { disposable } from '../core/listeners.js';
import { checkOptions, flag, withMethods } from '../core/options.js';
import type { Unsubscribe } from '../core/types.js';
import { DURATION_BOUNDS_MS, FAMILIES, type Labels, labelsOf } from '../metrics/families.js';
import { AttemptSpan, CallSpan, type Tracing } from './spans.js';

export interface OtelOptions {
  /** Default: the shared `registry`. */
  readonly registry?: Registry | undefined;
  /** Default: the global one, which must have been set by now. */
  readonly meterProvider?: MeterProvider | undefined;
  /** Default: the global one. */
  readonly tracerProvider?: TracerProvider | undefined;
  /** A span for each call of a command, and one under it for each attempt. Default: true. */
  readonly spans?: boolean | undefined;
}

const rules = {
  registry: registryRule,
  meterProvider: withMethods('getMeter'),
  tracerProvider: withMethods('getTracer'),
  spans: flag,
};

const attributesOf = (labels: Labels): Labels =>
  Object.fromEntries(Object.entries(labels).map(([name, value]) => [`seawall.${name}`, value]));

function observe(meter: Meter, registry: Registry): () => void {
  const observed = FAMILIES.map(({ words, type, help, points }) => ({
    points,
    instrument: meter[type === 'counter' ? 'createObservableCounter' : 'createObservableGauge'](
      ['seawall', ...words].join('.'),
      { description: help },
    ),
  }));
  const instruments = observed.map(({ instrument }) => instrument);
  /** The SDK goes on reporting a gauge's last value, so one that is gone must be set to 0. */
  let gauges = new Map<string, () => Parameters<Parameters<BatchObservableCallback>[0]['observe']>>();
  const collect: BatchObservableCallback = (result) => {
    const snapshot = registry.snapshot();
    const gone = gauges;
    gauges = new Map();
    for (const [index, { instrument, points }] of observed.entries()) {
      for (const [value, labels] of points(snapshot)) {
        result.observe(instrument, value, attributesOf(labels));
        if (FAMILIES[index]?.type !== 'gauge' || value === 0) continue;
        gauges.set(JSON.stringify([index, labels]), () => [instrument, 0, attributesOf(labels)]);
      }
    }
    for (const [key, zero] of gone) if (!gauges.has(key)) result.observe(...zero());
  };
  meter.addBatchObservableCallback(collect, instruments);
  return () => meter.removeBatchObservableCallback(collect, instruments);
}

/**
 * Reports a registry to OpenTelemetry: metrics for commands, pools and watched policies, and spans for commands.
 * Gives the function that stops it.
 * @example
 * sdk.start();
 * instrument();
 */
export function instrument(options: OtelOptions = {}): Unsubscribe {
  checkOptions('instrument', options, rules);
  const {
    meterProvider = metrics.getMeterProvider(),
    tracerProvider = trace.getTracerProvider(),
    spans = true,
  } = options;
  const registry = asRegistry(options.registry);
  const { hub } = registry;
  if (spans && hub.tracer) throw new TypeError('instrument: the registry is instrumented already');

  const meter = meterProvider.getMeter('seawall');
  const stopObserving = observe(meter, registry);
  const duration = meter.createHistogram('seawall.call.duration', {
    description: 'How long callers waited, fallbacks included.',
    unit: 's',
    advice: { explicitBucketBoundaries: DURATION_BOUNDS_MS.map((ms) => ms / 1_000) },
  });
  const tracing: Tracing = { tracer: tracerProvider.getTracer('seawall'), calls: new WeakMap(), ending: new Map() };
  const stopListening = (registry as Registry).on('call', (call) => {
    const { command, group, outcome, fallback, attempts, durationMs } = call;
    if (spans && !registry.catalog.watched.has(command))
      tracing.ending.set(command, { command, outcome, fallback, attempts, durationMs });
    const inner = registry.catalog.stacks.get(command)?.identity.inner;
    duration.record(durationMs / 1_000, attributesOf({ ...labelsOf({ name: command, group, inner }), outcome }));
  });
  const tracer: typeof hub.tracer = (command) => ({
    call: new CallSpan(tracing, command),
    attempt: new AttemptSpan(tracing, command),
  });
  if (spans) hub.tracer = tracer;
  hub.rewire();

  return disposable(() => {
    stopObserving();
    stopListening();
    if (hub.tracer === tracer) hub.tracer = undefined;
    hub.rewire();
  });
}
