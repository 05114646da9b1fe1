"""How large a configuration may be. docs/configuration.md states the same figures."""

MAX_FILE_BYTES = 2**20
MAX_KEYS = 10_000
"""This counts the sections and the keys of one file."""
MAX_FILES = 100
MAX_INCLUDE_DEPTH = 8
MAX_REFERENCE_DEPTH = 10
MAX_VALUE_LENGTH = 2**16
MAX_YAML_DEPTH = 32
MAX_YAML_NODES = 20_000
"""This counts keys and values. An alias counts as everything that it stands for."""
MAX_YAML_ALIASES = 1000
MAX_PROBLEMS = 100
