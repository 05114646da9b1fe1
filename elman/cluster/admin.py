"""What elman asks of a cluster. `KafkaAdmin` and `InMemoryAdmin` both keep this contract.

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
    NewPartitions,
    NewTopic,
    Partition,
    Record,
    RecordPage,
    TopicConfig,
)


class Admin(Protocol):
    async def describe_cluster(self) -> Cluster: ...

    async def list_topics(self) -> Listing: ...

    async def describe_topics(self, topics: Collection[str]) -> dict[str, tuple[Partition, ...] | KafkaError]:
        """Each topic's partitions, by index."""

    async def topic_ids(self, topics: Collection[str]) -> dict[str, str | KafkaError]:
        """A topic that is deleted and made again under the same name has another id."""

    async def describe_configs(
        self, topics: Sequence[str], keys: Sequence[str] | None, *, broker: int | None = None
    ) -> dict[str, TopicConfig | KafkaError]:
        """The named keys, or all for None. A key that the broker does not know is left out.

        The answer is one broker's view and can be stale. Unless `broker` names another, it is the same
        broker from call to call for as long as that one answers. Equal configs may be one shared object.
        """

    async def alter_configs(
        self,
        changes: Mapping[str, Mapping[str, str | None]],
        *,
        validate_only: bool = False,
        last_check: Callable[[], None] = lambda: None,
    ) -> dict[str, KafkaError | None]:
        """Set the named keys, or reset those given as None, and leave all others.

        Like every write it is sent at most once, and reports a lost connection for each topic rather
        than raising; see `KafkaError.sent`. `last_check` is called when nothing is left to wait for, and
        keeps the request back by raising KafkaError.
        """

    async def list_offsets(
        self, at: Mapping[str, Edge | int]
    ) -> dict[str, dict[int, int | None] | KafkaError]:
        """For each topic and partition, the offset at an edge, or of the first record at or after a time.

        None means that no record is that young. One partition that cannot be read fails its topic.
        """

    async def partition_sizes(self, topics: Collection[str]) -> dict[str, dict[int, int]]:
        """Bytes of one replica of each partition. Topics whose size cannot be read are left out."""

    async def live_groups(self) -> set[str]:
        """The names of the consumer groups that have members. It costs one request to each broker."""

    async def survey_groups(self, known: Collection[str] = ()) -> GroupSurvey:
        """Every consumer group. The `known` ones are asked for by name, since listings drop groups."""

    async def create_topics(
        self, topics: Sequence[NewTopic], *, validate_only: bool = False
    ) -> dict[str, KafkaError | None]: ...

    async def create_partitions(
        self, topics: Mapping[str, NewPartitions], *, validate_only: bool = False, timeout_ms: int = 30_000
    ) -> dict[str, KafkaError | None]:
        """Grow topics. `timeout_ms` is how long the broker may take."""

    async def delete_records(self, topic: str, before: Mapping[int, int]) -> dict[int, int | KafkaError]:
        """Each partition's new low watermark. Raises ValueError for a negative offset."""

    async def read_records(self, topic: str, partition: int, offset: int, limit: int) -> RecordPage:
        """Up to `limit` committed records from `offset` on, without waiting for more. Raises on failure."""

    async def append_records(self, topic: str, partition: int, records: Sequence[Record]) -> None:
        """Write to all in-sync replicas, in order. Raises on failure."""

    async def close(self) -> None: ...
