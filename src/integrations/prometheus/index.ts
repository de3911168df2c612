import { register as globalRegister, type Metric } from 'prom-client';
import { registryRule } from '../../commands/catalog.js';
import { asRegistry } from '../../commands/registry/registry.js';
import type { Registry } from '../../commands/registry/registry-types.js';
import { finite } from '../../engine/json.js';
import { disposable } from '../../engine/listeners.js';
import { checkOptions } from '../../engine/options.js';
import { rule, withMethods } from '../../engine/rules.js';
import { ignore } from '../../engine/runtime/host.js';
import type { Unsubscribe } from '../../engine/types.js';
import { DURATION_HELP, FAMILIES, type Labels, oncePerScrape } from '../metric-families.js';
import { DEFAULT_PREFIX, durationName, durations, familyName } from './series.js';

/** The options of `registerMetrics`. */
export interface PrometheusOptions {
  /** Default: the shared `registry`. */
  readonly registry?: Registry | undefined;
  /** Your prom-client registry. Default: its global one. */
  readonly register?:
    | Pick<typeof globalRegister, 'registerMetric' | 'removeSingleMetric' | 'getSingleMetric'>
    | undefined;
  /** Default: `'seawall_'`. */
  readonly prefix?: string | undefined;
}

interface Value {
  readonly value: number;
  readonly labels: Labels;
  readonly metricName?: string;
}

/** A cluster's workers send their values as JSON, where Infinity would become null, and be added up as 0. */
class Unlimited implements Value {
  readonly value = Infinity;
  readonly labels: Labels;

  constructor(labels: Labels) {
    this.labels = labels;
  }

  toJSON(): Value {
    return { value: finite(this.value), labels: this.labels };
  }
}

const NO_LABELS: Labels = {};

function isSame(labels: Labels, other: Labels): boolean {
  for (const name in labels) if (labels[name] !== other[name]) return false;
  for (const name in other) if (labels[name] === undefined) return false;
  return true;
}

/** prom-client's own classes only count what they are told one by one, and cannot be handed a histogram. */
function metric(name: string, type: string, help: string, values: () => Value[]) {
  let lines: { readonly sharedLabels: Labels }[] = [];
  return {
    name,
    reset: ignore,
    type,
    async get() {
      return { name: this.name, type, help, aggregator: 'sum', values: values() };
    },
    /** Most of a scrape goes into writing labels. prom-client remembers the text of each `sharedLabels` that it has seen. */
    async getForPromString() {
      lines = values().map(({ value, labels, metricName }, index) => {
        const last = lines[index]?.sharedLabels;
        return { value, metricName, labels: NO_LABELS, sharedLabels: last && isSame(labels, last) ? last : labels };
      });
      return { name: this.name, type, help, values: lines };
    },
  };
}

const rules = {
  registry: registryRule,
  register: withMethods('registerMetric', 'removeSingleMetric', 'getSingleMetric'),
  prefix: rule(
    'letters, digits and underscores, not starting with a digit',
    (value) => typeof value === 'string' && /^([a-z_]\w*)?$/i.test(value),
  ),
};

/**
 * Adds a registry's metrics to prom-client. They are read from its statistics at each scrape, so calls cost no more.
 * Gives the function that takes them away again.
 * @example
 * registerMetrics();
 * app.get('/metrics', async (req, res) => res.type(register.contentType).send(await register.metrics()));
 */
export function registerMetrics(options: PrometheusOptions = {}): Unsubscribe {
  checkOptions('registerMetrics', options, rules);
  const { register = globalRegister, prefix = DEFAULT_PREFIX } = options;
  const registry = asRegistry(options.registry);
  const snapshot = oncePerScrape(() => registry.snapshot());
  const duration = durationName(prefix);
  const metrics = [
    ...FAMILIES.map((family) =>
      metric(familyName(prefix, family), family.type, family.help, () =>
        family
          .points(snapshot())
          .map(([value, labels]) => (value < Infinity ? { value, labels } : new Unlimited(labels))),
      ),
    ),
    metric(duration, 'histogram', DURATION_HELP, () => durations(duration, snapshot())),
  ];
  const names = metrics.map(({ name }) => name);
  const taken = names.find((name) => register.getSingleMetric(name));
  if (taken)
    throw new TypeError(`registerMetrics: ${taken} is registered already; give a second registry a prefix of its own`);
  for (const each of metrics) register.registerMetric(each as unknown as Metric);
  return disposable(() => {
    for (const name of names.splice(0)) register.removeSingleMetric(name);
  });
}
