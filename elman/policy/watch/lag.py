"""How far behind one consumer group is in one topic: what it has yet to read, and what it never will."""

import math
from typing import NamedTuple

from elman.policy.guard import Evidence
from elman.policy.rules import Bounds
from elman.policy.watch.growth import growth_of
from elman.policy.watch.position import Position
from elman.policy.watch.topic_log import LogConfig, Reader, TopicLog


class Lag(NamedTuple):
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


def lag_of(log: TopicLog, reader: Reader, now: int) -> Lag:
    positions = reader.positions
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
