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
          histogram_quantile(0.99, sum by (le, route) (
            rate(swincap_request_duration_seconds_bucket{
              route=~"/caption.*|/v1/chat/completions|/models/.+", status="200"
            }[5m])
          )) > 5
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: One request in a hundred to {{ $labels.route }} takes over 5 seconds.

      - alert: SwincapConfidenceFalling
        expr: |
          sum by (model) (rate(swincap_photos_low_confidence_total[30m]))
            / sum by (model) (rate(swincap_photos_captioned_total[30m]))
          > 0.15 + sum by (model) (rate(swincap_photos_low_confidence_total[1d] offset 1h))
            / sum by (model) (rate(swincap_photos_captioned_total[1d] offset 1h))
          and sum by (model) (increase(swincap_photos_captioned_total[30m])) > 50
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.model }} doubts far more photos than it did over the last day."

      - alert: SwincapBundleRejected
        expr: increase(swincap_model_load_failures_total[10m]) > 0
        labels: {severity: warning}
        annotations:
          summary: A bundle did not load on {{ $labels.instance }}. Any older one is still serving.
