"""Decides what retention a topic should have. Nothing here does I/O or reads a clock."""
