"""A topic's partitions: where they are, what they hold, and how far behind each consumer group is."""

import asyncio
from collections.abc import Mapping
from dataclasses import dataclass

from elman.cluster.errors import KafkaError
from elman.cluster.model import Edge
from elman.policy.measured import CommittedOffsets
from elman.shapes import Shape
from elman.state.group_offsets import unseen_readers
from elman.topics.targets import layout_of
from elman.workspace.workspace import Workspace


@dataclass(frozen=True, slots=True)
class GroupProgress(Shape):
    group: str
    committed: int | None
    lag: int | None
    """It is counted from the log's start if the group has no commit, or has one outside the log."""
    vanished: bool
    """True if Kafka has forgotten the group. `committed` is then the last offset that elman saw."""


@dataclass(frozen=True, slots=True)
class PartitionState(Shape):
    """An offset or a size that could not be read is null. So is the leader of an offline partition."""

    schema_name = "Partition"

    index: int
    leader: int | None
    replicas: tuple[int, ...]
    in_sync: tuple[int, ...]
    earliest_offset: int | None
    latest_offset: int | None
    last_stable_offset: int | None
    bytes: int | None
    groups: tuple[GroupProgress, ...]


@dataclass(frozen=True, slots=True)
class Partitions:
    items: tuple[PartitionState, ...]
    warnings: tuple[str, ...]


async def describe_partitions(workspace: Workspace, topic: str) -> Partitions:
    await workspace.connect()
    layout = await layout_of(workspace, topic)
    # The commits are read before the end offsets, so that no commit seems to be past the end.
    group_offsets = await workspace.offset_tracker.survey((), persist=False)
    readers = group_offsets.by_topic.get(topic, {})
    warnings = [doubt] if (doubt := unseen_readers(group_offsets)) else []

    async def offsets(edge: Edge) -> Mapping[int, int | None]:
        found = (await workspace.admin.list_offsets({topic: edge}))[topic]
        if isinstance(found, KafkaError):
            warnings.append(f"the offsets could not be read ({found})")
            return {}
        return found

    starts, stable, sizes = await asyncio.gather(
        offsets(Edge.EARLIEST), offsets(Edge.LAST_STABLE), workspace.admin.partition_sizes([topic])
    )
    ends = await offsets(Edge.LATEST) if starts else {}
    items = []
    for partition in layout:
        index = partition.index
        start, end = starts.get(index), ends.get(index)
        state = PartitionState(
            index=index,
            leader=partition.leader,
            replicas=partition.replicas,
            in_sync=partition.in_sync,
            earliest_offset=start,
            latest_offset=end,
            last_stable_offset=stable.get(index),
            bytes=sizes.get(topic, {}).get(index),
            groups=tuple(_progress(group, commits, index, start, end) for group, commits in readers.items()),
        )
        items.append(state)
    return Partitions(tuple(items), tuple(dict.fromkeys(warnings)))


def _progress(
    group: str, commits: CommittedOffsets, index: int, start: int | None, end: int | None
) -> GroupProgress:
    lag = None if start is None or end is None else end - commits.next_to_read(index, start, end)
    return GroupProgress(group, commits.offsets.get(index), lag, commits.vanished_at_ms is not None)
