import { mergeTimelines, Timeline } from '../../../commands/stats/timeline.js';
import { systemClock } from '../../../engine/runtime/clock.js';
import type { FleetSnapshot } from '../../../integrations/redis/stats/merge.js';
import type { Ailment, FleetNotice, FleetView } from '../fleet-view.js';
import { diagnoseAll, outliers } from './ailments.js';
import { departureNotices, type News, newsOf } from './departure-news.js';
import { Departures } from './departures.js';
import { dissenters } from './differences.js';
import { Lasting } from './lasting.js';
import { processRows } from './rows.js';
import { list } from './words.js';

const SHOWN_MS = 600_000;
/** More ill processes share one notice. */
const MAX_ILL_NOTICES = 3;
const MAX_REFUSED = 10;
const RESTORED = 'Redis lost the stored settings and overrides, and a process put them back';
const EMPTY = 'Redis started without stored settings, so any earlier overrides are gone';

export interface Observed extends FleetSnapshot {
  readonly view: FleetView;
}

/** Processes take up a change and publish at different moments, and in a large fleet they publish less often. */
const settleMsOf = (processes: number): number => 2_500 + 5 * processes;

const told = ({ command, what, error }: Ailment): string => `${command}: ${what}${error ? ` (${error})` : ''}`;

function illNotices(ill: ReadonlyMap<string, Ailment>): FleetNotice[] {
  const notices = Array.from(ill, ([id, ailment]): FleetNotice => {
    const text = `${id} is ill while others are well. ${told(ailment)}`;
    return { key: `ill ${id}`, label: 'Ill', tone: 'bad', text, command: ailment.command };
  });
  const [first] = ill.values();
  if (!first || notices.length <= MAX_ILL_NOTICES) return notices;
  const text = `${list([...ill.keys()])} are ill while others are well. In the first, ${told(first)}`;
  return [{ key: 'ill', label: 'Ill', tone: 'bad', text, command: first.command }];
}

function differNotices(differing: ReadonlyMap<string, readonly string[]>, inFlux: boolean): FleetNotice[] {
  const [command] = differing.keys();
  if (command === undefined) return [];
  const ids = [...new Set([...differing.values()].flat())];
  const text = `The settings of ${list([...differing.keys()])} differ in ${list(ids)}.`;
  // A deploy that changes a setting makes them differ until it is over.
  return [{ key: 'differ', label: 'Settings', tone: inFlux ? 'muted' : 'warn', text, command }];
}

/** Compares the processes of a fleet with each other, and each reading with the last, once for all open pages. */
export class FleetWatch {
  readonly #timeline = new Timeline(systemClock);
  readonly #departures = new Departures();
  #time = 0;
  #ids = new Set<string>();
  #restoredAt: number | undefined;
  #emptySince: number | undefined;
  #firstReading = true;

  readonly #ill = new Lasting<Ailment>(
    (id, ailment) => this.#note(`${id} fell ill`, { detail: told(ailment), tone: 'bad' }),
    (id) => this.#ids.has(id) && this.#note(`${id} no longer stands out from the others`),
  );
  readonly #differing = new Lasting<readonly string[]>(
    (command, ids) => this.#note('Settings differ between processes', { target: { command }, detail: list(ids) }),
    (command) => this.#ids.size > 0 && this.#note('Settings no longer differ', { target: { command } }),
  );

  async read(snapshot: Promise<FleetSnapshot>): Promise<Observed> {
    try {
      return this.observe(await snapshot);
    } catch (error) {
      this.#departures.interrupt();
      throw error;
    }
  }

  observe(snapshot: FleetSnapshot): Observed {
    const { time, processes, roll, revision, refused, timeline = [] } = snapshot;
    const ids = Object.keys(processes);
    this.#time = time;
    this.#ids = new Set(ids);
    for (const { text, ...more } of newsOf(this.#departures.observe(roll, time))) this.#note(text, more);
    const settleMs = settleMsOf(ids.length);
    const diagnoses = new Map(Object.entries(processes).map(([id, own]) => [id, diagnoseAll(own, snapshot)]));
    const odd = outliers(diagnoses, processes);
    const differing = this.#differing.update(dissenters(roll.members), time, settleMs);
    const notices = [
      ...illNotices(this.#ill.update(odd, time, settleMs)),
      ...departureNotices(this.#departures.recent(time), ids.length, time),
      ...differNotices(differing, this.#departures.inFlux(time)),
      ...this.#storeNotices(snapshot),
    ];
    const view: FleetView = {
      ids,
      processes: processRows(snapshot, diagnoses, odd, differing),
      ill: [...diagnoses.values()].filter((found) => found.length > 0).length,
      notices,
      revision,
      firstRevision: roll.firstRevision,
      refused: refused.slice(0, MAX_REFUSED),
    };
    return { ...snapshot, timeline: mergeTimelines([], [...timeline, ...this.#timeline.entries]), view };
  }

  #note(text: string, more?: Partial<News> & { readonly time?: number }): void {
    this.#timeline.add({ time: this.#time, kind: 'fleet', text, ...more });
  }

  /** If everything has restarted, nothing knows what was stored. All that can be said is that Redis is new and empty. */
  #storeNotices({ time, revision, roll: { restoredAt, redisSince = -Infinity } }: FleetSnapshot): FleetNotice[] {
    // Later, the dashboard would itself have put back whatever there was.
    if (this.#firstReading && revision === 0 && time - redisSince < SHOWN_MS) {
      this.#emptySince = redisSince;
      this.#note(EMPTY, { time: redisSince });
    }
    this.#firstReading = false;
    if (restoredAt !== undefined && restoredAt !== this.#restoredAt) this.#note(RESTORED, { time: restoredAt });
    this.#restoredAt = restoredAt;
    if (restoredAt !== undefined && time - restoredAt < SHOWN_MS)
      return [{ key: 'restored', label: 'Restored', tone: 'warn', text: `${RESTORED}.`, time: restoredAt }];
    const emptySince = this.#emptySince;
    if (emptySince === undefined || revision > 0 || time - emptySince >= SHOWN_MS) return [];
    return [{ key: 'empty', label: 'Redis', tone: 'muted', text: `${EMPTY}.`, time: emptySince }];
  }
}
