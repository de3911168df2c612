import type { Failure } from '../../dashboard/answer.js';
import { HttpError } from '../../dashboard/protocol.js';
import { remembered } from '../theme.js';

/** The page may be mounted anywhere, with or without a slash at its end. */
const BASE = location.pathname.replace(/\/?$/, '/').replace(/^\/+/, '/');
const KEY = `seawall-token:${BASE}`;

/** A token in the address is moved out of it, so that it is not shared with a link or a screenshot. */
export function takeToken(): string | undefined {
  const inHash = /^#token=(.+)/.exec(location.hash)?.[1];
  const given = inHash
    ? new URLSearchParams(`token=${inHash.replaceAll('+', '%2B')}`).get('token')
    : new URLSearchParams(location.search).get('token');
  if (given) history.replaceState(null, '', location.pathname + (inHash ? '' : location.hash));
  return remembered('sessionStorage', KEY, given ?? undefined) || undefined;
}

export const keepToken = (token: string): unknown => remembered('sessionStorage', KEY, token);

/** An answer with an error status. It may come from a proxy, and then has no body of ours. */
export class Refusal extends HttpError {
  readonly failure: Partial<Failure>;

  constructor(status: number, failure: Partial<Failure>) {
    super(status, typeof failure.error === 'string' ? failure.error : `The server answered ${status}`);
    this.failure = failure;
  }
}

export interface Request {
  readonly token: string | undefined;
  readonly query?: Readonly<Record<string, string | undefined>>;
  readonly body?: object;
  readonly signal?: AbortSignal;
}

export async function request(path: string, { token, query = {}, body, signal }: Request): Promise<Response> {
  const search = new URLSearchParams(
    Object.entries(query).filter((entry): entry is [string, string] => entry[1] !== undefined),
  );
  const response = await fetch(`${BASE}api/${path}?${search}`, {
    method: body ? 'POST' : 'GET',
    headers: {
      // No server has a token of other characters, and `fetch` would throw on some. Without it, the server says no.
      ...(/^[!-~]+$/.test(token ?? '') && { authorization: `Bearer ${token}` }),
      ...(body && { 'content-type': 'application/json' }),
    },
    body: body && JSON.stringify(body),
    signal: signal ?? AbortSignal.timeout(10_000),
  });
  if (response.ok) return response;
  throw new Refusal(response.status, Object(await response.json().catch(() => ({}))));
}
