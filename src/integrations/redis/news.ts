// What a process learns of its fleet, by a poll or from an announcement, and the scripts that tell it.
import { EVICTIONS, script } from './client.js';

export const HEARTBEAT_MS = 1_500;
export const PRESENCE_MS = 5_000;
/** How long a change of a breaker stays in the list of changes. */
export const CHANGES_KEPT_MS = 60_000;
/** The first heartbeat after this long is announced even if nothing is new, which shows that subscriptions work. */
const BULLETIN_MS = 1_000;
export const LONGEST_SILENCE_MS = BULLETIN_MS + HEARTBEAT_MS + 500;

/** The answer to a poll. The optional parts, but for `changed`, come with a heartbeat. */
export interface Bulletin {
  readonly now: string;
  readonly stamp: string;
  /** The id of each breaker that has changed, and then when. */
  readonly changed?: readonly string[];
  /** Names the data in Redis. It is new after that was lost. */
  readonly origin?: string;
  readonly processes?: number;
  /** How many of the processes announce their changes. */
  readonly announcers?: number;
  readonly viewed?: readonly string[];
  readonly evictions?: string;
  /** Whether this process may announce. */
  readonly announces?: boolean;
  /** Where announcements are made, if this process may listen there. */
  readonly channel?: string;
}

/** A breaker's circuit, as it is after a change. */
export interface Notice {
  readonly origin: string;
  readonly breaker: string;
  /** Its time in the list of changes. */
  readonly at: string;
  readonly state: 'closed' | 'open' | 'isolated';
  /** Rises with each change of state; empty if there has been none, or Redis has lost it. */
  readonly version: string;
  readonly breakMs: number;
  readonly leftMs: number;
  /** Who may probe. */
  readonly holder?: string;
}

/** One without an `origin` asks everyone to poll. */
export type Announcement = Bulletin | Notice;

/** Lua encodes an empty list as an object. */
export const asList = <T>(list: readonly T[] | object): readonly T[] => (Array.isArray(list) ? list : []);

/** Lua for scripts that announce. The channel has the name of the key `board`. Asking first keeps the ACL's log clean. */
export const ANNOUNCING = `
local function may(...)
  local known, allowed = pcall(redis.acl_check_cmd, ...)
  return known and allowed or false
end
local function announce(board, message)
  if may('PUBLISH', board, '') then redis.pcall('PUBLISH', board, cjson.encode(message)) end
end`;

export const POLL_KEYS = ['processes', 'announcers', 'changes', 'settings', 'viewers', 'news'];

/**
 * Gives a `Bulletin`. A heartbeat also announces it, if it differs from the last one announced. So whatever one process
 * finds, all hear at once, even if it was written by a process that cannot announce.
 */
export const POLL = script(`${ANNOUNCING}
local processes, announcers, changes, settings, viewers, board = unpack(KEYS)
local news, since = { now = whole(now - 1), stamp = redis.call('HGET', settings, 'stamp') or '' }, input.since
local function changedSince(time) return redis.call('ZRANGEBYSCORE', changes, time, '+inf', 'WITHSCORES') end
local function count(key, present)
  redis.call('ZREMRANGEBYSCORE', key, '-inf', whole(now))
  if present then
    redis.call('ZADD', key, whole(now + ${PRESENCE_MS}), ARGV[2])
    redis.call('PEXPIRE', key, ${PRESENCE_MS})
  end
  return redis.call('ZCARD', key)
end
if input.heartbeat then
  local announces = may('PUBLISH', board, '')
  news.processes, news.announcers = count(processes, input.member), count(announcers, input.member and announces)
  news.viewed = redis.call('ZRANGEBYSCORE', viewers, whole(now), '+inf')
  table.sort(news.viewed)
  local origin, said, saidAt, evictions, countedAt = unpack(redis.call('HMGET', board, 'origin', 'said', 'saidAt', 'evictions', 'countedAt'))
  if not origin then
    origin = string.format('%.3f', now)
    redis.call('HSET', board, 'origin', origin)
    announce(board, {})
  end
  if origin ~= input.origin then since = since and '-inf' end
  if input.limits and math.abs(now - (countedAt or 0)) >= ${BULLETIN_MS} then
    evictions = tostring(${EVICTIONS})
    redis.call('HSET', board, 'evictions', evictions, 'countedAt', news.now)
  end
  news.origin, news.evictions = origin, evictions or nil
  if announces then
    local mixed = news.processes > news.announcers
    local gist = cjson.encode({ news.stamp, news.viewed, mixed })
    news.changed = mixed and saidAt and changedSince(saidAt) or {}
    if gist ~= said or #news.changed > 0 or math.abs(now - saidAt) >= ${BULLETIN_MS} then
      redis.call('HSET', board, 'said', gist, 'saidAt', news.now)
      announce(board, news)
    end
  end
  redis.call('PEXPIRE', board, ${PRESENCE_MS})
  news.announces, news.channel = announces, announces and may('SUBSCRIBE', board) and board or nil
end
news.changed = since and changedSince(since)
return cjson.encode(news)`);

/** Takes the keys of a poll. The last to leave leaves nothing behind. */
export const LEAVE = script(`
local processes, announcers, _, _, _, board = unpack(KEYS)
redis.call('ZREM', processes, ARGV[2])
redis.call('ZREM', announcers, ARGV[2])
return redis.call('ZCARD', processes) == 0 and redis.call('DEL', board) or 0`);
