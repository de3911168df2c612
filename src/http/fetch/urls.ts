// No message here repeats a URL, which may hold a password or a key.

const ABSOLUTE = /^https?:\/\//;

export function parseUrl(text: string, base?: string): URL {
  let url: URL;
  try {
    // Only the runtime knows what it takes a URL to be relative to: a page's `<base>`, or undici's global origin.
    url = new URL(base || ABSOLUTE.test(text) || URL.canParse(text) ? text : new Request(text).url, base);
  } catch {
    throw new TypeError('fetch: the URL is invalid, or is relative and there are no endpoints');
  }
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

/** What each endpoint is called, by its id: its origin, numbered from the second on. A path may hold a key. */
export function labelsOf(sites: readonly { readonly id: string; readonly base: URL }[]): Map<string, string> {
  const [labels, counts] = [new Map<string, string>(), new Map<string, number>()];
  for (const { id, base } of sites) {
    if (labels.has(id)) continue;
    const { origin } = base;
    const count = (counts.get(origin) ?? 0) + 1;
    counts.set(origin, count);
    labels.set(id, count > 1 ? `${origin}#${count}` : origin);
  }
  return labels;
}

/** The endpoint that a URL lies under. If one endpoint lies under another, it is the nearer. */
export function baseOf(href: string, bases: readonly URL[]): URL | undefined {
  const path = `${href.replace(/[?#].*/s, '')}/`;
  return bases.filter((base) => path.startsWith(base.href)).sort((a, b) => b.href.length - a.href.length)[0];
}

/** The URL of a call, under the endpoint that it names, or else under the first. */
export function underEndpoint(text: string, bases: readonly URL[]): { readonly base: URL; readonly path: string } {
  const [first] = bases as [URL];
  // The parser also takes `\\host`, `/\t/host` and the like for a host, so it is asked rather than imitated.
  const anywhere = 'x-relative://base/';
  const leaves =
    URL.canParse(text) ||
    !URL.canParse(text, anywhere) ||
    parseUrl(text, 'http://base.invalid/').host !== 'base.invalid';
  const { href } = leaves ? parseUrl(text, first.href) : parseUrl(`./${text.trim().replace(/^[/\\]/, '')}`, first.href);
  const base = baseOf(href, leaves ? bases : [first]);
  if (!base) throw new TypeError('fetch: the URL does not lie under any of the endpoints');
  // Put after any endpoint, this path stays under that one.
  return { base, path: href.slice(base.href.length - 1).replace(/^\//, '') };
}
