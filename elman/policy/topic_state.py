"""What elman remembers of one topic between sweeps. Only `events.next_state` changes it."""

from dataclasses import dataclass
from enum import StrEnum

from elman.policy.adjust.adjustment import Adjustment
from elman.policy.decide import Reason, Setting
from elman.policy.durations import HOUR, MINUTE
from elman.policy.measured import RecordPositions
from elman.policy.recorded import NOT_RECORDED, Recorded
from elman.policy.retention import Retention

STALE_READ_MS = MINUTE
"""For how long a broker that still shows the value from before a write is taken to be behind."""
CONTEST_CORRECTIONS = 3
CONTEST_WINDOW_MS = HOUR
"""A topic is contested when elman has had to correct it `CONTEST_CORRECTIONS` times within this time."""


class Doubt(StrEnum):
    """Why a topic's history does not show that a cut is plain drift. sweep/notes.py explains each."""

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
class StaleValue:
    """The setting that a write of elman's replaced, and that a broker still showed afterwards."""

    retention: Retention
    inherited: bool
    at_ms: int
    """When elman stopped waiting for the broker to show the write."""


@dataclass(frozen=True, slots=True)
class TopicState:
    topic_id: str | None = None
    """Kafka's id of the topic that this state describes. If it is None, the next id seen is adopted."""
    last_good: Retention | None = None
    """The last retention within bounds that elman saw or set."""
    good_inherited: bool = False
    """`last_good` was the broker's default, or may have been."""
    doubt: Doubt | None = None
    """Why `last_good` no longer proves plain drift. It stays until the topic is seen within bounds again."""
    last_seen: Retention | None = None
    """The last retention that elman set, held, or saw within bounds."""
    hold: str | None = None
    """The hold that is in the audit log and has not ended."""
    failure: str | None = None
    """The name of the error with which the last correction failed. It is audited once while it repeats."""
    corrected_at_ms: tuple[int, ...] = ()
    """The times of the latest corrections."""
    stale_value: StaleValue | None = None
    """Set after a write that could not be read back, so that a lagging broker causes no second correction."""
    group: str | None = None
    """The group of nodes that manages the topic. Groups with different policies share one state topic."""
    left_by: tuple[str, ...] = ()
    """Other groups of nodes that found the topic outside their policy. One may be `group`, renamed."""
    unaccepted: Retention | None = None
    """The retention at which the topic was held with a doubt, if nobody has consented to the cut since."""
    unaccepted_until_ms: int | None = None
    """Set once the topic is within bounds again. Until this time, a return to `unaccepted` is a put-back."""
    future: RecordPositions = ()
    """While the topic is held, the records that were seen stamped in the future."""
    adjustment: Adjustment | None = None
    intended: Adjustment | None = None
    """The adjustment that is about to be written. It is stored first, in case the leader dies in between."""
    overruled: Reason | None = None
    """Someone has taken back an adjustment of this reason. None is made again until its cause has passed."""
    segment_unverified_at_ms: int | None = None
    """When elman stopped waiting for a broker to show the `segment.ms` that it had written."""
    recorded: Recorded = NOT_RECORDED
    """What the audit log has said of the topic. No decision depends on it."""

    @property
    def before_the_cut(self) -> Retention | None:
        """The retention that the topic had before someone shortened it, as far as elman knows."""
        return max(filter(None, (self.last_good, self.last_seen)), default=None)

    @property
    def held_at(self) -> Retention | None:
        """The retention at which the topic is held, or None if it is not held."""
        return self.last_seen if self.hold else None

    def is_put_back(self, retention: Retention, now: int) -> bool:
        """Whether someone has shortened the held topic, and then restored its held retention or more."""
        if self.unaccepted is None:
            return False
        return retention >= self.unaccepted and now < (self.unaccepted_until_ms or 0)

    def is_stale_read(self, setting: Setting, now: int) -> bool:
        """Whether the setting comes from a broker that has yet to apply elman's last write."""
        if (stale := self.stale_value) is None:
            return False
        is_same = (stale.retention, stale.inherited) == (setting.retention, setting.inherited)
        return is_same and abs(now - stale.at_ms) < STALE_READ_MS

    def has_unverified_write(self, now: int) -> bool:
        """Whether a broker may still show a value from before elman's last write."""
        times = (self.recorded.unverified_at_ms, self.stale_value.at_ms if self.stale_value else None)
        return any(at_ms and abs(now - at_ms) < STALE_READ_MS for at_ms in times)

    def is_contested(self, now: int) -> bool:
        """Whether another writer keeps undoing corrections."""
        recent = [at_ms for at_ms in self.corrected_at_ms if now - at_ms < CONTEST_WINDOW_MS]
        return len(recent) >= CONTEST_CORRECTIONS


EMPTY_STATE = TopicState()
