// When fetch follows a redirect and then cannot connect, its error is that of a request which never left. So the first
// redirect of a request that must not be repeated is followed here, by the Fetch Standard's "HTTP-redirect fetch".

import { release } from './response.js';
import type { Transport } from './transport.js';
import { isHttp } from './urls.js';

const REDIRECTS = [301, 302, 303, 307, 308];
const OF_THE_BODY = ['content-encoding', 'content-language', 'content-length', 'content-location', 'content-type'];
const OF_THE_ORIGIN = ['authorization', 'cookie', 'host', 'proxy-authorization'];

/** A browser hides where a redirect leads, and `integrity` would be checked against the redirect's own body. */
export const canFollowByHand = ({ redirect, integrity }: RequestInit): boolean =>
  redirect === 'follow' && !integrity && !globalThis.location;

function asRedirected(response: Response): Response {
  const { clone } = response;
  return Object.defineProperties(response, {
    redirected: { value: true },
    clone: { value: () => asRedirected(clone.call(response)) },
  });
}

/** The response itself, or if it is a redirect, the one that fetch would have ended with. */
export async function follow(
  transport: Transport,
  response: Response,
  from: URL,
  init: RequestInit,
): Promise<Response> {
  const { status } = response;
  const location = response.headers.get('location');
  if (location === null || !REDIRECTS.includes(status)) return response;
  release(response);
  // A header comes as bytes, and servers put UTF-8 in this one.
  const target = new TextDecoder().decode(Uint8Array.from(location, (byte) => byte.charCodeAt(0)));
  const to = URL.canParse(target, from) ? new URL(target, from) : undefined;
  if (!to || !isHttp(to)) throw new TypeError(`fetch failed: ${from.origin} redirected to what is not an HTTP URL`);

  const becomesGet = status === 303 ? init.method !== 'HEAD' : status < 303 && init.method === 'POST';
  const headers = new Headers(init.headers);
  if (becomesGet) for (const name of OF_THE_BODY) headers.delete(name);
  if (to.origin !== from.origin) for (const name of OF_THE_ORIGIN) headers.delete(name);
  return asRedirected(await transport(to.href, { ...init, headers, ...(becomesGet && { method: 'GET', body: null }) }));
}
