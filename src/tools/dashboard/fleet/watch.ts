import { mergeTimelines, Timeline } from '../../../commands/stats/timeline.js';
import { systemClock } from '../../../engine/runtime/clock.js';
import type { FleetSnapshot } from '../../../integrations/redis/stats/merge.js';
import type { Ailment, FleetNotice, FleetView } from '../fleet-view.js';
import { diagnoseAll, outliers } from './ailments.js';
import { departureNotices, type News, newsOf } from './departure-news.js';
import { Departures } from './departures.js';
import { dissenters } from './differences.js';
import { Lasting } from './lasting.js';
import { differNews, differNotices, illNews, illNotices } from './outlier-news.js';
import { processRows } from './rows.js';

const SHOWN_MS = 600_000;
const TONES = ['bad', 'warn', 'muted'];
const MAX_REFUSED = 10;
const RESTORED = 'Redis lost the stored settings and overrides, and a process put them back';
const EMPTY = 'Redis started without stored settings, so any earlier overrides are gone';

export interface Observed extends FleetSnapshot {
  readonly view: FleetView;
}

/** Processes take up a change and publish at different moments, and in a large fleet they publish less often. */
const settleMsOf = (processes: number): number => 2_500 + 5 * processes;

/** Compares the processes of a fleet with each other, and each reading with the last, once for all open pages. */
export class FleetWatch {
  readonly #timeline = new Timeline(systemClock);
  readonly #departures = new Departures();
  readonly #ill = new Lasting<Ailment>();
  readonly #differing = new Lasting<readonly string[]>();
  #restoredAt: number | undefined;
  #emptySince: number | undefined;
  #firstReading = true;

  async read(snapshot: Promise<FleetSnapshot>): Promise<Observed> {
    try {
      return this.observe(await snapshot);
    } catch (error) {
      this.#departures.interrupt();
      throw error;
    }
  }

  observe(snapshot: FleetSnapshot): Observed {
    const { time, processes, roll, refused, timeline = [] } = snapshot;
    const ids = Object.keys(processes);
    const settleMs = settleMsOf(ids.length);
    const diagnoses = new Map(Object.entries(processes).map(([id, own]) => [id, diagnoseAll(own, snapshot)]));
    const odd = outliers(diagnoses, processes);
    const ill = this.#ill.update(odd, time, settleMs);
    const differing = this.#differing.update(dissenters(roll.members), time, settleMs);
    const news = [
      ...newsOf(this.#departures.observe(roll, time)),
      ...illNews(ill, diagnoses),
      ...differNews(differing, snapshot),
    ];
    for (const each of news) this.#note(time, each);
    const notices = [
      ...this.#storeNotices(snapshot),
      ...departureNotices(this.#departures.recent(time), ids.length, time),
      ...illNotices(ill.lasting),
      ...differNotices(differing.lasting, this.#departures.inFlux(time)),
    ].sort((a, b) => TONES.indexOf(a.tone) - TONES.indexOf(b.tone));
    const view: FleetView = {
      ids,
      processes: processRows(snapshot, diagnoses, odd, differing.lasting),
      ill: [...diagnoses.values()].filter((found) => found.length > 0).length,
      notices,
      refused: refused.slice(0, MAX_REFUSED),
    };
    return { ...snapshot, timeline: mergeTimelines([], [...timeline, ...this.#timeline.entries]), view };
  }

  #note(time: number, news: News): void {
    this.#timeline.add({ time, kind: 'fleet', ...news });
  }

  /** If everything has restarted, nothing knows what was stored. All that can be said is that Redis is new and empty. */
  #storeNotices({ time, revision, roll: { restoredAt, redisSince = -Infinity } }: FleetSnapshot): FleetNotice[] {
    // Later, the dashboard would itself have put back whatever there was.
    if (this.#firstReading && revision === 0 && time - redisSince < SHOWN_MS) {
      this.#emptySince = redisSince;
      this.#note(redisSince, { text: EMPTY });
    }
    this.#firstReading = false;
    if (restoredAt !== undefined && restoredAt !== this.#restoredAt) this.#note(restoredAt, { text: RESTORED });
    this.#restoredAt = restoredAt;
    if (restoredAt !== undefined && time - restoredAt < SHOWN_MS)
      return [{ key: 'restored', label: 'Restored', tone: 'warn', text: `${RESTORED}.`, time: restoredAt }];
    const emptySince = this.#emptySince;
    if (emptySince === undefined || revision > 0 || time - emptySince >= SHOWN_MS) return [];
    return [{ key: 'empty', label: 'Redis', tone: 'muted', text: `${EMPTY}.`, time: emptySince }];
  }
}
