import type { ServerResponse } from 'node:http';
import { warn } from '../../engine/listeners.js';
import type { Feed } from './feed.js';
import { HttpError } from './protocol.js';

/** A client that has not taken what it was sent for this many updates has stopped reading. */
const MAX_MISSED = 5;

/** The open Hystrix streams. None is ever more than one update behind, so none can make the server hold more. */
export class Streams {
  readonly #feed: Feed;
  readonly #max: number;
  readonly #open = new Set<ServerResponse>();

  constructor(feed: Feed, max: number) {
    this.#feed = feed;
    this.#max = max;
  }

  async open(response: ServerResponse, render: () => string): Promise<void> {
    if (this.#open.size >= this.#max) throw new HttpError(503, `There are ${this.#max} stream clients already`);
    if (!response.socket || response.socket.destroyed)
      throw new HttpError(400, 'A stream needs a connection of its own');
    let missed = 0;
    let first = true;
    const send = (): void => {
      missed = response.writableNeedDrain ? missed + 1 : 0;
      if (missed > MAX_MISSED) response.destroy();
      if (missed > 0 || !this.#open.has(response)) return;
      try {
        response.write(render());
        first = false;
      } catch (error) {
        // This runs on a timer, where an error would end the user's process.
        warn('The dashboard failed to write an update', error);
        response.destroy();
      }
    };
    this.#open.add(response);
    response.on('close', () => {
      this.#open.delete(response);
      this.#feed.subscribers.delete(send);
    });
    response.writeHead(200, {
      'content-type': 'text/event-stream;charset=UTF-8',
      // `no-transform` and the last keep compression middleware and nginx from holding events back.
      'cache-control': 'no-cache, no-store, no-transform, max-age=0, must-revalidate',
      'x-accel-buffering': 'no',
    });
    response.write('ping: \n\n');
    this.#feed.subscribers.add(send);
    await this.#feed.refresh();
    if (first) send();
  }

  close(): void {
    for (const response of this.#open) response.destroy();
  }
}
