import { registryRule } from '../../../commands/catalog.js';
import { asRegistry } from '../../../commands/registry/registry.js';
import type { Registry } from '../../../commands/registry/registry-types.js';
import { GRACE_MS, type ShutdownOptions, type ShutdownResult } from '../../../commands/registry/shutdown.js';
import { check, checkOptions } from '../../../engine/options.js';
import { callback, nonNegative, rule } from '../../../engine/rules.js';
import { nextTurn, systemClock } from '../../../engine/runtime/clock.js';
import { every } from '../../../engine/runtime/ticker.js';
import { Connections } from './connections.js';
import { acceptWaiting, type DrainableServer, stopListening } from './listener.js';

/** The options of `drain`. */
export interface DrainOptions extends ShutdownOptions {
  /** Default: the shared `registry`. */
  readonly registry?: Registry | undefined;
}

const SWEEP_MS = 50;

// A framework's application has a `close` too, but no connections of its own.
const serverRule = rule("a server of node:http, node:https or node:http2, such as Fastify's app.server", (value) => {
  const { close, closeAllConnections, getConnections } = Object(value);
  return callback.test(close) && callback.test(closeAllConnections ?? getConnections);
});

/**
 * Stops a server and then the registry that its handlers use, within `graceMs` for both. Requests under way are
 * answered whole and can go on calling commands, and each client is told to go elsewhere before its connection closes.
 * @example
 * process.once('SIGTERM', () => drain(server, { graceMs: 10_000 }));
 */
export async function drain(server: DrainableServer, options: DrainOptions = {}): Promise<ShutdownResult> {
  check('drain', 'the server', server, serverRule);
  checkOptions('drain', options, { registry: registryRule, graceMs: nonNegative });
  const { graceMs = GRACE_MS } = options;
  const endsAt = systemClock.now() + graceMs;
  const leftMs = (): number => Math.max(0, endsAt - systemClock.now());

  await acceptWaiting(server, graceMs / 2);
  const connections = new Connections(server, leftMs());
  await new Promise<void>((resolve) => {
    let closed = false;
    const end = (): void => {
      timer.cancel();
      ticker.cancel();
      resolve();
    };
    const sweep = (): unknown => connections.sweep() === 0 && closed && end();
    const timer = systemClock.setTimer(leftMs(), end);
    // After I/O has had its turn, or a request that came during a stall would find its connection closed as idle.
    const ticker = every(systemClock, SWEEP_MS, () => nextTurn(sweep));
    stopListening(server, () => {
      closed = true;
      sweep();
    });
    sweep();
  });
  const stopped = asRegistry(options.registry).shutdown({ graceMs: leftMs() });
  connections.destroy();
  return stopped;
}
