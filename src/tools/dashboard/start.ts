import { once } from 'node:events';
import { createServer } from 'node:http';
import type { AddressInfo } from 'node:net';
import { warn } from '../../engine/listeners.js';
import { count, text } from '../../engine/rules.js';
import { isLoopback } from './access.js';
import { type CommonDashboardOptions, checkDashboardOptions, routesFor, splitUrl } from './options.js';

/** The options of `startDashboard`. */
export interface DashboardOptions extends CommonDashboardOptions {
  /** 0 takes any free one. Default: 7979. */
  readonly port?: number | undefined;
  /** Any but a loopback address needs a `token`, for reading too. Default: `'127.0.0.1'`. */
  readonly host?: string | undefined;
}

/** A running dashboard server. */
export interface Dashboard {
  /** Without a trailing slash. Add `#token=…` to open it with the controls unlocked. */
  readonly url: string;
  /** A shutdown of its registry does this too. */
  close(): Promise<void>;
}

const portRule = count(0, 65_535);
const MAX_CONNECTIONS = 200;

/**
 * Serves the dashboard on a port of its own: by default to this machine only, and read-only.
 * @example
 * const { url, close } = await startDashboard({ token: process.env.SEAWALL_TOKEN });
 */
export async function startDashboard(options: DashboardOptions = {}): Promise<Dashboard> {
  checkDashboardOptions('startDashboard', options, { port: portRule, host: text });
  const { port = 7979, host = '127.0.0.1', token, maxClients = 0 } = options;
  if (!isLoopback(host) && !token)
    throw new TypeError(`startDashboard: host ${host} can be reached from other machines, so it needs a token`);
  const routes = routesFor(options, isLoopback(host));
  const server = createServer({ requestTimeout: 10_000, headersTimeout: 10_000 }, (request, response) => {
    void routes.answer(request, response, ...splitUrl(request.url));
  });
  server.maxConnections = MAX_CONNECTIONS + maxClients;
  try {
    await once(server.listen(port, host), 'listening');
  } catch (cause) {
    routes.close();
    throw new Error(`startDashboard: cannot listen on ${host} port ${port}: ${(cause as NodeJS.ErrnoException).code}`, {
      cause,
    });
  }
  server.on('error', (error) => warn('The dashboard could not accept a connection', error));

  const { closers } = routes.source;
  let closed: Promise<void> | undefined;
  function close(): Promise<void> {
    closers?.delete(close);
    routes.close();
    closed ??= new Promise((resolve) => server.close(() => resolve()).closeAllConnections());
    return closed;
  }
  closers?.add(close);
  const shown = host === '0.0.0.0' || host === '::' ? 'localhost' : host;
  return {
    url: `http://${shown.includes(':') ? `[${shown}]` : shown}:${(server.address() as AddressInfo).port}`,
    close,
  };
}
