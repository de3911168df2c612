import { check, invalid, unknown } from './options.js';
import { oneOf, type Rule, wait } from './rules.js';
import type { CallOptions, Priority } from './types.js';

/** Most important first. */
export const PRIORITIES: readonly Priority[] = ['critical', 'high', 'normal', 'low'];
export const priorityRule: Rule = oneOf(...PRIORITIES);

/** Call options once they have been checked. A partition is text by then. */
export interface AcceptedOptions extends CallOptions {
  readonly partition?: string | undefined;
}

export const NO_OPTIONS: AcceptedOptions = {};
const CALL_OPTIONS = ['signal', 'timeoutMs', 'key', 'partition', 'cost', 'priority', 'data'];

/** A controller, a context or a request can serve as options, and has other fields by right. */
const isWrittenOut = (options: object): boolean =>
  !('abort' in options) && !Object.getPrototypeOf(Object.getPrototypeOf(options) ?? options);

/** The commonest are spared a search. */
const isAllowed = (name: string, allowed: readonly string[]): boolean =>
  (allowed === CALL_OPTIONS && (name === 'signal' || name === 'key' || name === 'partition')) || allowed.includes(name);

/** Gives a checked copy, since the caller may reuse the object while the call waits. */
export function accept(options: CallOptions, owner = 'seawall', allowed = CALL_OPTIONS): AcceptedOptions {
  const { signal, timeoutMs, key, partition, cost, priority, data } = options;
  // Other libraries take the signal itself as the second argument, and ignoring it would lose cancellation.
  if (typeof options !== 'object' || (options as AbortSignal).addEventListener)
    invalid(owner, 'options', 'an object such as { signal }', options);
  for (const name in options)
    if (!isAllowed(name, allowed) && isWrittenOut(options)) unknown(owner, name, Object(options)[name], allowed);
  if (signal && !signal.addEventListener) invalid(owner, 'signal', 'an AbortSignal', signal);
  if (priority !== undefined) check(owner, 'priority', priority, priorityRule);
  if (timeoutMs !== undefined) check(owner, 'timeoutMs', timeoutMs, wait);
  // `null` is what a missing header looks like.
  return {
    signal,
    timeoutMs,
    key,
    partition: typeof partition === 'number' ? String(partition) : (partition ?? undefined),
    cost,
    priority,
    data,
  };
}
