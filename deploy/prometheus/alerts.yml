groups:
  - name: swincap
    rules:
      - alert: SwincapDown
        expr: absent(swincap_ready == 1)
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: No instance of swincap is ready.

      - alert: SwincapInstanceNotReady
        expr: up{job="swincap"} == 0 or swincap_ready == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} is unreachable, still loading or broken."

      - alert: SwincapFailing
        expr: |
          sum(rate(swincap_requests_total{status=~"500|504"}[5m]))
            / sum(rate(swincap_requests_total{route!~"/health.*|/metrics"}[5m])) > 0.01
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: Over 1% of requests fail or miss their deadline. The log has each one.

      - alert: SwincapOverloaded
        expr: |
          sum(rate(swincap_requests_total{status="503", route!~"/health.*"}[5m]))
            / sum(rate(swincap_requests_total{route!~"/health.*|/metrics"}[5m])) > 0.05
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: Over 5% of requests are refused. Add cores or replicas.

      - alert: SwincapSlow
        expr: |
          histogram_quantile(0.99, sum by (le) (
            rate(swincap_request_duration_seconds_bucket{route="/caption", status="200"}[5m])
          )) > 5
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: One caption in a hundred takes over 5 seconds.

      - alert: SwincapBundleRejected
        expr: increase(swincap_model_load_failures_total[10m]) > 0
        labels: {severity: warning}
        annotations:
          summary: A bundle did not load on {{ $labels.instance }}. Any older one is still serving.
