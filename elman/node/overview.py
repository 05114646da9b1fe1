"""The cluster at a glance: sums, and the topics that stand out. Its requests grow with batches of topics."""

import asyncio
import heapq
import math
import time
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from elman.clock import now_ms
from elman.cluster.admin import Admin
from elman.cluster.errors import KafkaError, UnknownTopic
from elman.node.expiry import Backlog, closest_to_expiry
from elman.node.node import Node
from elman.policy.decide import Setting
from elman.policy.measured import CommittedOffsets, Extent
from elman.policy.retention import UNLIMITED
from elman.policy.rules import is_internal
from elman.state.group_offsets import GroupOffsets
from elman.tasks import SingleFlight, batched
from elman.text import count
from elman.workspace.describe import MEASURE_BATCH, read_settings
from elman.workspace.measure import measure_extents

FRESH_S = 60.0
TOP = 10


class OverviewCache:
    """Computed on demand and at most once a minute. A failure is not kept."""

    def __init__(self, node: Node, clock: Callable[[], float] = time.monotonic) -> None:
        self._node, self._clock = node, clock
        self._flight = SingleFlight(self._compute)
        self._last: dict[str, Any] = {}
        self._at = -math.inf

    async def current(self) -> dict[str, Any]:
        return self._last if self._clock() - self._at < FRESH_S else await self._flight.join()

    async def close(self) -> None:
        await self._flight.close()

    async def _compute(self) -> dict[str, Any]:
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
        expiring = await closest_to_expiry(workspace.admin, tally.backlogs, now, TOP, tally.errors)
        self._last = {
            "computedAtMs": now,
            "topics": len(topics),
            "managed": len(report.results),
            "summary": report.summary,
            "nodes": len(nodes),
            "records": sum(tally.records.values()),
            "bytes": sum(tally.bytes.values()) if tally.bytes or not topics else None,
            "mostBytes": [
                {"topic": topic, "bytes": tally.bytes[topic], "records": tally.records.get(topic)}
                for topic in _top(tally.bytes)
            ],
            "mostLag": [
                {"topic": topic, "group": tally.laggard[topic], "lag": tally.lag[topic]}
                for topic in _top(tally.lag)
            ],
            "closestToExpiry": expiring,
            "warnings": tally.warnings(),
        }
        self._at = self._clock()
        return self._last


class _Tally:
    def __init__(self, admin: Admin, group_offsets: GroupOffsets) -> None:
        self._admin, self._group_offsets = admin, group_offsets
        self.records: dict[str, int] = {}
        self.bytes: dict[str, int] = {}
        self.lag: dict[str, int] = {}
        self.laggard: dict[str, str] = {}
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
        found = list(self._group_offsets.blind_spots)
        if self._group_offsets.error:
            found.append(f"Some lag may be missing: {self._group_offsets.error}")
        if errors := [error for error in self.errors.values() if not isinstance(error, UnknownTopic)]:
            found.append(f"{count(len(errors), 'topic')} could not be measured in full: {errors[0]}")
        if unsized := len(self.records.keys() - self.bytes.keys()):
            found.append(f"The brokers gave no size for {count(unsized, 'topic')}.")
        return found

    def _add_readers(
        self, topic: str, extent: Extent, readers: Mapping[str, CommittedOffsets], setting: Setting | None
    ) -> None:
        lags: dict[str, int] = {}
        fronts: dict[int, tuple[int, str]] = {}
        for group, position in readers.items():
            for index, end in extent.end.items():
                if (at := position.next_to_read(index, extent.start[index], end)) < end:
                    lags[group] = lags.get(group, 0) + end - at
                    fronts[index] = min(fronts.get(index, (at, group)), (at, group))
        if not lags:
            return
        self.laggard[topic], self.lag[topic] = max(lags.items(), key=lambda one: one[1])
        if setting and setting.deletes and not setting.retention.unlimited:
            fronts = dict(sorted(fronts.items(), key=lambda one: one[1][0] - extent.end[one[0]]))
            self.backlogs.append(Backlog(topic, setting.retention.to_kafka(), fronts, lags))


def _top(amounts: Mapping[str, int]) -> list[str]:
    return [topic for topic in heapq.nlargest(TOP, amounts, key=amounts.__getitem__) if amounts[topic]]
