import type { Effect } from '../../../commands/registry/effects.js';
import type { OverrideSource } from '../../../commands/registry/override-source.js';
import type { CommandRegistry } from '../../../commands/registry/registry.js';
import type { Entry } from '../../../settings/ledger.js';
import { type Document, readDocument } from '../../../settings/schema.js';
import type { Configuration } from '../../../settings/types.js';
import type { Record1 } from './stored.js';

/** The name of the fleet among a registry's sources. */
export const FLEET = 'fleet';

/** How far a process has followed the stored settings. */
export interface Applied {
  readonly revision: number;
  /** What the last changes did in it, for the operators who wait to hear. */
  readonly effects: readonly (readonly [revision: number, effect: Effect])[];
}

const KEPT_EFFECTS = 10;
/** Longer than any operator waits. */
const EFFECTS_MS = 30_000;

/** Keeps a registry in step with the stored settings. */
export class RegistrySubscriber {
  /** Called once an operator's action has been applied. */
  onAction: (() => unknown) | undefined;
  readonly #registry: CommandRegistry;
  readonly #source: OverrideSource;
  #record: Record1 | undefined;
  #configProblem: string | undefined;
  #effects: { readonly at: number; readonly revision: number; readonly effect: Effect }[] = [];

  constructor(registry: CommandRegistry) {
    this.#registry = registry;
    this.#source = registry.operators.open(FLEET, (entry) => this.#assess(entry));
  }

  /** Why some of the stored settings are not in force here. */
  get refused(): string[] {
    return [this.#configProblem ?? [], this.#source.refusals].flat();
  }

  get applied(): Applied {
    const since = this.#registry.hub.clock.now() - EFFECTS_MS;
    const recent = this.#effects.filter(({ at }) => at > since);
    return { revision: this.#record?.revision ?? 0, effects: recent.map(({ revision, effect }) => [revision, effect]) };
  }

  /** @throws {ConfigError} If the record's last change does not fit the commands here. */
  check(record: Record1): void {
    this.#source.check(record);
  }

  /** @throws {ConfigError} If it does not fit the commands here. */
  checkConfig(config: Configuration): void {
    this.#registry.catalog.prepare({ name: FLEET, document: config as Document });
  }

  /** `now` is by Redis's clock. */
  apply(record: Record1, now: number): void {
    const due = record.configRevision !== this.#record?.configRevision || this.#configProblem;
    this.#record = record;
    if (due) this.#configure(record.config);
    this.#source.follow(record, now);
  }

  refuse(error: Error): void {
    this.#registry.hub.reportConfigError(FLEET, error);
  }

  #configure(config: Configuration): void {
    try {
      this.#registry.attach({ name: FLEET, document: readDocument(config, FLEET) });
      this.#configProblem = undefined;
    } catch (error) {
      this.#configProblem = (error as Error).message;
      this.refuse(error as Error);
    }
  }

  #assess({ action, revision, ended }: Entry): void {
    if (ended) return;
    const { operators, hub } = this.#registry;
    const effect = operators.effectOf(this.#source, action, revision);
    this.#effects = [...this.#effects, { at: hub.clock.now(), revision, effect }].slice(-KEPT_EFFECTS);
    this.onAction?.();
  }
}
