"""All that was measured of one topic in order to watch it."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import islice

from elman.policy.guard import Evidence
from elman.policy.retention import Retention
from elman.policy.rules import Bounds
from elman.policy.watch.position import NO_POSITIONS, Position, Positions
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
    committed: tuple[Position, ...] = ()
    """Its place in each partition in which it has a commit. `TopicLog.place_readers` fills it in."""

    def behind(self, *rankings: Sequence[Position]) -> list[Position]:
        """Its commits with unread records, and the first partition of each ranking in which it has none."""
        found = [at for at in self.committed if at.unread]
        for ranking in rankings:
            found += islice((at for at in ranking if at.partition not in self.offsets), 1)
        return found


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
    uncommitted: Positions = field(default_factory=lambda: NO_POSITIONS)
    """The place of a group with no commit, in each partition that has such a group.

    All groups share these. So the work for a topic grows with its commits, not its groups times partitions.
    """

    def place_readers(self) -> None:
        """Work out each group's positions. Call it again when the offsets or the markers have changed."""
        partitions, markers, is_behind = self.partitions, self.markers, False
        in_all: set[int] | None = None
        for reader in self.readers:
            positions = []
            for place in sorted(reader.offsets.items()):
                if timeline := partitions.get(place[0]):
                    at = Position.of(
                        place[0], timeline.start, timeline.end, place[1], at_marker=place in markers
                    )
                    is_behind = is_behind or at.unread > 0 or at.lost > 0
                    positions.append(at)
            reader.committed = tuple(positions)
            if len(positions) < len(partitions):
                in_all = set(reader.offsets) if in_all is None else in_all.intersection(reader.offsets)
        self.uncommitted = NO_POSITIONS
        if in_all is not None:
            self.uncommitted = {
                partition: Position.of(partition, timeline.start, timeline.end, None)
                for partition, timeline in partitions.items()
                if partition not in in_all
            }
            is_behind = is_behind or any(at.unread for at in self.uncommitted.values())
        self.is_anyone_behind = is_behind

    def rank_uncommitted(self, key: Callable[[Position], float]) -> list[Position]:
        """The partitions with records in which some group has no commit, the lowest key first."""
        return sorted((at for at in self.uncommitted.values() if at.unread), key=key)

    def first_stamp(self, at: Position, now: int) -> float:
        """The earliest that the first unread record may be stamped. It is infinity if that is not known."""
        timeline = self.partitions[at.partition]
        return math.inf if timeline.undated else timeline.bracket(at.next_offset, now).earliest_ms

    def oldest_at_ms(self, now: int) -> int:
        """The stamp of the topic's oldest record. A partition with none that is dated counts as `now`."""
        return min(timeline.oldest_at_ms or now for timeline in self.partitions.values())

    def record_bytes(self, partition: int) -> float | None:
        """The size of an average record on disk, or None if there is nothing to go by."""
        timeline, size = self.partitions[partition], self.sizes.get(partition)
        on_disk = timeline.end - self.local_start.get(partition, timeline.start)
        return size / on_disk if size and on_disk > 0 else None
