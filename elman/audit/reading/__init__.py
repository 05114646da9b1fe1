"""Reads the history of the whole cluster, which is this node's files merged with `_elman.audit`."""
