"""Joins the brokers' log directories with the topics that were measured, and says which disks are unseen."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass

from elman.cluster.errors import KafkaError
from elman.cluster.model import LogDir, Partition
from elman.policy.adjust.relief import Replica
from elman.policy.rules import is_internal, parse_lane_topic
from elman.policy.watch.disks import Directory, Use
from elman.policy.watch.growth import growth_of
from elman.policy.watch.topic_log import TopicLog


@dataclass(frozen=True, slots=True)
class TopicUse:
    """The sums over the replicas in sight."""

    bytes: int
    bytes_per_ms: float | None
    """None unless the rate of every replica is known."""
    replica_bytes: int
    """The bytes in one replica of each partition."""
    records: int | None


@dataclass(frozen=True, slots=True)
class Unseen:
    """A broker, or one of its log directories, of which elman does not know how full it is."""

    broker: int
    path: str | None
    cause: KafkaError | None
    """None if the broker has answered, but is too old to say."""

    @property
    def name(self) -> str:
        """As a sentence begins with it."""
        return f"{self.path} on broker {self.broker}" if self.path else f"The disks of broker {self.broker}"


def down(broker: int) -> KafkaError:
    message = "it is down, and a broker exits when its only disk is full"
    return KafkaError("BROKER_NOT_AVAILABLE", message, temporary=True)


class DiskTally:
    """Takes each topic once, through `add` or at last through `add_the_rest`, and sums up its replicas."""

    def __init__(self, by_broker: Mapping[int, tuple[LogDir, ...] | KafkaError]) -> None:
        self.directories: list[Directory] = []
        self.unseen: list[Unseen] = []
        self.topics: dict[str, TopicUse] = {}
        self._live = set(by_broker)
        self._sizes: list[dict[str, tuple[tuple[int, int], ...]]] = []
        """What each of `directories` holds of the topics that have not been added yet."""
        for broker, log_dirs in sorted(by_broker.items()):
            if isinstance(log_dirs, KafkaError):
                self.unseen.append(Unseen(broker, None, log_dirs))
                continue
            for found in log_dirs:
                if found.error or not found.total_bytes or found.usable_bytes is None:
                    self.unseen.append(Unseen(broker, found.path, found.error))
                if not found.error:
                    self.directories.append(
                        Directory(broker, found.path, found.total_bytes, found.usable_bytes)
                    )
                    self._sizes.append(dict(found.sizes))

    def largest_replicas(self, topic: str) -> dict[int, int]:
        """The bytes in the largest replica of each partition."""
        largest: dict[int, int] = {}
        for sizes in self._sizes:
            for partition, size in sizes.get(topic, ()):
                largest[partition] = max(size, largest.get(partition, 0))
        return largest

    def replicas_of(self, topic: str) -> tuple[Replica, ...]:
        """Of a topic that has not been added yet."""
        return tuple(
            Replica((directory.broker, directory.path), partition, size)
            for directory, sizes in zip(self.directories, self._sizes, strict=True)
            for partition, size in sizes.get(topic, ())
        )

    def topics_left(self) -> list[str]:
        """The topics on the disks that have not been added."""
        return sorted({topic for sizes in self._sizes for topic in sizes})

    def note_layouts(self, layouts: Iterable[tuple[Partition, ...] | KafkaError]) -> None:
        """A broker that is down shows only as a replica that no live broker has the id of."""
        partitions = {partition for layout in layouts if isinstance(layout, tuple) for partition in layout}
        holders = {broker for partition in partitions for broker in partition.replicas}
        for broker in sorted(holders - self._live):
            self._live.add(broker)
            self.unseen.append(Unseen(broker, None, down(broker)))

    def add(self, topic: str, log: TopicLog | None, now: int, *, is_in_doubt: bool = False) -> None:
        """`log` is None for a topic that was not measured. Its bytes count, and its growth is unknown."""
        parts, use, is_rated = parse_lane_topic(topic), Use(), log is not None
        tenant = parts.tenant if parts else None
        growths = {index: growth_of(log, index, now) for index in log.partitions} if log else {}
        expires = log is not None and log.config is not None and log.config.deletes
        largest = log.sizes if log else self.largest_replicas(topic)
        for directory, sizes in zip(self.directories, self._sizes, strict=True):
            for partition, size in sizes.pop(topic, ()):
                growth = growths.get(partition)
                directory.add(tenant, size, growth, expires=expires)
                use.add(size, growth)
                if growth is None and not is_internal(topic):
                    directory.unrated_bytes += size
                    directory.is_in_doubt |= is_in_doubt
                    is_rated = False
        if largest:
            records = sum(line.end - line.start for line in log.partitions.values()) if log else None
            rate = use.bytes_per_ms if is_rated else None
            self.topics[topic] = TopicUse(use.bytes, rate, sum(largest.values()), records)

    def add_the_rest(self, now: int) -> list[str]:
        """Count and return the topics that were not added: Kafka's, elman's, and those that ACLs hide."""
        rest = self.topics_left()
        for topic in rest:
            self.add(topic, None, now)
        self._sizes = []
        return rest
