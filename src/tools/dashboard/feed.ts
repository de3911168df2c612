import type { Snapshot } from '../../commands/stats/snapshot.js';
import { systemClock } from '../../engine/runtime/clock.js';
import { RecentMap } from '../../engine/runtime/recent-map.js';
import { every } from '../../engine/runtime/ticker.js';
import { History } from './history.js';
import type { Reading, Source } from './source.js';

const TICK_MS = 1_000;
/** Reading a very large registry takes long, and may take only this share of the event loop. */
const MAX_LOAD = 0.05;
/** The same for a fleet, whose reading is the main work of the process that shows it. */
const MAX_FLEET_LOAD = 0.5;
/** A fleet can have a thousand, so only those looked at last have a history of their own. */
export const MAX_PROCESSES_WATCHED = 10;

/** Reads the source once a second for all who look, and remembers the last minutes. */
export class Feed {
  readonly source: Source;
  readonly subscribers = new Set<() => void>();
  latest: Reading | undefined;
  /** Why the last reading failed. */
  problem: string | undefined;
  /** Grows whenever there is something new to show. */
  version = 0;
  readonly #history = new History();
  readonly #processHistories = new RecentMap<string, History>(MAX_PROCESSES_WATCHED);
  readonly #ticker: { cancel(): void };
  #reading: Promise<void> | undefined;
  #restUntil = 0;
  #ticking = false;

  constructor(source: Source) {
    this.source = source;
    this.#ticker = every(source.clock, TICK_MS, () => void this.#tick());
  }

  /** Whether the last reading took so long that the next must wait. */
  get resting(): boolean {
    return this.source.clock === systemClock && systemClock.now() < this.#restUntil;
  }

  history(process: string | undefined): History {
    if (process === undefined) return this.#history;
    const history = this.#processHistories.get(process) ?? new History();
    this.#processHistories.set(process, history);
    return history;
  }

  /** Requests that come together share one reading. */
  refresh(): Promise<void> {
    this.#reading ??= this.#read().finally(() => {
      this.#reading = undefined;
    });
    return this.#reading;
  }

  /** Shows everyone what an action has changed, which a reading that began before it would not. */
  async announce(): Promise<void> {
    await this.#reading;
    await this.refresh();
    this.#publish();
  }

  close(): void {
    this.#ticker.cancel();
  }

  async #read(): Promise<void> {
    try {
      const [startedAt, cpu] = [systemClock.now(), process.cpuUsage()];
      const reading = this.source.read();
      this.#restUntil = startedAt + (systemClock.now() - startedAt) / MAX_LOAD;
      this.latest = await reading;
      const busyMs = Math.min(process.cpuUsage(cpu).user / 1_000, systemClock.now() - startedAt);
      this.#restUntil = Math.max(this.#restUntil, startedAt + busyMs / MAX_FLEET_LOAD);
      this.problem = undefined;
    } catch (error) {
      this.problem = (error as Error).message;
    }
    this.version++;
  }

  async #tick(): Promise<void> {
    if (!this.#ticking && !this.resting) {
      const time = this.source.clock.wallTime();
      this.#ticking = true;
      await this.refresh();
      this.#ticking = false;
      this.#remember(this.problem ? undefined : this.latest, time);
    }
    this.#publish();
  }

  #remember(reading: Reading | undefined, askedAt: number): void {
    const note = (history: History, snapshot: Snapshot | undefined): void =>
      reading && snapshot ? history.add({ ...snapshot, time: reading.time }) : history.addGap(askedAt);
    note(this.#history, reading);
    for (const [id, history] of this.#processHistories.entries()) note(history, reading?.processes?.[id]);
    this.version++;
  }

  #publish(): void {
    for (const subscriber of this.subscribers) subscriber();
  }
}
