"""The files that stand in for `_elman.state`: its copy, that copy's origin, and the unsent changes."""

import json
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from elman.storage.compacted_topic import FORMAT_VERSION, Entry, Origin
from elman.storage.folder import StateError


@dataclass(frozen=True, slots=True)
class StateFile:
    entries: Mapping[str, Entry | None] = field(default_factory=dict)
    replaced: Mapping[str, Entry | None] = field(default_factory=dict)
    """For each unsent key, what the topic was believed to hold."""

    @classmethod
    def parse(cls, content: bytes, path: Path) -> "StateFile":
        if not content:
            return cls()
        try:
            document: dict[str, Any] = json.loads(content)
            if document["v"] != FORMAT_VERSION:
                raise StateError(
                    f"{path} is of a version that this elman does not know. Upgrade elman, or move the file "
                    "away and renew any exemptions"
                )
            entries = {
                key: None if entry is None else dict(entry) for key, entry in document["entries"].items()
            }
            return cls(entries, dict(document.get("replaced", {})))
        except (ValueError, KeyError, TypeError, AttributeError, RecursionError) as error:
            raise StateError(
                f"{path} is damaged. Restore it, or remove it and renew any exemptions"
            ) from error

    def pieces(self) -> Iterator[bytes]:
        replaced = {key: entry for key, entry in self.replaced.items() if entry is not None}
        document = {"v": FORMAT_VERSION, "entries": self.entries, "replaced": replaced}
        return map(str.encode, json.JSONEncoder().iterencode(document))


def parse_origin(content: bytes) -> Origin | None:
    """None for a file that is missing or cannot be understood."""
    try:
        document = json.loads(content)
        return Origin(document["topicId"], int(document["start"]), int(document["end"]))
    except (ValueError, KeyError, TypeError, OverflowError, RecursionError):
        return None


def dump_origin(origin: Origin) -> bytes:
    document = {"v": FORMAT_VERSION, "topicId": origin.topic_id, "start": origin.start, "end": origin.end}
    return json.dumps(document).encode()
