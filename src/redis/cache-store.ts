import { isDeepStrictEqual } from 'node:util';
import { warn } from '../core/listeners.js';
import { checkOptions, text, withMethods } from '../core/options.js';
import type { CacheEntry, CacheStore } from '../policies/cache/store-shelf.js';
import { building } from '../policies/partitioned.js';
import { systemClock } from '../runtime/clock.js';
import { script } from './client.js';
import { encodeName, idOf } from './keys.js';
import type { Link } from './link.js';

/** Turns values into text and back. */
export interface Codec {
  encode(value: never): string;
  decode(text: string): unknown;
}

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

const GET = script(`
local generation, storedAt, body = unpack(redis.call('HMGET', KEYS[2], 'generation', 'storedAt', 'body'))
if not body or generation ~= redis.call('GET', KEYS[1]) then return '' end
return string.format('%.3f ', math.max(0, now - storedAt)) .. body`);

const SET = script(`
local stamp = string.format('%.3f', now)
redis.call('SET', KEYS[1], stamp, 'NX')
if redis.call('PTTL', KEYS[1]) < input.keepMs then redis.call('PEXPIRE', KEYS[1], whole(input.keepMs)) end
redis.call('HSET', KEYS[2], 'generation', redis.call('GET', KEYS[1]), 'storedAt', stamp, 'body', ARGV[2])
return redis.call('PEXPIRE', KEYS[2], whole(input.keepMs))`);

const DELETE = script(`return redis.call('DEL', KEYS[#KEYS])`);

function shardOf(key: string): number {
  let hash = 0;
  for (let index = 0; index < key.length; index++) hash = (hash * 31 + key.charCodeAt(index)) % 65_521;
  return hash % SHARDS;
}

export function cacheStore(link: Link, options: CacheStoreOptions): CacheStore {
  checkOptions('fleet.cacheStore', options, { name: text, codec: withMethods('encode', 'decode') });
  const { name, codec = json } = options;
  const id = idOf('cache', name, ...building.path);
  const channel = link.channel(idOf('cache', name));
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

  // Times are stored as lengths and measured on Redis's clock, since the clocks of two processes need not agree.
  return {
    async get(key): Promise<CacheEntry | undefined> {
      const askedAt = systemClock.wallTime();
      const [, ageMs, ttlMs, body] = /^(\S+) (\S+) (.*)$/s.exec(await channel.text(GET, keysOf(key), {})) ?? [];
      if (body === undefined) return undefined;
      // The age was taken at some time during the round trip. Freshness must not be overrated, and an entry that was
      // stored just after a `clear` must not seem older than that.
      const freshUntil = askedAt - Number(ageMs) + Number(ttlMs);
      const storedAt = systemClock.wallTime() + 1 - Number(ageMs);
      return { value: codec.decode(body), ttlMs: Number(ttlMs), freshUntil, storedAt };
    },
    async set(key, { value, ttlMs }, keepMs) {
      await channel.text(SET, keysOf(key), { keepMs: Math.min(keepMs, MAX_KEEP_MS) }, `${ttlMs} ${encode(value)}`);
    },
    async delete(key) {
      await channel.text(DELETE, keysOf(key), {});
    },
    async clear() {
      await Promise.all(Array.from({ length: SHARDS }, (_, shard) => channel.text(DELETE, [generationKey(shard)], {})));
    },
  };
}
