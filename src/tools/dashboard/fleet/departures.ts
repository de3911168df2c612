import { RecentMap } from '../../../engine/runtime/recent-map.js';
import type { Roll } from '../../../integrations/redis/stats/merge.js';

/** After a flush every process is missing until its next heartbeat. */
const GRACE_MS = 3_500;
/** After Redis was away, each client reconnects in its own time. */
const RECONNECT_MS = 10_000;
/** A deploy may start the new process this long before it stops the old one. */
const OVERLAP_MS = 60_000;
/** If a process and its replacement both stop within this time, it is no deploy. */
const SHORT_LIFE_MS = 60_000;
const KEPT_MS = 600_000;
const MAX_KEPT = 2_000;

interface Seen {
  readonly id: string;
  /** Unset for release 0.1, which leaves without a word. */
  readonly run: string | undefined;
  readonly firstSeen: number;
  lastSeen: number;
  missedAt?: number | undefined;
  /** The way the process went whose place it has taken. */
  after?: Departure['how'];
}

export interface Departure {
  readonly id: string;
  readonly how: 'left' | 'silent' | 'loop' | 'unknown';
  readonly firstSeen: number;
  readonly lastSeen: number;
  replaced: boolean;
}

/** What one reading has brought. */
export interface Moves {
  readonly joined: readonly string[];
  readonly back: readonly string[];
  readonly gone: readonly Departure[];
}

function howOf({ run, after, firstSeen, lastSeen }: Seen, clean: boolean): Departure['how'] {
  if (clean) return 'left';
  if (run === undefined) return 'unknown';
  return (after === 'silent' || after === 'loop') && lastSeen - firstSeen < SHORT_LIFE_MS ? 'loop' : 'silent';
}

/** Processes that started together do not replace each other, so it must have come nearer to the other's end. */
const replaces = ({ firstSeen }: Seen, gone: Departure): boolean =>
  gone.lastSeen - firstSeen < Math.min(OVERLAP_MS, firstSeen - gone.firstSeen);

/** Who comes and goes, and whose place a new process has taken. */
export class Departures {
  readonly #present = new Map<string, Seen>();
  readonly #gone = new RecentMap<string, Departure>(MAX_KEPT);
  #startedAt: number | undefined;
  #joinedAt = -Infinity;
  #patientUntil = -Infinity;
  #interrupted = false;

  /** Whether a process has joined of late, as in a deploy. */
  inFlux(time: number): boolean {
    return time - this.#joinedAt < OVERLAP_MS;
  }

  /** Of the last ten minutes, oldest first. */
  recent(time: number): Departure[] {
    return this.#gone.entries().flatMap(([, each]) => (time - each.lastSeen < KEPT_MS ? [each] : []));
  }

  /** A reading has failed. */
  interrupt(): void {
    this.#interrupted = true;
  }

  observe(roll: Roll, time: number): Moves {
    this.#startedAt ??= time;
    if (this.#interrupted) this.#patientUntil = time + RECONNECT_MS;
    this.#interrupted = false;
    const here = new Set<string>();
    const [joined, back]: [string[], string[]] = [[], []];
    for (const [id, { profile }] of Object.entries(roll.members)) {
      const key = `${profile?.run} ${id}`;
      const seen = this.#present.get(key) ?? { id, run: profile?.run, firstSeen: time, lastSeen: time };
      if (this.#gone.has(key)) back.push(id);
      // Those in the first readings were there before.
      else if (!this.#present.has(key) && time - this.#startedAt >= GRACE_MS) joined.push(id);
      this.#gone.delete(key);
      this.#present.set(key, Object.assign(seen, { lastSeen: time, missedAt: undefined }));
      here.add(key);
    }
    const gone = this.#takeMissing(here, roll, time);
    if (joined.length > 0) this.#joinedAt = time;
    if (joined.length + gone.length > 0) this.#pair(time);
    return { joined, back, gone };
  }

  #takeMissing(here: ReadonlySet<string>, { farewells, unheard, redisSince }: Roll, time: number): Departure[] {
    const patient = time < Math.max(this.#patientUntil, (redisSince ?? -Infinity) + RECONNECT_MS);
    const [clean, alive] = [new Set<string | undefined>(farewells), new Set(unheard)];
    const gone: Departure[] = [];
    for (const [key, seen] of this.#present) {
      const { id, run, firstSeen, lastSeen } = seen;
      if (here.has(key) || alive.has(id)) continue;
      seen.missedAt ??= time;
      if (!clean.has(run) && (patient || time - seen.missedAt < GRACE_MS)) continue;
      const departure = { id, how: howOf(seen, clean.has(run)), firstSeen, lastSeen, replaced: false };
      this.#present.delete(key);
      this.#gone.set(key, departure);
      gone.push(departure);
    }
    return gone;
  }

  /** Each process takes the place of at most one other, and the last to go is replaced first. */
  #pair(time: number): void {
    const spare = [...this.#present.values()].filter(({ after }) => after === undefined);
    for (const departure of this.recent(time).reverse()) {
      const index = departure.replaced ? -1 : spare.findIndex((seen) => replaces(seen, departure));
      const [successor] = index < 0 ? [] : spare.splice(index, 1);
      if (!successor) continue;
      successor.after = departure.how;
      departure.replaced = true;
    }
  }
}
