import { isDeepStrictEqual } from 'node:util';
import { warn } from '../../engine/listeners.js';
import { checkOptions } from '../../engine/options.js';
import { text, withMethods } from '../../engine/rules.js';
import { systemClock } from '../../engine/runtime/clock.js';
import { ignore } from '../../engine/runtime/host.js';
import { every } from '../../engine/runtime/ticker.js';
import { type Claim, FENCE, type Fence } from '../../policies/cache/fence.js';
import type { CacheEntry, CacheStore } from '../../policies/cache/store-shelf.js';
import { partitionsBeingBuilt } from '../../policies/partitioned/partitioned.js';
import { CACHE, CLAIM_MS } from './cache-script.js';
import { encodeName, idOf } from './keys.js';
import type { Link } from './link.js';

/** Turns values into text and back. */
export interface Codec {
  encode(value: never): string;
  decode(text: string): unknown;
}

/** The options of `fleet.cacheStore`. */
export interface CacheStoreOptions {
  /** Processes that use the same name share the entries. */
  readonly name: string;
  /** Default: JSON, which refuses a value that would come back changed, such as one holding a `Date` or a `Map`. */
  readonly codec?: Codec | undefined;
}

const json: Codec = {
  encode(value: unknown) {
    const encoded = JSON.stringify(value);
    if (encoded === undefined || !isDeepStrictEqual(JSON.parse(encoded), value)) {
      throw new TypeError('it would not come back from JSON as it went in (a Date, a Map, a class, undefined or NaN?)');
    }
    return encoded;
  },
  decode: JSON.parse,
};

// An entry counts only while its shard's generation is the one it was stored in, so `clear` need not find the keys.
// Several shards spread a cache over a cluster.
const SHARDS = 16;
const MAX_KEEP_MS = 30 * 86_400_000;

function shardOf(key: string): number {
  let hash = 0;
  for (let index = 0; index < key.length; index++) hash = (hash * 31 + key.charCodeAt(index)) % 65_521;
  return hash % SHARDS;
}

export function cacheStore(link: Link, options: CacheStoreOptions): CacheStore {
  checkOptions('fleet.cacheStore', options, { name: text, codec: withMethods('encode', 'decode') });
  const { name, codec = json } = options;
  const id = idOf('cache', name, ...partitionsBeingBuilt());
  const channel = link.channel(idOf('cache', name));
  // Deletes are tried even while reads rest after a failure, and those still owed are sent after the fleet has closed.
  const deletes = link.channel(idOf('deletes', name));
  deletes.outlivesFleet = true;
  const remove = (keys: string[]): Promise<void> => deletes.text(CACHE, keys, { op: 'delete' }).then(ignore);
  const generationKey = (shard: number): string => link.keys.of(`${id}/${shard}`);
  const keysOf = (key: string): string[] => [
    generationKey(shardOf(key)),
    link.keys.of(`${id}/${shardOf(key)}`, encodeName(key)),
  ];
  let warned = false;

  function encode(value: unknown): string {
    try {
      const encoded = codec.encode(value as never);
      // Half of a surrogate pair would come back from UTF-8 as another character.
      if (typeof encoded !== 'string' || /\p{Surrogate}/u.test(encoded))
        throw new TypeError('encode must give a well-formed string');
      return encoded;
    } catch (cause) {
      const error = new TypeError(
        `The cache store "${name}" did not store a value: ${(cause as Error).message}. Give it a codec for such values`,
        { cause },
      );
      // Unlike an outage this never mends itself, so it is said even if nobody listens for `storeError`.
      if (!warned) warn(error.message, cause);
      warned = true;
      throw error;
    }
  }

  const ask = (key: string): Promise<string> =>
    channel.text(CACHE, keysOf(key), { op: 'get', marginMs: link.neededMs });

  // Times are stored as lengths and measured on Redis's clock, since the clocks of two processes need not agree.
  async function read(key: string): Promise<{ readonly claim: Claim; entry(): CacheEntry | undefined }> {
    const [askedAt, sentAt] = [systemClock.wallTime(), systemClock.now()];
    const [, version, readAt, stamp, ageMs, ttlMs, body] =
      /^(\S+) (\S+)(?: (\S+) (\S+) (\S+) (.*))?/s.exec(await ask(key)) ?? [];
    const claim: Claim = {
      version: version === '-' ? undefined : version,
      hold: () => every(systemClock, CLAIM_MS / 3, () => ask(key).catch(ignore)),
      async write(entry, keepMs, renewal) {
        const renews = renewal ? stamp : undefined;
        const afterMs = systemClock.now() - sentAt;
        const input = { op: 'set', version, readAt, renews, afterMs, keepMs: Math.min(keepMs, MAX_KEEP_MS) };
        let text: string;
        try {
          text = `${entry.ttlMs} ${encode(entry.value)}`;
        } catch (error) {
          // The old value must not go on standing in for one that can never be stored.
          await remove(keysOf(key)).catch(ignore);
          throw error;
        }
        if (version === '-' || (await channel.text(CACHE, keysOf(key), input, text)) === 'full')
          throw new Error(`The cache store "${name}" did not store a value: Redis is full`);
      },
    };
    // The age was taken at some time during the round trip. Freshness must not be overrated, and an entry that was
    // stored just after a `clear` must not seem older than that.
    const freshUntil = askedAt - Number(ageMs) + Number(ttlMs);
    const storedAt = systemClock.wallTime() + 1 - Number(ageMs);
    const entry = (): CacheEntry | undefined =>
      body === undefined ? undefined : { value: codec.decode(body), ttlMs: Number(ttlMs), freshUntil, storedAt };
    return { claim, entry };
  }

  const store: CacheStore = {
    get: async (key) => (await read(key)).entry(),
    set: async (key, entry, keepMs) => (await read(key)).claim.write(entry, keepMs),
    delete: (key) => remove(keysOf(key)),
    async clear() {
      await Promise.all(Array.from({ length: SHARDS }, (_, shard) => remove([generationKey(shard)])));
    },
  };
  const fence: Fence<CacheEntry> = {
    get neededMs() {
      return link.neededMs;
    },
    read,
  };
  return Object.defineProperty(store, FENCE, { value: fence });
}
