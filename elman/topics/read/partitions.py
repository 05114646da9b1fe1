"""A topic's partitions: where they are, what they hold, and how far behind each group is."""

import asyncio
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from elman.cluster.errors import KafkaError
from elman.cluster.model import Edge, Partition
from elman.policy.measured import CommittedOffsets
from elman.state.group_offsets import unseen_readers
from elman.topics.targets import layout_of
from elman.workspace.workspace import Workspace


@dataclass(frozen=True, slots=True)
class Progress:
    group: str
    committed: int | None
    lag: int | None
    """With no commit, or one outside the log, it is counted from the log's start."""
    vanished: bool = False
    """Kafka has forgotten the group; these are the last offsets that elman saw."""

    def to_json(self) -> dict[str, Any]:
        return {"group": self.group, "committed": self.committed, "lag": self.lag, "vanished": self.vanished}


@dataclass(frozen=True, slots=True)
class PartitionState:
    """What could not be read is None."""

    layout: Partition
    earliest: int | None
    latest: int | None
    last_stable: int | None
    bytes: int | None
    groups: tuple[Progress, ...]

    def to_json(self) -> dict[str, Any]:
        return {
            "index": self.layout.index,
            "leader": self.layout.leader,
            "replicas": list(self.layout.replicas),
            "inSync": list(self.layout.in_sync),
            "earliestOffset": self.earliest,
            "latestOffset": self.latest,
            "lastStableOffset": self.last_stable,
            "bytes": self.bytes,
            "groups": [group.to_json() for group in self.groups],
        }


@dataclass(frozen=True, slots=True)
class Partitions:
    topic: str
    items: tuple[PartitionState, ...]
    warnings: tuple[str, ...] = ()

    def to_json(self) -> dict[str, Any]:
        items = [item.to_json() for item in self.items]
        return {"topic": self.topic, "items": items, "next": None, "warnings": list(self.warnings)}


async def describe_partitions(workspace: Workspace, topic: str) -> Partitions:
    await workspace.connect()
    layout, admin = await layout_of(workspace, topic), workspace.admin
    group_offsets = await workspace.offset_tracker.survey(
        (), persist=False
    )  # first, so no commit is past the end
    warnings = [doubt] if (doubt := unseen_readers(group_offsets)) else []

    async def offsets(edge: Edge) -> Mapping[int, int | None]:
        found = (await admin.list_offsets({topic: edge}))[topic]
        if isinstance(found, KafkaError):
            warnings.append(f"the offsets could not be read ({found})")
            return {}
        return found

    starts, stable, sizes = await asyncio.gather(
        offsets(Edge.EARLIEST), offsets(Edge.LAST_STABLE), admin.partition_sizes([topic])
    )
    ends = await offsets(Edge.LATEST) if starts else {}
    items = []
    for partition in layout:
        index = partition.index
        start, end = starts.get(index), ends.get(index)
        readers = group_offsets.by_topic.get(topic, {}).items()
        groups = tuple(_progress(group, position, index, start, end) for group, position in readers)
        size = sizes.get(topic, {}).get(index)
        items.append(PartitionState(partition, start, end, stable.get(index), size, groups))
    return Partitions(topic, tuple(items), tuple(dict.fromkeys(warnings)))


def _progress(
    group: str, position: CommittedOffsets, index: int, start: int | None, end: int | None
) -> Progress:
    lag = None if start is None or end is None else end - position.next_to_read(index, start, end)
    return Progress(group, position.offsets.get(index), lag, position.vanished_at_ms is not None)
