import { TIMEOUT } from '../../engine/errors.js';
import { type Failure, fieldOf, isCallersFault, type Result } from '../../engine/result.js';
import type { Clock } from '../../engine/runtime/clock.js';
import type { Outcome } from '../../engine/types.js';
import { codeInside, type ErrorRecord, recordOf, statusOf, storyOf } from '../error-text/error-record.js';
import { shorten } from '../error-text/redact.js';
import type { OutcomeName } from './activity.js';
import { type ErrorGroup, keyOf, MAX_GROUPS, ranked } from './trouble.js';

const KEEP_MS = 15 * 60_000;
/** `recent` counts the present period of this length, and the one before it. */
const PERIOD_MS = 5_000;
const MAX_MESSAGE = 300;

/** In words of our own, so that the error of a refusal need not be built. */
const REFUSALS: Partial<Record<OutcomeName, string>> = {
  shortCircuited: 'The circuit is open',
  poolRejected: 'The pool has no room for more calls',
  semaphoreRejected: 'As many calls are running as maxConcurrent allows',
  rateLimited: 'Calls come faster than the rate limit or the pacing allows',
  shed: 'Calls are being shed to keep capacity for others',
};
/** A returned value may be a user's data, and so is not repeated. */
const RETURNED = 'a returned value that counts as a fault';

const messageOf = (record: ErrorRecord): string => shorten(storyOf(record), MAX_MESSAGE - 1);

export const faultText = (outcome: Outcome): string =>
  outcome.ok ? RETURNED : messageOf(recordOf(outcome.error, false));

type Saying = Pick<ErrorGroup, 'from' | 'message' | 'code'>;

interface Tally {
  saying: Saying;
  readonly key: string;
  readonly firstAt: number;
  /** Of its last error. The next with the same one need not be read and redacted. */
  signature: unknown;
  lastAt: number;
  count: number;
  period: number;
  /** In that period, and in the one before. */
  latest: number;
  earlier: number;
  /** The weight of the group whose place it took, so that two frequent newcomers do not keep ousting each other. */
  credit: number;
}

function mix(hash: number, text: unknown, skipIds: boolean): number {
  if (typeof text !== 'string') return typeof text === 'number' ? Math.imul(hash, 31) ^ text : hash;
  let [whole, beforeWord, inId] = [hash, hash, false];
  for (let index = 0, end = Math.min(text.length, MAX_MESSAGE); index < end; index++) {
    const char = text.charCodeAt(index);
    if (skipIds && char >= 48 && char <= 57) {
      whole = beforeWord;
      inId = true;
    } else if (char < 65 && char !== 45) {
      beforeWord = whole = (Math.imul(whole, 31) + char) | 0;
      inId = false;
    } else if (!inId) whole = (Math.imul(whole, 31) + char) | 0;
  }
  return whole;
}

/** A hash of what tells errors apart, without the words that have digits. It keeps no text, which may be a secret. */
function signatureOf({ error, judged }: Failure): number {
  let hash = (judged ? judged.status : statusOf(error)) ?? 0;
  if (typeof error !== 'object') return mix(hash, typeof error === 'string' ? error : typeof error, true);
  for (let each: unknown = error, depth = 0; each && depth < 4; each = fieldOf(each, 'cause'), depth++) {
    hash = mix(hash, typeof each === 'object' ? fieldOf(each, 'message') : each, true);
    hash = mix(mix(hash, fieldOf(each, 'name'), false), fieldOf(each, 'code'), false);
  }
  return hash;
}

function advance(tally: Tally, now: number): Tally {
  const period = Math.floor(now / PERIOD_MS);
  if (period === tally.period) return tally;
  tally.earlier = period === tally.period + 1 ? tally.latest : 0;
  tally.latest = tally.credit = 0;
  tally.period = period;
  return tally;
}

const weightOf = ({ latest, earlier, credit }: Tally): number => latest + earlier + credit;

/** The recent errors of one command, in groups. It keeps text and numbers only, and needs no timer. */
export class ErrorLog {
  readonly #clock: Clock;
  #tallies: Tally[] = [];

