// A process that closes its fleet says so, which is how a dashboard tells that from a crash.

import { ignore } from '../../../engine/runtime/host.js';
import { script } from '../client.js';
import type { Link } from '../link.js';

/** Long enough for a dashboard that is slow, or was cut off for a while, to miss the process and then find this. */
const KEPT_MS = 120_000;

const SAY = script(`
redis.call('ZREMRANGEBYSCORE', KEYS[1], '-inf', whole(now - ${KEPT_MS}))
redis.call('ZADD', KEYS[1], whole(now), ARGV[2])
return redis.call('PEXPIRE', KEYS[1], ${KEPT_MS})`);

const READ = script(`
local uptime = string.match(tostring(redis.pcall('INFO', 'server')), 'uptime_in_seconds:(%d+)')
local runs = redis.call('ZRANGEBYSCORE', KEYS[1], whole(now - ${KEPT_MS}), '+inf')
return cjson.encode({ runs = table.concat(runs, ' '), uptime = uptime })`);

export interface Farewells {
  /** The `run` of each process that has left cleanly of late. */
  readonly runs: readonly string[];
  /** How long Redis has been running, if it will say. */
  readonly uptimeMs: number | undefined;
}

/** Never rejects: without Redis the process leaves all the same. */
export const sayFarewell = (link: Link, run: string): Promise<unknown> =>
  link.channel('farewell').text(SAY, link.keys.control('left'), {}, run).catch(ignore);

export async function readFarewells(link: Link): Promise<Farewells> {
  const { runs, uptime } = await link
    .channel('viewing')
    .json<{ runs: string; uptime?: string }>(READ, link.keys.control('left'), {});
  return { runs: runs ? runs.split(' ') : [], uptimeMs: uptime === undefined ? undefined : 1_000 * Number(uptime) };
}
