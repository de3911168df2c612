// When fetch follows a redirect and then cannot connect, its error is that of a request which never left. So the first
// redirect of a request that must not be repeated is followed here, by the Fetch Standard's "HTTP-redirect fetch".
// So is each redirect of a request that carries its terms or an endpoint's headers, until it leaves the origin and they are taken off.

import { onBunOrDeno } from '../../engine/runtime/host.js';
import { OWN_HEADERS, type Terms, writeTerms } from '../propagation.js';
import { settled } from './answered.js';
import { tagOf } from './implementations.js';
import { release } from './response.js';
import type { Transport } from './transport.js';
import { isHttp } from './urls.js';

const REDIRECTS = [301, 302, 303, 307, 308];
const OF_THE_BODY = ['content-encoding', 'content-language', 'content-length', 'content-location', 'content-type'];
const OF_THE_ORIGIN = ['authorization', 'cookie', 'host', 'proxy-authorization', ...OWN_HEADERS];
const MAX_REDIRECTS = 20;
const REFERRER_POLICY =
  /^(no-referrer(-when-downgrade)?|same-origin|(strict-)?origin(-when-cross-origin)?|unsafe-url)$/;

export const isRedirect = ({ status, headers }: Response): boolean =>
  REDIRECTS.includes(status) && headers.has('location');

export const follows = ({ redirect = 'follow' }: RequestInit): boolean => redirect === 'follow';

/**
 * A browser hides where a redirect leads, `integrity` would be checked against the redirect's own body, and `no-cors`
 * makes what lies beyond it opaque.
 */
export const canFollowByHand = (init: RequestInit): boolean =>
  follows(init) && !init.integrity && init.mode !== 'no-cors' && !globalThis.location;

function asRedirected(response: Response, type: ResponseType): Response {
  const { clone } = response;
  return Object.defineProperties(response, {
    redirected: { value: true, configurable: true },
    type: { value: type, configurable: true },
    clone: { value: () => asRedirected(clone.call(response), type), configurable: true, writable: true },
  });
}

/** The server has answered, and would answer the same again. */
function refuse(from: URL, target: string): never {
  const error = new TypeError(`fetch failed: ${from.origin} redirected to ${target}`);
  settled.set(error, { kind: 'caller' });
  throw error;
}

/** What a request has that is for its own origin only. */
interface Baggage {
  readonly terms: Terms | undefined;
  readonly keepsHome: ((header: string) => boolean) | undefined;
}

/** The response itself, or if it is a redirect, the one that fetch would have ended with. */
export async function follow(
  transport: Transport,
  response: Response,
  from: URL,
  init: RequestInit,
  baggage: Baggage,
  count = 1,
): Promise<Response> {
  const { terms, keepsHome } = baggage;
  const { status } = response;
  if (!isRedirect(response)) return response;
  const location = response.headers.get('location') as string;
  release(response);
  // A header comes as bytes, and servers put UTF-8 in this one.
  const target = new TextDecoder().decode(Uint8Array.from(location, (byte) => byte.charCodeAt(0)));
  const to = URL.canParse(target, from) ? new URL(target, from) : undefined;
  if (!to || !isHttp(to)) refuse(from, 'what is not an HTTP URL');
  const leaves = to.origin !== from.origin;
  if (leaves && init.mode === 'same-origin') refuse(from, 'another origin, and the mode is same-origin');
  if (count > MAX_REDIRECTS) refuse(from, `one more of over ${MAX_REDIRECTS} redirects`);
  if (status !== 303 && tagOf(init.body) === 'ReadableStream') refuse(from, 'another URL, and the body was a stream');

  const method = init.method?.toUpperCase();
  const becomesGet = status === 303 ? method !== 'HEAD' : status < 303 && method === 'POST';
  const headers = new Headers(init.headers);
  if (becomesGet) for (const name of OF_THE_BODY) headers.delete(name);
  if (leaves) for (const name of OF_THE_ORIGIN) headers.delete(name);
  if (leaves && keepsHome) for (const name of [...headers.keys()].filter(keepsHome)) headers.delete(name);
  const policies = response.headers.get('referrer-policy')?.split(/\s*,\s*/);
  const referrerPolicy = policies?.findLast((each) => REFERRER_POLICY.test(each)) as ReferrerPolicy | undefined;
  const next = {
    ...init,
    headers,
    ...(referrerPolicy && { referrerPolicy }),
    ...(becomesGet && { method: 'GET', body: null }),
  };
  if (terms && !leaves) writeTerms(headers, terms);
  const last =
    !leaves && (terms || keepsHome)
      ? await follow(transport, await transport(to.href, { ...next, redirect: 'manual' }), to, next, baggage, count + 1)
      : await transport(to.href, next);
  const marksCors = last.type === 'basic' && !onBunOrDeno;
  return asRedirected(last, leaves && marksCors ? 'cors' : last.type);
}
