apiVersion: 1
providers:
  - name: swincap
    type: file
    options:
      path: /etc/grafana/dashboards
