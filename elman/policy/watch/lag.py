"""How far behind one consumer group is in one topic: what it has yet to read, and what it never will."""

import math
from dataclasses import dataclass
from enum import StrEnum
from typing import NamedTuple

from elman.policy.guard import Evidence
from elman.policy.rules import Bounds
from elman.policy.watch.growth import growth_of
from elman.policy.watch.topic_log import LogConfig, Reader, TopicLog


class Commit(StrEnum):
    """Where a commit lies. Unless it is in the log, the group may need every record from the start."""

    IN_LOG = "in_log"
    MISSING = "missing"
    BEFORE_START = "before_start"
    PAST_END = "past_end"


COMMIT_LABELS = {
    Commit.MISSING: "no commit",
    Commit.BEFORE_START: "commit before the log's start",
    Commit.PAST_END: "commit past the log's end",
}


class Position(NamedTuple):
    """A group's place in one partition."""

    partition: int
    start: int
    end: int
    committed: int | None
    at_marker: bool = False
    """The committed offset is that of a transaction marker, which no consumer is given."""

    @property
    def needed(self) -> int | None:
        """The first offset that the group has not passed, whether or not the log still has it."""
        return self.committed + 1 if self.at_marker and self.committed is not None else self.committed

    @property
    def commit(self) -> Commit:
        if (needed := self.needed) is None:
            return Commit.MISSING
        if needed < self.start:
            return Commit.BEFORE_START
        return Commit.PAST_END if needed > self.end else Commit.IN_LOG

    @property
    def next_offset(self) -> int:
        needed = self.needed
        return needed if needed is not None and self.start <= needed <= self.end else self.start

    @property
    def unread(self) -> int:
        return self.end - self.next_offset

    @property
    def lost(self) -> int:
        return 0 if (needed := self.needed) is None else max(0, self.start - needed)


@dataclass(frozen=True, slots=True)
class Lag:
    topic: str
    group: str
    positions: tuple[Position, ...]
    unread: int
    lost: int
    evidence: Evidence = Evidence.COMMITS
    has_left: bool = False
    bounds: Bounds | None = None
    """None if the policy does not manage the topic."""
    config: LogConfig | None = None
    """It may be None if the group has caught up."""
    oldest_unread_at_ms: int | None = None
    """It is never later than the truth."""
    undated: bool = False
    """Some unread records could not be dated, so they may expire sooner."""
    size_used: float = 0.0
    """The largest share of `retention.bytes` that the unread records of one partition take."""
    size_due_at_ms: int | None = None
    """When `retention.bytes` will reach the first unread record, at today's rate."""
    may_be_markers: bool = False
    """All that is unread or lost may be transaction markers, and elman could not look."""

    @property
    def time_due_at_ms(self) -> int | None:
        """When `retention.ms` lets Kafka delete the first unread record."""
        if self.config is None or self.oldest_unread_at_ms is None or self.config.lifetime_ms == math.inf:
            return None
        return self.oldest_unread_at_ms + int(self.config.lifetime_ms)

    @property
    def expires_at_ms(self) -> int | None:
        return min((at for at in (self.time_due_at_ms, self.size_due_at_ms) if at is not None), default=None)

    @property
    def is_upper_limit(self) -> bool:
        """Compaction leaves gaps among the offsets, so a compacted topic may have fewer records."""
        return self.config is not None and self.config.compacts


def positions_of(log: TopicLog, reader: Reader) -> tuple[Position, ...]:
    positions = []
    for partition, timeline in log.partitions.items():
        committed = reader.offsets.get(partition)
        at_marker = (partition, committed) in log.markers
        positions.append(Position(partition, timeline.start, timeline.end, committed, at_marker))
    return tuple(positions)


def lag_of(log: TopicLog, reader: Reader, now: int) -> Lag:
    positions = positions_of(log, reader)
    behind = [position for position in positions if position.unread]
    lost = sum(position.lost for position in positions)
    if not (behind or lost):
        return Lag(log.topic, reader.group, positions, 0, 0, reader.evidence, reader.has_left, log.bounds)
    dated = [position for position in behind if not log.partitions[position.partition].undated]
    stamps = (log.partitions[at.partition].bracket(at.next_offset, now).earliest_ms for at in dated)
    size_used, size_due_at_ms = _against_size_limit(log, behind, now)
    is_one_each = all(at.unread + at.lost <= 1 and (at.committed or not at.unread) for at in positions)
    return Lag(
        log.topic,
        reader.group,
        positions,
        sum(position.unread for position in behind),
        lost,
        reader.evidence,
        reader.has_left,
        log.bounds,
        log.config,
        oldest_unread_at_ms=min(stamps, default=None),
        undated=len(dated) < len(behind),
        size_used=size_used,
        size_due_at_ms=size_due_at_ms,
        may_be_markers=is_one_each and (lost > 0 or not log.may_read),
    )


def _against_size_limit(log: TopicLog, behind: list[Position], now: int) -> tuple[float, int | None]:
    """Kafka keeps the newest `retention.bytes` of a partition, so a record may go once that much follows."""
    if log.config is None or not log.config.is_size_limited:
        return 0.0, None
    limit, used, left_ms = max(1.0, log.config.size_limit), 0.0, math.inf
    for position in behind:
        unread_bytes = position.unread * (log.record_bytes(position.partition) or 0.0)
        used = max(used, unread_bytes / limit)
        if unread_bytes >= limit:
            left_ms = 0.0
        elif (growth := growth_of(log, position.partition, now)) and growth.bytes_per_ms:
            left_ms = min(left_ms, (limit - unread_bytes) / growth.bytes_per_ms)
    return used, None if left_ms == math.inf else now + int(left_ms)
