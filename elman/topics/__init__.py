"""Audited operations on topics, for the command line, the HTTP API and Python callers."""
