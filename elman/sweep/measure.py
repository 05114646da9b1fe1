"""The measure step: what a retention would expire, and who has not read it. A few requests for any number
of topics."""

import asyncio
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from elman.audit import clock
from elman.cluster.admin import Admin
from elman.cluster.errors import KafkaError
from elman.cluster.model import Edge
from elman.fleet.readers import Position, Readership
from elman.policy.guard import LOSS_HORIZON_MS, GroupLag, Impact
from elman.policy.retention import Retention
from elman.sweep.workspace import Workspace

Offsets = Mapping[int, int]


@dataclass(frozen=True, slots=True)
class Extent:
    """A topic's offsets by partition, and where a retention would cut it."""

    start: Offsets
    end: Offsets
    cut: Offsets

    @property
    def young(self) -> bool:
        """It has never expired a record, and the retention would expire none."""
        return not any(self.cut.values())

    @property
    def empty(self) -> bool:
        return self.start == self.end

    def within(self, found: Mapping[int, int | None]) -> Offsets:
        """Offsets that were found by time. Where no record is that young, all of them are older."""
        return {
            partition: end
            if (at := found.get(partition)) is None
            else max(self.start[partition], min(at, end))
            for partition, end in self.end.items()
        }

    def records_before(self, offsets: Offsets) -> int:
        return sum(offset - self.start[partition] for partition, offset in offsets.items())


async def measure_cuts(
    workspace: Workspace, targets: Mapping[str, Retention]
) -> dict[str, Impact | KafkaError]:
    """The whole step in one call, for an operation outside a sweep."""
    if not targets:
        return {}
    guard, now = workspace.config.guard, clock.now_ms()
    readership = await workspace.readers.survey(guard.ignore_groups, remember=False)
    extents = await measure_extents(workspace.admin, targets, now)
    return await measure_impacts(
        workspace.admin, targets, extents, readership, unread_age_ms=guard.unread_age_ms, now_ms=now
    )


async def measure_extents(
    admin: Admin, targets: Mapping[str, Retention], now_ms: int
) -> dict[str, Extent | KafkaError]:
    extents: dict[str, Extent | KafkaError] = {}
    edges = await _offsets(admin, dict.fromkeys(targets, Edge.EARLIEST), dict.fromkeys(targets, Edge.LATEST))
    for topic, found in edges.items():
        if isinstance(found, KafkaError):
            extents[topic] = found
        else:
            start = {partition: found[0].get(partition) or 0 for partition in found[1]}
            end = {partition: max(start[partition], at or 0) for partition, at in found[1].items()}
            extents[topic] = Extent(start, end, start)
    filled = {topic: one for topic, one in extents.items() if isinstance(one, Extent) and not one.empty}
    cuts = await _offsets(admin, {topic: targets[topic].cutoff_ms(now_ms) for topic in filled})
    for topic, found in cuts.items():
        extent = filled[topic]
        extents[topic] = (
            found if isinstance(found, KafkaError) else replace(extent, cut=extent.within(found[0]))
        )
    return extents


async def measure_impacts(
    admin: Admin,
    targets: Mapping[str, Retention],
    extents: Mapping[str, Extent | KafkaError],
    readership: Readership,
    *,
    unread_age_ms: int,
    now_ms: int,
) -> dict[str, Impact | KafkaError]:
    impacts: dict[str, Impact | KafkaError] = {}
    filled: dict[str, Extent] = {}
    for topic in targets:
        extent = extents[topic]
        if isinstance(extent, KafkaError):
            impacts[topic] = extent
        elif readership.error:
            impacts[topic] = readership.error
        elif extent.empty:
            impacts[topic] = Impact(0, 0, 0)
        else:
            filled[topic] = extent
    soon = {topic: targets[topic].cutoff_ms(now_ms + LOSS_HORIZON_MS) for topic in filled}
    overdue = {
        topic: max(0, now_ms - unread_age_ms)
        for topic, extent in filled.items()
        if any(_is_behind(position, extent) for position in readership.by_topic.get(topic, {}).values())
    }
    losing = [topic for topic, extent in filled.items() if extent.cut != extent.start]
    by_time, sizes = await asyncio.gather(_offsets(admin, soon, overdue), _sizes(admin, losing))
    for topic, extent in filled.items():
        found = by_time[topic]
        if isinstance(found, KafkaError):
            impacts[topic] = found
            continue
        at_risk, too_old = extent.within(found[0]), extent.within(found[1])
        readers = readership.by_topic.get(topic, {})
        lags = (lag_of(group, position, extent, too_old, at_risk) for group, position in readers.items())
        impacts[topic] = Impact(
            records=extent.records_before(extent.cut),
            bytes=_share_of(sizes.get(topic), extent),
            records_soon=extent.records_before(at_risk),
            lags=tuple(lag for lag in lags if lag.unread),
        )
    return impacts


def lag_of(group: str, position: Position, extent: Extent, too_old: Offsets, at_risk: Offsets) -> GroupLag:
    unread = overdue = losing = 0
    for partition, end in extent.end.items():
        at = next_to_read(position, partition, extent.start[partition], end)
        unread += end - at
        overdue += max(0, too_old[partition] - at)
        losing += max(0, at_risk[partition] - at)
    return GroupLag(group, unread, overdue, losing, vanished=position.vanished_at_ms is not None)


def _is_behind(position: Position, extent: Extent) -> bool:
    return any(
        next_to_read(position, partition, extent.start[partition], end) < end
        for partition, end in extent.end.items()
    )


def next_to_read(position: Position, partition: int, start: int, end: int) -> int:
    """With no commit, or one outside the log, a consumer may need the log from its start.

    Survey the groups before the offsets: otherwise a consumer that keeps up is beyond the measured end.
    """
    committed = position.offsets.get(partition, start)
    return committed if start <= committed <= end else start


def _share_of(sizes: Mapping[int, int] | None, extent: Extent) -> int | None:
    """The bytes before the cut, taking a partition's records to be of one size."""
    if extent.cut == extent.start:
        return 0
    if sizes is None:
        return None
    return sum(
        sizes.get(partition, 0) * (extent.cut[partition] - start) // (extent.end[partition] - start)
        for partition, start in extent.start.items()
        if extent.end[partition] > start
    )


async def _offsets(
    admin: Admin, *questions: Mapping[str, Edge | int]
) -> dict[str, Sequence[Mapping[int, int | None]] | KafkaError]:
    """The answers to several questions for each topic of the first, or the topic's first error.

    They are separate requests because one may name a partition only once.
    """
    answers = await asyncio.gather(*(_ask(admin, question) for question in questions))
    results: dict[str, Sequence[Mapping[int, int | None]] | KafkaError] = {}
    for topic in questions[0]:
        found = [answer.get(topic, {}) for answer in answers]
        error = next((one for one in found if isinstance(one, KafkaError)), None)
        results[topic] = error or [one for one in found if not isinstance(one, KafkaError)]
    return results


async def _ask(
    admin: Admin, at: Mapping[str, Edge | int]
) -> Mapping[str, dict[int, int | None] | KafkaError]:
    try:
        return await admin.list_offsets(at) if at else {}
    except KafkaError as error:
        return dict.fromkeys(at, error)


async def _sizes(admin: Admin, topics: Sequence[str]) -> dict[str, dict[int, int]]:
    try:
        return await admin.partition_sizes(topics) if topics else {}
    except KafkaError:
        return {}
