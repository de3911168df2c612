import { promisify } from 'node:util';
import { gunzip } from 'node:zlib';
import { byName, groupsOf } from '../../../commands/stats/snapshot.js';
import { detached } from '../../../engine/caller.js';
import { bulkhead } from '../../../policies/bulkhead/bulkhead.js';
import type { Channel } from '../channel.js';
import { script } from '../client.js';
import type { Link } from '../link.js';
import { asList, PRESENCE_MS } from '../news.js';
import { COMMAND, type Publication, statsKey } from './publisher.js';

/** Says what is being looked at, and gives whether that is new, and the processes. */
const VIEW = script(`
local processes, viewers = unpack(KEYS)
redis.call('ZREMRANGEBYSCORE', viewers, '-inf', whole(now))
local added = redis.call('ZADD', viewers, whole(now + ${PRESENCE_MS}), ARGV[2])
redis.call('PEXPIRE', viewers, ${PRESENCE_MS})
return cjson.encode({ added, redis.call('ZRANGEBYSCORE', processes, whole(now), '+inf') })`);

const GET = script(`return redis.call('GET', KEYS[1]) or ''`);

/** More at once would queue in Redis for longer than each may take. */
const READS_AT_ONCE = 16;

async function unpack(packed: string): Promise<Publication> {
  const { snapshot, ...rest } = JSON.parse(
    String(await promisify(gunzip)(Buffer.from(packed, 'base64'))),
  ) as Publication;
  const commands = Object.values(snapshot.commands);
  const pools = Object.values(snapshot.pools).map((pool) => ({
    ...pool,
    limit: Number(pool.limit),
    maxQueue: Number(pool.maxQueue),
  }));
  return {
    ...rest,
    snapshot: { ...snapshot, commands: byName(commands), groups: groupsOf(commands), pools: byName(pools) },
  };
}

export class StatsReader {
  readonly #link: Link;
  readonly #channel: Channel;
  readonly #reads = bulkhead({ maxConcurrent: READS_AT_ONCE, maxQueue: Infinity });
  readonly #announce: () => Promise<void>;
  /** By process. Most of a large fleet has published nothing new since the last reading. */
  readonly #unpacked = new Map<string, { readonly packed: string; readonly publication: Publication }>();

  constructor(link: Link, announce: () => Promise<void>) {
    this.#link = link;
    this.#announce = announce;
    this.#channel = link.channel('viewing');
  }

  /** Asks the processes to publish often from now on, with a command's details if one is named. */
  async view(command?: string): Promise<readonly string[]> {
    const keys = this.#link.keys.control('processes', 'viewers');
    const viewed = command === undefined ? 'all' : COMMAND + command;
    const [added, processes] = await this.#channel.json<[number, string[]]>(VIEW, keys, {}, viewed);
    if (added) void this.#announce();
    const present = new Set(asList(processes));
    for (const id of this.#unpacked.keys()) if (!present.has(id)) this.#unpacked.delete(id);
    return [...present];
  }

  /** By process, in order. A process that has joined no registry publishes nothing. */
  async read(processes: readonly string[]): Promise<Map<string, Publication>> {
    const read = async (id: string): Promise<[string, Publication][]> => {
      const packed = await detached(() =>
        this.#reads.execute(() => this.#channel.text(GET, [statsKey(this.#link, id)], {})),
      );
      if (!packed) return [];
      const known = this.#unpacked.get(id);
      const publication = known?.packed === packed ? known.publication : await unpack(packed);
      this.#unpacked.set(id, { packed, publication });
      return [[id, publication]];
    };
    return new Map((await Promise.all(processes.toSorted().map(read))).flat());
  }
}
