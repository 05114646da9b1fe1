"""The files that stand in for `_elman.state`, and the rules for restoring the topic from them.

- `state-<cluster>.json` is the copy: what the topic held when it was last read.
- `origin-<cluster>.json` has the topic id and the offsets from which the copy was made.
- `unsent-<cluster>.json` has the changes made in this folder that the topic has not taken yet. Where ACLs
  deny the topic, that is all of them.
"""

import json
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from elman.clock import now_ms
from elman.policy.events import Restored, next_state
from elman.policy.exemptions import Exemption
from elman.state.entries import EXEMPTION, TOPIC, decode_exemption, decode_topic_state, encode_topic_state
from elman.state.warnings import WarningText
from elman.storage.compacted_topic import FORMAT_VERSION, Entry, LogRange
from elman.storage.folder import StateError
from elman.tasks import batched
from elman.text import count

_ENTRIES_PER_PIECE = 100


@dataclass(frozen=True, slots=True)
class StateFile:
    """The content of the copy, or of the file of unsent changes."""

    entries: Mapping[str, Entry | None] = field(default_factory=dict)
    replaced: Mapping[str, Entry | None] = field(default_factory=dict)
    """For each unsent key, what the topic was believed to hold when the change was made."""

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
            stored = document["entries"]
            entries = {key: None if entry is None else dict(entry) for key, entry in stored.items()}
            return cls(entries, dict(document.get("replaced", {})))
        except (ValueError, KeyError, TypeError, AttributeError, RecursionError) as error:
            message = f"{path} is damaged. Restore it, or remove it and renew any exemptions"
            raise StateError(message) from error

    def pieces(self) -> Iterator[bytes]:
        replaced = {key: entry for key, entry in self.replaced.items() if entry is not None}
        yield b'{"v": %d, "entries": {' % FORMAT_VERSION
        # json's own `iterencode` is written in Python, and takes ten times as long.
        for number, keys in enumerate(batched(list(self.entries), _ENTRIES_PER_PIECE)):
            yield b", " * bool(number) + json.dumps({key: self.entries[key] for key in keys})[1:-1].encode()
        yield b'}, "replaced": %b}' % json.dumps(replaced).encode()


def parse_range(content: bytes) -> LogRange | None:
    """Return None for a file that is missing or cannot be understood."""
    try:
        document = json.loads(content)
        return LogRange(document["topicId"], int(document["start"]), int(document["end"]))
    except (ValueError, KeyError, TypeError, OverflowError, RecursionError):
        return None


def dump_range(copied: LogRange) -> bytes:
    document = {"v": FORMAT_VERSION, "topicId": copied.topic_id, "start": copied.start, "end": copied.end}
    return json.dumps(document).encode()


def may_be_lost(then: LogRange | None, now: LogRange) -> bool:
    """False if the topic is known to be the log that was read before, with no records cut off either end."""
    if then is None or then.topic_id is None or then.topic_id != now.topic_id:
        return True
    return now.start > then.start or now.end < then.end


def reaches_as_far(copied: LogRange | None, read: LogRange | None) -> bool:
    """Whether `copied` is known to be of the same log as `read`, and to end no earlier."""
    if copied is None or read is None or not copied.topic_id:
        return False
    return copied.topic_id == read.topic_id and copied.end >= read.end


def was_lost(
    copy: Mapping[str, Entry], then: LogRange | None, now: LogRange, keys_in_log: Collection[str]
) -> bool:
    """Whether the topic has lost content. `keys_in_log` has the keys of all its records, tombstones too.

    A missing key alone proves no loss, because compaction removes a tombstone after a day. Where a topic id
    is not known there is nothing better to go by, so a missing exemption then counts as a loss.
    """
    if not keys_in_log or (then and then.topic_id and now.topic_id):
        return may_be_lost(then, now)
    return any(key not in keys_in_log for key in _exemptions_in_force(copy))


def entries_to_restore(
    copy: Mapping[str, Entry], published: Mapping[str, Entry], keys_in_log: Collection[str]
) -> dict[str, Entry]:
    """The entries to write back after a loss: those of the copy for which the topic has no record.

    Every restored last good retention is marked as doubted. So is one in the topic that differs from the
    copy's, since the topic may have been filled from an old backup.
    """
    entries = {}
    for key, entry in copy.items():
        if not key.startswith(f"{TOPIC}:"):
            restored = None if key in keys_in_log else entry
        elif key not in keys_in_log:
            restored = _doubted(entry)
        elif key in published and published[key].get("lastGoodMs") not in (None, entry.get("lastGoodMs")):
            restored = _doubted(published[key])
        else:
            restored = None
        if restored:
            entries[key] = restored
    return entries


def recovery_warning(topic: str, restored: Mapping[str, Entry]) -> WarningText:
    exemptions = count(len(_exemptions_in_force(restored)), "exemption")
    detail = (
        f"elman restores it from this node's copy, which has {exemptions}. "
        "Check `elman exempt list`, and renew any that the copy had missed. Cuts that would expire records "
        "are held until their topics have been seen within bounds again."
    )
    return WarningText(f"{topic} was deleted or emptied", detail, logged=True)


def _doubted(entry: Entry) -> Entry | None:
    return encode_topic_state(next_state(decode_topic_state(entry), Restored()))


def _exemptions_in_force(entries: Mapping[str, Entry]) -> list[str]:
    """The keys of the exemptions that have not expired. One that cannot be understood counts too."""
    keys = []
    for key, entry in entries.items():
        if key.startswith(f"{EXEMPTION}:"):
            exemption = decode_exemption(key, entry)
            if not isinstance(exemption, Exemption) or exemption.expires_at_ms > now_ms():
                keys.append(key)
    return keys
