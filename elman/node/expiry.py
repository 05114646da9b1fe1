"""The unread records that are closest to expiry.

Only a record knows its time, and reading one costs a request. So all topics are asked together, by offsets,
which of them lose an unread record before a moment. That moment is halved until few topics are left.
"""

import asyncio
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from elman.cluster.admin import Admin
from elman.cluster.errors import KafkaError
from elman.policy.durations import DAY, SECOND
from elman.tasks import batched
from elman.workspace.describe import MEASURE_BATCH

PRECISION_MS = 10 * SECOND
OVERDUE_MS = 30 * DAY
"""Records that are further past their expiry than this count as equally close."""
MAX_PARTITIONS = 16
"""Of one topic, the records of this many partitions are read: those with the most lag."""


@dataclass(frozen=True, slots=True)
class Backlog:
    topic: str
    retention_ms: int
    fronts: Mapping[int, tuple[int, str]]
    """For each partition with lag, the most lag first: its first unread offset, and whose that is."""
    lags: Mapping[str, int]


async def closest_to_expiry(
    admin: Admin, backlogs: Sequence[Backlog], now_ms: int, most: int, errors: dict[str, KafkaError]
) -> list[dict[str, Any]]:
    """A topic whose records cannot be read is added to `errors`."""
    sure: list[Backlog] = []
    early = now_ms - OVERDUE_MS
    late = now_ms + min(max((one.retention_ms for one in backlogs), default=0), now_ms)
    while len(sure) + len(backlogs) > most and late - early > PRECISION_MS:
        middle = (early + late) // 2
        losing = await _losing_before(admin, backlogs, middle)
        inside = [one for one in backlogs if one.topic in losing]
        if len(sure) + len(inside) >= most:
            backlogs, late = inside, middle
        else:
            sure += inside
            backlogs, early = [one for one in backlogs if one.topic not in losing], middle
    found = [await _oldest_unread(admin, one, errors) for one in [*sure, *backlogs][:most]]
    return sorted(filter(None, found), key=lambda one: (one["expiresAtMs"], one["topic"]))


async def _losing_before(admin: Admin, backlogs: Sequence[Backlog], at_ms: int) -> set[str]:
    losing = set()
    for batch in batched(backlogs, MEASURE_BATCH):
        cuts = await admin.list_offsets({one.topic: max(0, at_ms - one.retention_ms) for one in batch})
        for one in batch:
            if not isinstance(cut := cuts[one.topic], KafkaError) and any(
                (kept := cut.get(index)) is None or kept > front for index, (front, _) in one.fronts.items()
            ):
                losing.add(one.topic)
        await asyncio.sleep(0)
    return losing


async def _oldest_unread(
    admin: Admin, backlog: Backlog, errors: dict[str, KafkaError]
) -> dict[str, Any] | None:
    async def first(index: int) -> list[tuple[int, str]]:
        offset, group = backlog.fronts[index]
        try:
            page = await admin.read_records(backlog.topic, index, offset, 1)
        except KafkaError as error:
            if error.name != "OFFSET_OUT_OF_RANGE":  # which only means that it has expired meanwhile
                errors[backlog.topic] = error
            return []
        return [(at, group) for record in page.records if (at := record.timestamp_ms) and at > 0]

    firsts = await asyncio.gather(*map(first, list(backlog.fronts)[:MAX_PARTITIONS]))
    if not (times := [one for found in firsts for one in found]):
        return None
    at_ms, group = min(times)
    return {
        "topic": backlog.topic,
        "group": group,
        "unread": backlog.lags[group],
        "oldestUnreadAtMs": at_ms,
        "expiresAtMs": at_ms + backlog.retention_ms,
    }
