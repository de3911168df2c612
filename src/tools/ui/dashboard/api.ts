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
      ...(token && { authorization: `Bearer ${token}` }),
      ...(body && { 'content-type': 'application/json' }),
    },
    body: body && JSON.stringify(body),
    signal: signal ?? AbortSignal.timeout(10_000),
  });
  if (response.ok) return response;
  const { error = `The server answered ${response.status}` } = await response.json().catch(() => ({}));
  throw new HttpError(response.status, error);
}
