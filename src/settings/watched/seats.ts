// Which member of a watched policy a setting means.

import type { Listener } from '../../engine/base-policy.js';
import { Observer } from '../../engine/observer.js';
import { type Member, traitsOf } from '../../engine/single-policy.js';
import type { Unsubscribe } from '../../engine/types.js';
import { fold } from '../names.js';
import { isData } from '../read.js';
import { SECTIONS, SHORTHANDS } from './sections.js';
import type { Tunable } from './tuning.js';

/** Takes the place of a member that is turned off, which keeps its state meanwhile. */
export class Bypass extends Observer {
  readonly bypassed: Member;

  constructor(member: Member) {
    super(member.name, member.clock);
    this.bypassed = member;
  }

  /** Whoever listens to a wrap meanwhile must hear the member once it is on again. */
  override on(listener?: Listener): Unsubscribe {
    return this.bypassed.on(listener as Listener);
  }
}

export const behind = (member: Member): Member => (member as Partial<Bypass>).bypassed ?? member;

/** A member as settings know it. Inside `partitioned`, the member that all without a partition share stands for the rest. */
export interface Seat {
  readonly member: Tunable;
  readonly section: string;
  /** Its name under `policies`. */
  readonly key: string;
  readonly inner: readonly Seat[];
}

export const tunablesOf = (members: readonly Member[]): Tunable[] =>
  [...new Set(members.map(behind))].filter((each): each is Tunable => 'tune' in each && SECTIONS.has(each.kind));

export class Seats {
  /** Those that are not inside another. */
  readonly outer: readonly Seat[];
  readonly all: Seat[] = [];
  #unseen = '';

  constructor(members: readonly Member[]) {
    this.outer = tunablesOf(members).map((member) => this.#seat(member));
  }

  /** The shortest path to a member's section. */
  pathTo({ section, key }: Seat): string {
    return this.#having(section).length > 1 ? `policies.${key}.${section}` : section;
  }

  /** The member that a setting's path leads to and the steps that remain, or else why there is none. */
  find(path: readonly string[]): { seat: Seat; rest: readonly string[] } | string {
    const [first = '', ...after] = path;
    const key = first === 'policies' ? after.shift() : undefined;
    const shorthand = Object.hasOwn(SHORTHANDS, first) ? (SHORTHANDS[first] as readonly string[]) : undefined;
    const [section = '', ...rest] = shorthand ?? (key === undefined ? path : after);
    if (![...SECTIONS.values()].includes(section)) return 'only a command has that setting';
    const all = this.#having(section);
    const [seat, rival] = all.filter((each) => key === undefined || fold(each.key) === fold(key));
    if (all.length === 0) return `it has no ${section}${this.#unseen}`;
    if (!seat) return `it has no ${section} named ${key}, only ${all.map((each) => each.key).join(' and ')}`;
    if (rival) return `it has more than one ${section}; set ${all.map((each) => this.pathTo(each)).join(' or ')}`;
    const field = seat.member.description.fields[rest[0] ?? ''];
    return rest.length > 0 && !(field && isData(field)) ? `only its code can choose ${rest[0]}` : { seat, rest };
  }

  #having(section: string): Seat[] {
    return this.all.filter((seat) => seat.section === section);
  }

  /** If all calls have a partition, the function that builds its policies may well throw without one. */
  #inside(member: Member): readonly Member[] {
    try {
      return (traitsOf(member).contains?.() ?? []) as Member[];
    } catch (error) {
      this.#unseen = ` that can be seen, since "${member.name}" builds none for undefined: ${String(error)}`;
      return [];
    }
  }

  #seat(member: Tunable): Seat {
    const known = this.all.find((seat) => seat.member === member);
    if (known) return known;
    const section = SECTIONS.get(member.kind) as string;
    // A dot would end a step of a path.
    const name = member.name.replaceAll('.', '-');
    let key = name;
    for (let copy = 2; this.#having(section).some((seat) => fold(seat.key) === fold(key)); copy++)
      key = `${name}-${copy}`;
    const inner: Seat[] = [];
    const seat = { member, section, key, inner };
    this.all.push(seat);
    inner.push(...tunablesOf(this.#inside(member)).map((each) => this.#seat(each)));
    return seat;
  }
}

/**
 * The seat of a member of any partition. Partitions may differ in what they hold, and names may be made from them. So
 * it goes by its name if that is unique, and else by its place, provided that there are as many of its kind.
 */
export function seatOf(member: Member, siblings: readonly Member[], seats: readonly Seat[]): Seat | undefined {
  const own = seats.find((seat) => seat.member === member);
  if (own) return own;
  const peers = siblings.filter(({ kind }) => kind === member.kind);
  const candidates = seats.filter((seat) => seat.member.kind === member.kind);
  const namesakes = candidates.filter((seat) => seat.member.name === member.name);
  if (namesakes.length === 1 && peers.filter(({ name }) => name === member.name).length === 1) return namesakes[0];
  return peers.length === candidates.length ? candidates[peers.indexOf(member)] : undefined;
}
