"""One line of the audit log. docs/audit.md describes the format."""

import json
import uuid
from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import StrEnum
from typing import Any

from elman.clock import now_ms

FORMAT_VERSION = 1


class Action(StrEnum):
    CORRECT = "correct"
    HOLD = "hold"
    OBSERVED = "observed"
    REVERT = "revert"
    EXEMPT_ADD = "exempt_add"
    EXEMPT_REMOVE = "exempt_remove"
    EXEMPT_EXPIRE = "exempt_expire"
    RELOAD = "reload"
    CONFIG_SET = "config_set"
    CONFIG_RESET = "config_reset"
    TOPIC_CREATE = "topic_create"
    PARTITIONS_CREATE = "partitions_create"
    RECORDS_DELETE = "records_delete"


CONFIG_ACTIONS = frozenset({Action.CORRECT, Action.REVERT, Action.CONFIG_SET, Action.CONFIG_RESET})
"""The actions whose `before` and `after` are topic configs, which can be read back and reverted."""


class Outcome(StrEnum):
    APPLIED = "applied"
    FAILED = "failed"
    UNKNOWN = "unknown"


@dataclass(frozen=True, slots=True, kw_only=True)
class AuditRecord:
    """Words such as `action` are plain strings, so that lines of a later release can still be listed."""

    id: str = field(default_factory=lambda: uuid.uuid4().hex[:16])
    at_ms: int = field(default_factory=now_ms)
    cluster_id: str | None = None
    node: str | None = None
    principal: str | None = None
    kafka_user: str | None = None
    action: str
    topic: str | None = None
    reason: str | None = None
    rule: str | None = None
    hold: str | None = None
    before: Mapping[str, str | None] = field(default_factory=dict)
    after: Mapping[str, str | None] = field(default_factory=dict)
    """None resets a key to what the topic inherits."""
    inherited_keys: tuple[str, ...] = ()
    """The keys of `before` for which the topic had no value of its own."""
    impact: Mapping[str, Any] | None = None
    outcome: str | None = None
    """None for an intent, and for a line that records no write of elman's."""
    error: str | None = None
    note: str | None = None

    def to_json(self) -> dict[str, Any]:
        return {
            "v": FORMAT_VERSION,
            "id": self.id,
            "atMs": self.at_ms,
            "clusterId": self.cluster_id,
            "node": self.node,
            "principal": self.principal,
            "kafkaUser": self.kafka_user,
            "action": self.action,
            "topic": self.topic,
            "reason": self.reason,
            "rule": self.rule,
            "hold": self.hold,
            "before": dict(self.before),
            "after": dict(self.after),
            "inherited": bool(self.inherited_keys),
            "inheritedKeys": list(self.inherited_keys),
            "impact": self.impact,
            "outcome": self.outcome,
            "error": self.error,
            "note": self.note,
        }

    def to_line(self) -> bytes:
        return json.dumps(self.to_json()).encode() + b"\n"

    @classmethod
    def from_line(cls, line: bytes) -> "AuditRecord | None":
        """None for a line that is torn, or is no audit record."""
        try:
            fields = json.loads(line)
            before = _settings(fields.get("before"))
            inherited = fields.get("inheritedKeys") or (before if fields.get("inherited") else ())
            return cls(
                id=str(fields["id"]),
                at_ms=int(fields["atMs"]),
                action=str(fields["action"]),
                before=before,
                after=_settings(fields.get("after")),
                inherited_keys=tuple(map(str, inherited)),
                impact=None if fields.get("impact") is None else dict(fields["impact"]),
                **{name: optional_text(fields.get(key)) for name, key in _TEXT_FIELDS.items()},
            )
        except (ValueError, KeyError, TypeError, AttributeError, OverflowError, RecursionError):
            return None


_TEXT_FIELDS = {"cluster_id": "clusterId", "kafka_user": "kafkaUser"} | {
    name: name
    for name in ("node", "principal", "topic", "reason", "rule", "hold", "outcome", "error", "note")
}


def optional_text(value: object) -> str | None:
    return None if value is None else str(value)


def _settings(values: Mapping[str, object] | None) -> dict[str, str | None]:
    return {key: optional_text(value) for key, value in (values or {}).items()}
