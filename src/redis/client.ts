import { createHash } from 'node:crypto';
import { type Rule, rule } from '../core/options.js';

interface IoRedis {
  evalsha(sha: string, keyCount: number, ...rest: string[]): Promise<unknown>;
  eval(source: string, keyCount: number, ...rest: string[]): Promise<unknown>;
}

interface NodeRedis {
  evalSha(sha: string, options: { keys: string[]; arguments: string[] }): Promise<unknown>;
  eval(source: string, options: { keys: string[]; arguments: string[] }): Promise<unknown>;
}

/** An ioredis or node-redis client, for one server or a cluster. */
export type RedisClient = IoRedis | NodeRedis;

export const clientRule: Rule = rule(
  'an ioredis or node-redis client',
  (value) => 'evalsha' in Object(value) || 'evalSha' in Object(value),
);

export interface Script {
  readonly source: string;
  sha?: string;
}

/**
 * Every script takes JSON as `input` and gives text, since Lua would cut the fractions off numbers in a reply and the
 * clients decode structured replies differently. `now` is Redis's own time, in milliseconds.
 */
export const script = (body: string): Script => ({
  source: `local input = cjson.decode(ARGV[1])
local time = redis.call('TIME')
local now = time[1] * 1000 + time[2] / 1000
local function whole(number) return string.format(number < 2 ^ 31 and '%d' or '%.0f', math.ceil(number)) end
${body}`,
});

function send(client: RedisClient, cached: boolean, code: string, keys: string[], args: string[]): Promise<unknown> {
  if ('evalsha' in client) return client[cached ? 'evalsha' : 'eval'](code, keys.length, ...keys, ...args);
  return client[cached ? 'evalSha' : 'eval'](code, { keys, arguments: args });
}

/** The client's own error can hold the command that failed, and that may be the login with its password. */
function withoutCommand(error: unknown): Error {
  const { message, code } = Object(error) as Partial<NodeJS.ErrnoException>;
  return Object.assign(new Error(message || code || 'Redis did not answer'), code && { code });
}

/** Runs a script, and loads it first if Redis has forgotten it and the answer is still `wanted`. */
export function evaluate(
  client: RedisClient,
  lua: Script,
  keys: string[],
  args: string[],
  wanted: () => boolean,
): Promise<string> {
  lua.sha ??= createHash('sha1').update(lua.source).digest('hex');
  const refuse = (error: unknown): Promise<never> => Promise.reject(withoutCommand(error));
  return send(client, true, lua.sha, keys, args).then(String, (error) =>
    String(error).includes('NOSCRIPT') && wanted()
      ? send(client, false, lua.source, keys, args).then(String, refuse)
      : refuse(error),
  );
}
