"""The overview of the cluster: totals, and the topics with the most bytes, lag or risk of expiry."""

import asyncio
import heapq
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from operator import itemgetter
from typing import Annotated

from pydantic import Field

from elman.clock import now_ms
from elman.cluster.admin import Admin
from elman.cluster.errors import KafkaError, UnknownTopic
from elman.node.expiry import Backlog, Expiry, FirstUnread, closest_to_expiry
from elman.node.node import Node
from elman.policy.decide import Setting
from elman.policy.measured import CommittedOffsets, Extent
from elman.policy.retention import UNLIMITED
from elman.policy.rules import is_internal
from elman.shapes import Shape
from elman.state.group_offsets import GroupOffsets
from elman.tasks import SingleFlight, batched
from elman.text import count
from elman.workspace.describe import MEASURE_BATCH, read_settings
from elman.workspace.measure import measure_extents

FRESH_S = 60.0
TOP_TOPICS = 10


@dataclass(frozen=True)
class Summary(Shape):
    ok: int
    drift: int
    corrected: int
    held: int
    skipped: int
    failed: int


@dataclass(frozen=True)
class TopicSize(Shape):
    topic: str
    bytes: int
    records: int | None


@dataclass(frozen=True)
class TopicLag(Shape):
    topic: str
    group: Annotated[str, Field(description="The group that is furthest behind.")]
    lag: int


@dataclass(frozen=True)
class Overview(Shape):
    computed_at_ms: int
    topics: Annotated[
        int, Field(description="All but Kafka's own and elman's. The sums and lists are of these.")
    ]
    managed: int
    summary: Summary
    nodes: int
    records: int
    bytes: Annotated[int | None, Field(description="In one replica. Null where the brokers do not tell.")]
    most_bytes: list[TopicSize]
    most_lag: list[TopicLag]
    closest_to_expiry: list[Expiry]
    warnings: list[str]


class OverviewCache:
    """Holds the last overview for `FRESH_S`. Callers then share one computation. A failure is not cached."""

    def __init__(self, node: Node, clock: Callable[[], float] = time.monotonic) -> None:
        self._node, self._clock = node, clock
        self._flight = SingleFlight(self._compute)
        self._last: Overview | None = None
        self._computed_at = 0.0

    async def current(self) -> Overview:
        if self._last and self._clock() - self._computed_at < FRESH_S:
            return self._last
        return await self._flight.join()

    async def close(self) -> None:
        await self._flight.close()

    async def _compute(self) -> Overview:
        workspace, report = self._node.workspace, await self._node.sweep_loop.plan()
        nodes, now = await self._node.nodes(), now_ms()
        topics = [topic for topic in report.listing.topics if not is_internal(topic)]
        group_offsets = await workspace.offset_tracker.survey(
            workspace.config.guard.ignore_groups, persist=False
        )
        tally = _Tally(workspace.admin, group_offsets)
        for batch in batched(topics, MEASURE_BATCH):
            await tally.add(batch, now)
            await asyncio.sleep(0)
        expiring = await closest_to_expiry(workspace.admin, tally.backlogs, now, TOP_TOPICS, tally.errors)
        self._last = Overview(
            computed_at_ms=now,
            topics=len(topics),
            managed=len(report.results),
            summary=Summary(**report.summary),
            nodes=len(nodes),
            records=sum(tally.records.values()),
            bytes=sum(tally.bytes.values()) if tally.bytes or not topics else None,
            most_bytes=[
                TopicSize(topic, size, tally.records.get(topic)) for topic, size in _top(tally.bytes)
            ],
            most_lag=[TopicLag(topic, tally.slowest_group[topic], lag) for topic, lag in _top(tally.lag)],
            closest_to_expiry=expiring,
            warnings=tally.warnings(),
        )
        self._computed_at = self._clock()
        return self._last


class _Tally:
    """Collects the figures of each topic. It asks Kafka about whole batches of topics, never single ones."""

    def __init__(self, admin: Admin, group_offsets: GroupOffsets) -> None:
        self._admin, self._group_offsets = admin, group_offsets
        self.records: dict[str, int] = {}
        self.bytes: dict[str, int] = {}
        self.lag: dict[str, int] = {}
        self.slowest_group: dict[str, str] = {}
        self.backlogs: list[Backlog] = []
        self.errors: dict[str, KafkaError] = {}

    async def add(self, topics: Sequence[str], now: int) -> None:
        readers = self._group_offsets.by_topic
        extents = await measure_extents(self._admin, dict.fromkeys(topics, UNLIMITED), now)
        sizes = await self._admin.partition_sizes(topics)
        self.bytes |= {topic: sum(partitions.values()) for topic, partitions in sizes.items()}
        settings = await read_settings(self._admin, [topic for topic in topics if topic in readers])
        await asyncio.sleep(0)
        for topic, extent in extents.items():
            setting = settings.get(topic)
            if isinstance(extent, KafkaError):
                self.errors[topic] = extent
                continue
            self.records[topic] = extent.records_before(extent.end)
            if isinstance(setting, KafkaError):
                self.errors[topic], setting = setting, None
            self._add_readers(topic, extent, readers.get(topic, {}), setting)

    def warnings(self) -> list[str]:
        warnings = list(self._group_offsets.blind_spots)
        if self._group_offsets.error:
            warnings.append(f"Some lag may be missing: {self._group_offsets.error}")
        if errors := [error for error in self.errors.values() if not isinstance(error, UnknownTopic)]:
            warnings.append(f"{count(len(errors), 'topic')} could not be measured in full: {errors[0]}")
        if unsized := len(self.records.keys() - self.bytes.keys()):
            warnings.append(f"The brokers gave no size for {count(unsized, 'topic')}.")
        return warnings

    def _add_readers(
        self, topic: str, extent: Extent, readers: Mapping[str, CommittedOffsets], setting: Setting | None
    ) -> None:
        lags: dict[str, int] = {}
        first_unread: dict[int, FirstUnread] = {}
        for group, committed in readers.items():
            for index, end in extent.end.items():
                offset = committed.next_to_read(index, extent.start[index], end)
                if offset < end:
                    lags[group] = lags.get(group, 0) + end - offset
                    unread = FirstUnread(offset, group)
                    first_unread[index] = min(first_unread.get(index, unread), unread)
        if not lags:
            return
        self.slowest_group[topic], self.lag[topic] = max(lags.items(), key=itemgetter(1))
        if setting and setting.deletes and not setting.retention.unlimited:
            by_lag = sorted(first_unread, key=lambda index: first_unread[index].offset - extent.end[index])
            first_unread = {index: first_unread[index] for index in by_lag}
            self.backlogs.append(Backlog(topic, setting.retention.to_kafka(), first_unread, lags))


def _top(amounts: Mapping[str, int]) -> list[tuple[str, int]]:
    largest = heapq.nlargest(TOP_TOPICS, amounts.items(), key=itemgetter(1))
    return [(topic, amount) for topic, amount in largest if amount]
