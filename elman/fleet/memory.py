"""What elman remembers of each topic."""

from dataclasses import dataclass, replace
from functools import lru_cache

from elman.audit.clock import now_ms
from elman.audit.record import CONFIG_ACTIONS, Action, AuditRecord, Outcome, optional_text
from elman.fleet.mirror import Entry
from elman.fleet.store import Store
from elman.policy.decide import Setting
from elman.policy.durations import HOUR, MINUTE
from elman.policy.retention import Retention

KIND = "topic"
STALE_READ_MS = MINUTE
"""For how long a broker that still shows the value from before a write is taken to be behind."""
CONTEST_ROUNDS = 3
CONTEST_WINDOW_MS = HOUR
_DISTINCT = 256
"""Most topics have one of a few memories. This many are converted once, and shared."""


@dataclass(frozen=True, slots=True)
class TopicMemory:
    last_good: Retention | None = None
    """The last value that elman saw, or set, within bounds."""
    last_seen: Retention | None = None
    """The last value that the audit log accounts for. A different one is someone else's change."""
    hold: str | None = None
    """The hold that is in the audit log and has not ended."""
    failure: str | None = None
    """Likewise the error of the last correction, while it repeats."""
    corrected_at_ms: tuple[int, ...] = ()
    """The times of the latest corrections."""
    replaced: tuple[Retention, bool, int] | None = None
    """The value, and whether it was inherited, that a write replaced at this time without being read back."""
    group: str | None = None
    """The group of nodes that watches the topic. Groups with different policies share the memory."""

    @property
    def before_the_cut(self) -> Retention | None:
        """How far to go back after an accidental cut. A held topic was keeping more than its last good."""
        return max(filter(None, (self.last_good, self.last_seen)), default=None)

    def is_stale_read(self, setting: Setting, now: int) -> bool:
        if self.replaced is None:
            return False
        retention, inherited, at_ms = self.replaced
        return (retention, inherited) == (setting.retention, setting.inherited) and abs(
            now - at_ms
        ) < STALE_READ_MS

    def is_contested(self, now: int) -> bool:
        """Whether another writer keeps undoing corrections."""
        recent = [at_ms for at_ms in self.corrected_at_ms if now - at_ms < CONTEST_WINDOW_MS]
        return len(recent) >= CONTEST_ROUNDS


NOTHING = TopicMemory()


class Memory:
    def __init__(self, store: Store) -> None:
        self._store = store
        self._converted: dict[int, tuple[Entry, TopicMemory]] = {}
        """By the entry's id, which is its own while the entry is kept here."""

    def topics(self) -> set[str]:
        return self._store.names(KIND)

    def get(self, topic: str) -> TopicMemory:
        entry = self._store.get(KIND, topic)
        if entry is None:
            return NOTHING
        if id(entry) not in self._converted:
            if len(self._converted) >= _DISTINCT:
                self._converted.clear()
            self._converted[id(entry)] = entry, _memory_of(entry)
        return self._converted[id(entry)][1]

    def put(self, topic: str, memory: TopicMemory) -> None:
        self._store.put(KIND, topic, _entry_of(memory))

    def note_write(self, record: AuditRecord, *, read_back: bool) -> None:
        """Learn from a write of elman's, so that it is not taken for someone else's, nor made twice."""
        if not (record.topic and record.action in CONFIG_ACTIONS and "retention.ms" in record.after):
            return
        if record.outcome != Outcome.APPLIED:
            return
        before, after = (
            _retention(record.before.get("retention.ms")),
            _retention(record.after["retention.ms"]),
        )
        replaced = (
            None if read_back or not before else (before, "retention.ms" in record.inherited_keys, now_ms())
        )
        memory = replace(self.get(record.topic), last_seen=after, hold=None, failure=None, replaced=replaced)
        if record.action == Action.CORRECT:
            times = memory.corrected_at_ms
            if record.reason != "new_topic" and record.at_ms not in times:
                times = (*times, record.at_ms)[-CONTEST_ROUNDS:]
            memory = replace(memory, last_good=after, corrected_at_ms=times)
        self.put(record.topic, memory)


def _memory_of(entry: Entry) -> TopicMemory:
    """An entry that cannot be understood is no knowledge, which errs towards holding."""
    try:
        replaced = entry.get("replaced")
        return TopicMemory(
            _retention(entry.get("lastGoodMs")),
            _retention(entry.get("lastSeenMs")),
            optional_text(entry.get("hold")),
            optional_text(entry.get("failure")),
            tuple(map(int, entry.get("correctedAtMs", ()))),
            (Retention.from_kafka(replaced["ms"]), bool(replaced["inherited"]), int(replaced["atMs"]))
            if replaced
            else None,
            optional_text(entry.get("group")),
        )
    except (ValueError, KeyError, TypeError, OverflowError):
        return NOTHING


@lru_cache(maxsize=_DISTINCT)
def _entry_of(memory: TopicMemory) -> Entry | None:
    replaced = memory.replaced
    entry = {
        "lastGoodMs": memory.last_good and memory.last_good.to_kafka(),
        "lastSeenMs": memory.last_seen and memory.last_seen.to_kafka(),
        "group": memory.group,
        "hold": memory.hold,
        "failure": memory.failure,
        "correctedAtMs": list(memory.corrected_at_ms) or None,
        "replaced": replaced
        and {"ms": replaced[0].to_kafka(), "inherited": replaced[1], "atMs": replaced[2]},
    }
    return {key: value for key, value in entry.items() if value is not None} or None


def _retention(value: int | str | None) -> Retention | None:
    return None if value is None else Retention.from_kafka(value)
