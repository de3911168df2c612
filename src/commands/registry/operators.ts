import { decide, type Receipt, type Terms } from '../../settings/decide.js';
import { type Entry, type Ledger, newLedger, plainOverride } from '../../settings/ledger.js';
import { type Action, locate, type Target } from '../../settings/overrides.js';
import { covers } from '../../settings/targets.js';
import type { Catalog } from '../catalog.js';
import type { Snapshot } from '../stats/snapshot.js';
import { changeOf } from './changes.js';
import { Assessment, type Effect } from './effects.js';
import { OverrideSource } from './override-source.js';

/** The source of the overrides made in this process. */
export const OPERATOR = 'operator';

/** What operators do to one registry, in its own process or through a fleet. */
export class Operators {
  readonly #catalog: Catalog;
  readonly #sources = new Map<string, OverrideSource>();
  readonly #first: Ledger;

  constructor(catalog: Catalog) {
    this.#catalog = catalog;
    this.#first = newLedger(catalog.hub.clock.wallTime());
  }

  /** Of the overrides made in this process. */
  get revision(): number {
    return (this.#sources.get(OPERATOR)?.ledger ?? this.#first).revision;
  }

  /** Any earlier revision is from before a restart. */
  get firstRevision(): number {
    return this.#first.revision;
  }

  get overrides(): Snapshot['overrides'] {
    return [...this.#sources.values()].flatMap(({ name, inForce }) =>
      inForce.map((override) => ({ ...plainOverride(override), source: name })),
    );
  }

  /** A new source takes the place of an earlier one of its name. */
  open(name: string, hear?: (entry: Entry) => void): OverrideSource {
    const source = new OverrideSource(name, this.#catalog, (entry) => {
      const { action, by, expiresAt, ended } = entry;
      if (action.action === 'reset') this.#reset(action.target);
      hear?.(entry);
      const marks = { ...(by && { by }), ...(expiresAt && { expiresAt }), ...(ended && { ended }) };
      this.#catalog.hub.events.emit({ type: 'action', ...action, source: name, ...marks });
    });
    this.#sources.get(name)?.stop();
    this.#sources.set(name, source);
    return source;
  }

  /** @throws {TypeError | ConflictError} If it is invalid, or based on an old view. Nothing changes then. */
  act(action: Action, terms: Terms): Receipt & { readonly effect: Effect | undefined } {
    const { hub } = this.#catalog;
    const [scope, name = ''] = locate(action.target);
    if (action.action === 'reset' && scope !== 'defaults' && !this.#catalog.namesIn(scope).has(name))
      throw new TypeError(`reset: there is no ${scope.slice(0, -1)} "${name}"`);
    const source = this.#sources.get(OPERATOR) ?? this.open(OPERATOR, (entry) => hub.timeline.add(changeOf(entry)));
    const [before, now] = [source.ledger ?? this.#first, hub.clock.wallTime()];
    const { ledger, receipt } = decide(before, action, terms, now);
    if (ledger !== before) {
      source.check(ledger);
      source.follow(ledger, now, before);
    }
    const told = !receipt.unchanged || action.action === 'undo';
    return { ...receipt, effect: told ? this.effectOf(source, action, receipt.revision) : undefined };
  }

  effectOf(source: OverrideSource, action: Action, revision: number): Effect {
    return new Assessment(this.#catalog, source, [...this.#sources.values()]).of(action, source.setIn(revision));
  }

  #reset(target: Target): void {
    const { stacks, watched } = this.#catalog;
    for (const { identity, breaker } of stacks.values()) if (covers(target, identity)) breaker?.reset();
    for (const { monitor, breakers } of watched.values()) {
      if (covers(target, { name: monitor.name, group: monitor.group })) for (const breaker of breakers) breaker.reset();
    }
  }
}
