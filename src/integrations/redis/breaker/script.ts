import { script } from '../client.js';
import { ANNOUNCING, CHANGES_KEPT_MS, type Notice } from '../news.js';
import { KEEP_MS } from './count-script.js';

/** How long the right to probe lasts without being renewed. */
export const PROBE_LEASE_MS = 1_000;
/** The same while nobody has calls. It is cut short when somebody has. */
const IDLE_LEASE_MS = 30_000;
/** A circuit that is not closed is read at least this often, which keeps its key alive. */
export const RENEW_MS = 30_000;
/** A process whose probe failed may be the broken one, so others get this long to take the next. */
const HEAD_START_MS = 300;
/**
 * A process that is handed the right to probe may wait this long for a call, and each later one twice as long. If it were
 * passed on at once, then behind a round-robin balancer it would always be with the process that had just had its call.
 */
const FIRST_TURN_MS = 1_000;

/** What a process says about the right to probe. */
export interface Bid {
  /** Whether calls were refused here that could have been the probe. */
  readonly demand: boolean;
  /** Gives up the right to probe. */
  readonly yields: boolean;
  /** It has had no use for the right of late, and would hear if another wanted it. */
  readonly idle: boolean;
}

export interface SyncInput {
  readonly command: 'isolate' | 'reset' | 'open' | 'passed' | 'failed' | undefined;
  /** When an `isolate` or `reset` was called, on Redis's clock, if that is known. */
  readonly orderedAt: number | undefined;
  /** The version that the pooled outcomes or a probe's result belong to. */
  readonly version: string;
  readonly windowMs: number;
  readonly breakMs: number;
  /** Unset if the process probes by itself. */
  readonly bid: Bid | undefined;
}

export type CircuitRecord = Pick<Notice, 'state' | 'version' | 'breakMs' | 'leftMs'>;

export interface SyncReply extends CircuitRecord {
  /** For how long this process may probe; 0 if it may not. */
  readonly leaseMs: number;
  /** Another process has calls to probe with, and this one's turn is over. */
  readonly contested: boolean;
  readonly now: string;
}

/**
 * Reads and changes a circuit. Circuits change seldom, so they are all kept beside the list of changes, where a change, its
 * entry and its announcement are one step. `pooled` has the outcomes of processes that do not pool them by name.
 */
export const SYNC = script(`${ANNOUNCING}
local circuit, pooled, changes, board = unpack(KEYS)
local id, breaker, me, bid = ARGV[2], ARGV[3], ARGV[4], input.bid
local flat, record, changed = redis.call('HGETALL', circuit), {}, false
for index = 1, #flat, 2 do record[flat[index]] = flat[index + 1] end
local function change(state, failer)
  local version = whole(math.max(now, (record.version or 0) + 1))
  record = { state = state, version = version, breakMs = whole(input.breakMs), ends = whole(now + input.breakMs), failer = failer or '', orderedAt = record.orderedAt }
  redis.call('DEL', circuit, pooled)
  for field, value in pairs(record) do redis.call('HSET', circuit, field, value) end
  changed = true
end

local current = input.version == (record.version or '')
if input.command == 'isolate' or input.command == 'reset' then
  -- An order that was held up, or is sent again, gives way to one that was given after it.
  local orderedAt = math.min(now, input.orderedAt or now)
  if current or orderedAt > tonumber(record.orderedAt or 0) then
    record.orderedAt = string.format('%.3f', orderedAt + 0.001)
    change(input.command == 'isolate' and 'isolated' or 'closed')
  end
elseif record.state == 'open' and current and input.command == 'passed' then change('closed')
elseif record.state == 'open' and current and input.command == 'failed' then change('open', id)
elseif input.command == 'open' and (not record.state or (record.state == 'closed' and current)) then change('open')
end

local leftMs, leaseMs = record.state == 'open' and record.ends - now or 0, 0
if bid and record.state == 'open' and leftMs <= 0 then
  local holder = tonumber(record.leaseEnds or 0) > now and record.holder or ''
  local suspect = record.failer == id
  if holder == me and bid.yields then
    holder, record.wanter, record.leaseEnds = record.wanter or '', '', whole(now + ${PROBE_LEASE_MS})
    record.turnEnds = whole(now + ${FIRST_TURN_MS} * 2 ^ (redis.call('HINCRBY', circuit, 'turns', 1) - 1))
    changed = true
  elseif holder == me or (holder == '' and not (suspect and -leftMs < ${HEAD_START_MS})) then
    if holder == '' then record.turnEnds = 0 end
    if record.wanter == me then record.wanter = '' end
    leaseMs = bid.idle and (record.wanter or '') == '' and ${IDLE_LEASE_MS} or ${PROBE_LEASE_MS}
    -- One whose lease was cut short may not know it yet.
    changed = changed or (holder == '' and (record.holder or '') ~= '')
    holder, record.leaseEnds = me, whole(now + leaseMs)
  elseif bid.demand and not (suspect and -leftMs < tonumber(record.breakMs)) then
    record.wanter = me
    if tonumber(record.leaseEnds or 0) > now + ${PROBE_LEASE_MS + 1} then record.leaseEnds, changed = whole(now + ${PROBE_LEASE_MS}), true end
  end
  record.holder = holder
  redis.call('HSET', circuit, 'holder', holder, 'leaseEnds', record.leaseEnds or 0, 'wanter', record.wanter or '', 'turnEnds', record.turnEnds or 0)
end
-- It outlives the outcomes, which count only for its version.
if record.state then redis.call('PEXPIRE', circuit, whole(math.max(0, leftMs) + input.windowMs + ${KEEP_MS + RENEW_MS})) end

local reply = { state = record.state or 'closed', version = record.version or '', breakMs = tonumber(record.breakMs or 0), leftMs = math.max(0, leftMs) }
if changed then
  redis.call('ZADD', changes, whole(now), breaker)
  redis.call('ZREMRANGEBYSCORE', changes, '-inf', whole(now - ${CHANGES_KEPT_MS}))
  redis.call('PEXPIRE', changes, ${CHANGES_KEPT_MS})
  reply.origin, reply.breaker, reply.at, reply.holder = redis.call('HGET', board, 'origin') or nil, breaker, whole(now), record.holder
  announce(board, reply)
end
reply.now, reply.leaseMs = string.format('%.3f', now), leaseMs
reply.contested = (record.wanter or '') ~= '' and now >= tonumber(record.turnEnds)
return cjson.encode(reply)`);
