"""What the audit log has said of a topic, against which a sweep finds other people's changes."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from enum import StrEnum
from functools import lru_cache
from typing import NamedTuple

STOCK_DEFAULTS = {
    "retention.bytes": "-1",
    "cleanup.policy": "delete",
    "segment.ms": "604800000",
    "remote.storage.enable": "false",
    "local.retention.ms": "-2",
    "local.retention.bytes": "-2",
    "remote.log.copy.disable": "false",
    "remote.log.delete.on.disable": "false",
}
"""Kafka's own defaults. A broker that does not know a key behaves as if it had this value."""
KEPT_KEYS = ("retention.ms", *STOCK_DEFAULTS)
"""The keys that decide what a topic keeps."""
VARIES = "varies"
"""Stands for an inherited value on which the brokers differ."""
DEFAULT = "default"
"""Stands for the value that a topic inherits after a reset, until a sweep has read it."""
NOT_KNOWN = "?"

Values = tuple[str | None, ...]
"""One for each of `KEPT_KEYS`. None means that it is not known."""
UNKNOWN_VALUES: Values = (None,) * len(KEPT_KEYS)
Changes = dict[str, tuple[str, str]]
"""The value before and after, by key."""


class Kept(NamedTuple):
    """A topic's values as they were read."""

    values: Values
    inherited: frozenset[str] = frozenset()

    def without(self, keys: frozenset[str]) -> "Kept":
        return self._replace(values=with_values(self.values, dict.fromkeys(keys)))


class Presence(StrEnum):
    UNRECORDED = "unrecorded"
    """No line has said that the topic exists."""
    RECORDED = "recorded"
    REPLACED = "replaced"
    """The lines so far are about an earlier topic of this name, and none has said that it was deleted."""


@dataclass(frozen=True, slots=True)
class Recorded:
    presence: Presence = Presence.UNRECORDED
    values: Values = UNKNOWN_VALUES
    unverified_at_ms: int | None = None
    """When elman stopped waiting for a broker to show its last write. Until it does, reads are stale."""
    replaced: Values = UNKNOWN_VALUES
    """Those of the earlier topic, while this one is `REPLACED`."""

    def updated(self, values: Mapping[str, str | None]) -> "Recorded":
        return replace(self, values=with_values(self.values, values))


NOT_RECORDED = Recorded()


def by_key(values: Values) -> dict[str, str]:
    """The values that are known."""
    return {key: value for key, value in zip(KEPT_KEYS, values, strict=True) if value is not None}


def notable(values: Mapping[str, str]) -> dict[str, str]:
    """The values that differ from Kafka's own defaults. `retention.ms` is always among them."""
    return {key: value for key, value in values.items() if STOCK_DEFAULTS.get(key) != value}


def to_stored(values: Values) -> dict[str, str]:
    """The form in which the shared state and summaries hold them."""
    return notable(
        {key: NOT_KNOWN if one is None else one for key, one in zip(KEPT_KEYS, values, strict=True)}
    )


def from_stored(stored: Mapping[str, object]) -> Values:
    """Raises ValueError for a retention that is no number."""
    texts = (str(stored.get(key, STOCK_DEFAULTS.get(key, NOT_KNOWN))) for key in KEPT_KEYS)
    values = tuple(None if text == NOT_KNOWN else text for text in texts)
    if values[0] is not None and values[0] != DEFAULT:
        int(values[0])
    return values


def with_values(values: Values, changed: Mapping[str, str | None]) -> Values:
    return tuple(changed.get(key, value) for key, value in zip(KEPT_KEYS, values, strict=True))


@lru_cache(maxsize=256)
def completed(recorded: Values, read: Kept) -> Values:
    """The recorded values, with those filled in that were not known. That needs no audit line."""
    return tuple(
        new if new is not None and _is_open(key, old, read) else old
        for key, old, new in zip(KEPT_KEYS, recorded, read.values, strict=True)
    )


def changes(recorded: Values, read: Kept) -> Changes:
    """What someone else has changed."""
    known = completed(recorded, read)
    return {
        key: (old, new)
        for key, old, new in zip(KEPT_KEYS, known, read.values, strict=True)
        if old is not None and new is not None and new != old
    }


def _is_open(key: str, recorded: str | None, read: Kept) -> bool:
    return recorded is None or (recorded == DEFAULT and key in read.inherited)
