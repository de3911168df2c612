// What the lines of calls and of policies have in common.

import { recordOf, storyOf } from '../../commands/error-text/error-record.js';
import { redact, redactPath } from '../../commands/error-text/redact.js';
import type { RequestLabel } from '../../engine/events.js';
import type { Outcome } from '../../engine/types.js';
import type { Fields, Level, Line } from './line.js';

export interface Origin extends RequestLabel {
  readonly type: string;
  readonly command?: string | undefined;
  readonly group?: string | undefined;
  readonly pool?: string | undefined;
  /** The policy's. */
  readonly name?: string | undefined;
  readonly partition?: string | undefined;
}

export interface Saying {
  readonly level: Level;
  readonly what: string;
  readonly why?: string | undefined;
  /** What went wrong. A returned value may be a user's data, and is never repeated. */
  readonly fault?: Outcome | undefined;
  readonly fields?: Omit<Fields, 'event'>;
}

export const optionally = (text: string | undefined): string | undefined => text && redact(text);

export function lineOf(who: string, event: string, { level, what, why, fault, fields }: Saying, full: boolean): Line {
  const error = fault?.ok === false ? recordOf(fault.error, full) : undefined;
  const cause = error ? storyOf(error) : fault && 'it returned a value that counts as a fault';
  return { level, who, what, why: [why, cause].filter(Boolean).join('; '), fields: { event, ...fields, error } };
}

/** For an event of a command or a pool. */
export function lineFrom(origin: Origin, saying: Saying, full: boolean): Line {
  const { command, group, pool, name, partition, method, path } = origin;
  const place = {
    command: optionally(command),
    group: optionally(group),
    pool: optionally(pool),
    policy: name === (command ?? pool) ? undefined : optionally(name),
    partition: optionally(partition),
    method: optionally(method),
    path: path && redactPath(path),
  };
  const who = place.command ?? `pool ${place.pool}`;
  const where = [place.partition && `partition ${place.partition}`, place.method && `${place.method} ${place.path}`];
  const line = lineOf(who, origin.type, { ...saying, fields: { ...place, ...saying.fields } }, full);
  return { ...line, where: where.filter(Boolean).join(', ') };
}
