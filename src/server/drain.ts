import type { Server } from 'node:http';
import { asRegistry, type Registry, registryRule } from '../commands/registry.js';
import type { ShutdownOptions, ShutdownResult } from '../commands/shutdown.js';
import { check, checkOptions, nonNegative, withMethods } from '../core/options.js';
import { systemClock } from '../runtime/clock.js';
import { every } from '../runtime/ticker.js';

export interface DrainOptions extends ShutdownOptions {
  /** Default: the shared `registry`. */
  readonly registry?: Registry | undefined;
}

/** A kept-alive connection that falls idle after the server was closed would stay open for seconds. */
const SWEEP_MS = 50;

/**
 * Stops a server and then the registry that its handlers use, within `graceMs` for both. Requests under way can go on
 * calling commands until they end or the time is up.
 * @example
 * process.once('SIGTERM', () => drain(server, { graceMs: 10_000 }));
 */
export async function drain(
  server: Pick<Server, 'close' | 'closeIdleConnections' | 'closeAllConnections'>,
  options: DrainOptions = {},
): Promise<ShutdownResult> {
  check('drain', 'the server', server, withMethods('close', 'closeIdleConnections', 'closeAllConnections'));
  checkOptions('drain', options, { registry: registryRule, graceMs: nonNegative });
  const { graceMs = 10_000 } = options;
  const sweep = every(systemClock, SWEEP_MS, () => server.closeIdleConnections());
  const endsAt = systemClock.now() + graceMs;
  await new Promise<void>((resolve) => {
    const timer = systemClock.setTimer(graceMs, resolve);
    server.close(() => resolve(timer.cancel()));
  });
  sweep.cancel();
  const stopped = asRegistry(options.registry).shutdown({ graceMs: Math.max(0, endsAt - systemClock.now()) });
  server.closeAllConnections();
  return stopped;
}
