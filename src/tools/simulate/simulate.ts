import { setImmediate as nextTurn } from 'node:timers/promises';
import { detached } from '../../engine/caller.js';
import { notify } from '../../engine/listeners.js';
import { checkOptions } from '../../engine/options.js';
import { callback } from '../../engine/rules.js';
import { ignore } from '../../engine/runtime/host.js';
import { type Recommendation, recommend } from './recommend.js';
import type { VariantResult } from './results.js';
import { Run } from './run.js';
import { checkScenario } from './scenario.js';
import type { Scenario } from './types.js';

/** What `simulate` returns: the scenario, a result for each variant, and which of them to choose. */
export interface SimulationResult {
  readonly scenario: Scenario;
  readonly variants: Readonly<Record<string, VariantResult>>;
  readonly recommendation: Recommendation;
}

/** How far the simulation of one variant has come. */
export interface Progress {
  readonly variant: string;
  /** The share of the whole simulation that is done. */
  readonly done: number;
}

/** The options of `simulate`. */
export interface SimulateOptions {
  /** Called about ten times a second. */
  readonly onProgress?: ((progress: Progress) => unknown) | undefined;
}

const PROGRESS_MS = 100;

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
  const runs = Object.keys(scenario.variants).map((name) => new Run(scenario, name));
  const { length } = runs;
  const results: [string, VariantResult][] = [];
  let reportedAt = performance.now();
  // Each is let go when it is done, with all that its dependency still holds.
  for (let run = runs.shift(); run; run = runs.shift()) {
    const variant = run.name;
    const pause = async (done: number): Promise<void> => {
      if (performance.now() - reportedAt < PROGRESS_MS) return;
      reportedAt = performance.now();
      notify(options.onProgress ?? ignore, { variant, done: (results.length + done) / length }, 'simulate');
      await nextTurn();
    };
    // A handler may be what runs it, and its request's deadline means nothing in virtual time.
    results.push([variant, await detached(run.complete.bind(run, pause))]);
  }
  const variants = Object.fromEntries(results);
  return { scenario, variants, recommendation: recommend(scenario, variants) };
}
