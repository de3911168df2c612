import type { IncomingMessage, ServerResponse } from 'node:http';
import type { Snapshot } from '../../commands/stats/snapshot.js';
import { DASHBOARD_SCRIPT, DASHBOARD_STYLE } from '../../embedded/dashboard.js';
import { toJson } from '../../engine/json.js';
import { warn } from '../../engine/listeners.js';
import type { Access } from './access.js';
import { ActionError, perform } from './actions.js';
import { Feed } from './feed.js';
import { hystrixEvents } from './hystrix.js';
import { Overviews } from './overviews.js';
import { type Page, pageOf } from './page.js';
import { HttpError } from './protocol.js';
import type { Source } from './source.js';
import { Streams } from './streams.js';
import { commandViewOf, partOf } from './views.js';

const HEADERS = {
  'cache-control': 'no-store',
  'x-content-type-options': 'nosniff',
  'referrer-policy': 'no-referrer',
  'cross-origin-resource-policy': 'same-origin',
};

function send(response: ServerResponse, status: number, type: string, body: string | Buffer, headers?: object): void {
  const challenge = status === 401 && { 'www-authenticate': 'Bearer' };
  response
    .writeHead(status, { ...HEADERS, ...challenge, ...headers, 'content-type': `${type}; charset=utf-8` })
    .end(body);
}

const sendJson = (response: ServerResponse, value: unknown): void =>
  send(response, 200, 'application/json', toJson(value));

let page: Page | undefined;

/** Everything that a dashboard answers, wherever it is served. */
export class Routes {
  readonly source: Source;
  readonly #access: Access;
  readonly #feed: Feed;
  readonly #overviews: Overviews;
  readonly #streams: Streams;
  readonly #hystrixTexts = new WeakMap<Snapshot, string>();
  #closed = false;

  constructor(source: Source, access: Access, maxClients: number) {
    this.source = source;
    this.#access = access;
    this.#feed = new Feed(source);
    this.#overviews = new Overviews(this.#feed, access.hasControls);
    this.#streams = new Streams(this.#feed, maxClients);
  }

  /** `path` is what follows the place where the dashboard is mounted. */
  async answer(
    request: IncomingMessage,
    response: ServerResponse,
    path: string,
    query: URLSearchParams,
  ): Promise<void> {
    try {
      this.#access.checkSite(request, path === '/');
      if (this.#closed) throw new HttpError(503, 'The dashboard has been closed');
      await this.#route(request, response, path, query);
    } catch (error) {
      const known = error instanceof HttpError;
      if (!known && !request.destroyed) warn('The dashboard failed to answer', error);
      if (response.headersSent) return void response.destroy();
      const body = toJson(
        error instanceof ActionError ? error.failure : { error: known ? error.message : 'Internal error' },
      );
      // What is left of a refused body is not worth reading.
      const headers = request.method === 'GET' ? {} : { connection: 'close' };
      send(response, known ? error.status : 500, 'application/json', body, headers);
    }
  }

  close(): void {
    this.#closed = true;
    this.#feed.close();
    this.#streams.close();
  }

  /** @throws {HttpError} If the last reading failed, as while Redis is away. */
  #needSource(): void {
    if (this.#feed.problem) throw new HttpError(503, this.#feed.problem);
  }

  /** Written once for all clients, since it takes the settings of every command. */
  #hystrix(snapshot: Snapshot): string {
    const text = this.#hystrixTexts.get(snapshot) ?? hystrixEvents(snapshot, this.source.settings);
    this.#hystrixTexts.set(snapshot, text);
    return text;
  }

  async #route(
    request: IncomingMessage,
    response: ServerResponse,
    path: string,
    query: URLSearchParams,
  ): Promise<void> {
    const [access, feed] = [this.#access, this.#feed];
    if (request.method === 'POST' && path === '/api/actions') {
      access.checkControl(request);
      return sendJson(response, await perform(feed, request, await access.userOf(request)));
    }
    if (request.method !== 'GET') throw new HttpError(405, 'Only GET is allowed here');
    const mayRead = access.mayRead(request, query);
    if (path === '/') {
      page ??= pageOf('seawall', DASHBOARD_SCRIPT, DASHBOARD_STYLE);
      // The page holds no data, and is what asks for the token.
      return send(response, mayRead ? 200 : 401, 'text/html', page.html, {
        'content-security-policy': `${page.policy}; frame-ancestors 'none'`,
      });
    }
    if (!mayRead) throw new HttpError(401, 'The token is missing or wrong');

    const process = query.get('process') ?? undefined;
    switch (path) {
      case '/api/snapshot': {
        await feed.refresh();
        this.#needSource();
        if (process !== undefined && !feed.latest?.processes?.[process])
          throw new HttpError(404, 'There is no such process');
        const { roll: _, view: __, ...snapshot } = partOf(feed.latest, process);
        return sendJson(response, snapshot);
      }
      case '/api/access':
        access.checkControl(request);
        return sendJson(response, { ok: true, user: await access.userOf(request) });
      case '/api/command': {
        this.#needSource();
        const view = await commandViewOf(feed, query.get('name') ?? '', process);
        this.#needSource();
        if (!view) throw new HttpError(404, 'There is no such command');
        return sendJson(response, view);
      }
      case '/api/overview':
        return send(response, 200, 'application/json', ...(await this.#overviews.answer(request, query)));
      case '/hystrix.stream':
        this.#needSource();
        return this.#streams.open(response, () =>
          // Its readers cannot be told that figures are old, so they get none.
          this.#hystrix(partOf(feed.problem ? undefined : feed.latest, process)),
        );
      default:
        throw new HttpError(404, 'There is nothing here');
    }
  }
}