  constructor(clock: Clock) {
    this.#clock = clock;
  }

  /** The main one first. */
  get groups(): ErrorGroup[] {
    const now = this.#clock.now();
    const wallTime = this.#clock.wallTime();
    this.#tallies = this.#tallies.filter(({ lastAt }) => now - lastAt < KEEP_MS);
    return ranked(
      this.#tallies.map((tally) => {
        const { saying, count, latest, earlier, firstAt, lastAt } = advance(tally, now);
        const [firstSeen, lastSeen] = [Math.round(wallTime - now + firstAt), Math.round(wallTime - now + lastAt)];
        return { ...saying, count, recent: latest + earlier, firstSeen, lastSeen };
      }),
    );
  }

  /** An attempt or a call ended so. Only a policy's own failure has a `code`. */
  addFault(fault: Result, outcome: OutcomeName, now: number): void {
    const from = isCallersFault(fault) ? 'caller' : 'work';
    if (fault.ok) this.#addWords(from, `The work gave ${RETURNED}`, fault.judged?.status, now);
    else if (fault.code === TIMEOUT) {
      const when = fault.allowedMs ? `after ${Math.round(fault.allowedMs)} ms` : 'at the deadline of the call';
      this.#addWords(from, `Timed out ${when}`, TIMEOUT, now);
    } else if (fault.code && REFUSALS[outcome]) this.#addWords('refusal', REFUSALS[outcome], fault.code, now);
    // What `ignore` lists is no news.
    else if (from === 'work' || !fault.final) this.#addError(from, fault, now);
  }

  addFallback(failure: Failure, now: number): void {
    if (!failure.by) this.#addError('fallback', failure, now);
    else this.#addWords('fallback', 'Too many fallbacks are running at once', failure.code, now);
  }

  #addWords(from: Saying['from'], message: string, code: Saying['code'], now: number): void {
    const signature = typeof code === 'number' ? code : message;
    if (!this.#repeat(from, signature, now)) this.#add({ from, message, ...(code && { code }) }, signature, now);
  }

  #addError(from: Saying['from'], failure: Failure, now: number): void {
    const signature = signatureOf(failure);
    if (this.#repeat(from, signature, now)) return;
    const record = recordOf(failure.error, false);
    const code = codeInside(record);
    const message = messageOf(record);
    this.#add({ from, message, ...(code !== undefined && { code }) }, signature, now);
  }

  #repeat(from: Saying['from'], signature: unknown, now: number): boolean {
    for (const tally of this.#tallies) {
      if (tally.signature !== signature || tally.saying.from !== from || now - tally.lastAt >= KEEP_MS) continue;
      advance(tally, now).latest++;
      tally.count++;
      tally.lastAt = now;
      return true;
    }
    return false;
  }

  #add(saying: Saying, signature: unknown, now: number): void {
    const key = keyOf(saying);
    this.#tallies = this.#tallies.filter(({ lastAt }) => now - lastAt < KEEP_MS);
    const known = this.#tallies.find((tally) => tally.key === key);
    if (known) Object.assign(known, { saying, signature });
    else {
      const counts = { count: 0, latest: 0, earlier: 0, credit: this.#makeRoom(saying.from, now) };
      const period = Math.floor(now / PERIOD_MS);
      this.#tallies.push({ saying, key, signature, firstAt: now, lastAt: now, period, ...counts });
    }
    this.#repeat(saying.from, signature, now);
  }

  /** Drops the least frequent group of a source that has no room left, and gives its weight. */
  #makeRoom(from: Saying['from'], now: number): number {
    const rivals = this.#tallies.filter(({ saying }) => saying.from === from).map((tally) => advance(tally, now));
    if (rivals.length < MAX_GROUPS[from]) return 0;
    const weakest = rivals.sort((a, b) => weightOf(a) - weightOf(b) || a.lastAt - b.lastAt)[0] as Tally;
    this.#tallies.splice(this.#tallies.indexOf(weakest), 1);
    return weightOf(weakest);
  }
}
