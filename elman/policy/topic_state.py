"""What elman remembers of one topic. Only `next_state` changes it."""

from dataclasses import dataclass
from enum import StrEnum

from elman.policy.decide import Setting
from elman.policy.durations import HOUR, MINUTE
from elman.policy.retention import Retention

STALE_READ_MS = MINUTE
"""For how long a broker that still shows the value from before a write is taken to be behind."""
CONTEST_ROUNDS = 3
CONTEST_WINDOW_MS = HOUR


class Doubt(StrEnum):
    """Why a topic's history does not show that a cut is plain drift."""

    NEVER_GOOD = "never_good"
    RECREATED = "recreated"
    UNIDENTIFIED = "unidentified"
    UNWATCHED = "unwatched"
    STATE_LOST = "state_lost"
    BOUNDS_MOVED = "bounds_moved"
    DEFAULT_MOVED = "default_moved"
    OPTIMAL_MOVED = "optimal_moved"
    PUT_BACK = "put_back"


@dataclass(frozen=True, slots=True)
class TopicState:
    topic_id: str | None = None
    """Kafka's id of the topic that the rest is about. None adopts the next id that is seen."""
    last_good: Retention | None = None
    """The last value that elman saw, or set, within bounds."""
    good_inherited: bool = False
    """That value was the broker's default, or may have been."""
    doubt: Doubt | None = None
    """What has happened since that value. It stands until the topic is within bounds again."""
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
    """The group of nodes that watches the topic. Groups with different policies share the state."""
    left_by: tuple[str, ...] = ()
    """Other groups whose sweeps found it outside their policy. One may be that group under a new name."""
    unaccepted: Retention | None = None
    """The value at which it was held for want of consent, which nobody has given since."""
    unaccepted_until_ms: int | None = None
    """Set once it is within bounds again. Until then, a return to that value undoes an accident."""
    future: tuple[tuple[int, int], ...] = ()
    """While it is held: the partitions and offsets of records that were seen stamped in the future."""

    @property
    def before_the_cut(self) -> Retention | None:
        """What the topic was keeping before an accidental cut."""
        return max(filter(None, (self.last_good, self.last_seen)), default=None)

    @property
    def held_at(self) -> Retention | None:
        return self.last_seen if self.hold else None

    def is_put_back(self, retention: Retention, now: int) -> bool:
        return bool(
            self.unaccepted and retention >= self.unaccepted and now < (self.unaccepted_until_ms or 0)
        )

    def is_stale_read(self, setting: Setting, now: int) -> bool:
        if self.replaced is None:
            return False
        retention, inherited, at_ms = self.replaced
        is_same = (retention, inherited) == (setting.retention, setting.inherited)
        return is_same and abs(now - at_ms) < STALE_READ_MS

    def is_contested(self, now: int) -> bool:
        """Whether another writer keeps undoing corrections."""
        recent = [at_ms for at_ms in self.corrected_at_ms if now - at_ms < CONTEST_WINDOW_MS]
        return len(recent) >= CONTEST_ROUNDS


NOTHING = TopicState()
