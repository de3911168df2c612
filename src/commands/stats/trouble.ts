// What is wrong with a command, as plain data, and how that adds up over commands and processes.

/** Errors whose messages differ only by ids or numbers. */
export interface ErrorGroup {
  /** `work`: an attempt failed or timed out. `refusal`: a policy turned a call away. `fallback`: the fallback failed. */
  readonly from: 'work' | 'refusal' | 'fallback';
  /** One of them, with its cause, as text of at most 300 characters and without credentials. */
  readonly message: string;
  /** Since `firstSeen`. Each attempt counts. */
  readonly count: number;
  /** How many of those were in about the last ten seconds. */
  readonly recent: number;
  /** In milliseconds since 1970. */
  readonly firstSeen: number;
  readonly lastSeen: number;
}

/** Each part is absent if there is nothing to tell, and in what release 0.1 publishes. */
export interface Trouble {
  /** Of the last 15 minutes, the main one first. */
  readonly errors?: readonly ErrorGroup[] | undefined;
  /** When the present run of faults and refusals began, in milliseconds since 1970. */
  readonly troubleSince?: number | undefined;
  /** The same for those that no fallback or stale value answered. */
  readonly userErrorsSince?: number | undefined;
}

/** How many groups are kept from each source, so that many errors of the work do not hide the fallback's. */
export const MAX_GROUPS = { work: 6, refusal: 3, fallback: 3 } as const;

/** A word with a digit in it, a long run of hex digits, or the mark of a cut. */
const VARYING = /[\w-]*\d[\w-]*(?: m?s\b)?|\b[a-f]{8,}\b|…$/gi;
/** A 500 and a 503 are different news. */
const STATUS = /(?<=(?:status|status code|HTTP|answered) |\(|, )[1-5]\d\d\b(?![.\d]| ?m?s\b)/i;

/** What the messages of one group share. */
export const patternOf = (message: string): string =>
  `${STATUS.exec(message)?.[0] ?? ''} ${message.replace(VARYING, '#')}`;

/** What is happening now comes first. Of that the work's errors lead, since refusals and fallbacks only follow. */
export function ranked(groups: readonly ErrorGroup[]): ErrorGroup[] {
  const rank = ({ from, recent }: ErrorGroup): number =>
    (recent > 0 ? 0 : 3) + ['work', 'refusal', 'fallback'].indexOf(from);
  return groups.toSorted((a, b) => rank(a) - rank(b) || b.recent - a.recent || b.lastSeen - a.lastSeen);
}

/** The error that best says why a command is in trouble now, if it is. */
export const mainError = ({ errors, troubleSince }: Trouble): ErrorGroup | undefined =>
  troubleSince === undefined ? undefined : errors?.find(({ from }) => from !== 'fallback');

/** What its fallback is failing with now, if it is. */
export const fallbackError = ({ errors, userErrorsSince }: Trouble): ErrorGroup | undefined =>
  userErrorsSince === undefined ? undefined : errors?.find(({ from, recent }) => from === 'fallback' && recent > 0);

function earliest(times: readonly (number | undefined)[]): number | undefined {
  const first = times.reduce<number>((min, time) => Math.min(min, time ?? Infinity), Infinity);
  return first < Infinity ? first : undefined;
}

function addGroups(one: ErrorGroup, other: ErrorGroup): ErrorGroup {
  return {
    ...one,
    count: one.count + other.count,
    recent: one.recent + other.recent,
    firstSeen: Math.min(one.firstSeen, other.firstSeen),
    lastSeen: Math.max(one.lastSeen, other.lastSeen),
  };
}

/** Of one command in several processes, or of several commands. */
export function mergeTrouble(parts: readonly Trouble[]): Trouble {
  const groups = new Map<string, ErrorGroup>();
  for (const { errors = [] } of parts) {
    for (const group of errors) {
      const key = group.from + patternOf(group.message);
      const known = groups.get(key);
      groups.set(key, known ? addGroups(known, group) : group);
    }
  }
  const room: Record<ErrorGroup['from'], number> = { ...MAX_GROUPS };
  const errors = ranked([...groups.values()]).filter(({ from }) => room[from]-- > 0);
  const troubleSince = earliest(parts.map((part) => part.troubleSince));
  const userErrorsSince = earliest(parts.map((part) => part.userErrorsSince));
  return {
    ...(errors.length > 0 && { errors }),
    ...(troubleSince !== undefined && { troubleSince }),
    ...(userErrorsSince !== undefined && { userErrorsSince }),
  };
}
