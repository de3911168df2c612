# Example rules for the metrics of seawall/prometheus. The thresholds are a place to start.
groups:
  - name: seawall
    rules:
      # A circuit that keeps probing is half-open now and then, which must not restart the wait.
      - alert: SeawallCircuitOpen
        expr: sum by (job, command) (seawall_circuit_state{state=~"open|half-open"}) > 0
        for: 2m
        labels: { severity: critical }
        annotations:
          summary: "The circuit of {{ $labels.command }} is open in {{ $value }} of its processes"

      - alert: SeawallCircuitForced
        expr: sum by (job, command, state) (seawall_circuit_state{state=~"forced-.*|isolated"}) > 0
        for: 1h
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.command }} has been {{ $labels.state }} for an hour"

      - alert: SeawallErrorRateHigh
        expr: |
          sum by (job, command) (rate(seawall_calls_total{outcome!~"success|cached|ignored|cancelled"}[5m]))
            / sum by (job, command) (rate(seawall_calls_total{outcome!~"ignored|cancelled"}[5m])) > 0.1
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: "{{ $value | humanizePercentage }} of the calls of {{ $labels.command }} fail or are refused"

      - alert: SeawallFallbackFailing
        expr: sum by (job, command) (rate(seawall_fallbacks_total{result=~"failure|rejected"}[5m])) > 0
        for: 10m
        labels: { severity: critical }
        annotations:
          summary: "The fallback of {{ $labels.command }} fails, so its callers get errors"

      - alert: SeawallLatencyHigh
        expr: histogram_quantile(0.99, sum by (job, command, le) (rate(seawall_call_duration_seconds_bucket[5m]))) > 0.5
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: "The p99 of {{ $labels.command }} is {{ $value | humanizeDuration }}"

      - alert: SeawallPoolSaturated
        expr: max by (job, pool) ((seawall_pool_running + seawall_pool_queued) / seawall_pool_limit) > 0.9
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: "The pool {{ $labels.pool }} is at {{ $value | humanizePercentage }} of its limit"
