import { redisFleet } from '../../integrations/redis/fleet.js';
import { prefixRule } from '../../integrations/redis/keys.js';
import { startDashboard } from '../dashboard/start.js';
import { connect } from './connect.js';
import { complain, parse, type Subcommand, say, UsageError } from './terminal.js';

const FLAGS = {
  redis: { type: 'string' },
  cluster: { type: 'boolean' },
  prefix: { type: 'string' },
  port: { type: 'string' },
  host: { type: 'string' },
  'allow-host': { type: 'string' },
  token: { type: 'string' },
} as const;

const NEWS = {
  away: 'Redis is away.',
  back: 'Redis is back.',
  evicting: 'Redis is evicting keys.',
  restored: 'Redis had lost the settings; they are restored.',
};

/** No call waits for the dashboard, and it may be far from Redis. */
const REDIS_TIMEOUT_MS = 2_000;

const stopSignal = (): Promise<unknown> =>
  new Promise((resolve) => process.once('SIGINT', resolve).once('SIGTERM', resolve));

export const dashboard: Subcommand = {
  summary: 'Serve the dashboard for all processes that share a Redis',
  help: `Usage: seawall dashboard --redis <url> [options]

  --redis <url>         Such as redis://localhost:6379. Default: SEAWALL_REDIS_URL
  --cluster             The URL is a node of a Redis Cluster
  --prefix <text>       The fleet's prefix. Default: seawall
  --port <number>       Default: 7979
  --host <address>      Default: 127.0.0.1. Any other machine's access needs a token
  --allow-host <names>  The names that browsers reach it by, separated by commas
  --token <text>        Turns the controls on. Default: SEAWALL_TOKEN

Other users of a machine can read arguments, so prefer the variables for secrets.`,

  async run(args) {
    const [flags] = parse(args, FLAGS);
    const {
      redis = process.env.SEAWALL_REDIS_URL,
      token = process.env.SEAWALL_TOKEN || undefined,
      port = '7979',
      prefix,
      host,
    } = flags;
    if (!redis) throw new UsageError('--redis is missing');
    if (!/^\d+$/.test(port) || Number(port) > 65_535)
      throw new UsageError(`--port must be a whole number from 0 to 65535; got "${port}"`);
    if (prefix !== undefined && !prefixRule.test(prefix))
      throw new UsageError(`--prefix must be ${prefixRule.expected}`);
    const connection = await connect(redis, flags.cluster ?? false);
    const closers: (() => unknown)[] = [connection.close];
    try {
      const fleet = redisFleet({ client: connection.client, prefix, timeoutMs: REDIS_TIMEOUT_MS });
      let serving = false;
      closers.unshift(() => fleet.close());
      fleet.on(({ type }) => serving && complain(NEWS[type]));
      const { processes } = await fleet.snapshot().catch(({ message }: Error) => {
        throw new Error(
          `cannot read the fleet: ${message}${/MOVED|CROSSSLOT/.test(message) ? '; this is a cluster, so add --cluster' : ''}`,
        );
      });
      const { url, close } = await startDashboard({
        fleet,
        token,
        host,
        port: Number(port),
        hosts: flags['allow-host']?.split(',').map((name) => name.trim()),
      }).catch((error: Error) => {
        throw error instanceof TypeError ? new UsageError(error.message.replace(/^startDashboard: /, '')) : error;
      });
      closers.unshift(close);
      serving = true;
      const stopped = stopSignal();
      say(`Dashboard: ${url}`);
      say(
        `Processes: ${Object.keys(processes).length}. ${token ? 'The controls take the token.' : 'Read-only; set SEAWALL_TOKEN for controls.'}`,
      );
      await stopped;
      return 0;
    } finally {
      for (const close of closers) await close();
    }
  },
};
