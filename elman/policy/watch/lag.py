"""How far behind one consumer group is in one topic: what it has yet to read, and what it never will."""

import math
from typing import NamedTuple, Self

from elman.policy.guard import Evidence
from elman.policy.rules import Bounds
from elman.policy.watch.growth import growth_of
from elman.policy.watch.position import NO_POSITIONS, Commit, Position, Positions
from elman.policy.watch.topic_log import LogConfig, Reader, TopicLog


class Lag(NamedTuple):
    topic: str
    group: str
    committed: tuple[Position, ...]
    uncommitted: Positions
    """As in `TopicLog`. It may also have partitions of `committed`, where other groups have no commit."""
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
    def partitions(self) -> int:
        return len(self.uncommitted) + sum(at.partition not in self.uncommitted for at in self.committed)

    @property
    def positions(self) -> list[Position]:
        """The group's place in every partition."""
        return sorted({**self.uncommitted, **{at.partition: at for at in self.committed}}.values())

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

    def brief(self) -> Self:
        """Without the positions, if they add nothing to a risk or a loss. They take most of its memory."""
        is_plain = not self.uncommitted and all(at.commit is Commit.IN_LOG for at in self.committed)
        return self._replace(committed=()) if is_plain else self


def lags_of(log: TopicLog, now: int) -> list[Lag]:
    """One for each of the log's readers."""
    rankings = []
    if from_start := sum(at.unread for at in log.uncommitted.values()):
        # Of a group's partitions with no commit, only the worst in each of these respects tells on its lag.
        rankings = [
            log.rank_uncommitted(lambda at: log.first_stamp(at, now)),
            log.rank_uncommitted(lambda at: not log.partitions[at.partition].undated),
            log.rank_uncommitted(lambda at: -_against_size_limit(log, [at], now)[0]),
            log.rank_uncommitted(lambda at: _against_size_limit(log, [at], now)[1]),
        ]
    return [_lag_of(log, reader, reader.behind(*rankings), from_start, now) for reader in log.readers]


def _lag_of(log: TopicLog, reader: Reader, behind: list[Position], from_start: int, now: int) -> Lag:
    """`from_start` is what a group with no commit at all has unread in `log.uncommitted`."""
    committed = reader.committed
    uncommitted = log.uncommitted if len(committed) < len(log.partitions) else NO_POSITIONS
    lost = sum(at.lost for at in committed)
    if not (behind or lost):
        return Lag(
            log.topic,
            reader.group,
            committed,
            uncommitted,
            0,
            0,
            reader.evidence,
            reader.has_left,
            log.bounds,
        )
    unread = sum(at.unread for at in committed)
    if uncommitted:
        unread += from_start - sum(at.end - at.start for at in committed if at.partition in uncommitted)
    stamps = [log.first_stamp(at, now) for at in behind]
    oldest_at_ms = min(stamps, default=math.inf)
    size_used, size_left_ms = _against_size_limit(log, behind, now)
    is_one_each = all(at.committed for at in behind) and all(at.unread + at.lost <= 1 for at in committed)
    return Lag(
        log.topic,
        reader.group,
        committed,
        uncommitted,
        unread,
        lost,
        reader.evidence,
        reader.has_left,
        log.bounds,
        log.config,
        oldest_unread_at_ms=None if oldest_at_ms == math.inf else int(oldest_at_ms),
        undated=math.inf in stamps,
        size_used=size_used,
        size_due_at_ms=None if size_left_ms == math.inf else now + int(size_left_ms),
        may_be_markers=is_one_each and (lost > 0 or not log.may_read),
    )


def _against_size_limit(log: TopicLog, behind: list[Position], now: int) -> tuple[float, float]:
    """The largest share of the limit that is unread, and the shortest time until it reaches such a record.

    Kafka keeps the newest `retention.bytes` of a partition, so a record may go once that much follows.
    """
    if log.config is None or not log.config.is_size_limited:
        return 0.0, math.inf
    limit, used, left_ms = max(1.0, log.config.size_limit), 0.0, math.inf
    for position in behind:
        unread_bytes = position.unread * (log.record_bytes(position.partition) or 0.0)
        used = max(used, unread_bytes / limit)
        if unread_bytes >= limit:
            left_ms = 0.0
        elif (growth := growth_of(log, position.partition, now)) and growth.bytes_per_ms:
            left_ms = min(left_ms, (limit - unread_bytes) / growth.bytes_per_ms)
    return used, left_ms
