"""A topic's partitions: where they are, what they hold, and how far behind each consumer group is."""

import asyncio
import sys
from collections.abc import Container, Mapping
from dataclasses import dataclass

from elman.cluster.errors import KafkaError
from elman.cluster.model import Edge
from elman.policy.measured import CommittedOffsets
from elman.policy.watch.position import Commit, Position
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
    lost: int | None
    """The records between the commit and the log's start. They are gone, and are not part of `lag`."""
    commit: Commit | None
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
    total: int
    """How many partitions the topic has."""


async def describe_partitions(
    workspace: Workspace,
    topic: str,
    *,
    first: int = 0,
    limit: int = sys.maxsize,
    max_rows: int = sys.maxsize,
    with_groups: bool = True,
) -> Partitions:
    """Up to `limit` partitions from `first` on. They are fewer if their groups would make over `max_rows`."""
    await workspace.connect()
    layout = await layout_of(workspace, topic)
    warnings = []

    async def offsets(edge: Edge) -> Mapping[int, int | None]:
        found = (await workspace.admin.list_offsets({topic: edge}))[topic]
        if isinstance(found, KafkaError):
            warnings.append(f"the offsets could not be read ({found})")
            return {}
        return found

    starts, sizes = await asyncio.gather(offsets(Edge.EARLIEST), workspace.admin.partition_sizes([topic]))
    # The commits are read between the start and the end offsets, so that none only seems outside the log.
    readers: Mapping[str, CommittedOffsets] = {}
    if with_groups:
        group_offsets = await workspace.offset_tracker.survey((), persist=False)
        readers = group_offsets.by_topic.get(topic, {})
        if doubt := unseen_readers(group_offsets):
            warnings.append(doubt)
    stable = await offsets(Edge.LAST_STABLE)
    ends = await offsets(Edge.LATEST) if starts else {}
    page = layout[first:][: min(limit, max(1, max_rows // max(1, len(readers))))]
    markers = await _markers(workspace, topic, readers, {one.index: ends.get(one.index) for one in page})
    items = []
    for partition in page:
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
            groups=tuple(
                _progress(group, commits, index, (start, end), markers) for group, commits in readers.items()
            ),
        )
        items.append(state)
    return Partitions(tuple(items), tuple(dict.fromkeys(warnings)), len(layout))


async def _markers(
    workspace: Workspace, topic: str, readers: Mapping[str, CommittedOffsets], ends: Mapping[int, int | None]
) -> set[tuple[int, int]]:
    """The transaction markers at which groups have stopped: known ones, and last offsets that can be read."""
    last = {
        index: end - 1
        for index, end in ends.items()
        if end and any(reader.offsets.get(index) == end - 1 for reader in readers.values())
    }
    found = (await workspace.admin.find_markers({topic: last}))[topic] if last else {}
    fresh = {(index, last[index]) for index in found if found[index]} if isinstance(found, dict) else set()
    return fresh.union(workspace.risks.markers().get(topic, ()))


def _progress(
    group: str,
    commits: CommittedOffsets,
    index: int,
    edges: tuple[int | None, int | None],
    markers: Container[tuple[int, int | None]],
) -> GroupProgress:
    (start, end), committed = edges, commits.offsets.get(index)
    is_vanished = commits.vanished_at_ms is not None
    if start is None or end is None:
        return GroupProgress(group, committed, None, None, None, is_vanished)
    at = Position.of(index, start, end, committed, at_marker=(index, committed) in markers)
    return GroupProgress(group, committed, at.unread, at.lost, at.commit, is_vanished)
