"""What watching keeps in the shared state, so that a restart or a new leader announces nothing twice.

An entry that cannot be understood is skipped. At worst a warning or a loss is then announced again.
"""

from contextlib import suppress

from elman.audit.record import optional_text
from elman.policy.watch.losses import LossTally
from elman.policy.watch.risks import RiskKey
from elman.policy.watch.settings import RiskKind
from elman.state.entries import BAD_SHAPE
from elman.state.store import SharedStore
from elman.storage.compacted_topic import Entry, is_known_version

RISK = "risk"
LOST = "lost"
MARKER = "marker"

Markers = frozenset[tuple[int, int]]
"""The partition and the offset of each transaction marker at which a group has stopped."""


class RiskStore:
    """Groups of nodes share the state topic, so the names of warnings and losses begin with the group's."""

    def __init__(self, store: SharedStore, group: str) -> None:
        self._store = store
        self._prefix = f"{group}:"

    def warnings(self) -> dict[RiskKey, int]:
        """The warnings that have begun and not ended, each with the time at which it began."""
        found = {}
        for entry in self._entries(RISK, self._prefix).values():
            with suppress(*BAD_SHAPE):
                topic, group, path = (optional_text(entry.get(key)) for key in ("topic", "group", "path"))
                broker = int(entry["broker"]) if "broker" in entry else None
                found[RiskKey(RiskKind(entry["risk"]), topic, group, broker, path)] = int(entry["sinceMs"])
        return found

    def put_warning(self, key: RiskKey, since_ms: int | None) -> None:
        """None ends the warning."""
        fields = {"risk": key.kind.value, "topic": key.topic, "group": key.group}
        entry = {**fields, "broker": key.broker, "path": key.path}
        known = {name: value for name, value in entry.items() if value is not None}
        name = self._prefix + ":".join(map(str, known.values()))
        self._store.put(RISK, name, None if since_ms is None else {**known, "sinceMs": since_ms})

    def losses(self) -> dict[tuple[str, str], LossTally]:
        """By topic and consumer group."""
        found = {}
        for name, entry in self._entries(LOST, self._prefix).items():
            topic, _, group = name.partition(":")
            with suppress(*BAD_SHAPE):
                counted = _places(entry["counted"])
                found[topic, group] = LossTally(counted, int(entry["unreported"]), int(entry["reportedAtMs"]))
        return found

    def put_loss(self, topic: str, group: str, tally: LossTally | None) -> None:
        entry: Entry | None = None
        if tally:
            counted = [list(place) for place in tally.counted]
            entry = {"counted": counted, "unreported": tally.unreported, "reportedAtMs": tally.reported_at_ms}
        self._store.put(LOST, f"{self._prefix}{topic}:{group}", entry)

    def markers(self) -> dict[str, Markers]:
        """By topic. Once Kafka has expired a marker, only this tells it from a record that was lost."""
        found = {}
        for topic, entry in self._entries(MARKER).items():
            with suppress(*BAD_SHAPE):
                found[topic] = frozenset(_places(entry["at"]))
        return found

    def put_markers(self, topic: str, markers: Markers) -> None:
        places = [list(place) for place in sorted(markers)]
        self._store.put(MARKER, topic, {"at": places} if places else None)

    def _entries(self, kind: str, prefix: str = "") -> dict[str, Entry]:
        entries = ((name, self._store.get(kind, name)) for name in self._store.names(kind))
        return {
            name.removeprefix(prefix): entry
            for name, entry in entries
            if name.startswith(prefix) and entry and is_known_version(entry)
        }


def _places(stored: list[list[int]]) -> tuple[tuple[int, int], ...]:
    return tuple((int(partition), int(offset)) for partition, offset in stored)
