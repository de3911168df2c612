import type { IncomingMessage, ServerResponse } from 'node:http';
import { rule } from '../../engine/rules.js';
import { type CommonDashboardOptions, checkDashboardOptions, routesFor, splitUrl } from './options.js';

/** The options of `dashboardHandler`. */
export interface DashboardHandlerOptions extends CommonDashboardOptions {
  /** Needed for reading too, since there is no telling who can reach your server. Unset, it throws. */
  readonly token: string | undefined;
  /** Where it is mounted, if the server does not take that off the URL as Express does. Default: none. */
  readonly path?: string | undefined;
}

/** A request handler that serves the dashboard from your own server. */
export interface DashboardHandler {
  /** A request outside `path` goes to `next`, or gets a 404. */
  (request: IncomingMessage, response: ServerResponse, next?: () => unknown): void;
  /** Ends the open streams, which would otherwise keep your server from closing. A shutdown of its registry does this too. */
  close(): void;
}

const pathRule = rule('a path that starts with /', (value) => typeof value === 'string' && value.startsWith('/'));

/**
 * The dashboard as a request handler for a server of your own.
 * @example
 * app.use('/admin/seawall', dashboardHandler({ token: process.env.SEAWALL_TOKEN }));
 */
export function dashboardHandler(options: DashboardHandlerOptions): DashboardHandler {
  checkDashboardOptions('dashboardHandler', options ?? {}, { path: pathRule });
  if (!options?.token)
    throw new TypeError(
      'dashboardHandler: token is required, because anyone who reaches your server reaches the dashboard',
    );
  const base = (options.path ?? '').replace(/\/+$/, '');
  const routes = routesFor(options, false);
  const handler = (request: IncomingMessage, response: ServerResponse, next?: () => unknown): void => {
    const [path, query] = splitUrl(request.url);
    if (`${path}/`.startsWith(`${base}/`)) void routes.answer(request, response, path.slice(base.length) || '/', query);
    else if (next) next();
    else response.writeHead(404).end();
  };
  const { closers } = routes.source;
  function close(): void {
    closers?.delete(close);
    routes.close();
  }
  closers?.add(close);
  return Object.assign(handler, { close });
}
