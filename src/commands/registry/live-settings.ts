import { type Fit, type Member, traitsOf } from '../../engine/single-policy.js';
import type { ConfigError } from '../../settings/config-error.js';
import { plainValue, type SettingsLayer, sameSettings } from '../../settings/layers.js';
import { entriesOf, type SettingEntry } from '../../settings/resolve.js';
import { newSection } from '../../settings/section.js';
import type { Scope, Sources } from '../../settings/sources.js';
import { isWhole, type Plan, planOf, type WatchLayer, type WholeSettings } from '../../settings/watched/plan.js';
import { Bypass, behind, type Seat, Seats, seatOf, tunablesOf } from '../../settings/watched/seats.js';
import { SHORTHANDS, SWITCHES } from '../../settings/watched/sections.js';
import { entriesOfMember, problemWith, type Tuning, tune } from '../../settings/watched/tuning.js';
import type { Hub } from '../hub.js';

export interface Watch {
  readonly name: string;
  readonly group: string;
  /** Whether all that is set for its group is meant for it too. Otherwise those numbers are the commands'. */
  readonly groupSettings: boolean;
}

export interface Change {
  /** One that it would bring about between a member's options. */
  readonly conflict: ConfigError | undefined;
  apply(): void;
}

/** Keeps the members of one watched policy in step with the sources. */
export class LiveSettings {
  /** The members that are turned off, each with what stands in its place. */
  standIns: ReadonlyMap<Member, Member> = new Map();
  readonly #hub: Hub;
  readonly #watch: Watch;
  readonly #members: readonly Member[];
  #layers: readonly WatchLayer[] = [];
  #plan: Plan;
  #tunings = new Map<Seat, Tuning>();
  #knownSeats: Seats | undefined;
  /** The messages that have been reported since the last change, so that no partition repeats one. */
  #told = new Set<string>();

  constructor(hub: Hub, watch: Watch, members: readonly Member[]) {
    this.#hub = hub;
    this.#watch = watch;
    this.#members = members;
    this.#plan = this.#planOf([]);
  }

