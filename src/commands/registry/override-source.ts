import type { Timer } from '../../engine/runtime/clock.js';
import { commonTimer } from '../../engine/runtime/common-timers.js';
import { endKey, nextEnd, withoutEnded } from '../../settings/ends.js';
import type { Entry, Kept, Ledger } from '../../settings/ledger.js';
import { documentOf, type Override } from '../../settings/overrides.js';
import type { Catalog } from '../catalog.js';
import { groupBy } from '../stats/snapshot.js';

/** Overrides that are valid or not together, such as those of one command's `rateLimit`. */
const sectionOf = ({ target, setting }: Override): string => JSON.stringify([target, setting.split('.')[0]]);

/** More than a reading of Redis's clock is ever off. */
const SKEW_MS = 5_000;

interface Fit {
  readonly accepted: readonly Kept[];
  /** By section. */
  readonly refused: ReadonlyMap<string, Error>;
  readonly apply: () => void;
}

/** Keeps a catalog in step with one ledger, and ends its overrides on time without anybody's help. */
export class OverrideSource {
  readonly name: string;
  readonly #catalog: Catalog;
  readonly #tell: (entry: Entry) => void;
  #fit: Pick<Fit, 'accepted' | 'refused'> = { accepted: [], refused: new Map() };
  #shown: Ledger | undefined;
  /** The last end that has come. Another's clock that is a little behind must not revive it. */
  #endedAt = -Infinity;
  #timer: Timer | undefined;

  /** `tell` gets each action and each end once, when the overrides are in place. */
  constructor(name: string, catalog: Catalog, tell: (entry: Entry) => void) {
    this.name = name;
    this.#catalog = catalog;
    this.#tell = tell;
    catalog.hub.closers.add(this.stop);
  }

  readonly stop = (): void => {
    this.#timer?.cancel();
    this.#catalog.hub.closers.delete(this.stop);
  };

  get inForce(): readonly Kept[] {
    return this.#fit.accepted;
  }

  /** Why some overrides are not in force. */
  get refusals(): string[] {
    return Array.from(this.#fit.refused.values(), ({ message }) => message);
  }

  /** What is left of the overrides that a revision set, in force or not. */
  setIn(revision: number): Kept[] {
    return this.#shown?.overrides.filter((override) => override.revision === revision) ?? [];
  }

  whyRefused(override: Override): string | undefined {
    return this.#fit.refused.get(sectionOf(override))?.message;
  }

  /** The last ledger, without what has ended. */
  get ledger(): Ledger | undefined {
    return this.#shown;
  }

  /** @throws {ConfigError} If the last change of this ledger does not fit the commands here. */
  check({ overrides, revision }: Ledger): void {
    const changed = new Set(overrides.filter((each) => each.revision === revision).map(sectionOf));
    for (const [section, error] of this.#fitOf(overrides).refused)
      if (changed.has(section) || !this.#fit.refused.has(section)) throw error;
  }

  /** `now` is by the ledger's clock. The actions in the first ledger are history, unless they came after `start`. */
  follow(ledger: Ledger, now: number, start?: Ledger): void {
    const { hub } = this.#catalog;
    const [previous, known] = [this.#shown ?? start, this.#fit.refused];
    const shown = withoutEnded(ledger, this.#endedAt - now < SKEW_MS ? Math.max(now, this.#endedAt) : now);
    const { apply, ...fit } = this.#fitOf(shown.overrides);
    this.#shown = shown;
    this.#fit = fit;
    this.#timer?.cancel();
    const end = nextEnd(shown);
    const due = (): void => {
      this.#endedAt = end;
      this.follow(ledger, Math.max(end, now + hub.clock.now() - followedAt));
    };
    const followedAt = hub.clock.now();
    this.#timer = end < Infinity ? commonTimer(hub.clock, end - now, due, true) : undefined;
    apply();

    for (const [section, error] of fit.refused)
      if (known.get(section)?.message !== error.message) hub.reportConfigError(this.name, error);
    if (!previous) return;
    // A fleet stores an end only after each process has come to it by itself.
    const told = new Set(previous.actions.filter(({ ended }) => ended).map(endKey));
    const isNews = (entry: Entry): boolean =>
      entry.ended
        ? entry.revision >= previous.revision && !told.has(endKey(entry))
        : entry.revision > previous.revision;
    for (const entry of shown.actions.filter(isNews)) this.#tell(entry);
  }

  /**
   * An override may not fit: whoever stored it could not see this process's code, or one that it needed has ended.
   * That must not hold up the others, one of which may be what ends an outage.
   */
  #fitOf(overrides: readonly Kept[]): Fit {
    const { name } = this;
    // Only prepared, since taking an override away for a moment would lose the state of its policy.
    const prepare = (some: readonly Kept[]): (() => void) =>
      this.#catalog.prepare({ name, document: documentOf(some, name), override: true });
    const refused = new Map<string, Error>();
    try {
      return { accepted: overrides, refused, apply: prepare(overrides) };
    } catch {
      let fit: Fit = { accepted: [], refused, apply: () => {} };
      const attempt = (section: string, more: readonly Kept[]): void => {
        try {
          const accepted = [...fit.accepted, ...more];
          fit = { accepted, refused, apply: prepare(accepted) };
          refused.delete(section);
        } catch (error) {
          refused.set(section, error as Error);
        }
      };
      const sections = groupBy(overrides, sectionOf);
      attempt('', []);
      for (const [section, parts] of sections) attempt(section, parts);
      // A later one may have brought what was missing.
      for (const [section, parts] of sections) if (refused.has(section)) attempt(section, parts);
      return fit;
    }
  }
}
