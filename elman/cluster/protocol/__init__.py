"""Kafka's wire format: turns values into request bodies, and reply bodies into values. It does no I/O."""
