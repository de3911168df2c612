import type { PolicyEvent } from '../../engine/events.js';
import type { Clock } from '../../engine/runtime/clock.js';
import type { Target } from '../../settings/overrides.js';
import { redactMessage, shorten } from '../error-text/redact.js';

/** How many entries of each kind are kept. Each has room of its own, so that a flood of one pushes out no other. */
const ROOM = { state: 30, alert: 20, change: 50, config: 10, fleet: 30 } as const;

/**
 * `state`: a circuit opened or closed. `alert`: one fired or resolved. `change`: an operator acted. `config`: settings
 * were loaded or refused. `fleet`: a process left, or overrides were lost or restored.
 */
export type TimelineKind = keyof typeof ROOM;

/** Something that happened. */
export interface TimelineEntry {
  /** In milliseconds since 1970. If it was repeated, the last time. */
  readonly time: number;
  readonly kind: TimelineKind;
  /** The command, group or pool. Absent or empty if it concerns all. */
  readonly target?: Target | undefined;
  /** What happened, without the target's name, as in "Circuit opened". */
  readonly text: string;
  /** Why, as in the error that opened a circuit. */
  readonly detail?: string | undefined;
  /** Who did it. */
  readonly by?: string | undefined;
  /** Whether it is bad or good news, if it is either. */
  readonly tone?: 'bad' | 'good' | undefined;
  /** If it happened more than once: how often, and when first. An operator's changes are never folded like this. */
  readonly repeats?: { readonly count: number; readonly since: number } | undefined;
  /** How many more times the same happened to other targets at about that time, without an entry for each. */
  readonly others?: number | undefined;
  /** In a fleet: how many processes tell of it, and the first of them. */
  readonly processes?: { readonly count: number; readonly first: string } | undefined;
}

/** By the reason for a break. */
export const CIRCUIT_NEWS = {
  faults: 'Circuit opened after too many faults',
  silence: 'Circuit opened, as the dependency went silent',
  slow: 'Circuit opened after too many slow calls',
  probe: 'Circuit opened again, as its probe failed',
  fleet: 'Circuit opened for the whole fleet',
  isolated: 'Circuit isolated',
  closed: 'Circuit closed',
} as const;

/** What happens within this time of each other is one happening, in several commands or processes. */
const TOGETHER_MS = 10_000;
/** So many targets of one happening get an entry each. */
const MAX_NAMED = 5;
/** After this long, the same again is news. */
const REPEAT_MS = 300_000;
const MAX_TEXT = 500;

const isSameNews = (one: TimelineEntry, other: TimelineEntry): boolean =>
  one.kind === other.kind &&
  one.text === other.text &&
  one.by === other.by &&
  one.target?.command === other.target?.command &&
  one.target?.group === other.target?.group &&
  one.target?.pool === other.target?.pool;

/** The last entries of each kind, oldest first. */
function bounded(entries: readonly TimelineEntry[]): TimelineEntry[] {
  const taken: Partial<Record<TimelineKind, number>> = {};
  const fits = ({ kind }: TimelineEntry): boolean => {
    taken[kind] = (taken[kind] ?? 0) + 1;
    return taken[kind] <= ROOM[kind];
  };
  return entries
    .toSorted((a, b) => a.time - b.time)
    .reverse()
    .filter(fits)
    .reverse();
}

export class Timeline {
  readonly #clock: Clock;
  #entries: TimelineEntry[] = [];

  constructor(clock: Clock) {
    this.#clock = clock;
  }

  /** Oldest first. */
  get entries(): TimelineEntry[] {
    return [...this.#entries];
  }

  /** `time` is now, unless it is given. */
  add(given: Omit<TimelineEntry, 'time'> & { readonly time?: number | undefined }): void {
    const { time = this.#clock.wallTime(), text, detail } = given;
    const entry = {
      ...given,
      time,
      text: shorten(text, MAX_TEXT),
      ...(detail && { detail: redactMessage(detail, MAX_TEXT) }),
    };
    if (entry.kind === 'change' || !this.#fold(entry)) this.#entries = bounded([...this.#entries, entry]);
  }

  /** Notes when a policy that tunes itself begins or ceases to hold calls back. */
  hear(target: Target, event: PolicyEvent): void {
    if (event.type === 'release') this.add({ kind: 'state', target, text: 'Stopped holding calls back', tone: 'good' });
    else if (event.type === 'hold')
      this.add({ kind: 'state', target, text: 'Began to hold calls back', detail: event.why, tone: 'bad' });
  }

  /** Counts it in an earlier entry, if it repeats one or is one of a crowd. */
  #fold(entry: TimelineEntry): boolean {
    const alike = this.#entries.filter(({ kind, text }) => kind === entry.kind && text === entry.text);
    const same = alike.findLast((each) => entry.time - each.time < REPEAT_MS && isSameNews(each, entry));
    const crowd = alike.filter(({ time }) => entry.time - time < TOGETHER_MS);
    const last = crowd.at(-1);
    if (same) {
      const { count, since } = same.repeats ?? { count: 1, since: same.time };
      const repeated = { ...same, ...entry, repeats: { count: count + 1, since } };
      this.#entries = [...this.#entries.filter((each) => each !== same), repeated];
    } else if (last && crowd.length >= MAX_NAMED) {
      this.#entries[this.#entries.indexOf(last)] = { ...last, others: (last.others ?? 0) + 1 };
    } else return false;
    return true;
  }
}

/**
 * One timeline from those of several processes, by their ids, and from the fleet's `own` entries. What several tell
 * of at about the same time is one entry. An earlier release publishes no timeline.
 */
export function mergeTimelines(
  byProcess: Iterable<readonly [id: string, timeline: readonly TimelineEntry[] | undefined]>,
  own: readonly TimelineEntry[] = [],
): TimelineEntry[] {
  type Told = { entry: TimelineEntry; count: number; first: string; last: string };
  const byKey = new Map<string, Told[]>();
  for (const [id, timeline = []] of byProcess) {
    for (const entry of timeline) {
      const key = entry.target?.command ?? entry.text;
      const known = byKey.get(key) ?? [];
      const nearMs = entry.kind === 'change' ? TOGETHER_MS : REPEAT_MS;
      const same = known.find(
        (told) => told.last !== id && Math.abs(told.entry.time - entry.time) < nearMs && isSameNews(told.entry, entry),
      );
      if (!same) byKey.set(key, [...known, { entry, count: 1, first: id, last: id }]);
      else {
        same.count++;
        same.last = id;
        // The latest, so that of "opened" and "closed" the one that happened last anywhere stands last.
        if (entry.time > same.entry.time && entry.kind !== 'change') same.entry = entry;
      }
    }
  }
  const told = [...byKey.values()].flat().map(({ entry, count, first }) => ({ ...entry, processes: { count, first } }));
  return bounded([...own, ...told]);
}

/** The entries that concern a command: its own, and those of its group, its pool and all commands. */
export const timelineOf = (
  timeline: readonly TimelineEntry[],
  command: { readonly name: string; readonly group: string; readonly pool?: string | undefined },
): TimelineEntry[] =>
  timeline.filter(({ target: { command: name, group, pool } = {} }) =>
    name !== undefined
      ? name === command.name
      : (group ?? command.group) === command.group && (pool ?? command.pool) === command.pool,
  );