  get whole(): WholeSettings {
    return plainValue(this.#plan.whole) as WholeSettings;
  }

  /** Settings that it has no use for. */
  get ignored(): readonly ConfigError[] {
    return this.#plan.ignored;
  }

  /** Settings that do not go with what the code gives now. */
  get conflicts(): ConfigError[] {
    return this.#conflictsOf(this.#plan);
  }

  get entries(): SettingEntry[] {
    const seats = this.#seats();
    const ofMembers = seats.all.flatMap((seat) => {
      const prefix = seats.pathTo(seat).slice(0, -seat.section.length);
      return this.#entriesOf(seat).map((entry) => ({ ...entry, path: prefix + entry.path }));
    });
    const shorthands = Object.keys(SHORTHANDS).flatMap((path) => this.entryOf(path) ?? []);
    return [...entriesOf(this.#plan.whole), ...shorthands, ...ofMembers];
  }

  /** By any of the paths that lead to the setting. */
  entryOf(path: string): SettingEntry | undefined {
    if (isWhole(path)) return entriesOf(this.#plan.whole).find((entry) => entry.path === path);
    const found = this.#seats().find(path.split('.'));
    if (typeof found === 'string') return undefined;
    const exact = [found.seat.section, ...found.rest].join('.');
    const entry = this.#entriesOf(found.seat).find((each) => each.path === exact);
    const isFlag = SHORTHANDS[path]?.length === 1;
    return entry && { ...entry, path, ...(isFlag && { value: entry.value !== false }) };
  }

  /** Why an override of this scope does nothing here, if so. */
  whyIgnored(scope: Scope | 'defaults', path: string): string | undefined {
    if (scope === 'defaults' || scope === 'pools') return 'a watched policy takes settings only by its name or group';
    if (scope === 'groups' && !this.#watch.groupSettings && !SWITCHES.includes(path))
      return 'it is watched without groupSettings, so set this by its name';
    const found = isWhole(path) ? undefined : this.#seats().find(path.split('.'));
    return typeof found === 'string' ? found : undefined;
  }

  /** Works out what the sources would change, if anything. */
  prepare(sources: Sources): Change | undefined {
    const { name, group, groupSettings } = this.#watch;
    const ofGroup = (layer: SettingsLayer): SettingsLayer[] => {
      const switches = Object.entries(layer.values).filter(([setting]) => SWITCHES.includes(setting));
      if (groupSettings) return [layer];
      return layer.from === 'override' ? [{ ...layer, values: newSection(Object.fromEntries(switches)) }] : [];
    };
    const layers = [false, true].flatMap((override) => [
      ...sources.entryLayers('groups', group, override).flatMap(ofGroup),
      ...sources.entryLayers('commands', name, override).map((layer) => ({ ...layer, byName: true })),
    ]);
    if (sameSettings(layers, this.#layers)) return undefined;
    const plan = this.#planOf(layers);
    const known = this.conflicts.map(({ message }) => message);
    return {
      conflict: this.#conflictsOf(plan).find(({ message }) => !known.includes(message)),
      apply: () => {
        this.#told = new Set([...known, ...this.ignored.map(({ message }) => message)]);
        this.#layers = layers;
        this.#follow(plan);
        for (const error of plan.ignored) this.#report(error);
      },
    };
  }

  /** Leaves the members as their code gives them. */
  stop(): void {
    const release: Fit = (members) => {
      for (const member of tunablesOf(members)) {
        tune(member, this, undefined);
        member.fitWith?.(this, release);
        member.fitWith?.(this, undefined);
      }
      return members;
    };
    release(this.#members);
  }

  readonly #seats = (): Seats => {
    this.#knownSeats ??= new Seats(this.#members);
    return this.#knownSeats;
  };

  #planOf(layers: readonly WatchLayer[]): Plan {
    return planOf(this.#watch.name, layers, this.#seats);
  }

  #tuningsOf(plan: Plan): Map<Seat, Tuning> {
    const tunings = new Map<Seat, Tuning>();
    for (const [seat, layers] of plan.layers) {
      const path = `commands.${this.#watch.name}.${this.#seats().pathTo(seat)}`;
      tunings.set(seat, { path, section: seat.section, layers, refused: this.#report });
    }
    return tunings;
  }

  #conflictsOf(plan: Plan): ConfigError[] {
    return [...this.#tuningsOf(plan)].flatMap(([{ member }, tuning]) => problemWith(member, this, tuning) ?? []);
  }

  #follow(plan: Plan): void {
    const tunings = this.#tuningsOf(plan);
    // A tuning that stays the same object is not applied again, which spares every partition.
    for (const [seat, old] of this.#tunings) if (sameSettings(old, tunings.get(seat))) tunings.set(seat, old);
    this.#plan = plan;
    this.#tunings = tunings;
    const closed = this.whole.force === 'closed';
    const fitting =
      (seats: readonly Seat[]): Fit =>
      (members) => {
        const siblings = tunablesOf(members);
        const off = siblings.filter((member) => {
          const seat = seatOf(member, siblings, seats);
          tune(member, this, seat && tunings.get(seat));
          member.fitWith?.(this, fitting(seat?.inner ?? []));
          return (seat && plan.off.has(seat)) || (closed && traitsOf(member).judges);
        });
        return members.map((member) => ((off as Member[]).includes(member) ? new Bypass(member) : member));
      };
    const fitted = fitting(this.#knownSeats?.outer ?? [])(this.#members);
    this.standIns = new Map(fitted.map((member) => [behind(member), member]));
  }

  #entriesOf(seat: Seat): SettingEntry[] {
    const off = this.#plan.off.get(seat);
    return off ? [{ path: seat.section, value: false, ...off }] : entriesOfMember(seat.member, seat.section);
  }

  readonly #report = (error: ConfigError): void => {
    if (this.#told.has(error.message)) return;
    this.#told.add(error.message);
    this.#hub.reportConfigError(this.#watch.name, error);
  };
}
