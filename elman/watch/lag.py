"""Consumer groups' lag, as `elman lag`, the API and Python show it."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated, Self

from pydantic import Field

from elman.policy.guard import Evidence
from elman.policy.watch.lag import Lag
from elman.policy.watch.position import Commit, Position
from elman.shapes import NotInJson, Shape
from elman.watch.blind_spots import blind_spots, has_failed
from elman.watch.observe import Observation
from elman.watch.wording import lag_notes

_NEVER_MS = 2**63


@dataclass(frozen=True, slots=True)
class PartitionLag(Shape):
    partition: int
    earliest_offset: int
    latest_offset: int
    committed: int | None
    commit: Annotated[
        Commit, Field(description="Unless it is in the log, unread counts from the log's start.")
    ]
    unread: int
    lost: int

    @classmethod
    def of(cls, at: Position) -> Self:
        return cls(at.partition, at.start, at.end, at.committed, at.commit, at.unread, at.lost)


@dataclass(frozen=True, slots=True)
class GroupLag(Shape):
    """How far one consumer group is behind in one topic."""

    topic: str
    group: str
    unread: Annotated[int, Field(description="Records in the log that the group has yet to read.")]
    lost: Annotated[
        int, Field(description="Records between its commits and the log's start, which are gone.")
    ]
    at_most: Annotated[bool, Field(description="The topic is compacted, so both counts are upper limits.")]
    expires_at_ms: Annotated[
        int | None,
        Field(
            description="When Kafka may delete the first unread record. Null if it never will, or `undated`."
        ),
    ]
    oldest_unread_at_ms: int | None
    undated: Annotated[bool, Field(description="Kafka gives no age for some unread records.")]
    vanished: Annotated[bool, Field(description="Kafka has forgotten the group. These are its last offsets.")]
    left: Annotated[bool, Field(description="The group has members, and none of them reads this topic.")]
    notes: tuple[str, ...]
    partitions: tuple[PartitionLag, ...]

    @classmethod
    def of(cls, lag: Lag) -> Self:
        positions = lag.positions
        is_plain = not (lag.unread or lag.lost or lag.has_left) and lag.evidence is Evidence.COMMITS
        return cls(
            topic=lag.topic,
            group=lag.group,
            unread=lag.unread,
            lost=lag.lost,
            at_most=lag.is_upper_limit,
            expires_at_ms=lag.expires_at_ms,
            oldest_unread_at_ms=lag.oldest_unread_at_ms,
            undated=lag.undated,
            vanished=lag.evidence is not Evidence.COMMITS,
            left=lag.has_left,
            notes=() if is_plain and all(at.committed for at in positions) else tuple(lag_notes(lag)),
            partitions=tuple(map(PartitionLag.of, positions)),
        )


def urgency(lag: Lag | GroupLag) -> tuple[int, int, int, int, str, str]:
    """A sort key. Losses come first, then what expires soonest, and last the groups that have left."""
    has_left = lag.has_left if isinstance(lag, Lag) else lag.left
    expires_at_ms = _NEVER_MS if lag.expires_at_ms is None else lag.expires_at_ms
    return int(has_left), int(not lag.lost), expires_at_ms, -lag.unread - lag.lost, lag.topic, lag.group


@dataclass(frozen=True)
class LagReport(Shape):
    items: Sequence[GroupLag]
    """The most urgent comes first."""
    warnings: Sequence[str]
    """What could not be seen. A group or a topic there is missing from `items`."""
    measured_at_ms: int
    failed: NotInJson[bool]
    """Some of that is a read that failed, and not what ACLs withhold."""

    @classmethod
    def of(cls, seen: Observation) -> Self:
        items = [GroupLag.of(lag) for lag in sorted(seen.lags, key=urgency)]
        return cls(items, blind_spots(seen), seen.at_ms, has_failed(seen))
