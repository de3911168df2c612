// Errors reach events and logs, so they must not repeat a query or a password.

import { withoutUrlSecrets } from '../../commands/error-text/redact.js';

const DEPTH = 4;

/** Some runtimes repeat the whole URL in a network error or in its causes. Any other error stays as it is. */
export function withoutSecrets(error: unknown, { search, origin }: URL): unknown {
  // Besides the request's own URL, there may be one that it was redirected to.
  const clean = (text: string): string => withoutUrlSecrets(search ? text.replaceAll(search, '') : text);

  const tells = (value: unknown, depth: number): boolean => {
    if (typeof value === 'string' || value instanceof URL) return clean(String(value)) !== String(value);
    if (typeof value !== 'object' || !value || depth > DEPTH || ArrayBuffer.isView(value)) return false;
    const { name, message, cause, errors, data } = value as AggregateError & { data?: unknown };
    // undici quotes a response that it cannot parse, cookies and all, and an open circuit shows its cause to everyone.
    if (name === 'HTTPParserError' && data) return true;
    return [message, cause, errors, ...Object.values(value)].some((each) => tells(each, depth + 1));
  };

  const copy = (told: unknown, prefix: string, depth: number): TypeError => {
    const { message = told, code, cause } = Object(told) as Error & { code?: unknown };
    const kept = cause !== undefined &&
      depth < DEPTH && { cause: tells(cause, 0) ? copy(cause, '', depth + 1) : cause };
    return Object.assign(new TypeError(prefix + clean(String(message)), kept || {}), code !== undefined && { code });
  };

  return tells(error, 0) ? copy(error, `${origin}: `, 0) : error;
}

/** The runtime's own error quotes the value, which may be a token with a stray line break in it. */
export function headersOf(given: HeadersInit | undefined, owner = 'fetch'): Headers {
  try {
    return new Headers(given);
  } catch {
    throw new TypeError(`${owner}: a header has an invalid name or value, such as one with a line break in it`);
  }
}
