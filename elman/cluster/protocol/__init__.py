"""Kafka's wire format. Nothing outside `cluster` imports this package."""
