"""The hard case: three brokers, topics that all differ, and replies that never repeat."""
