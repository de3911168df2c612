// Text from users and dependencies, made fit for statistics, alerts, logs and traces.

/** The second form is a password with a bare `/`, `?` or `#`. That makes a URL invalid, so it is often quoted. */
const PASSWORD = /(?<=\w:\/\/)(?:[^\s/?#]*@|[^\s/?#:[]*:(?!\d+\b)[^\s@]{1,256}@(?:[^\s/?#]*@)?)/g;
/**
 * Off the web a path seldom holds an `@`, so a password runs to the last one, unless a port and a query come first.
 * A last `@` that follows both an `@` and a `?` may be in a query instead, and then nothing after it is safe either.
 */
const CONNECTION_PASSWORD =
  /(?<=\w:\/\/)(?<!(?:http|ws)s?:\/\/)[^\s/?#:[]*:(?!\d+\b[^\s@]{0,256}[?"])(?:[^\s@]{0,256}@[^\s?]{0,256}\?[^\s@]{0,256}@\S*|\S{1,257}@)/gi;
const QUERY = /\?(?<=\/[^\s?]*\?)\S+/g;
/** Where a cut may have taken the `@` by which a password is known. */
const OPEN_AUTHORITY = /(?<=:\/\/)[^\s/]*$/;
const LONG_SEGMENT = /[^/]{24,}/g;
const WORDS_OR_UUID = /^(?:[a-z._-]+|[\da-f]{8}(?:-[\da-f]{4}){3}-[\da-f]{12})$/;
const URL_PATH = /(?<=https?:\/\/[^\s/]+)\/[^\s"')]+/g;

/** What is left of each is its first group. */
const SECRETS = [
  // A header, whose value has several words. It ends with its line, or else with its closing quote.
  /((?:authorization|cookie):\s*)[^\s"'\\].*/gi,
  /((?:authorization|cookie)\\?["']?\s*[:=]\s*\\?["']?)[^"'\n]+/gi,
  /(\b(?:[Bb]earer |Basic |[Ii]nvalid token[:=] ?["']?))(?![A-Z]?[a-z]{1,15}[.,;]?(?: |$))[\w.~+/=-]+/g,
  // A child process that fails is named with its arguments.
  /( --(?:password|token|secret|api-key) | (?:-u|--user) ["']?[^\s:]+:)(?:"[^"]*"?|'[^']*'?|\S+)/g,
  /((?:password|passwd|pwd|passphrase|secret|(?<!unexpected |invalid )token|(?:api|access|account|private|secret)[ _-]?key|signature|credentials?)\\?["']?\s*[:=]\s*)(?:\\?"[^"]*"?|'[^']*'?|\{[^}]*\}?|[^\s,;&]+)/gi,
  // MySQL's data source names have no scheme.
  /(\w:)\S{1,256}(?=@(?:tcp|unix)\()/g,
  // Known by their looks: a JSON Web Token, and the keys of widely used services.
  /()\b(?:eyJ[\w.-]{12,}|(?:sk|[sr]k_live|[sr]k_test|gh[opsu]|github_pat|glpat|xox[abp])[_-][\w*-]{8,}|A[KS]IA[A-Z\d]{12,}|AIza[\w-]{12,})/g,
  /(PRIVATE KEY-----)[\s\S]+/g,
  // `JSON.parse` quotes the answer that it was given.
  /(Unexpected token '.', |^)(?:\.\.\.)?"[\s\S]*"(?:\.\.\.)?(?= is not valid JSON)/g,
];

/** Takes the password and the query out of every URL in a text, whatever its scheme, and out of every bare path. */
export const withoutUrlSecrets = (text: string): string =>
  text.replace(CONNECTION_PASSWORD, '').replace(PASSWORD, '').replace(QUERY, '');

/** At most `max` characters and a mark. It is a copy, since a slice would keep the whole text alive. */
export function shorten(text: string, max: number): string {
  const characters = [...text.slice(0, max).replace(/[\ud800-\udbff]$/, '')];
  return [...characters, text.length > max ? '…' : ''].join('');
}

/** At most `max` characters and a mark, without the queries and passwords of URLs. */
export function redact(text: string, max = 200): string {
  if (text.length <= max) return withoutUrlSecrets(text);
  return `${withoutUrlSecrets(shorten(text, max).slice(0, -1).replace(OPEN_AUTHORITY, ''))}…`;
}

/** Webhooks and bots have their key in the path. */
const withoutKeys = (path: string): string =>
  path.replace(LONG_SEGMENT, (segment) => (WORDS_OR_UUID.test(segment) ? segment : '*'));

export const redactPath = (path: string): string => redact(withoutKeys(path.slice(0, 1_000)));

/** As `redact`, for an error's message, which may also quote a header, a connection string or a key. */
export const redactMessage = (message: string, max: number): string =>
  SECRETS.reduce((text, secret) => text.replace(secret, '$1*'), redact(message, max).replace(URL_PATH, withoutKeys));
