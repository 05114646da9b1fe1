"""The requests that elman sends, with one module for each Kafka noun."""
