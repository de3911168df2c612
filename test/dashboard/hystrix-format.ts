// The frames of Hystrix 1.5.18. Its dashboard drops one that lacks a field, and shows no error.
import { expect } from 'vitest';

const satisfying = (test: (value: never) => boolean) => expect.toSatisfy(test as (value: unknown) => boolean);
const whole = satisfying((value: number) => Number.isInteger(value) && value >= 0 && value < 2 ** 31);
const positive = satisfying((value: number) => Number.isInteger(value) && value > 0);
const name = expect.stringMatching(/./);
const flag = expect.any(Boolean);
const latency = satisfying((byRank: Record<string, number>) => {
  const values = [0, 25, 50, 75, 90, 95, 99, 99.5, 100].map((rank) => byRank[rank] as number);
  return values.every((value, index) => Number.isInteger(value) && value >= (values[index - 1] ?? 0));
});

const named = (prefix: string, names: string, value: unknown) =>
  Object.fromEntries(names.split(/\s+/).map((each) => [prefix + each, value]));

const common = {
  name,
  currentTime: positive,
  reportingHosts: 1,
  propertyValue_metricsRollingStatisticalWindowInMilliseconds: positive,
};

export const COMMAND_FRAME = {
  ...common,
  type: 'HystrixCommand',
  group: name,
  threadPool: name,
  isCircuitBreakerOpen: flag,
  errorPercentage: satisfying((value: number) => Number.isInteger(value) && value >= 0 && value <= 100),
  latencyExecute: latency,
  latencyTotal: latency,
  ...named('', 'errorCount requestCount latencyExecute_mean latencyTotal_mean', whole),
  ...named('', 'currentConcurrentExecutionCount rollingMaxConcurrentExecutionCount', whole),
  ...named('rollingCount', 'Success Failure Timeout ShortCircuited ThreadPoolRejected SemaphoreRejected', whole),
  ...named('rollingCount', 'BadRequests ResponsesFromCache CollapsedRequests Emit ExceptionsThrown', whole),
  ...named('rollingCountFallback', 'Success Failure Rejection Missing Emit', whole),
  ...named(
    'propertyValue_circuitBreaker',
    'RequestVolumeThreshold SleepWindowInMilliseconds ErrorThresholdPercentage',
    whole,
  ),
  ...named('propertyValue_circuitBreaker', 'ForceOpen ForceClosed Enabled', flag),
  ...named('propertyValue_execution', 'IsolationThreadTimeoutInMilliseconds TimeoutInMilliseconds', whole),
  ...named('propertyValue_request', 'CacheEnabled LogEnabled', flag),
  propertyValue_executionIsolationSemaphoreMaxConcurrentRequests: whole,
  propertyValue_fallbackIsolationSemaphoreMaxConcurrentRequests: whole,
  propertyValue_executionIsolationStrategy: expect.stringMatching(/^(THREAD|SEMAPHORE)$/),
  propertyValue_executionIsolationThreadInterruptOnTimeout: flag,
  propertyValue_executionIsolationThreadPoolKeyOverride: null,
};

export const POOL_FRAME = {
  ...common,
  type: 'HystrixThreadPool',
  ...named('current', 'ActiveCount CompletedTaskCount TaskCount QueueSize', whole),
  ...named('current', 'PoolSize CorePoolSize LargestPoolSize MaximumPoolSize', whole),
  ...named('rolling', 'CountThreadsExecuted MaxActiveThreads CountCommandRejections', whole),
  propertyValue_queueSizeRejectionThreshold: whole,
};
