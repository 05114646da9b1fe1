"""elman keeps the retention of Kafka topics inside a policy.

What this module exports is the public API; docs/python.md shows it. Each name is imported when first used.
"""

TYPE_CHECKING = False  # Importing it from `typing` would take longer than the rest of this module.

if TYPE_CHECKING:
    from elman.cluster.errors import KafkaError
    from elman.cluster.in_memory.admin import InMemoryAdmin
    from elman.cluster.kafka import KafkaAdmin
    from elman.cluster.model import Edge, NewPartitions, NewTopic, Record
    from elman.config.connection import Connection
    from elman.config.problems import ConfigError
    from elman.storage.folder import StateError
    from elman.sweep.report import Report
    from elman.topics.audited import AuditedAdmin, apply, lag, plan, risks, usage
    from elman.topics.errors import Conflict

__all__ = [
    "AuditedAdmin",
    "ConfigError",
    "Conflict",
    "Connection",
    "Edge",
    "InMemoryAdmin",
    "KafkaAdmin",
    "KafkaError",
    "NewPartitions",
    "NewTopic",
    "Record",
    "Report",
    "StateError",
    "apply",
    "lag",
    "plan",
    "risks",
    "usage",
]

_NAMES_BY_MODULE = {
    "storage.folder": ("StateError",),
    "cluster.errors": ("KafkaError",),
    "cluster.in_memory.admin": ("InMemoryAdmin",),
    "cluster.kafka": ("KafkaAdmin",),
    "cluster.model": ("Edge", "NewPartitions", "NewTopic", "Record"),
    "config.connection": ("Connection",),
    "config.problems": ("ConfigError",),
    "sweep.report": ("Report",),
    "topics.audited": ("AuditedAdmin", "apply", "lag", "plan", "risks", "usage"),
    "topics.errors": ("Conflict",),
}

if not TYPE_CHECKING:  # A type checker that saw `__getattr__` would accept any name.

    def __getattr__(name: str) -> object:
        from importlib import import_module

        for module, names in _NAMES_BY_MODULE.items():
            if name in names:
                return getattr(import_module(f"elman.{module}"), name)
        raise AttributeError(f"module 'elman' has no attribute {name!r}")

    def __dir__() -> list[str]:
        return sorted({*globals(), *__all__})
