# For `promtool test rules`. In each case `bad` must fire, and not too soon, and `good` must not.
rule_files: [../../examples/prometheus/alerts.yaml]
tests:
  - interval: 1m
    input_series:
      - { series: 'seawall_circuit_state{command="bad",state="open"}', values: 1 0 1 }
      - { series: 'seawall_circuit_state{command="bad",state="half-open"}', values: 0 1 0 }
      - { series: 'seawall_circuit_state{command="good",state="open"}', values: 1 0 1 }
      - { series: 'seawall_circuit_state{command="good",state="closed"}', values: 0 1 0 }
    alert_rule_test:
      - { alertname: SeawallCircuitOpen, eval_time: 1m }
      - alertname: SeawallCircuitOpen
        eval_time: 2m
        exp_alerts:
          - exp_labels: { command: bad, severity: critical }
            exp_annotations: { summary: The circuit of bad is open in 1 of its processes }

  - interval: 1m
    input_series:
      - { series: 'seawall_circuit_state{command="bad",state="forced-closed"}', values: 1x60 }
      - { series: 'seawall_circuit_state{command="good",state="forced-open"}', values: 0x60 }
    alert_rule_test:
      - { alertname: SeawallCircuitForced, eval_time: 59m }
      - alertname: SeawallCircuitForced
        eval_time: 60m
        exp_alerts:
          - exp_labels: { command: bad, state: forced-closed, severity: warning }
            exp_annotations: { summary: bad has been forced-closed for an hour }

  - interval: 1m
    input_series:
      - { series: 'seawall_calls_total{command="bad",outcome="success"}', values: 0+75x10 }
      - { series: 'seawall_calls_total{command="bad",outcome="shortCircuited"}', values: 0+25x10 }
      - { series: 'seawall_calls_total{command="good",outcome="cached"}', values: 0+95x10 }
      - { series: 'seawall_calls_total{command="good",outcome="failure"}', values: 0+5x10 }
      - { series: 'seawall_calls_total{command="good",outcome="ignored"}', values: 0+900x10 }
      - { series: 'seawall_calls_total{command="idle",outcome="failure"}', values: 7x10 }
    alert_rule_test:
      - { alertname: SeawallErrorRateHigh, eval_time: 4m }
      - alertname: SeawallErrorRateHigh
        eval_time: 10m
        exp_alerts:
          - exp_labels: { command: bad, severity: warning }
            exp_annotations: { summary: 25% of the calls of bad fail or are refused }

  - interval: 1m
    input_series:
      - { series: 'seawall_fallbacks_total{command="bad",result="failure"}', values: 0+1x15 }
      - { series: 'seawall_fallbacks_total{command="good",result="success"}', values: 0+50x15 }
      - { series: 'seawall_fallbacks_total{command="good",result="failure"}', values: 0 1x14 }
    alert_rule_test:
      - { alertname: SeawallFallbackFailing, eval_time: 9m }
      - alertname: SeawallFallbackFailing
        eval_time: 15m
        exp_alerts:
          - exp_labels: { command: bad, severity: critical }
            exp_annotations: { summary: "The fallback of bad fails, so its callers get errors" }

  - interval: 1m
    input_series:
      - { series: 'seawall_call_duration_seconds_bucket{command="bad",le="0.5"}', values: 0x15 }
      - { series: 'seawall_call_duration_seconds_bucket{command="bad",le="1"}', values: 0+100x15 }
      - { series: 'seawall_call_duration_seconds_bucket{command="bad",le="+Inf"}', values: 0+100x15 }
      - { series: 'seawall_call_duration_seconds_bucket{command="good",le="0.5"}', values: 0+100x15 }
      - { series: 'seawall_call_duration_seconds_bucket{command="good",le="+Inf"}', values: 0+100x15 }
    alert_rule_test:
      - { alertname: SeawallLatencyHigh, eval_time: 9m }
      - alertname: SeawallLatencyHigh
        eval_time: 15m
        exp_alerts:
          - exp_labels: { command: bad, severity: warning }
            exp_annotations: { summary: The p99 of bad is 995ms }

  - interval: 1m
    input_series:
      - { series: 'seawall_pool_running{pool="bad"}', values: 10x5 }
      - { series: 'seawall_pool_queued{pool="bad"}', values: 5x5 }
      - { series: 'seawall_pool_limit{pool="bad"}', values: 10x5 }
      - { series: 'seawall_pool_running{pool="good"}', values: 9x5 }
      - { series: 'seawall_pool_queued{pool="good"}', values: 0x5 }
      - { series: 'seawall_pool_limit{pool="good"}', values: 10x5 }
    alert_rule_test:
      - { alertname: SeawallPoolSaturated, eval_time: 4m }
      - alertname: SeawallPoolSaturated
        eval_time: 5m
        exp_alerts:
          - exp_labels: { pool: bad, severity: warning }
            exp_annotations: { summary: The pool bad is at 150% of its limit }
