# A dependency at 70% of its capacity slows down for five seconds. Requests time out in its queue and are sent again,
# so the queue keeps itself full long after the cause has gone.
seed: 1
durationMs: 90s
traffic: { ratePerSecond: 600, deadlineMs: 1s, clients: 4 }
dependency: { capacity: 20, latencyMs: { median: 20, p99: 80 } }
incidents:
  - { fromMs: 15s, toMs: 20s, capacity: 4 }
variants:
  naive:
    timeoutMs: 300
    retry: { retries: 3, delay: 0, budget: false }
    breaker: false
    pool: { maxConcurrent: 10000 }
  budget:
    timeoutMs: 300
    retry: { retries: 3 }
    breaker: false
    pool: { maxConcurrent: 10000 }
  breaker:
    timeoutMs: 300
    retry: { retries: 3 }
    pool: { maxConcurrent: 10000 }
  small pool:
    timeoutMs: 900
    retry: { retries: 3 }
    pool: { maxConcurrent: 6, maxQueue: 20 }
