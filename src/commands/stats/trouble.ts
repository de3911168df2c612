// What is wrong with a command, as plain data, and how that adds up over commands and processes.

import { CIRCUIT_OPEN } from '../../engine/errors.js';

/** Errors whose messages differ only by ids or numbers. */
export interface ErrorGroup {
  /**
   * `work`: an attempt failed or timed out. `refusal`: a policy turned a call away. `fallback`: the fallback failed.
   * `caller`: a fault of the kind `'caller'`, such as a 401, which is no part of the error rate.
   */
  readonly from: 'work' | 'refusal' | 'fallback' | 'caller';
  /** Their HTTP status or their code, if they have one. */
  readonly code?: string | number | undefined;
  /** One of them, with its cause, as text of at most 300 characters and without credentials. */
  readonly message: string;
  /** Since `firstSeen`. Each attempt counts. */
  readonly count: number;
  /** How many of those were in the last five to ten seconds. */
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
export const MAX_GROUPS = { work: 6, refusal: 3, fallback: 3, caller: 2 } as const;

/** An e-mail address, a word with a digit in it, or a long run of hex digits. */
const VARYING = /(?<![\w.+-])[\w.+-]+@[\w.-]+|(?<![\w-])[\w-]*\d[\w-]*(?:\.\d+)*|\b[a-f]{8,}\b/gi;
/** Longer messages are cut, at a place that depends on the length of their ids. */
const COMPARED = 150;

/** What the errors of one group share. A 500 and a 503 are different news. */
export const keyOf = ({ from, code, message }: Pick<ErrorGroup, 'from' | 'code' | 'message'>): string =>
  `${from} ${code} ${message.replace(VARYING, '#').slice(0, COMPARED)}`;

/** A circuit refuses its first call within this time of the fault that opened it. */
const CAUSE_MS = 60_000;

/**
 * The most frequent of the last seconds comes first. An open circuit is no cause, so the faults that opened it, or that
 * its probes meet, come before it. The fallback's errors and callers' mistakes come after the causes.
 */
export function ranked(groups: readonly ErrorGroup[]): ErrorGroup[] {
  const open = groups.find(({ from, code }) => from === 'refusal' && code === CIRCUIT_OPEN);
  const rank = (group: ErrorGroup): number => {
    const { from, recent, lastSeen } = group;
    const keepsOpen = open?.recent && from === 'work' && lastSeen > open.firstSeen - CAUSE_MS;
    return (recent > 0 || keepsOpen ? 0 : 3) + (from === 'fallback' || from === 'caller' ? 2 : group === open ? 1 : 0);
  };
  return groups.toSorted((a, b) => rank(a) - rank(b) || b.recent - a.recent || b.lastSeen - a.lastSeen);
}

/** The main error of the last 15 minutes, whether or not the trouble is over. */
export const lastCause = ({ errors }: Trouble): ErrorGroup | undefined =>
  errors?.find(({ from }) => from === 'work' || from === 'refusal');

/** The error that best says why a command is in trouble now, if it is. */
export const mainError = (trouble: Trouble): ErrorGroup | undefined =>
  trouble.troubleSince === undefined ? undefined : lastCause(trouble);

/** What its fallback is failing with now, if it is. */
export const fallbackError = ({ errors, userErrorsSince = Infinity }: Trouble): ErrorGroup | undefined =>
  errors?.find(({ from, lastSeen }) => from === 'fallback' && lastSeen >= userErrorsSince);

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
      const key = keyOf(group);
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
