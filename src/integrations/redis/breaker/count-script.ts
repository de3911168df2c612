import { script } from '../client.js';

/** How long outcomes are kept beyond their window, and a circuit beyond its last use. */
export const KEEP_MS = 60_000;
/** Runs of faults that are reported this close together were under way at the same time. */
const OVERLAP_MS = 250;
/** A process that has opened its own circuit is taken to fail this share of its window's calls more. */
const SPARED = 0.25;

/** Outcomes since the last report. */
export interface Report {
  calls: number;
  faults: number;
  slow: number;
  /** Faults since the last success. */
  streak: number;
  succeeded: boolean;
}

/** When the fleet's circuit opens. */
export interface TripRule {
  readonly consecutiveFailures: number | undefined;
  readonly failureRate: number;
  readonly minimumCalls: number;
  readonly windowMs: number;
  readonly windowCalls: number | undefined;
  readonly slowCallRate: number | undefined;
}

export interface CountInput {
  readonly report: Report;
  readonly rule: TripRule;
  /** The version of the circuit that the outcomes belong to. */
  readonly version: string;
  /** When Redis last counted a report of this process, on its clock. */
  readonly countedAt: string | undefined;
  /** In a process's first report of a second, how many processes it stands for. */
  readonly standsFor: number;
  /** Whether no call has succeeded since the last beat. */
  readonly stuck: boolean;
  /** Whether these outcomes opened the process's own circuit. */
  readonly opened: boolean;
}

export interface CountReply {
  /** The version that outcomes are being counted for. */
  readonly version: string;
  /** Unset if the report was for an older version. */
  readonly countedAt?: string;
  readonly trips?: boolean;
  /** About how many processes have calls in a second. */
  readonly crowd?: number;
}

/**
 * Pools a report, and says whether the circuit should open. Its cost does not depend on the number of processes: it
 * compares the reporting one with all the others together. Where it pools with release 0.1.0, it also gets the circuit's key.
 */
export const COUNT = script(`
local pooled, own, circuit = unpack(KEYS)
local id, rule, report = ARGV[2], input.rule, input.report
local function read(key)
  local flat, fields = redis.call('HGETALL', key), {}
  for index = 1, #flat, 2 do fields[flat[index]] = flat[index + 1] end
  return fields
end
local fields = read(pooled)
local version = circuit and (redis.call('HGET', circuit, 'version') or '') or fields.version or ''
local ahead = input.version == '' and 0 or input.version - (tonumber(version) or 0)
if ahead < 0 then return cjson.encode({ version = version }) end
local outdated = ahead > 0 and not circuit
if outdated then version = input.version end
local crowd = (fields.crowd or 0) * math.exp(math.min(0, (fields.crowdAt or now) - now) / 1000) + input.standsFor

-- With its own outcomes lost, a process would take those that it pooled before for the faults of others.
local stamp, countedAt = string.format('%.3f', now), tonumber(input.countedAt or 0)
local lost = fields.since and tonumber(fields.since) <= countedAt and now - countedAt < rule.windowMs + ${KEEP_MS}
  and redis.call('PTTL', own) == -2
if outdated or lost then
  redis.call('DEL', pooled)
  fields = {}
end
redis.call('HSET', pooled, 'version', version, 'since', fields.since or stamp, 'crowd', string.format('%.3f', crowd), 'crowdAt', stamp)

-- Adds the report to the newest of a window's ten slices, and gives the window's calls, faults and slow calls.
local function count(key, rows, slice, report)
  local field, sums = 's' .. (slice % 10), { 0, 0, 0 }
  local newest = { slice, report.calls, report.faults, report.slow, version }
  for name, text in pairs(rows) do
    local row = string.find(name, '^s%d$') and cjson.decode(text)
    if row and row[5] == version and row[1] > slice - 10 and row[1] <= slice then
      for column = 1, 3 do
        if name == field then newest[column + 1] = newest[column + 1] + row[column + 1] else sums[column] = sums[column] + row[column + 1] end
      end
    end
  end
  redis.call('HSET', key, field, cjson.encode(newest))
  redis.call('PEXPIRE', key, whole(rule.windowMs + ${KEEP_MS}))
  return { sums[1] + newest[2], sums[2] + newest[3], sums[3] + newest[4] }
end

local function trips()
  local calls = rule.windowCalls and redis.call('HINCRBY', pooled, 'calls', report.calls)
  local slice = math.floor(10 * (calls and calls / rule.windowCalls or now / rule.windowMs))
  local all, mine = count(pooled, fields, slice, report), count(own, read(own), slice, report)
  -- A process stops calling just as it reaches the rate. With the successes that came late, all would stay just under it.
  if input.opened and report.faults > 0 and not (calls or rule.consecutiveFailures) then
    local spared = math.floor(mine[1] * ${SPARED})
    local more = { calls = spared, faults = spared, slow = 0 }
    all, mine = count(pooled, read(pooled), slice, more), count(own, read(own), slice, more)
  end
  -- The rate must hold here and elsewhere, so that no process opens the circuit by its own trouble.
  local function reaches(column, rate)
    local others, theirs = all[1] - mine[1], all[column] - mine[column]
    return (calls or all[1]) >= rule.minimumCalls and mine[column] / mine[1] >= rate and theirs > 0 and theirs / others >= rate
  end
  if rule.slowCallRate and report.slow > 0 and reaches(3, rule.slowCallRate) then return true end
  if not rule.consecutiveFailures then return report.faults > 0 and reaches(2, rule.failureRate) end
  local streak, by = tonumber(fields.streak or 0), fields.by
  -- The successes before this process's run came before the end of another's that it overlaps. At least that end counts.
  local overlaps = input.stuck and report.streak > 0 and now - (fields.faultAt or 0) < ${OVERLAP_MS}
  if report.succeeded then streak = overlaps and by ~= id and math.min(1, streak) or 0 end
  if report.streak > 0 then by = (streak == 0 or by == id) and id or '' end
  redis.call('HSET', pooled, 'streak', whole(streak + report.streak), 'by', by or '', 'faultAt', report.streak > 0 and stamp or 0)
  return report.streak > 0 and by == '' and streak + report.streak >= rule.consecutiveFailures
end
return cjson.encode({ version = version, countedAt = stamp, trips = trips(), crowd = crowd })`);
