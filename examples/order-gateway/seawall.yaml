# Edit this while the gateway runs. A file with a mistake is refused, and the last good settings stay.
defaults:
  timeoutMs: 1s
  retry: { retries: 2, delay: 20ms }
  breaker: { consecutiveFailures: 5, breakMs: 5s }
commands:
  getPrice:
    cache: { ttlMs: 1s, staleIfErrorMs: 600s }
  trackOrder:
    idleMs: 5s
pools:
  Warehouse: { maxConcurrent: 20 }
