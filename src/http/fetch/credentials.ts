// Endpoints with headers of their own may be different providers, and none of them may learn another's key.

import { headersOf } from './secrets.js';
import { isSecret } from './subject.js';
import { parseEndpoint } from './urls.js';

/** A server that can answer any call. */
export type EndpointOption =
  | string
  | URL
  | {
      readonly url: string | URL;
      /** Sent to this endpoint alone, in place of the caller's of the same names and of the caller's credentials. */
      readonly headers?: RequestInit['headers'] | undefined;
    };

/** Not a bare `key` or a `page_token`, which say what is asked for, unless the first holds a key of Google's form. */
const SECRET_PARAMETER =
  /^(((api|access|auth|private|subscription)[-_]?(key|token)|token|auth|jwt|[^=]*(secret|passw)[^=]*)=|key=AIza)/i;

/** Which headers go to one endpoint. They are private, so that printing it shows none. */
export class Credentials {
  readonly #own: Headers;
  readonly #hasKey: boolean;

  constructor(own: Headers) {
    this.#own = own;
    this.#hasKey = [...own.keys()].some(isSecret);
  }

  /** The caller's credentials were meant for the endpoint that it `addressed`, and that may have better ones. */
  headersFor(callers: RequestInit['headers'], addressed: boolean): Headers {
    const headers = new Headers(callers);
    if (this.#hasKey || !addressed) for (const name of [...headers.keys()]) if (isSecret(name)) headers.delete(name);
    for (const [name, value] of this.#own) headers.set(name, value);
    return headers;
  }

  pathFor(path: string, addressed: boolean): string {
    if (addressed && !this.#hasKey) return path;
    return path.replace(/^([^?#]*)\?([^#]*)/, (_, start: string, query: string) => {
      const kept = query.split('&').filter((parameter) => !SECRET_PARAMETER.test(parameter));
      return kept.length > 0 ? `${start}?${kept.join('&')}` : start;
    });
  }

  /** Whether a redirect to another origin must leave this header behind. */
  readonly keepsHome = (name: string): boolean => this.#own.has(name) || isSecret(name);
}

export interface Site {
  readonly base: URL;
  /** Tells it from the others, which may have the same URL and another key. */
  readonly id: string;
  /** Unset if no endpoint has headers, so that all are taken for copies of one service. */
  readonly credentials: Credentials | undefined;
}

/** @throws {TypeError} With a message that repeats no URL and no header. */
export function sitesOf(endpoints: readonly EndpointOption[]): Site[] {
  const parsed = Array.from(endpoints, (endpoint, index) => {
    const { url, headers, ...rest } = 'url' in Object(endpoint) ? Object(endpoint) : { url: endpoint };
    const what = `resilientFetch: endpoints[${index}]`;
    if (Object.keys(rest).length > 0) throw new TypeError(`${what} may have only url and headers`);
    // A variable that is not set would be sent as the word "undefined".
    const values = Symbol.iterator in Object(headers) ? [] : Object.values(Object(headers));
    if (values.some((value) => value === undefined || value === null))
      throw new TypeError(`${what} has a header without a value`);
    return {
      base: parseEndpoint(url, index),
      own: 'headers' in Object(endpoint) ? headersOf(headers, what) : undefined,
    };
  });
  const apart = parsed.some(({ own }) => own);
  return parsed.map(({ base, own }, index) => ({
    base,
    id: own ? `${base.href}#${index}` : base.href,
    credentials: apart ? new Credentials(own ?? new Headers()) : undefined,
  }));
}
