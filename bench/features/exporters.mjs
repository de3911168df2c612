// Both sides call the same commands. One has seawall's exporter, and the other keeps the same series or spans by hand.
const work = async () => 1;
const BUCKETS = [0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 25];

async function commands(count, run = work) {
  const { command } = await import('seawall/commands');
  return Array.from({ length: count }, (_, index) => command({ name: `command${index}`, run }));
}

async function exported(count) {
  const [{ register }, { registerMetrics }] = [await import('prom-client'), await import('seawall/prometheus')];
  const calls = await commands(count);
  for (const call of calls) await call();
  const stop = registerMetrics();
  return { register, calls, stop };
}

/** Copies the exporter's series into prom-client's own classes, so that a scrape has the same lines. */
async function keptByHand(count) {
  const { Counter, Gauge, Histogram } = await import('prom-client');
  const { register, calls, stop } = await exported(count);
  const families = await register.getMetricsAsJSON();
  stop();
  for (const { name, help, type, values } of families) {
    const labelNames = Object.keys(values[0]?.labels ?? {}).filter((label) => label !== 'le');
    const Metric = { counter: Counter, gauge: Gauge, histogram: Histogram }[type];
    const metric = new Metric({ name, help, labelNames, buckets: BUCKETS });
    for (const { labels, value, metricName } of values) {
      if (type === 'counter') metric.inc(labels, value);
      else if (type === 'gauge') metric.set(labels, value);
      else if (metricName.endsWith('_sum')) metric.observe(labels, value);
    }
  }
  return { register, calls };
}

const scrapes = (count) => {
  const scraping = (setUp) => async () => {
    const { register } = await setUp(count);
    return () => register.metrics();
  };
  return { seawall: scraping(exported), 'prom-client': scraping(keptByHand) };
};

const countedCalls = {
  seawall: async () => (await exported(1)).calls[0],
  async 'prom-client'() {
    const { register, calls } = await keptByHand(1);
    const [count, running, duration] = ['calls_total', 'command_running', 'call_duration_seconds'].map((name) =>
      register.getSingleMetric(`seawall_${name}`),
    );
    const labels = { command: 'command0', group: 'command0' };
    const succeeded = { ...labels, outcome: 'success' };
    return async () => {
      const startedAt = performance.now();
      running.inc(labels);
      await calls[0]();
      running.dec(labels);
      count.inc(succeeded);
      duration.observe(labels, (performance.now() - startedAt) / 1_000);
    };
  },
};

/** The SDK records every span and measurement, and exports none. */
async function startSdk() {
  const [api, { NodeTracerProvider }, { MeterProvider, MetricReader }] = [
    await import('@opentelemetry/api'),
    await import('@opentelemetry/sdk-trace-node'),
    await import('@opentelemetry/sdk-metrics'),
  ];
  new NodeTracerProvider().register();
  api.metrics.setGlobalMeterProvider(new MeterProvider({ readers: [new (class extends MetricReader {})()] }));
  return api;
}

const instrumented = (spans) => ({
  async seawall() {
    await startSdk();
    (await import('seawall/otel')).instrument({ spans });
    return (await commands(1))[0];
  },
  async 'by hand'() {
    const { metrics, trace } = await startSdk();
    const tracer = trace.getTracer('by hand');
    const duration = metrics
      .getMeter('by hand')
      .createHistogram('seawall.call.duration', { advice: { explicitBucketBoundaries: BUCKETS } });
    const attributes = { 'seawall.command': 'command0', 'seawall.group': 'command0' };
    const succeeded = { ...attributes, 'seawall.outcome': 'success' };
    const inSpan = (name, options, last, step) => () =>
      tracer.startActiveSpan(name, options, async (span) => {
        try {
          return await step();
        } finally {
          span.setAttributes(last).end();
        }
      });
    const attempt = inSpan('command0 attempt', { attributes: { ...attributes, 'seawall.attempt': 1 } }, {}, work);
    const [call] = await commands(1, spans ? attempt : work);
    const timed = async () => {
      const startedAt = performance.now();
      await call();
      duration.record((performance.now() - startedAt) / 1_000, succeeded);
    };
    const ending = { 'seawall.outcome': 'success', 'seawall.attempts': 1 };
    return spans ? inSpan('command0', { attributes }, ending, timed) : timed;
  },
});

export const exporters = {
  'Prometheus, a scrape of 10 commands': { calls: 300, atLeast: 0.8, contestants: scrapes(10) },
  'Prometheus, a scrape of 1,000 commands': { calls: 4, atLeast: 0.9, contestants: scrapes(1_000) },
  'Prometheus, a call': { calls: 200_000, atLeast: 2, contestants: countedCalls },
  'OpenTelemetry, a call with spans': { calls: 30_000, atLeast: 0.8, contestants: instrumented(true) },
  'OpenTelemetry, a call without spans': { calls: 100_000, atLeast: 0.75, contestants: instrumented(false) },
};
