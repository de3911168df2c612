// The settings that the form suggests, each with what it means. Any other can be typed.

import type { Target } from '../../../settings/overrides.js';

const COMMAND = {
  timeoutMs: 'How long one attempt may take.',
  totalTimeoutMs: 'How long all attempts together may take.',
  retry: 'true or false.',
  'retry.retries': 'How many attempts may follow the first.',
  'hedge.delayMs': 'How long to wait before a second attempt runs beside the first.',
  'rateLimit.rate': 'Calls a second, unless rateLimit.perMs gives another period.',
  pacing: 'Whether to slow down when the dependency says so.',
  'breaker.failureRate': 'The share of faults that opens the circuit.',
  'breaker.breakMs': 'How long the circuit stays open.',
  'cache.ttlMs': 'How long a cached answer is fresh.',
  fallbackEnabled: 'With false, faults reach the caller.',
  maxConcurrent: 'Not the pool’s size: a cap for each command, with no queue.',
};
const POOL = {
  maxConcurrent: 'The pool’s size: how many calls run at once, or adaptive. The others wait.',
  maxQueue: 'How many calls may wait in the pool.',
};
const THREADS = {
  threads: 'The pool’s size for commands that run in worker threads.',
  keepAliveMs: 'How long an idle thread is kept.',
};

export function offersFor(
  target: Target,
  only: readonly string[] | undefined,
  pools: readonly string[],
): Map<string, string> {
  if (only)
    return new Map(
      only.map((name) => [name, name === 'maxConcurrent' ? '' : ((COMMAND as Record<string, string>)[name] ?? '')]),
    );
  if (target.pool !== undefined) return new Map(Object.entries({ ...POOL, ...THREADS }));
  const ofPool = (target.group === undefined ? pools.length > 0 : pools.length === 1) ? Object.entries(POOL) : [];
  const { timeoutMs, ...rest } = COMMAND;
  // The pool's come first, since they are what an operator who types "max" usually wants.
  return new Map([
    ['timeoutMs', timeoutMs],
    ...ofPool.map(([name, meaning]) => [`pool.${name}`, meaning] as const),
    ...Object.entries(rest),
  ]);
}
