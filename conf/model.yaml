# elman in a LogMan.io model. It reads the three asab.config mappings below, and nothing else.
define:
  type: rc/model

# Every service gets these.
asab:
  config:
    kafka:
      bootstrap_servers: kafka-1:9092,kafka-2:9092,kafka-3:9092

services:
  lmio-elman:
    # elman's own settings override them.
    asab:
      config:
        kafka:
          retention.ms_min: 86400000      # one day
          retention.ms_optimal: 259200000 # three days
          retention.ms_max: 604800000     # seven days
    instances:
      1:
        node: node1
      2:
        node: node2
        # An instance's settings override both, with `elman -c model.yaml --instance 2`.
        asab:
          config:
            elman:
              dry_run: yes
