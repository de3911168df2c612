import type { Fields } from '../engine/description.js';
import { withDefaults } from '../engine/options.js';
import { count, either, flag, oneOf, optional, wait } from '../engine/rules.js';
import { host } from '../engine/runtime/host.js';
import { LONGEST_QUEUE } from '../policies/backlog/backlog.js';

/** The settings of a pool, which limits how many calls its commands run at once. */
export interface PoolSettings {
  /**
   * Calls that may run at once, or `'adaptive'` to [find the limit](docs/policies/adaptive-limit.md). In a `shared`
   * pool the default is 100.
   */
  readonly maxConcurrent?: number | 'adaptive' | undefined;
  /** Calls that may wait. With a number as `maxConcurrent`, the default is 1,000. */
  readonly maxQueue?: number | undefined;
  /** In place of `maxConcurrent`, for commands that run in [worker threads](docs/workers.md). @default The CPU count */
  readonly threads?: number | undefined;
  /** How long an idle thread is kept. */
  readonly keepAliveMs?: number | undefined;
  /** A thread's heap limit. One that outgrows it fails its call and is replaced. @default Node's own */
  readonly maxHeapMb?: number | undefined;
  /** Count `maxConcurrent` over all processes, once the registry has joined a [fleet](docs/redis.md). */
  readonly shared?: boolean | undefined;
}

export const poolFields = {
  maxConcurrent: optional(either(count(1), oneOf('adaptive')), 'adaptive'),
  maxQueue: optional(count(0), LONGEST_QUEUE),
  threads: count(1, 1_024),
  keepAliveMs: optional(wait, 60_000),
  maxHeapMb: optional(count(1), Infinity),
  shared: optional(flag, false),
} satisfies Fields<PoolSettings>;

export type EffectivePool = { readonly [Name in keyof PoolSettings]-?: NonNullable<PoolSettings[Name]> };

let cpuCount: number | undefined;

/** Some depend on what the layers give. */
export function poolDefaults({ shared, maxConcurrent }: PoolSettings): EffectivePool {
  cpuCount ??= host?.getBuiltinModule?.('os').availableParallelism() ?? 1;
  // A limit for the whole fleet has to be a number.
  const fixed = shared ? 100 : undefined;
  const maxQueue = typeof (maxConcurrent ?? fixed) === 'number' ? 1_000 : undefined;
  return withDefaults(poolFields, {
    maxConcurrent: fixed,
    maxQueue,
    threads: cpuCount,
  } as PoolSettings) as EffectivePool;
}
