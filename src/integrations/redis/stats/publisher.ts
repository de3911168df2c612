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
import type { Follower, News } from '../pulse.js';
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

/** While nobody is looking. A viewer makes it every heartbeat. */
const UNWATCHED_MS = 10_000;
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
  #publishedAt = -Infinity;

  constructor(link: Link, registry: CommandRegistry, subscriber: RegistrySubscriber) {
    this.#link = link;
    this.#channel = link.channel('statistics');
    this.#registry = registry;
    this.#subscriber = subscriber;
    // An operator is waiting to hear what the change did.
    subscriber.onAction = () => this.#viewed.length > 0 && this.#publishSoon();
    this.profiler = new Profiler(registry.catalog);
  }

  hear({ viewed }: News): void {
    if (!viewed) return;
    this.#viewed = viewed;
    if (viewed.length > 0 || systemClock.now() - this.#publishedAt >= UNWATCHED_MS) this.#publishSoon();
  }

  async publish(): Promise<void> {
    const snapshot = this.#registry.snapshot();
    const names = this.#viewed.filter((each) => each.startsWith(COMMAND)).map((each) => each.slice(COMMAND.length));
    const publication: Publication = {
      // Groups are sums of commands, which the reader makes anyway.
      snapshot: { ...snapshot, groups: {} },
      details: names.filter((name) => name in snapshot.commands).map((name) => [name, this.#registry.details(name)]),
      refused: this.#subscriber.refused,
      applied: this.#subscriber.applied,
      profile: this.profiler.read(),
    };
    try {
      const packed = await promisify(gzip)(toJson(publication));
      await this.#channel.text(PUBLISH, [statsKey(this.#link, this.#link.id)], {}, packed.toString('base64'));
      this.#publishedAt = systemClock.now();
    } catch {
      // The channel has told of it, and the next heartbeat tries again.
    }
  }
}
