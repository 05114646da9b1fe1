"""How large a configuration may be. docs/configuration.md states the same figures."""

MAX_FILE_BYTES = 2**20
MAX_KEYS = 10_000
"""Sections and keys in one file."""
MAX_FILES = 100
MAX_INCLUDE_DEPTH = 8
MAX_REFERENCE_DEPTH = 10
MAX_VALUE_LENGTH = 2**16
MAX_YAML_DEPTH = 32
MAX_YAML_NODES = 20_000
"""Keys and values, with each alias counted as all that it stands for."""
MAX_YAML_ALIASES = 1000
MAX_PROBLEMS = 100
