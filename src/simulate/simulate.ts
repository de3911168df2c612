import { setImmediate as nextTurn } from 'node:timers/promises';
import { command } from '../commands/command.js';
import { createRegistry, type Registry } from '../commands/registry.js';
import { ConfigError } from '../commands/settings/shape.js';
import { callback, checkOptions } from '../core/options.js';
import { explain } from '../explain/explain.js';
import type { Clock } from '../runtime/clock.js';
import { seededRandom } from '../runtime/random.js';
import { SimulationClock } from './clock.js';
import { DependencyModel } from './dependency.js';
import { Ledger, type SimulationResult, type VariantResult } from './results.js';
import { checkScenario, type Phase, phasesOf, type Scenario, type Variant } from './scenario.js';

export interface Progress {
  readonly variant: string;
  /** The share of the whole simulation that is done. */
  readonly done: number;
}

export interface SimulateOptions {
  /** Called about ten times a second. */
  readonly onProgress?: ((progress: Progress) => unknown) | undefined;
}

/** Retries can make a run of any size out of a small scenario. */
const MAX_REQUESTS = 30_000_000;
const MAX_BACKLOG = 3_000_000;
/** Calls that have not ended this long after the last was made are counted as they stand. */
const DRAIN_MS = 60_000;
const PROGRESS_MS = 100;

interface Client {
  readonly registry: Registry;
  readonly call: () => Promise<unknown>;
}

function clientOf(
  scenario: Scenario,
  name: string,
  variant: Variant,
  clock: Clock,
  run: DependencyModel['call'],
): Client {
  const { command: configured, group, idempotent, pool, ...settings } = variant;
  const registry = createRegistry({ clock, allowChaos: false });
  try {
    if (configured === undefined)
      return { registry, call: command({ ...settings, name, group, idempotent, pool, registry, run }) };
    // A rehearsal must not page anyone.
    registry.configure({ ...scenario.config, alerts: undefined });
    const call = command({ name: configured, group, idempotent, registry, run });
    registry.override({ command: configured }, settings);
    registry.override({ pool: group ?? configured }, pool ?? {});
    return { registry, call };
  } catch (error) {
    throw new ConfigError(
      (error as Error).message.replace(/^(operator: )?commands\.[^:]*\./, () => `variants.${name}.`),
      `variants.${name}`,
    );
  }
}

/** Poisson arrivals. They have no memory, so one that would fall into the next phase is simply drawn again there. */
function arrivals(clock: Clock, random: () => number, { ratePerSecond, toMs }: Phase, arrive: () => void): void {
  const next = (): void => {
    const waitMs = (-1_000 * Math.log(1 - random())) / ratePerSecond;
    if (clock.now() + waitMs < toMs) clock.setTimer(waitMs, onArrival);
  };
  const onArrival = (): void => {
    next();
    arrive();
  };
  if (ratePerSecond > 0) next();
}

function prepare(
  scenario: Scenario,
  name: string,
  variant: Variant,
): (progress: (done: number) => Promise<void> | undefined) => Promise<VariantResult> {
  const { seed = 1, traffic } = scenario;
  // Each has a stream of its own, so that every variant meets the same traffic.
  const seeds = seededRandom(seed);
  const [clockSeed, trafficSeed, dependencySeed] = [0, 1, 2].map(() => Math.floor(seeds() * 2 ** 32)) as [
    number,
    number,
    number,
  ];
  const clock = new SimulationClock({ seed: clockSeed });
  const phases = phasesOf(scenario);
  const dependency = new DependencyModel(clock, seededRandom(dependencySeed), phases[0] as Phase);
  const first = clientOf(scenario, name, variant, clock, dependency.call);

  return async (progress) => {
    const clients = [
      first,
      ...Array.from({ length: (traffic.clients ?? 1) - 1 }, () =>
        clientOf(scenario, name, variant, clock, dependency.call),
      ),
    ];
    const ledger = new Ledger(scenario);
    const random = seededRandom(trafficSeed);
    let pending = 0;
    const arrive = (): void => {
      const startedAt = clock.now();
      const end = (answered: boolean): void => {
        pending--;
        ledger.record(startedAt, clock.now() - startedAt, answered);
      };
      pending++;
      (clients[Math.floor(random() * clients.length)] as Client).call().then(
        () => end(true),
        () => end(false),
      );
    };
    for (const phase of phases) {
      clock.setTimer(phase.fromMs, () => {
        dependency.enter(phase);
        arrivals(clock, random, phase, arrive);
      });
    }
    const advance = async (ms: number): Promise<void> => {
      await clock.advance(ms);
      if (dependency.sent <= MAX_REQUESTS && dependency.backlog <= MAX_BACKLOG) return;
      const size = `${dependency.sent.toLocaleString('en')} requests sent and ${dependency.backlog.toLocaleString('en')} unanswered`;
      throw new ConfigError(
        `variants.${name} is too large to finish: ${size} after ${Math.round(clock.now())} ms. Bound its retries, or shorten the run`,
      );
    };

    for (const [index, slice] of ledger.slices.entries()) {
      const sentBefore = dependency.sent;
      await advance(ledger.sliceMs);
      slice.sent = dependency.sent - sentBefore;
      slice.backlog = dependency.backlog;
      await progress(index / ledger.slices.length);
    }
    const drainEnds = clock.now() + Math.max(DRAIN_MS, traffic.deadlineMs);
    while (pending > 0 && clock.now() < drainEnds) {
      await advance(ledger.sliceMs);
      await progress(1);
    }
    await Promise.all(clients.map(({ registry }) => registry.shutdown({ graceMs: 0 })));
    await nextTurn();
    return ledger.result(dependency.sent, explain(first.call).findings);
  };
}

/**
 * Runs real commands against a modelled dependency in virtual time, once for each variant of the settings.
 * The same scenario gives the same result.
 * @throws {ConfigError} If the scenario is invalid, or too large to finish.
 * @example
 * const { variants } = await simulate(await readScenario('scenario.yaml'));
 */
export async function simulate(given: Scenario, options: SimulateOptions = {}): Promise<SimulationResult> {
  checkOptions('simulate', options, { onProgress: callback });
  const scenario = checkScenario(given, 'scenario');
  // All are prepared first, so that a mistake in the last is not found after the others have run.
  const runs = Object.entries(scenario.variants).map(
    ([name, variant]) => [name, prepare(scenario, name, variant)] as const,
  );
  const results: [string, VariantResult][] = [];
  let reportedAt = performance.now();
  for (const [index, [variant, run]] of runs.entries()) {
    const progress = (done: number): Promise<void> | undefined => {
      if (performance.now() - reportedAt < PROGRESS_MS) return undefined;
      reportedAt = performance.now();
      options.onProgress?.({ variant, done: (index + done) / runs.length });
      return nextTurn();
    };
    results.push([variant, await run(progress)]);
  }
  return { scenario, variants: Object.fromEntries(results) };
}
