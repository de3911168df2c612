import { mayBeTimed } from '../../engine/caller.js';
import type { Clock } from '../../engine/runtime/clock.js';
import type { Interruption } from '../fetch/interruption.js';
import type { Attempt, RequestHead, Sendable } from '../fetch/messages.js';
import { isHttp } from '../fetch/urls.js';
import { copyOf, Fields } from './fields.js';
import { marked } from './once.js';
import { Payload } from './payload.js';
import type { DispatchOptions } from './protocol.js';

export interface Sending extends Attempt {
  readonly options: DispatchOptions;
  readonly signal: Interruption;
}

/** Most requests go where the last one went. */
let last = { given: 'http://localhost', origin: 'http://localhost' };

function originOf(origin: unknown): string {
  const given = String(origin);
  if (given !== last.given) last = { given, origin: new URL(given).origin };
  return last.origin;
}

/** Nothing if it is none of HTTP. A path that is a whole URL is for a proxy, and says where the request really goes. */
export function urlOf(origin: unknown, path: string): URL | undefined {
  try {
    const url = new URL(path.startsWith('/') ? originOf(origin) + path : path);
    return isHttp(url) ? url : undefined;
  } catch {
    return undefined;
  }
}

/** A request as a dispatcher is given it. */
export class Dispatched implements Sendable<Sending> {
  readonly url: URL;
  readonly request: RequestHead;
  readonly payload: Payload;
  /** To hand on, with the mark of a protected request. */
  readonly options: DispatchOptions;

  /**
   * Nothing for what is to be left alone: an upgrade or a tunnel, which is a connection and no call, and a request that
   * undici will refuse in its own words.
   */
  static of(options: DispatchOptions, origin: unknown, clock: Clock): Dispatched | undefined {
    const { upgrade, method, path, query } = options;
    const url = !upgrade && typeof method === 'string' && method !== 'CONNECT' && urlOf(origin, path);
    if (!url) return undefined;
    if (query) url.search = String(new URLSearchParams(query));
    return new Dispatched(options, url, clock);
  }

  private constructor(options: DispatchOptions, url: URL, clock: Clock) {
    this.url = url;
    this.options = marked(options, { headers: copyOf(options.headers) });
    const headers = new Fields(this.options.headers);
    this.request = { method: options.method, headers };
    this.payload = new Payload(options.body, Number(headers.get('content-length')), clock);
  }

  /** fetch keeps its signal from the dispatcher, so its request may have had one. */
  get mayHaveLimit(): boolean {
    const { signal, headersTimeout } = this.options;
    const timed = signal instanceof AbortSignal ? mayBeTimed(signal) : !!signal;
    return timed || headersTimeout !== undefined || this.request.headers.has('sec-fetch-mode');
  }

  get resendable(): boolean {
    return this.payload.resendable;
  }

  get copyable(): boolean {
    return this.payload.copyable;
  }

  get large(): boolean {
    return this.payload.large;
  }

  get model(): string | undefined {
    return this.payload.model;
  }

  /** With options of its own, since what is beneath may change them in place. */
  to(_url: URL, signal: Interruption): Sending {
    const { body, upload } = this.payload.lend();
    return { options: marked(this.options, { headers: copyOf(this.options.headers), body }), upload, signal };
  }
}
