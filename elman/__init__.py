"""elman keeps the retention of Kafka topics inside a policy."""
