"""The admin for a real cluster. `Admin` documents each call."""

import asyncio
from collections import Counter
from collections.abc import Callable, Collection, Mapping, Sequence
from typing import Self

from elman.cluster.connection.pool import Pool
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
from elman.cluster.requests import configs, log_dirs, metadata, offsets
from elman.cluster.requests.groups import GroupSurveyor
from elman.cluster.requests.leaders import Leaders
from elman.cluster.requests.records import append_records, delete_records, find_markers, read_records
from elman.cluster.requests.topics import create_partitions, create_topics, default_replicas
from elman.config.connection import Connection

_LOCALHOST = Connection()


class KafkaAdmin:
    """Holds the connections to one cluster, and caches of its replies. Tasks of one event loop may share it.

    It connects when first used, and again whenever it must. After `close`, it sends nothing more.

        async with KafkaAdmin("kafka-1:9092,kafka-2:9092") as admin:
            listing = await admin.list_topics()

    `request_timeout` is how many seconds a broker has to answer a request, and `connect_timeout` how many it
    has to accept a connection and a login. To bound a whole call, use `asyncio.timeout`.
    """

    def __init__(
        self,
        connection: Connection | str = _LOCALHOST,
        *,
        request_timeout: float = 10.0,
        connect_timeout: float = 5.0,
    ) -> None:
        if isinstance(connection, str):
            connection = Connection((connection,))
        self.connection = connection
        self.pool = Pool(connection, request_timeout=request_timeout, connect_timeout=connect_timeout)
        self._lister = metadata.TopicLister(self.pool)
        self._configs = configs.ConfigReader(self.pool)
        self._leaders = Leaders(self.pool)
        self._groups = GroupSurveyor(self.pool, self._leaders)

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()

    def with_own_connections(
        self, *, request_timeout: float, max_reply_bytes: int | None = None
    ) -> "KafkaAdmin":
        """Another admin of this cluster, whose slow requests keep none of this one's waiting."""
        other = KafkaAdmin(self.connection, request_timeout=request_timeout)
        self.pool.share_with(other.pool, max_reply_bytes)
        return other

    @property
    def requests(self) -> Counter[str]:
        """How many requests have been sent, by Kafka's name for them, such as `Metadata`."""
        return self.pool.requests

    async def api_versions(self) -> dict[int, dict[int, tuple[int, int]] | KafkaError]:
        """For each broker, the oldest and newest version of each request by API key, or else its error."""

        async def versions_of(broker: int) -> dict[int, tuple[int, int]] | KafkaError:
            try:
                return await (await self.pool.endpoint(broker)).versions()
            except KafkaError as error:
                return error

        brokers = [broker.id for broker in (await self.describe_cluster()).brokers]
        return dict(zip(brokers, await asyncio.gather(*map(versions_of, brokers)), strict=True))

    async def describe_cluster(self) -> Cluster:
        return (await self.pool.refresh()).cluster

    async def list_topics(self) -> Listing:
        return await self._lister.list_topics()

    async def describe_topics(self, topics: Collection[str]) -> dict[str, tuple[Partition, ...] | KafkaError]:
        return await metadata.describe_topics(self.pool, topics)

    async def topic_ids(self, topics: Collection[str]) -> dict[str, str | KafkaError]:
        return await metadata.topic_ids(self.pool, topics)

    async def describe_configs(
        self, topics: Sequence[str], keys: Sequence[str] | None, *, broker: int | None = None
    ) -> dict[str, TopicConfig | KafkaError]:
        return await self._configs.describe(topics, keys, broker)

    async def scan_configs(
        self, topics: Sequence[str], keys: Sequence[str]
    ) -> dict[str, TopicConfig | KafkaError]:
        return await self._configs.scan(topics, keys)

    async def alter_configs(
        self,
        changes: Mapping[str, Mapping[str, str | None]],
        *,
        validate_only: bool = False,
        last_check: Callable[[], None] = lambda: None,
    ) -> dict[str, KafkaError | None]:
        return await configs.alter_configs(self.pool, changes, validate_only, last_check)

    async def list_offsets(
        self, at: Mapping[str, Edge | int], *, skip_offline: bool = False
    ) -> dict[str, dict[int, int | None] | KafkaError]:
        return await offsets.list_offsets(self._leaders, at, skip_offline=skip_offline)

    async def partition_sizes(self, topics: Collection[str]) -> dict[str, dict[int, int]]:
        return await log_dirs.partition_sizes(self._leaders, topics)

    async def search_by_time(
        self, at: Mapping[str, Mapping[int, int]]
    ) -> dict[str, dict[int, Stamped | None] | KafkaError]:
        return await offsets.search_by_time(self._leaders, at)

    async def newest_records(
        self, partitions: Mapping[str, Collection[int]]
    ) -> dict[str, dict[int, Stamped | None] | KafkaError]:
        return await offsets.newest_records(self._leaders, partitions)

    async def find_markers(
        self, at: Mapping[str, Mapping[int, int]]
    ) -> dict[str, dict[int, bool] | KafkaError]:
        return await find_markers(self._leaders, at)

    async def log_dirs(self, *, with_replicas: bool = True) -> dict[int, tuple[LogDir, ...] | KafkaError]:
        return await log_dirs.describe_log_dirs(self.pool, with_replicas=with_replicas)

    async def live_groups(self) -> set[str]:
        return await self._groups.live()

    async def survey_groups(self, known: Collection[str] = ()) -> GroupSurvey:
        return await self._groups.survey(known)

    async def create_topics(
        self, topics: Sequence[NewTopic], *, validate_only: bool = False
    ) -> dict[str, KafkaError | None]:
        try:
            return await create_topics(self.pool, topics, validate_only)
        finally:
            self._leaders.forget(topic.name for topic in topics)

    async def default_replicas(self, topic: str) -> int:
        return await default_replicas(self.pool, topic)

    async def create_partitions(
        self, topics: Mapping[str, NewPartitions], *, validate_only: bool = False, timeout_ms: int = 30_000
    ) -> dict[str, KafkaError | None]:
        try:
            return await create_partitions(self.pool, topics, validate_only, timeout_ms)
        finally:
            self._leaders.forget(topics)

    async def delete_records(self, topic: str, before: Mapping[int, int]) -> dict[int, int | KafkaError]:
        return await delete_records(self._leaders, topic, before)

    async def read_records(self, topic: str, partition: int, offset: int, limit: int) -> RecordPage:
        return await read_records(self._leaders, topic, partition, offset, limit)

    async def append_records(self, topic: str, partition: int, records: Sequence[Record]) -> None:
        await append_records(self._leaders, topic, partition, records)

    async def close(self) -> None:
        await self.pool.close()
