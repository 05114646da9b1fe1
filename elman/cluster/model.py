"""The values that an `Admin` takes and returns."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from enum import Enum
from typing import NamedTuple, Self

from elman.cluster.errors import KafkaError


@dataclass(frozen=True, slots=True)
class Broker:
    id: int
    host: str
    port: int
    rack: str | None = None


@dataclass(frozen=True, slots=True)
class Cluster:
    id: str
    brokers: tuple[Broker, ...]


@dataclass(frozen=True, slots=True)
class Listing:
    cluster: Cluster
    topics: tuple[str, ...]
    """The names are sorted. Kafka silently leaves out the topics that the principal may not describe."""


@dataclass(frozen=True, slots=True)
class Partition:
    index: int
    leader: int | None
    """None while the partition is offline."""
    replicas: tuple[int, ...]
    in_sync: tuple[int, ...]


@dataclass(frozen=True, slots=True)
class ConfigValue:
    value: str | None
    """None when the value is sensitive or unset."""
    inherited: bool
    """The topic has no value of its own."""
    read_only: bool = False
    sensitive: bool = False


TopicConfig = Mapping[str, ConfigValue]


class Edge(Enum):
    """An offset of a partition that is asked for by name, rather than by a timestamp."""

    EARLIEST = "earliest"
    LATEST = "latest"
    LAST_STABLE = "last_stable"
    EARLIEST_LOCAL = "earliest_local"
    """Where the broker's own disk begins. On a tiered topic, the records before it are only remote."""


class Stamped(NamedTuple):
    """A record that a search by time has found."""

    offset: int
    at_ms: int


@dataclass(frozen=True, slots=True)
class LogDir:
    """One of a broker's log directories."""

    path: str
    total_bytes: int | None
    """This and `usable_bytes` are of the directory's volume. Brokers before Kafka 3.3 do not give them."""
    usable_bytes: int | None
    sizes: Mapping[str, tuple[tuple[int, int], ...]]
    """The partition and the bytes of each replica, by topic. It includes the topics that ACLs hide."""
    error: KafkaError | None = None
    """Set if the directory is offline."""


class Subscriptions(Enum):
    """Whether Kafka has said which topics a group's members read."""

    KNOWN = "known"
    PENDING = "pending"
    """Kafka will say so once the group has finished rebalancing."""
    HIDDEN = "hidden"
    """Kafka refuses to say, because the principal may not describe one of the topics."""


@dataclass(frozen=True, slots=True)
class Group:
    """What one consumer group reads."""

    offsets: Mapping[str, Mapping[int, int]]
    """Committed offsets by topic and partition. A topic that live members read but have never committed
    is present, with no partitions."""
    live: bool = False
    subscriptions: Subscriptions = Subscriptions.KNOWN
    subscribed: frozenset[str] | None = field(default=None, compare=False)
    """The topics that the members read now. It is None if there are no members, or Kafka does not say."""


@dataclass(frozen=True, slots=True)
class GroupSurvey:
    groups: Mapping[str, Group | KafkaError]
    """A group that Kafka has forgotten is left out; one that could not be read has its error."""
    error: KafkaError | None = None
    """Set when a broker could not list its groups, so that some may be missing."""
    some_hidden: bool = False
    """ACLs may hide groups from this principal."""
    share_groups: tuple[str, ...] = ()
    """The groups that are share groups. Their offsets are where their unacknowledged records begin."""


@dataclass(frozen=True, slots=True)
class NewTopic:
    name: str
    partitions: int | None = None
    """None takes the broker's default, as it does for the replication factor."""
    replication_factor: int | None = None
    config: Mapping[str, str] = field(default_factory=dict)


@dataclass(frozen=True, slots=True)
class NewPartitions:
    count: int
    """This is the final total, not the number to add."""
    assignments: Sequence[Sequence[int]] | None = None
    """Broker ids for each added partition, in order, with the preferred leader first."""

    def __post_init__(self) -> None:
        """Rejects assignments that no cluster could accept. The controller checks the rest."""
        for brokers in self.assignments or ():
            listed = ",".join(map(str, brokers))
            if any(broker < 0 for broker in brokers):
                raise ValueError(f"the assignment {listed} has a negative broker id")
            if len(set(brokers)) != len(brokers):
                raise ValueError(f"the assignment {listed} names a broker twice")
        if len({len(brokers) for brokers in self.assignments or ()}) > 1:
            raise ValueError("the assignments must all name the same number of brokers")


class Truncated(bytes):
    """The start of a key or a value that was too large to keep whole."""

    size: int
    """The length of the whole."""

    def __new__(cls, start: bytes, size: int) -> Self:
        truncated = super().__new__(cls, start)
        truncated.size = size
        return truncated


@dataclass(frozen=True, slots=True)
class Record:
    key: bytes | None
    value: bytes | None
    timestamp_ms: int | None = None
    """A record that is appended with None gets the current time."""
    headers: tuple[tuple[str, bytes | None], ...] = ()
    offset: int = -1
    """The broker assigns it, so it is ignored when appending."""
    omitted_headers: int = 0
    """How many more headers it has than a read keeps."""


@dataclass(frozen=True, slots=True)
class RecordPage:
    records: tuple[Record, ...]
    next_offset: int
    """Where the next read starts. It skips transaction markers and aborted or compacted records."""
    end_offset: int
    """The last stable offset, as this read saw it. A reader is done when `next_offset` reaches it."""
