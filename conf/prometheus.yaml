# The part of a Prometheus config that watches elman. Each node needs metrics_address=:8951 in [admin].
global:
  scrape_interval: 15s
  evaluation_interval: 15s

rule_files:
  - alerts.yaml

# Without this, an alert fires and nobody is told.
alerting:
  alertmanagers:
    - static_configs:
        - targets: [alertmanager:9093]

scrape_configs:
  # One job for each elman group.
  - job_name: elman
    static_configs:
      - targets: [kafka-1:8951, kafka-2:8951, kafka-3:8951]
