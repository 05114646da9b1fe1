"""All that was measured of one topic in order to watch it."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field

from elman.policy.guard import Evidence
from elman.policy.retention import Retention
from elman.policy.rules import Bounds
from elman.policy.watch.position import Position
from elman.policy.watch.timeline import Timeline


@dataclass(frozen=True, slots=True)
class LogConfig:
    """The configs that decide what a partition keeps. Sizes are infinity where there is no limit."""

    retention: Retention
    """If the replicas inherit different defaults, this is the shortest, which expires records first."""
    longest: Retention
    deletes: bool = True
    compacts: bool = False
    size_limit: float = math.inf
    segment_ms: float = math.inf
    segment_bytes: float = math.inf
    tiered: bool = False
    local_retention: Retention | None = None
    """This and `local_size_limit` are set only on a tiered topic that has its own."""
    local_size_limit: float | None = None

    @property
    def lifetime_ms(self) -> float:
        """How long `retention.ms` lets a record live."""
        return self.retention.ms if self.deletes else math.inf

    @property
    def is_size_limited(self) -> bool:
        return self.deletes and self.size_limit < math.inf


@dataclass(slots=True)
class Reader:
    """One consumer group's commits in the topic."""

    group: str
    offsets: Mapping[int, int]
    evidence: Evidence = Evidence.COMMITS
    has_left: bool = False
    """The group has members, and none of them subscribes to the topic."""
    positions: tuple[Position, ...] = ()
    """`TopicLog.place_readers` fills it in."""


@dataclass(slots=True)
class TopicLog:
    """It is filled in as the measurement goes on."""

    topic: str
    bounds: Bounds | None
    """None if the policy does not manage the topic."""
    partitions: Mapping[int, Timeline]
    readers: tuple[Reader, ...]
    config: LogConfig | None = None
    """None if it was not read, because nothing that was asked for depends on it."""
    sizes: Mapping[int, int] = field(default_factory=dict)
    """The bytes in each partition's largest replica. A partition whose size is unknown is left out."""
    local_start: Mapping[int, int] = field(default_factory=dict)
    """The first offsets on the brokers' own disks. Only a tiered topic has them."""
    markers: frozenset[tuple[int, int]] = frozenset()
    """The partition and the offset of each transaction marker at which a group has stopped."""
    may_read: bool = True
    """False if ACLs kept elman from looking for such markers."""
    is_anyone_behind: bool = False
    """Whether some group has unread or lost records."""

    def place_readers(self) -> None:
        """Work out each group's positions. Call it again when the offsets or the markers have changed."""
        self.is_anyone_behind = False
        for reader in self.readers:
            positions = []
            for partition, timeline in self.partitions.items():
                committed = reader.offsets.get(partition)
                at_marker = (partition, committed) in self.markers
                at = Position.of(partition, timeline.start, timeline.end, committed, at_marker=at_marker)
                self.is_anyone_behind = self.is_anyone_behind or at.unread > 0 or at.lost > 0
                positions.append(at)
            reader.positions = tuple(positions)

    def oldest_at_ms(self, now: int) -> int:
        """The stamp of the topic's oldest record. A partition with none that is dated counts as `now`."""
        return min(timeline.oldest_at_ms or now for timeline in self.partitions.values())

    def record_bytes(self, partition: int) -> float | None:
        """The size of an average record on disk, or None if there is nothing to go by."""
        timeline, size = self.partitions[partition], self.sizes.get(partition)
        on_disk = timeline.end - self.local_start.get(partition, timeline.start)
        return size / on_disk if size and on_disk > 0 else None
