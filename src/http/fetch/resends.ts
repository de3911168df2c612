// Bun and Deno send a request again by themselves when its connection is dropped. If the server has died by then, they
// report a refused connection, as if nothing had ever left.

import { copyHeaders } from './copies.js';
import type { Outgoing } from './outgoing.js';
import { sizeOf } from './upload.js';

const { Bun, Deno } = globalThis as {
  Bun?: { readonly version: string; readonly semver: { order(a: string, b: string): number } };
  Deno?: object;
};

/** The options that keep the runtime from doing so, for a request with this body. */
export function onlyOnce(outgoing: Outgoing, body: BodyInit | null | undefined): RequestInit | undefined {
  const { method } = outgoing.request;
  // Bun does it only on a connection that it has reused, and from 1.4 not to a POST or a PATCH. 1.3.14 spares them
  // too, but reuses the closing connection of a redirect that it did not follow.
  if (Bun && (Bun.semver.order(Bun.version, '1.4.0') < 0 || (method !== 'POST' && method !== 'PATCH')))
    return { keepalive: false };
  // Deno does it only with a body that it holds as bytes. It streams a Blob, with its length unless that is 0.
  if (Deno && body && sizeOf(body) > 0 && !(body instanceof FormData))
    return { body: new Blob([body as BlobPart]), headers: copyHeaders(outgoing.full.headers) };
  return undefined;
}

/** Deno's errors have no code, and these words prove nothing about a request that it may have sent before. */
export const denoNeverSent = (error: unknown, { body }: RequestInit): boolean =>
  !!Deno && body instanceof Blob && body.size > 0 && String(error).includes(': client error (Connect): ');
