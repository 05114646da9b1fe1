"""One line of the audit log. docs/audit.md describes the format."""

import json
import re
import uuid
from collections.abc import Mapping
from dataclasses import dataclass, field, fields
from enum import StrEnum
from math import isfinite
from operator import attrgetter
from typing import Annotated, Any, Final, Literal

from pydantic import Field
from pydantic.alias_generators import to_camel

from elman.clock import now_ms
from elman.shapes import Shape

FORMAT_VERSION: Final = 1


def _only_if_set(description: str) -> Any:
    return Field(description=description, exclude_if=lambda value: value is None)


_ONLY_IF_SET = _only_if_set("Only lines about risks and adjustments have it.")
_KEYS_IF_SET = ("group", "broker", "path", "records", "dueAtMs", "tenant", "summary", "omitted")


class Outcome(StrEnum):
    APPLIED = "applied"
    FAILED = "failed"
    UNKNOWN = "unknown"


@dataclass(frozen=True, slots=True, kw_only=True)
class AuditRecord(Shape):
    """An audit line, or an intent in the journal. The stored keys are in the order of these fields.

    `action`, `reason`, `hold` and `outcome` are plain strings, so that a later release's lines can be listed.
    """

    schema_name = "AuditLine"

    v: Literal[1] = field(default=FORMAT_VERSION, init=False)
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
    """A value of None resets the key to what the topic inherits."""
    inherited: bool = field(default=False, init=False)
    """Whether there are any `inherited_keys`."""
    inherited_keys: tuple[str, ...] = ()
    """The keys of `before` for which the topic had no value of its own."""
    impact: Mapping[str, Any] | None = None
    outcome: str | None = None
    """It is None in an intent, and in a line that records no write of elman's, such as a hold."""
    error: str | None = None
    note: str | None = None
    group: Annotated[str | None, _ONLY_IF_SET] = None
    broker: Annotated[int | None, _ONLY_IF_SET] = None
    path: Annotated[str | None, _ONLY_IF_SET] = None
    records: Annotated[int | None, _ONLY_IF_SET] = None
    due_at_ms: Annotated[int | None, _ONLY_IF_SET] = None
    tenant: Annotated[str | None, _only_if_set("Only a summary has it.")] = None
    summary: Annotated[Mapping[str, Any] | None, _only_if_set("Only a summary has it.")] = None
    omitted: Annotated[
        Mapping[str, int] | None, _only_if_set("How many items or characters were cut from each field.")
    ] = None

    def __post_init__(self) -> None:
        object.__setattr__(self, "inherited", bool(self.inherited_keys))

    def to_json(self) -> dict[str, Any]:
        """This bypasses pydantic, which alters or refuses text that is not valid Unicode.

        A line must record whatever was typed, and writing it must not fail once the change has been made.
        """
        document = dict(zip(_JSON_KEYS.values(), _field_values(self), strict=True))
        document["before"] = dict(self.before)
        document["after"] = dict(self.after)
        document["inheritedKeys"] = list(self.inherited_keys)
        for key in _KEYS_IF_SET:
            if document[key] is None:
                del document[key]
        return document

    def is_about(self, cluster_id: str | None) -> bool:
        """A line that names no cluster is about any. So is every line, if the cluster is not known."""
        return cluster_id is None or self.cluster_id in (cluster_id, None)

    def to_line(self) -> bytes:
        return json.dumps(self.to_json()).encode() + b"\n"

    @classmethod
    def from_line(cls, line: bytes) -> "AuditRecord | None":
        """Returns None for a line that is torn or is not an audit record. Unknown keys are ignored."""
        try:
            stored = _DECODER.decode(line.decode("utf-8-sig", "surrogatepass"))
            before = _settings(stored.get("before"))
            # A line may have `inherited` alone, which then applies to every key of `before`.
            inherited_keys = stored.get("inheritedKeys") or (before if stored.get("inherited") else ())
            return cls(
                id=str(stored["id"]),
                at_ms=int(stored["atMs"]),
                action=str(stored["action"]),
                before=before,
                after=_settings(stored.get("after")),
                inherited_keys=tuple(map(str, inherited_keys)),
                impact=_optional_object(stored.get("impact")),
                group=optional_text(stored.get("group")),
                broker=_optional_number(stored.get("broker")),
                path=optional_text(stored.get("path")),
                records=_optional_number(stored.get("records")),
                due_at_ms=_optional_number(stored.get("dueAtMs")),
                tenant=optional_text(stored.get("tenant")),
                summary=_optional_object(stored.get("summary")),
                omitted={key: int(cut) for key, cut in stored.get("omitted", {}).items()} or None,
                **{name: optional_text(stored.get(key)) for name, key in _OPTIONAL_TEXT_KEYS.items()},
            )
        except (ValueError, KeyError, TypeError, AttributeError, OverflowError, RecursionError):
            return None


_JSON_KEYS = {spec.name: to_camel(spec.name) for spec in fields(AuditRecord)}
_OPTIONAL_TEXT_KEYS = {
    spec.name: _JSON_KEYS[spec.name] for spec in fields(AuditRecord) if spec.type == str | None
}
_field_values = attrgetter(*_JSON_KEYS)
_DECODER = json.JSONDecoder(
    parse_constant=lambda _: None, parse_float=lambda text: float(text) if isfinite(float(text)) else None
)
"""A number that JSON cannot hold, such as NaN, would make a whole listing invalid."""


def optional_text(value: object) -> str | None:
    return None if value is None else str(value)


def _optional_number(value: object) -> int | None:
    return value if type(value) is int and abs(value) < 2**63 else None


def _optional_object(value: Mapping[str, Any] | None) -> dict[str, Any] | None:
    return None if value is None else dict(value)


def _settings(values: Mapping[str, object] | None) -> dict[str, str | None]:
    return {key: optional_text(value) for key, value in (values or {}).items()}


def is_number(value: str) -> bool:
    """Whether a value in a line's `before` or `after` is a whole number, of at most a long's 19 digits."""
    return re.fullmatch(r"-?[0-9]{1,19}", value) is not None
