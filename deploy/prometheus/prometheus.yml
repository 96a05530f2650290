global:
  scrape_interval: 15s
  evaluation_interval: 15s

rule_files:
  - alerts.yml

scrape_configs:
  - job_name: swincap
    # Compose gives one address for each running container of these names.
    dns_sd_configs:
      - names: [swincap, replica]
        type: A
        port: 8000
        refresh_interval: 15s
