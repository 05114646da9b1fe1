"""Finds the topics whose unread records are closest to expiry.

Reading a record's timestamp costs a request for each partition. ListOffsets, though, can tell for many topics
at once which of them lose an unread record before a given time. A binary search over that time narrows the
topics down to a few, and only their records are read.
"""

import asyncio
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Annotated, NamedTuple

from pydantic import Field

from elman.cluster.admin import Admin
from elman.cluster.errors import KafkaError
from elman.policy.durations import DAY, SECOND
from elman.shapes import Shape
from elman.tasks import batched
from elman.workspace.describe import MEASURE_BATCH

PRECISION_MS = 10 * SECOND
OVERDUE_MS = 30 * DAY
"""Records that are further past their expiry than this count as equally close."""
MAX_PARTITIONS = 16
"""At most this many of a topic's partitions are read: those with the most lag."""


class FirstUnread(NamedTuple):
    """The lowest offset of a partition that some group has yet to read, and that group."""

    offset: int
    group: str


@dataclass(frozen=True, slots=True)
class Backlog:
    """What the groups have yet to read of one topic."""

    topic: str
    retention_ms: int
    first_unread: Mapping[int, FirstUnread]
    """It has each partition with lag, and the one with the most lag comes first."""
    lag_by_group: Mapping[str, int]


@dataclass(frozen=True, slots=True)
class Expiry(Shape):
    topic: str
    group: str
    unread: int
    oldest_unread_at_ms: int
    expires_at_ms: Annotated[
        int, Field(description="When Kafka may delete that record. It can be in the past.")
    ]


async def closest_to_expiry(
    admin: Admin, backlogs: Sequence[Backlog], now_ms: int, limit: int, errors: dict[str, KafkaError]
) -> list[Expiry]:
    """Returns up to `limit` topics, the closest first. One that cannot be read is added to `errors`."""
    chosen: list[Backlog] = []
    undecided = backlogs
    longest_retention_ms = max((backlog.retention_ms for backlog in backlogs), default=0)
    early, late = now_ms - OVERDUE_MS, now_ms + min(longest_retention_ms, now_ms)
    while len(chosen) + len(undecided) > limit and late - early > PRECISION_MS:
        middle = (early + late) // 2
        losing = await _losing_before(admin, undecided, middle)
        sooner = [backlog for backlog in undecided if backlog.topic in losing]
        if len(chosen) + len(sooner) >= limit:
            undecided, late = sooner, middle
        else:
            chosen += sooner
            undecided, early = [backlog for backlog in undecided if backlog.topic not in losing], middle
    expiries = [await _read_expiry(admin, backlog, errors) for backlog in [*chosen, *undecided][:limit]]
    return sorted(filter(None, expiries), key=lambda expiry: (expiry.expires_at_ms, expiry.topic))


async def _losing_before(admin: Admin, backlogs: Sequence[Backlog], at_ms: int) -> set[str]:
    """The topics in which an unread record expires before this time."""
    losing = set()
    for batch in batched(backlogs, MEASURE_BATCH):
        cutoffs = {backlog.topic: max(0, at_ms - backlog.retention_ms) for backlog in batch}
        answers = await admin.list_offsets(cutoffs)
        for backlog in batch:
            first_kept = answers[backlog.topic]
            if not isinstance(first_kept, KafkaError) and any(
                (kept := first_kept.get(index)) is None or kept > unread.offset
                for index, unread in backlog.first_unread.items()
            ):
                losing.add(backlog.topic)
        await asyncio.sleep(0)
    return losing


async def _read_expiry(admin: Admin, backlog: Backlog, errors: dict[str, KafkaError]) -> Expiry | None:
    """Returns None if no partition's first unread record could be read with a timestamp."""
    stamped: list[tuple[int, str]] = []

    async def read_first_unread(index: int) -> None:
        offset, group = backlog.first_unread[index]
        try:
            page = await admin.read_records(backlog.topic, index, offset, 1)
        except KafkaError as error:
            if error.name != "OFFSET_OUT_OF_RANGE":  # That only means that the record has just expired.
                errors[backlog.topic] = error
            return
        stamped.extend((at, group) for record in page.records if (at := record.timestamp_ms) and at > 0)

    await asyncio.gather(*map(read_first_unread, list(backlog.first_unread)[:MAX_PARTITIONS]))
    if not stamped:
        return None
    at_ms, group = min(stamped)
    return Expiry(backlog.topic, group, backlog.lag_by_group[group], at_ms, at_ms + backlog.retention_ms)
