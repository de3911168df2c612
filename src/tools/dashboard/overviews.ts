import type { IncomingMessage } from 'node:http';
import { promisify } from 'node:util';
import { constants, gzip } from 'node:zlib';
import { toJson } from '../../engine/json.js';
import { RecentMap } from '../../engine/runtime/recent-map.js';
import { type Feed, MAX_PROCESSES_WATCHED } from './feed.js';
import { nameOf } from './names.js';
import { overviewOf } from './views.js';

const compress = promisify(gzip);

interface Written {
  readonly version: number;
  readonly json: string;
  zipped?: Promise<Buffer>;
}

/**
 * What each page asks for once a second, written once for all of them. A stream would keep a connection for each tab,
 * and a browser has only six for a host.
 */
export class Overviews {
  readonly #feed: Feed;
  readonly #controls: boolean;
  readonly #written = new RecentMap<string | undefined, Written>(MAX_PROCESSES_WATCHED + 1);

  constructor(feed: Feed, controls: boolean) {
    this.#feed = feed;
    this.#controls = controls;
  }

  async answer(request: IncomingMessage, query: URLSearchParams): Promise<[body: string | Buffer, headers: object]> {
    const feed = this.#feed;
    // Only a page's first request waits for the source, and not for one that is known to be away.
    if ((!feed.latest || (query.has('first') && !feed.resting)) && !feed.problem) await feed.refresh();
    const key = query.get('process');
    const written = this.#write(key === null ? undefined : nameOf(key, feed.latest?.processes));
    if (!/\bgzip\b(?!;\s*q=0(?![.\d]*[1-9]))/.test(String(request.headers['accept-encoding'])))
      return [written.json, {}];
    written.zipped ??= compress(written.json, { level: constants.Z_BEST_SPEED });
    return [await written.zipped, { 'content-encoding': 'gzip' }];
  }

  #write(process: string | undefined): Written {
    const { version } = this.#feed;
    const known = this.#written.get(process);
    if (known?.version === version) return known;
    const written = { version, json: toJson(overviewOf(this.#feed, process, this.#controls)) };
    this.#written.set(process, written);
    return written;
  }
}
