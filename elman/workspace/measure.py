"""The measure stage: it fetches what the policy needs, in a few requests for any number of topics."""

import asyncio
from collections.abc import Container, Mapping, Sequence
from dataclasses import replace

from elman.cluster.admin import Admin
from elman.cluster.errors import KafkaError
from elman.cluster.model import Edge
from elman.policy.durations import SECOND
from elman.policy.guard import LOSS_HORIZON_MS
from elman.policy.measured import Ages, Extent, Measured, Needs
from elman.policy.retention import Retention
from elman.policy.unknown import Unknown
from elman.state.group_offsets import GroupOffsets

FUTURE_MS = 5 * SECOND
"""A record that is stamped this far ahead of elman's clock is in the future."""

_NO_SIZE = Unknown("the brokers gave no size")


async def measure(
    admin: Admin,
    needs: Mapping[str, Needs],
    group_offsets: GroupOffsets,
    *,
    tiered: Container[str],
    unread_age_ms: int,
    now_ms: int,
) -> dict[str, Measured | Unknown]:
    """An unknown topic's cause is its KafkaError."""
    results: dict[str, Measured | Unknown] = {}
    filled: dict[str, Measured] = {}
    other_readers = Unknown(group_offsets.error) if group_offsets.error else None
    extents = await measure_extents(admin, {topic: one.retention for topic, one in needs.items()}, now_ms)
    for topic, extent in extents.items():
        if isinstance(extent, KafkaError):
            results[topic] = Unknown(extent)
        elif extent.empty:
            ages = Ages(extent.end, extent.end, {})
            results[topic] = Measured(extent, {}, other_readers, ages, {}, extent.start)
        elif needs[topic].only_if_new and not extent.young:
            results[topic] = Measured(extent, group_offsets.of(topic), other_readers)
        else:
            filled[topic] = Measured(extent, group_offsets.of(topic), other_readers)

    behind = {t for t, one in filled.items() if any(at.is_behind(one.extent) for at in one.readers.values())}
    sized = [
        topic for topic, one in filled.items() if needs[topic].sizes or one.extent.cut != one.extent.start
    ]
    by_time, sizes, local_starts = await asyncio.gather(
        _offsets(
            admin,
            {topic: needs[topic].retention.cutoff_ms(now_ms + LOSS_HORIZON_MS) for topic in filled},
            {topic: max(0, now_ms - unread_age_ms) for topic in behind},
            {topic: now_ms + FUTURE_MS for topic, one in filled.items() if one.extent.cut != one.extent.end},
        ),
        _sizes(admin, sized),
        _ask(admin, {topic: Edge.EARLIEST_LOCAL for topic in sized if topic in tiered}),
    )
    for topic, one in filled.items():
        extent, found, local = one.extent, by_time[topic], local_starts.get(topic, one.extent.start)
        results[topic] = replace(
            one,
            ages=Unknown(found) if isinstance(found, KafkaError) else _ages(extent, *found),
            sizes=sizes.get(topic, _NO_SIZE),
            local_start=Unknown(local) if isinstance(local, KafkaError) else extent.within(local),
        )
    return results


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


def _ages(extent: Extent, *found: Mapping[int, int | None]) -> Ages:
    expiring, overdue, future = map(extent.within, found)
    return Ages(expiring, overdue, {index: at for index, at in future.items() if at < extent.end[index]})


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
) -> Mapping[str, Mapping[int, int | None] | KafkaError]:
    try:
        return await admin.list_offsets(at) if at else {}
    except KafkaError as error:
        return dict.fromkeys(at, error)


async def _sizes(admin: Admin, topics: Sequence[str]) -> dict[str, dict[int, int]]:
    try:
        return await admin.partition_sizes(topics) if topics else {}
    except KafkaError:
        return {}
