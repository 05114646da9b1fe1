"""The calls that elman makes on a cluster. `KafkaAdmin` and `InMemoryAdmin` both implement them.

A call about many topics answers for each of them, with its error as a value, and raises only when the
cluster as a whole cannot be asked. Every call ends in bounded time, can be cancelled, splits its work into
batches by itself, and never creates a topic or a group as a side effect.
"""

from collections.abc import Callable, Collection, Mapping, Sequence
from typing import Protocol

from elman.cluster.errors import KafkaError
from elman.cluster.model import (
    Cluster,
    Edge,
    GroupSurvey,
    Listing,
    LogDir,
    NewPartitions,
    NewTopic,
    Partition,
    Record,
    RecordPage,
    Stamped,
    TopicConfig,
)


class Admin(Protocol):
    async def describe_cluster(self) -> Cluster: ...

    async def list_topics(self) -> Listing: ...

    async def describe_topics(self, topics: Collection[str]) -> dict[str, tuple[Partition, ...] | KafkaError]:
        """Each topic's partitions, by index."""

    async def topic_ids(self, topics: Collection[str]) -> dict[str, str | KafkaError]:
        """Each topic's id. A topic that is deleted and created again under the same name gets a new one."""

    async def describe_configs(
        self, topics: Sequence[str], keys: Sequence[str] | None, *, broker: int | None = None
    ) -> dict[str, TopicConfig | KafkaError]:
        """The named keys, or all keys if `keys` is None. A key that the broker does not know is left out.

        The answer is one broker's view and can be stale. Unless `broker` names another, it is the same
        broker from call to call for as long as that one answers. Equal configs may be one shared object.
        """

    async def scan_configs(
        self, topics: Sequence[str], keys: Sequence[str]
    ) -> dict[str, TopicConfig | KafkaError]:
        """As `describe_configs`, but the brokers share a long list, each with its own view and its defaults.

        That is quicker, and enough to notice a change. Describe the topic again before acting on it.
        """

    async def alter_configs(
        self,
        changes: Mapping[str, Mapping[str, str | None]],
        *,
        validate_only: bool = False,
        last_check: Callable[[], None] = lambda: None,
    ) -> dict[str, KafkaError | None]:
        """Sets the named keys, resets those given as None, and leaves all others as they are.

        Each request is sent at most once. A lost connection is reported for each topic rather than raised;
        see `KafkaError.sent`. `last_check` is called just before each request, once its connection is ready.
        If it raises `KafkaError`, the request is not sent.
        """

    async def list_offsets(
        self, at: Mapping[str, Edge | int], *, skip_offline: bool = False
    ) -> dict[str, dict[int, int | None] | KafkaError]:
        """For each topic and partition, the offset at an edge, or of the first record at or after a time.

        None means that no record is that young. One partition that cannot be read fails its topic, but
        `skip_offline` leaves out those that have no leader, if the topic has others.
        """

    async def partition_sizes(self, topics: Collection[str]) -> dict[str, dict[int, int]]:
        """The bytes in one replica of each partition. Topics whose size cannot be read are left out."""

    async def search_by_time(
        self, at: Mapping[str, Mapping[int, int]]
    ) -> dict[str, dict[int, Stamped | None] | KafkaError]:
        """For each named partition, the first record at or after its own time, or None if none is found."""

    async def newest_records(
        self, partitions: Mapping[str, Collection[int]]
    ) -> dict[str, dict[int, Stamped | None] | KafkaError]:
        """The record with the latest timestamp. It may be a deleted one, while its segment is there."""

    async def find_markers(
        self, at: Mapping[str, Mapping[int, int]]
    ) -> dict[str, dict[int, bool] | KafkaError]:
        """For each named partition, whether its offset is that of a transaction marker. This needs Read."""

    async def log_dirs(self, *, with_replicas: bool = True) -> dict[int, tuple[LogDir, ...] | KafkaError]:
        """The log directories of each live broker. It costs one request to each."""

    async def live_groups(self) -> set[str]:
        """The names of the consumer groups that have members. It costs one request to each broker."""

    async def survey_groups(self, known: Collection[str] = ()) -> GroupSurvey:
        """Every consumer group. Listings can omit groups, so any missing `known` one is read by name."""

    async def create_topics(
        self, topics: Sequence[NewTopic], *, validate_only: bool = False
    ) -> dict[str, KafkaError | None]: ...

    async def default_replicas(self, topic: str) -> int:
        """How many replicas a new topic should have, going by the brokers' defaults.

        That is their replication factor, or one more than a `min.insync.replicas` above 1. It creates
        nothing, and raises what creating the topic with those defaults would.
        """

    async def create_partitions(
        self, topics: Mapping[str, NewPartitions], *, validate_only: bool = False, timeout_ms: int = 30_000
    ) -> dict[str, KafkaError | None]:
        """Adds partitions to topics. `timeout_ms` is how long the broker may take."""

    async def delete_records(self, topic: str, before: Mapping[int, int]) -> dict[int, int | KafkaError]:
        """Deletes the records before each partition's offset, and returns the new low watermarks.

        Raises ValueError for a negative offset.
        """

    async def read_records(self, topic: str, partition: int, offset: int, limit: int) -> RecordPage:
        """Up to `limit` committed records from `offset` on, without waiting for more. Raises on failure.

        Of a record above 8 MiB, only the start is kept; see `Truncated`.
        """

    async def append_records(self, topic: str, partition: int, records: Sequence[Record]) -> None:
        """Writes the records in order, and at least once, to all in-sync replicas. Raises on failure."""

    async def close(self) -> None: ...
