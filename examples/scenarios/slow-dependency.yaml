# For half a minute every request takes five times as long, so the dependency can serve only a third of the traffic.
# Only the defaults, with their adaptive pool, keep that third: the others queue past the deadline, or send nothing
# during a break.
seed: 1
durationMs: 90s
traffic: { ratePerSecond: 500, deadlineMs: 1s }
dependency: { capacity: 20, latencyMs: { median: 20, p99: 80 } }
incidents:
  - { fromMs: 20s, toMs: 50s, latencyMs: { median: 100, p99: 400 } }
variants:
  unprotected:
    timeoutMs: 30s
    breaker: false
    pool: { maxConcurrent: 100000 }
  breaker only:
    timeoutMs: 1s
    breaker: { failureRate: 0.5 }
    pool: { maxConcurrent: 100000 }
  defaults:
