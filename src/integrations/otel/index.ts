import { type MeterProvider, metrics, type TracerProvider, trace } from '@opentelemetry/api';
import { registryRule } from '../../commands/catalog.js';
import { asRegistry } from '../../commands/registry/registry.js';
import type { Registry } from '../../commands/registry/registry-types.js';
import type { Stack } from '../../commands/stack.js';
import { disposable } from '../../engine/listeners.js';
import { checkOptions } from '../../engine/options.js';
import { flag, withMethods } from '../../engine/rules.js';
import type { Unsubscribe } from '../../engine/types.js';
import { labelsOf } from '../metric-families.js';
import { type RecordDuration, startMeters } from './meters.js';
import { AttemptSpan, CallSpan, type Tracing } from './spans.js';

/** The options of `instrument`. */
export interface OtelOptions {
  /** Default: the shared `registry`. */
  readonly registry?: Registry | undefined;
  /** Default: the global one, which must have been set by now. */
  readonly meterProvider?: MeterProvider | undefined;
  /** Default: the global one. */
  readonly tracerProvider?: TracerProvider | undefined;
  /** A span for each call of a command, and one under it for each attempt. Default: true. */
  readonly spans?: boolean | undefined;
  /**
   * Whether spans contain errors' messages and stacks, and requests' paths, which may have what a user typed. Default:
   * true.
   */
  readonly details?: boolean | undefined;
}

const rules = {
  registry: registryRule,
  meterProvider: withMethods('getMeter'),
  tracerProvider: withMethods('getTracer'),
  spans: flag,
  details: flag,
};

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
    details = true,
  } = options;
  const registry = asRegistry(options.registry);
  const { hub } = registry;
  if (spans && hub.tracer) throw new TypeError('instrument: the registry is instrumented already');

  const meters = startMeters(meterProvider, () => registry.snapshot());
  const tracing: Tracing = {
    tracer: tracerProvider.getTracer('seawall'),
    details,
    recorded: new WeakMap(),
    ending: new Map(),
  };
  const recorders = new WeakMap<Stack, RecordDuration>();
  const recorderOf = (name: string, group: string): RecordDuration => {
    const stack = registry.catalog.stacks.get(name);
    const inner = stack?.identity.half === 'attempt' || undefined;
    if (stack?.identity.group !== group) return meters.durationsOf(labelsOf({ name, group, inner }));
    if (!recorders.has(stack)) recorders.set(stack, meters.durationsOf(labelsOf({ name, group, inner })));
    return recorders.get(stack) as RecordDuration;
  };
  const stopListening = (registry as Registry).on('call', ({ command, group, outcome, fallback, durationMs }) => {
    if (spans && !registry.catalog.watched.has(command)) tracing.ending.set(command, { outcome, fallback });
    recorderOf(command, group)(durationMs, outcome);
  });
  const tracer: typeof hub.tracer = (command) => ({
    call: new CallSpan(tracing, command),
    attempt: new AttemptSpan(tracing, command),
  });
  if (spans) hub.tracer = tracer;
  hub.rewire();

  return disposable(() => {
    meters.stop();
    stopListening();
    if (hub.tracer === tracer) hub.tracer = undefined;
    hub.rewire();
  });
}
