# See what it would change with `elman topic apply -f conf/topics.yaml --dry-run`.
# Topics and keys that are not named here are left alone.
version: 1
topics:
  - name: events.acme.firewall
    partitions: 6
    config:
      retention.ms: 5d          # a managed topic: this must be within its rule's bounds
      segment.ms: 6h
      compression.type: zstd

  - name: orders
    partitions: 3
    replication_factor: 1       # for a new topic; left out, it is the broker's default
    config:
      retention.ms: 30d
      retention.bytes: 10GiB    # for each partition
      max.message.bytes: 2MiB

  - name: customers
    partitions: 1
    config:
      cleanup.policy: compact
      min.cleanable.dirty.ratio: 0.1
