// No message here repeats a URL, which may hold a password or a key.

export function parseUrl(text: string, base?: string): URL {
  if (!URL.canParse(text, base))
    throw new TypeError('fetch: the URL is invalid, or is relative and there are no endpoints');
  const url = new URL(text, base);
  if (url.username || url.password)
    throw new TypeError('fetch: a URL must not hold credentials; use the Authorization header');
  return url;
}

export const isHttp = ({ protocol }: URL): boolean => protocol === 'http:' || protocol === 'https:';

/** An endpoint's URL, ending in a slash. */
export function parseEndpoint(endpoint: string | URL, index: number): URL {
  const url = URL.canParse(String(endpoint)) ? new URL(endpoint) : undefined;
  if (!url || !isHttp(url) || url.username || url.password || url.search || url.hash) {
    throw new TypeError(
      `resilientFetch: endpoints[${index}] must be an http or https URL without credentials or a query`,
    );
  }
  return new URL(url.href.replace(/[/?#]*$/, '/'));
}

/** What follows an endpoint's own path in the URL of a call: put after any endpoint, it stays under that one. */
export function relativePart(text: string, bases: readonly URL[]): string {
  const [first] = bases as [URL];
  // The parser also takes `\\host`, `/\t/host` and the like for a host, so it is asked rather than imitated.
  const probe = 'x-relative://base/';
  const leaves =
    URL.canParse(text) || !URL.canParse(text, probe) || parseUrl(text, 'http://base.invalid/').host !== 'base.invalid';
  const { href } = leaves ? parseUrl(text, first.href) : parseUrl(`./${text.trim().replace(/^[/\\]/, '')}`, first.href);
  const base = (leaves ? bases : [first]).find((each) => `${href.replace(/[?#].*/s, '')}/`.startsWith(each.href));
  if (!base) throw new TypeError('fetch: the URL does not lie under any of the endpoints');
  return href.slice(base.href.length - 1).replace(/^\//, '');
}
