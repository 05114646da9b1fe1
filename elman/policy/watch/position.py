"""A consumer group's place in one partition."""

from collections.abc import Mapping
from enum import StrEnum
from types import MappingProxyType
from typing import NamedTuple, Self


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
    partition: int
    start: int
    end: int
    committed: int | None
    commit: Commit
    next_offset: int
    unread: int
    lost: int

    @classmethod
    def of(
        cls, partition: int, start: int, end: int, committed: int | None, *, at_marker: bool = False
    ) -> Self:
        """`at_marker` says that the committed offset is a transaction marker, which no consumer is given."""
        if committed is None:
            return cls(partition, start, end, None, Commit.MISSING, start, end - start, 0)
        needed = committed + 1 if at_marker else committed
        if needed < start:
            return cls(
                partition, start, end, committed, Commit.BEFORE_START, start, end - start, start - needed
            )
        if needed > end:
            return cls(partition, start, end, committed, Commit.PAST_END, start, end - start, 0)
        return cls(partition, start, end, committed, Commit.IN_LOG, needed, end - needed, 0)


Positions = Mapping[int, Position]
"""By partition."""
NO_POSITIONS: Positions = MappingProxyType({})
