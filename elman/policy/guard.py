"""The values that the guard works with: its settings, its holds, and the impact of a cut."""

from dataclasses import dataclass
from enum import StrEnum

from elman.policy.durations import HOUR, MINUTE
from elman.policy.unknown import Unknown

LOSS_HORIZON_MS = HOUR
"""A cut is lossy when it would expire records within this time."""


class Hold(StrEnum):
    """Why the guard keeps a cut from being written. docs/policy.md says when each hold ends."""

    IMPACT_UNKNOWN = "impact_unknown"
    UNREAD = "unread"
    UNCONFIRMED = "unconfirmed"


@dataclass(frozen=True, slots=True)
class GuardSettings:
    enabled: bool = True
    unread_age_ms: int = 15 * MINUTE
    ignore_groups: tuple[str, ...] = ("console-consumer-*",)
    accept_loss_until_ms: int | None = None


class Evidence(StrEnum):
    """How elman knows a group's position in a topic."""

    COMMITS = "commits"
    VANISHED = "vanished"
    """Kafka no longer has the group's offsets, so these are the last that elman saw."""
    DEPARTED = "departed"
    """The group never committed in the topic, and no member subscribes any more.

    A consumer that is blocked for longer than `max.poll.interval.ms` leaves its group in this way.
    """
    HIDDEN = "hidden"
    """ACLs have come to hide the group, so these are the last offsets that elman saw."""
    REBALANCING = "rebalancing"
    """Kafka does not say yet which topics the group reads, so it may need all of any topic."""


@dataclass(frozen=True, slots=True)
class GroupLag:
    """How far one consumer group is behind on one topic."""

    group: str
    unread: int
    overdue: int
    """Unread records that are older than `unread_age`, or may be."""
    at_risk: int
    """Unread records that the target would expire within the loss horizon."""
    evidence: Evidence = Evidence.COMMITS
    undated: bool = False
    """A record stamped in the future hides the age of the unread ones behind it."""

    @property
    def vanished(self) -> bool:
        return self.evidence in (Evidence.VANISHED, Evidence.DEPARTED, Evidence.HIDDEN)


@dataclass(frozen=True, slots=True)
class Freed:
    """The bytes that leave the disk of one replica. It is a range, since only whole segments go."""

    least: int = 0
    most: int = 0
    likely: int = 0
    """What `least` is if no segment is larger than the topic's present `segment.bytes`."""

    def __add__(self, other: "Freed") -> "Freed":
        return Freed(self.least + other.least, self.most + other.most, self.likely + other.likely)


@dataclass(frozen=True, slots=True)
class Impact:
    """What a target retention would do to a topic. Counts are estimates: segments expire whole."""

    records: int
    """Records that would expire now."""
    bytes: int | None
    """Their size in one replica, or None if the brokers did not give it."""
    records_soon: int
    """Records that would expire within the loss horizon, those of `records` included."""
    lags: tuple[GroupLag, ...] = ()
    undated: int = 0
    """Records that follow one stamped in the future. Kafka's search by time cannot tell their age."""
    other_lags: Unknown | None = None
    """Set when groups could not be read, so that any group may be missing from `lags`."""
    freed: Freed | None = None
    """What the loss of `records` frees, or None if that is not known. The guard never looks at it."""
    at_most: bool = False
    """The counts are upper limits, as on a compacted topic, whose offsets have gaps."""

    @property
    def at_stake(self) -> int:
        """The records that may be lost within the loss horizon."""
        return self.records_soon + self.undated

    @property
    def lossy(self) -> bool:
        return bool(self.records_soon or self.undated)

    @property
    def unread_groups(self) -> tuple[GroupLag, ...]:
        """The groups that have unread records older than `unread_age`."""
        return tuple(lag for lag in self.lags if lag.overdue)

    @property
    def losing_groups(self) -> tuple[GroupLag, ...]:
        """The groups that have not read some of the records that would expire, or that may."""
        return tuple(lag for lag in self.lags if lag.at_risk or (lag.undated and self.undated))
