// The RateLimit-Policy and RateLimit fields of draft-ietf-httpapi-ratelimit-headers.

import type { Limit } from '../../policies/rate-limit/options.js';
import type { Standing } from '../../policies/rate-limit/quota.js';
import type { NodeResponse } from './connection.js';

export type QuotaFields = { readonly 'ratelimit-policy': string; readonly ratelimit: string };

/** The largest Integer of a structured field. */
const MAX_INTEGER = 999_999_999_999_999;
const integer = (value: number): number => Math.min(MAX_INTEGER, Math.floor(value + 1e-9));
const seconds = (ms: number): number => integer(Math.max(1, Math.ceil(ms / 1_000 - 1e-9)));

/** The field has only whole numbers, so a period is stretched until it has whole seconds and a whole token. */
function policyOf({ rate, perMs }: Limit): string {
  const window = seconds(perMs / Math.min(1, rate));
  return `q=${integer((rate * window * 1_000) / perMs)};w=${window}`;
}

/** The item that was written last. It is nearly always asked for again, and a text that was sent before is quicker to send. */
let last = { name: '', rate: 0, perMs: 0, item: '' };

function policyItem(name: string, limit: Limit): string {
  const { rate, perMs } = limit;
  if (name !== last.name || rate !== last.rate || perMs !== last.perMs)
    last = { name, rate, perMs, item: `"${name}";${policyOf(limit)}` };
  return last.item;
}

/**
 * A limit goes by its name in `also`, or else by "default": a policy's own name may have been made from a partition's.
 * `retryAfterMs` is a refusal's, before which the window of an empty limit should end.
 */
export function quotaFields(standings: readonly Standing[], retryAfterMs = Infinity): QuotaFields | undefined {
  const names: string[] = [];
  let policy = '';
  let service = '';
  for (const { limit, tokens, moreInMs } of standings) {
    if (limit.rate === Infinity || limit.most === Infinity) continue;
    const base = limit.name ?? 'default';
    let name = base;
    for (let copy = 2; names.includes(name); copy++) name = `${base}-${copy}`;
    const comma = names.push(name) > 1 ? ', ' : '';
    const available = integer(tokens);
    const window = seconds(Math.min(moreInMs > 0 ? moreInMs : limit.perMs, tokens > 0 ? Infinity : retryAfterMs));
    policy += comma + policyItem(name, limit);
    // Draft 10 says r and t, and draft 12 a and w. Each kind of client takes the other pair for a comment.
    service += `${comma}"${name}";r=${available};t=${window};a=${available};w=${window}`;
  }
  return policy ? { 'ratelimit-policy': policy, ratelimit: service } : undefined;
}

export function setFields(response: NodeResponse, fields: QuotaFields): void {
  if (response.headersSent) return;
  response.setHeader('ratelimit-policy', fields['ratelimit-policy']);
  response.setHeader('ratelimit', fields.ratelimit);
}
