"""The measure stage: it fetches what the policy needs, in a few requests for any number of topics."""

import asyncio
from collections.abc import Mapping, Sequence
from dataclasses import replace

from elman.cluster.admin import Admin
from elman.cluster.errors import KafkaError
from elman.cluster.model import Edge
from elman.policy.durations import SECOND
from elman.policy.guard import LOSS_HORIZON_MS
from elman.policy.measured import Ages, Extent, Measured, Needs
from elman.policy.retention import Retention
from elman.policy.unknown import NOT_ASKED, Unknown
from elman.state.group_offsets import GroupOffsets
from elman.workspace.describe import StorageLimits

FUTURE_MS = 5 * SECOND
"""A record that is stamped this far ahead of elman's clock is in the future."""

FoundOffsets = Mapping[int, int | None]
"""One topic's answer to ListOffsets, by partition. It is None where no record is as young as was asked."""

_NO_SIZE = Unknown("the brokers gave no size")


async def measure(
    admin: Admin,
    needs: Mapping[str, Needs],
    group_offsets: GroupOffsets,
    *,
    limits: Mapping[str, StorageLimits],
    unread_age_ms: int,
    now_ms: int,
) -> dict[str, Measured | Unknown]:
    """Measure each topic in `needs`. If that fails for one, the cause of its `Unknown` is a KafkaError.

    `limits` must have each of those topics.
    """
    results: dict[str, Measured | Unknown] = {}
    non_empty: dict[str, Measured] = {}
    other_readers = Unknown(group_offsets.error) if group_offsets.error else None
    retentions = {topic: need.retention for topic, need in needs.items()}
    for topic, extent in (await measure_extents(admin, retentions, now_ms)).items():
        if isinstance(extent, KafkaError):
            results[topic] = Unknown(extent)
        elif extent.empty:
            ages = Ages(extent.end, extent.end, {})
            results[topic] = Measured(extent, {}, other_readers, ages, {}, extent.start)
        elif needs[topic].only_if_new and not extent.young:
            results[topic] = Measured(extent, group_offsets.of(topic), other_readers)
        else:
            non_empty[topic] = Measured(extent, group_offsets.of(topic), other_readers)

    expiring_at, overdue_at, future_at, sized = {}, {}, {}, []
    for topic, measured in non_empty.items():
        extent = measured.extent
        expiring_at[topic] = retentions[topic].cutoff_ms(now_ms + LOSS_HORIZON_MS)
        if measured.is_anyone_behind:
            own_age_ms = needs[topic].unread_age_ms
            overdue_at[topic] = max(0, now_ms - (unread_age_ms if own_age_ms is None else own_age_ms))
        if extent.cut != extent.end:  # Otherwise every record is old, so none is stamped in the future.
            future_at[topic] = now_ms + FUTURE_MS
        if needs[topic].sizes or extent.cut != extent.start:
            sized.append(topic)
    all_expired = [topic for topic in sized if _may_expire_whole(non_empty[topic].extent)]
    by_time, sizes, local_starts, first_dated = await asyncio.gather(
        _list_several(admin, expiring_at, overdue_at, future_at),
        _sizes(admin, sized),
        _list_offsets(admin, {topic: Edge.EARLIEST_LOCAL for topic in sized if limits[topic].tiered}),
        _list_offsets(admin, dict.fromkeys(all_expired, 0)),
    )
    for topic, measured in non_empty.items():
        extent, found = measured.extent, by_time[topic]
        local = local_starts.get(topic, extent.start)
        dated = first_dated.get(topic)
        results[topic] = replace(
            measured,
            ages=Unknown(found) if isinstance(found, KafkaError) else _ages(extent, *found),
            sizes=sizes.get(topic, _NO_SIZE),
            local_start=Unknown(local) if isinstance(local, KafkaError) else extent.clamp(local),
            first_dated=extent.clamp(dated) if isinstance(dated, Mapping) else NOT_ASKED,
            segment_bytes=limits[topic].segment_bytes,
            compacted=limits[topic].compacted,
            tiered=limits[topic].tiered,
        )
    return results


async def measure_extents(
    admin: Admin, targets: Mapping[str, Retention], now_ms: int
) -> dict[str, Extent | KafkaError]:
    """Find each topic's start and end offsets, and where its target retention would cut it now."""
    extents: dict[str, Extent | KafkaError] = {}
    earliest, latest = dict.fromkeys(targets, Edge.EARLIEST), dict.fromkeys(targets, Edge.LATEST)
    non_empty = {}
    for topic, found in (await _list_several(admin, earliest, latest)).items():
        if isinstance(found, KafkaError):
            extents[topic] = found
            continue
        starts, ends = found
        start = {partition: starts.get(partition) or 0 for partition in ends}
        end = {partition: max(start[partition], offset or 0) for partition, offset in ends.items()}
        extents[topic] = extent = Extent(start, end, start)
        if not extent.empty:
            non_empty[topic] = extent
    cuts = await _list_several(admin, {topic: targets[topic].cutoff_ms(now_ms) for topic in non_empty})
    for topic, found in cuts.items():
        if isinstance(found, KafkaError):
            extents[topic] = found
        else:
            extents[topic] = replace(non_empty[topic], cut=non_empty[topic].clamp(found[0]))
    return extents


def _may_expire_whole(extent: Extent) -> bool:
    """Whether all records seem expired in a partition that has never lost one."""
    return any(extent.start[index] == 0 and 0 < end == extent.cut[index] for index, end in extent.end.items())


def _ages(extent: Extent, *found: FoundOffsets) -> Ages:
    expiring, overdue, future = map(extent.clamp, found)
    in_log = {partition: offset for partition, offset in future.items() if offset < extent.end[partition]}
    return Ages(expiring, overdue, in_log)


async def _list_several(
    admin: Admin, *queries: Mapping[str, Edge | int]
) -> dict[str, Sequence[FoundOffsets] | KafkaError]:
    """For each topic of the first query, its answer to every query, or its first error.

    The queries are separate requests, because one ListOffsets may name a partition only once.
    """
    replies = await asyncio.gather(*(_list_offsets(admin, query) for query in queries))
    results: dict[str, Sequence[FoundOffsets] | KafkaError] = {}
    for topic in queries[0]:
        answers = [reply.get(topic, {}) for reply in replies]
        error = next((answer for answer in answers if isinstance(answer, KafkaError)), None)
        results[topic] = error or [answer for answer in answers if not isinstance(answer, KafkaError)]
    return results


async def _list_offsets(
    admin: Admin, at: Mapping[str, Edge | int]
) -> Mapping[str, FoundOffsets | KafkaError]:
    try:
        return await admin.list_offsets(at) if at else {}
    except KafkaError as error:
        return dict.fromkeys(at, error)


async def _sizes(admin: Admin, topics: Sequence[str]) -> dict[str, dict[int, int]]:
    try:
        return await admin.partition_sizes(topics) if topics else {}
    except KafkaError:
        return {}
