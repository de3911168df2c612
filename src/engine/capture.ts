import { clockOf, type Layer, layersOf, type Route, routeThrough } from './layer.js';
import { failure, type Result, success, toOutcome } from './result.js';
import { type Clock, systemClock } from './runtime/clock.js';
import type { Attempt, Capture, Source } from './types.js';

/** A retry may go on for ever. */
const MAX_ATTEMPTS = 100;

interface Entry {
  readonly startedAt: number;
  ended?: Attempt;
}

/** The layer next to the work, where it sees each attempt. */
const scribe: Layer<Entry> = {
  name: 'capture',
  clock: systemClock,
  enter(frame) {
    // A refresh in the background is no attempt of this call.
    if (!frame.call.result) frame.state = frame.call.journal?.begin();
    frame.inward();
  },
  exit(frame, result) {
    frame.call.journal?.end(frame.state, result);
    frame.outward(result);
  },
  cancel: (frame, reason) => frame.call.journal?.end(frame.state, reason),
};

interface Scribed {
  readonly route: Route | undefined;
  readonly clock: Clock;
}

/** Every fetch keeps a journal, so each route is extended only once. */
const scribed = new WeakMap<object, Scribed>();

function withScribe(route: Route | undefined): Scribed {
  let known = scribed.get(route ?? scribe);
  if (!known) {
    const layers = layersOf(route);
    known = { route: routeThrough([...layers, scribe]), clock: clockOf(layers) };
    scribed.set(route ?? scribe, known);
  }
  return known;
}

/** Notes how one call went. */
export class Journal {
  #clock: Clock = systemClock;
  readonly #entries: Entry[] = [];
  #startedAt: number | undefined;
  #ending: { readonly source: Source; readonly ageMs?: number; readonly durationMs: number } | undefined;

  /** Gives the route that notes each attempt. A batch may start a second call for one answer, and both count. */
  open(given: Route | undefined): Route | undefined {
    const { route, clock } = withScribe(given);
    this.#clock = clock;
    this.#startedAt ??= clock.now();
    return route;
  }

  begin(): Entry {
    const entry = { startedAt: this.#clock.now() };
    if (this.#entries.push(entry) > MAX_ATTEMPTS) this.#entries.shift();
    return entry;
  }

  /** The call has ended for its caller, and so has any attempt that it left behind. */
  close(result: Result): void {
    const { source = 'run', ageMs, replaces = result } = result.ok ? result : {};
    for (const entry of this.#entries) this.end(entry, replaces);
    const durationMs = this.#clock.now() - (this.#startedAt as number);
    this.#ending = { source, ...(ageMs !== undefined && { ageMs }), durationMs };
  }

  report(result: Result): Capture {
    const attempts = this.#entries.flatMap(({ ended }) => ended ?? []);
    return { ...toOutcome(result), source: 'run', durationMs: 0, ...this.#ending, attempts };
  }

  end(entry: Entry | undefined, result: Result): void {
    if (!entry || entry.ended) return;
    entry.ended = { ...(!result.ok && { error: result.error }), durationMs: this.#clock.now() - entry.startedAt };
  }
}

/** Gives how the call that `start` makes with the journal went, even if that throws. */
export async function capture(start: (journal: Journal) => Promise<unknown>): Promise<Capture> {
  const journal = new Journal();
  try {
    return journal.report(success(await start(journal)));
  } catch (error) {
    return journal.report(failure(error));
  }
}
