"""The admin for a cluster of one broker that lives in this process."""

import time
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from typing import Self, TypeVar

from elman.cluster.codes import ErrorCode, topic_error
from elman.cluster.errors import KafkaError, Unreachable
from elman.cluster.in_memory.configs import DEFAULTS, apply_changes
from elman.cluster.in_memory.topic import BROKER_ID, Topic
from elman.cluster.model import (
    Broker,
    Cluster,
    Edge,
    Group,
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

Key = TypeVar("Key")
Value = TypeVar("Value")

_LOG_DIR = "/in-memory"


class InMemoryAdmin:
    """Answers as a Kafka broker with id 0 would, errors included. `Admin` describes each call.

    It holds the topics with their records, the broker's default config, and the groups' committed offsets.
    Unlike a broker, it does nothing in the background: records expire only in `expire()`, one by one rather
    than by segment, and are never compacted. `clock` gives seconds since 1970.
    """

    def __init__(self, *, cluster_id: str = "in-memory", clock: Callable[[], float] = time.time) -> None:
        self._cluster = Cluster(cluster_id, (Broker(BROKER_ID, "in-memory", 0),))
        self._clock = clock
        self._defaults = dict(DEFAULTS)
        self._topics: dict[str, Topic] = {}
        self._groups: dict[str, dict[str, dict[int, int]]] = {}
        self._disk_bytes, self._other_bytes = 2**40, 0

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()

    # What consumers, other admins and the broker itself would do

    def commit_offsets(self, group: str, topic: str, offsets: Mapping[int, int]) -> None:
        """Commit `{partition: offset}` as a consumer of `group`."""
        for partition in offsets:
            self._topic(topic).log(partition)
        if offsets:
            self._groups.setdefault(group, {}).setdefault(topic, {}).update(offsets)

    def forget_group(self, group: str) -> None:
        """Drop the group, as Kafka does a week after its last member has left."""
        self._groups.pop(group, None)

    def delete_topic(self, name: str) -> None:
        """Delete the topic, and every group's committed offsets in it."""
        del self._topics[self._topic(name).name]
        for offsets in self._groups.values():
            offsets.pop(name, None)

    def set_default(self, key: str, value: str) -> None:
        """Change the broker's default for a topic config key, such as `retention.ms`."""
        self._defaults |= apply_changes("(any)", {}, {key: value})

    def set_disk(self, total_bytes: int, *, other_bytes: int = 0) -> None:
        """Size the disk, which has 1 TiB at first, and the other files on it. It never refuses a write."""
        self._disk_bytes, self._other_bytes = total_bytes, other_bytes

    def expire(self) -> None:
        """Drop the records that are past `retention.ms` or `retention.bytes`."""
        for topic in self._topics.values():
            topic.expire(self._now_ms())

    # The Admin contract

    async def describe_cluster(self) -> Cluster:
        return self._cluster

    async def list_topics(self) -> Listing:
        return Listing(self._cluster, tuple(sorted(self._topics)))

    async def describe_topics(self, topics: Collection[str]) -> dict[str, tuple[Partition, ...] | KafkaError]:
        def partitions(name: str) -> tuple[Partition, ...]:
            indexes = range(len(self._topic(name).logs))
            return tuple(Partition(index, BROKER_ID, (BROKER_ID,), (BROKER_ID,)) for index in indexes)

        return _each(topics, partitions)

    async def topic_ids(self, topics: Collection[str]) -> dict[str, str | KafkaError]:
        return _each(topics, lambda name: self._topic(name).id)

    async def describe_configs(
        self, topics: Sequence[str], keys: Sequence[str] | None, *, broker: int | None = None
    ) -> dict[str, TopicConfig | KafkaError]:
        if broker not in (None, BROKER_ID):
            raise Unreachable("UNREACHABLE", f"broker {broker} is not among the live brokers", temporary=True)
        return _each(topics, lambda name: self._topic(name).describe(keys))

    async def scan_configs(
        self, topics: Sequence[str], keys: Sequence[str]
    ) -> dict[str, TopicConfig | KafkaError]:
        return await self.describe_configs(topics, keys)

    async def alter_configs(
        self,
        changes: Mapping[str, Mapping[str, str | None]],
        *,
        validate_only: bool = False,
        last_check: Callable[[], None] = lambda: None,
    ) -> dict[str, KafkaError | None]:
        def alter(name: str) -> None:
            last_check()
            self._topic(name).alter(changes[name], validate_only=validate_only)

        return _each(changes, alter)

    async def list_offsets(
        self, at: Mapping[str, Edge | int], *, skip_offline: bool = False
    ) -> dict[str, dict[int, int | None] | KafkaError]:
        def offsets(name: str) -> dict[int, int | None]:
            return {index: log.offset_at(at[name]) for index, log in enumerate(self._topic(name).logs)}

        return _each(at, offsets)

    async def partition_sizes(self, topics: Collection[str]) -> dict[str, dict[int, int]]:
        found = [self._topics[name] for name in topics if name in self._topics]
        return {topic.name: {index: log.size for index, log in enumerate(topic.logs)} for topic in found}

    async def search_by_time(
        self, at: Mapping[str, Mapping[int, int]]
    ) -> dict[str, dict[int, Stamped | None] | KafkaError]:
        def search(name: str) -> dict[int, Stamped | None]:
            return {index: self._topic(name).log(index).first_since(ms) for index, ms in at[name].items()}

        return _each([name for name in at if at[name]], search)

    async def newest_records(
        self, partitions: Mapping[str, Collection[int]]
    ) -> dict[str, dict[int, Stamped | None] | KafkaError]:
        def newest(name: str) -> dict[int, Stamped | None]:
            return {index: self._topic(name).log(index).newest for index in partitions[name]}

        return _each([name for name in partitions if partitions[name]], newest)

    async def find_markers(
        self, at: Mapping[str, Mapping[int, int]]
    ) -> dict[str, dict[int, bool] | KafkaError]:
        def find(name: str) -> dict[int, bool]:
            for index in at[name]:
                self._topic(name).log(index)
            return dict.fromkeys(at[name], False)  # There are no transactions here.

        return _each([name for name in at if at[name]], find)

    async def log_dirs(self, *, with_replicas: bool = True) -> dict[int, tuple[LogDir, ...] | KafkaError]:
        sizes = {
            name: tuple(enumerate(log.size for log in topic.logs)) for name, topic in self._topics.items()
        }
        used = self._other_bytes + sum(size for replicas in sizes.values() for _, size in replicas)
        usable = max(0, self._disk_bytes - used)
        return {BROKER_ID: (LogDir(_LOG_DIR, self._disk_bytes, usable, sizes if with_replicas else {}),)}

    async def live_groups(self) -> set[str]:
        return set()  # Groups here have commits, but never members.

    async def survey_groups(self, known: Collection[str] = ()) -> GroupSurvey:
        return GroupSurvey(
            {
                group: Group({topic: dict(partitions) for topic, partitions in offsets.items()})
                for group, offsets in self._groups.items()
                if offsets
            }
        )

    async def create_topics(
        self, topics: Sequence[NewTopic], *, validate_only: bool = False
    ) -> dict[str, KafkaError | None]:
        wanted = {topic.name: topic for topic in topics}
        mentions = Counter(topic.name for topic in topics)
        collision_keys = {name.replace(".", "_"): name for name in self._topics}

        def create(name: str) -> None:
            if mentions[name] > 1:
                raise topic_error(ErrorCode.INVALID_REQUEST, name, detail="it is named more than once")
            if name in self._topics:
                raise topic_error(ErrorCode.TOPIC_ALREADY_EXISTS, name)
            if other := collision_keys.get(name.replace(".", "_")):
                detail = f"it collides with existing topic {other}"
                raise topic_error(ErrorCode.INVALID_TOPIC_EXCEPTION, name, detail=detail)
            topic = Topic(wanted[name], self._defaults)
            if not validate_only:
                self._topics[name] = topic

        return _each(wanted, create)

    async def default_replicas(self, topic: str) -> int:
        if error := (await self.create_topics([NewTopic(topic)], validate_only=True))[topic]:
            raise error
        return 1

    async def create_partitions(
        self, topics: Mapping[str, NewPartitions], *, validate_only: bool = False, timeout_ms: int = 30_000
    ) -> dict[str, KafkaError | None]:
        return _each(topics, lambda name: self._topic(name).grow(topics[name], validate_only=validate_only))

    async def delete_records(self, topic: str, before: Mapping[int, int]) -> dict[int, int | KafkaError]:
        if negative := [offset for offset in before.values() if offset < 0]:
            raise ValueError(f"cannot delete records before the negative offset {negative[0]}")
        return _each(before, lambda index: self._topic(topic).delete_before(index, before[index]))

    async def read_records(self, topic: str, partition: int, offset: int, limit: int) -> RecordPage:
        return self._topic(topic).read(partition, offset, limit)

    async def append_records(self, topic: str, partition: int, records: Sequence[Record]) -> None:
        self._topic(topic).append(partition, records, self._now_ms())

    async def close(self) -> None:
        """Does nothing, since a real cluster also outlives its clients."""

    def _topic(self, name: str) -> Topic:
        if name not in self._topics:
            raise topic_error(ErrorCode.UNKNOWN_TOPIC_OR_PARTITION, name)
        return self._topics[name]

    def _now_ms(self) -> int:
        return int(self._clock() * 1000)


def _each(keys: Iterable[Key], answer: Callable[[Key], Value]) -> dict[Key, Value | KafkaError]:
    """The answer for each key, or the `KafkaError` that it raised."""
    answers: dict[Key, Value | KafkaError] = {}
    for key in keys:
        try:
            answers[key] = answer(key)
        except KafkaError as error:
            answers[key] = error.with_traceback(None)
    return answers
