"""Connections to brokers: logging in, pooling, and explaining why one failed."""
