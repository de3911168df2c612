import { promisify } from 'node:util';
import { gzip } from 'node:zlib';
import type { CommandRegistry } from '../../../commands/registry/registry.js';
import type { CommandDetails } from '../../../commands/registry/report.js';
import type { Snapshot } from '../../../commands/stats/snapshot.js';
import { toJson } from '../../../engine/json.js';
import { systemClock } from '../../../engine/runtime/clock.js';
import type { Channel } from '../channel.js';
import { script } from '../client.js';
import { idOf } from '../keys.js';
import type { Link } from '../link.js';
import { BEAT_MS, type Follower, type News } from '../pulse.js';
import { serial } from '../serial.js';
import type { Applied, RegistrySubscriber } from '../settings/subscriber.js';
import { type Profile, Profiler } from './profile.js';

/** What one process says about itself. */
export interface Publication {
  readonly snapshot: Snapshot;
  /** Of the commands that someone is looking at. */
  readonly details: readonly (readonly [string, CommandDetails])[];
  readonly refused: readonly string[];
  /** Absent in what release 0.1 publishes. */
  readonly profile?: Profile | undefined;
  readonly applied?: Applied | undefined;
}

/** While nobody is looking, or nothing has changed. */
const UNWATCHED_MS = 10_000;
const WATCHED_MS = 1_000;
/** A viewer has to unpack all that is published, so a watched fleet keeps to about so many publications a second. */
const FLEET_PER_SECOND = 200;
/** In the list of what is being viewed, this goes before a command's name. */
export const COMMAND = 'command:';

const PUBLISH = script(`return redis.call('SET', KEYS[1], ARGV[2], 'PX', ${2 * UNWATCHED_MS}).ok`);

export const statsKey = ({ keys }: Link, process: string): string => keys.of(idOf('stats', process));

export class Publisher implements Follower {
  readonly profiler: Profiler;
  readonly #link: Link;
  readonly #channel: Channel;
  readonly #registry: CommandRegistry;
  readonly #subscriber: RegistrySubscriber;
  readonly #publishSoon = serial(() => this.publish());
  #viewed: readonly string[] = [];
  #dueAt = Infinity;
  /** What Redis has, but for its time. */
  #published: { readonly text: string; readonly at: number } | undefined;

  constructor(link: Link, registry: CommandRegistry, subscriber: RegistrySubscriber) {
    this.#link = link;
    this.#channel = link.channel('statistics');
    this.#registry = registry;
    this.#subscriber = subscriber;
    // An operator is waiting to hear what the change did.
    subscriber.onAction = () => this.#viewed.length > 0 && this.#publishSoon();
    this.profiler = new Profiler(registry.catalog);
  }

  beat(): void {
    if (systemClock.now() >= this.#dueAt) this.#publishSoon();
  }

  hear({ viewed = this.#viewed, interrupted }: News): void {
    const wanted = interrupted || viewed.some((each) => !this.#viewed.includes(each));
    this.#viewed = viewed;
    if (interrupted) this.#published = undefined;
    // All hear of it at once, and a large fleet must not answer at once.
    const waitMs = (systemClock.random() * (this.#watchedMs - WATCHED_MS)) / 2;
    if (wanted) this.#dueAt = Math.min(this.#dueAt, systemClock.now() + waitMs);
  }

  get #watchedMs(): number {
    return Math.min(UNWATCHED_MS, Math.max(WATCHED_MS, (1_000 * this.#link.processes) / FLEET_PER_SECOND));
  }

  async publish(): Promise<void> {
    const at = systemClock.now();
    const renewAt = (this.#published?.at ?? -Infinity) + UNWATCHED_MS - BEAT_MS;
    this.#dueAt = at + (this.#viewed.length > 0 ? this.#watchedMs : UNWATCHED_MS) - BEAT_MS;
    const snapshot = this.#registry.snapshot();
    const names = this.#viewed.filter((each) => each.startsWith(COMMAND)).map((each) => each.slice(COMMAND.length));
    const publication: Publication = {
      // Groups are sums of commands, which the reader makes anyway.
      snapshot: { ...snapshot, groups: {}, time: 0 },
      details: names.filter((name) => name in snapshot.commands).map((name) => [name, this.#registry.details(name)]),
      refused: this.#subscriber.refused,
      applied: this.#subscriber.applied,
      profile: this.profiler.read(),
    };
    try {
      const text = toJson(publication);
      if (text === this.#published?.text && at < renewAt) {
        this.#dueAt = Math.min(this.#dueAt, renewAt);
        return;
      }
      const dated = { ...publication, snapshot: { ...publication.snapshot, time: snapshot.time } };
      const packed = await promisify(gzip)(toJson(dated));
      await this.#channel.text(PUBLISH, [statsKey(this.#link, this.#link.id)], {}, packed.toString('base64'));
      this.#published = { text, at };
    } catch {
      // The channel has told of it.
      this.#published = undefined;
      this.#dueAt = Math.min(this.#dueAt, at + this.#watchedMs);
    }
  }
}
