# The sections and keys of elman.conf, in YAML. Check it with `elman -c conf/elman.yaml config check`.
kafka:
  bootstrap_servers: [kafka-1:9092, kafka-2:9092, kafka-3:9092]
  retention.ms_min: 1d
  retention.ms_optimal: 3d
  retention.ms_max: 7d

elman:
  exclude: [events.lab.*]

# The first rule that matches wins. Bounds left out come from kafka, above.
rules:
  acme-audit:
    topics: [events.acme.audit*, billing.*]
    min: 7d
    optimal: 30d
    max: 90d
  unparsed:
    topics: [others.*]
    max: 14d

logging:
  format: json
