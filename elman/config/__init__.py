"""Reads INI, YAML and the environment into one validated configuration."""
