# Most requests are quick, but one in a hundred takes half a second or more. A second request after the p90 halves that
# tail for a tenth more load. In the incident most requests are slow, and only the budget keeps the load from doubling.
# The pools are fixed, so that only the hedge differs.
seed: 1
durationMs: 60s
traffic: { ratePerSecond: 300, deadlineMs: 400 }
dependency: { capacity: 200, latencyMs: { median: 15, p99: 500 } }
incidents:
  - { fromMs: 30s, toMs: 35s, latencyMs: { median: 150, p99: 300 } }
variants:
  plain:
    timeoutMs: 2s
    pool: { maxConcurrent: 100 }
  hedged:
    timeoutMs: 2s
    pool: { maxConcurrent: 100 }
    hedge: { delayMs: 100 }
  without budget:
    timeoutMs: 2s
    pool: { maxConcurrent: 100 }
    hedge: { delayMs: 100, budget: false }
