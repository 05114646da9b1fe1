"""Routes requests to partitions' leaders, and follows the leaders when they move."""

import time
from collections import defaultdict
from collections.abc import Awaitable, Callable, Collection, Iterable, Mapping
from functools import partial
from typing import TypeVar

from elman.cluster.codes import ErrorCode, partition_error
from elman.cluster.connection.pool import Pool
from elman.cluster.errors import KafkaError, UnknownTopic, Unreachable, answered
from elman.cluster.protocol.metadata_codec import Layout
from elman.cluster.requests.metadata import Layouts, describe_topics
from elman.cluster.requests.retries import brief_retries
from elman.tasks import batched_by_weight, pipelined

_LAYOUTS_FRESH_S = 1.0
_MAX_CACHED_LEADERS = 256
_LEADER_MOVING = (
    ErrorCode.UNKNOWN_TOPIC_OR_PARTITION,
    ErrorCode.LEADER_NOT_AVAILABLE,
    ErrorCode.NOT_LEADER_OR_FOLLOWER,
    ErrorCode.REPLICA_NOT_AVAILABLE,
    ErrorCode.FENCED_LEADER_EPOCH,
    ErrorCode.UNKNOWN_LEADER_EPOCH,
    ErrorCode.OFFSET_NOT_AVAILABLE,
)
"""Each means that the broker did nothing, because it disagrees with the metadata about who leads."""

T = TypeVar("T")
LedPartitions = list[tuple[str, list[int]]]
"""Topics, each with the indexes of its partitions that one broker leads."""
ByPartition = dict[str, dict[int, T] | KafkaError]
"""For each topic, a value for each partition, or the topic's error."""


class NoSuchPartition(UnknownTopic):
    """The metadata lacks the partition. That differs from a leader that has not yet heard of a new one."""


class Leaders:
    """Holds two caches of where partitions live. An error drops the entries that led to it.

    Topics' layouts are all dropped together each second, so that calls in a row share one Metadata request.
    The leader of a partition that `on_partition` has used is kept until it fails. That is safe, because a
    broker that no longer leads refuses the request.
    """

    def __init__(self, pool: Pool) -> None:
        self.pool = pool
        self._layouts: dict[str, Layout] = {}
        self._expires_at = 0.0
        self._leaders: dict[tuple[str, int], int] = {}

    def forget(self, topics: Iterable[str]) -> None:
        for topic in topics:
            self._layouts.pop(topic, None)

    async def layouts(self, topics: Collection[str]) -> Layouts:
        if time.monotonic() >= self._expires_at:
            self._layouts, self._expires_at = {}, time.monotonic() + _LAYOUTS_FRESH_S
        cache = self._layouts  # Another call may replace it during the request.
        known: Layouts = {topic: cache[topic] for topic in topics if topic in cache}
        fresh = await describe_topics(self.pool, [topic for topic in topics if topic not in known])
        cache.update((topic, layout) for topic, layout in fresh.items() if isinstance(layout, tuple))
        return known | fresh

    async def follow(
        self,
        topics: Collection[str],
        attempt: Callable[[dict[str, Layout]], Awaitable[Mapping[str, T | KafkaError]]],
    ) -> dict[str, T | KafkaError]:
        """Runs `attempt` on the topics' layouts, and briefly retries those whose leaders are changing."""
        results: dict[str, T | KafkaError] = {}
        async for retry in brief_retries():
            layouts = await self.layouts(topics)
            await self.pool.pacer.checkpoint()
            results.update((name, error) for name, error in layouts.items() if isinstance(error, KafkaError))
            described = {name: layout for name, layout in layouts.items() if isinstance(layout, tuple)}
            results.update(await attempt(described))
            await self.pool.pacer.checkpoint()
            failed = {name: error for name in layouts if isinstance(error := results[name], KafkaError)}
            self.forget(failed)
            topics = [name for name in failed if self._may_settle(failed[name], layouts[name], retry)]
            if not topics:
                break
        return results

    async def ask_partitions(
        self,
        wanted: Mapping[str, Collection[int]],
        ask: Callable[[int, LedPartitions], Awaitable[ByPartition[T]]],
        batch_size: int,
    ) -> ByPartition[T]:
        """Like `gather` under `follow`, but for some of each topic's partitions."""

        async def attempt(layouts: dict[str, Layout]) -> ByPartition[T]:
            chosen: dict[str, Layout] = {}
            missing: ByPartition[T] = {}
            for topic, layout in layouts.items():
                if absent := [index for index in wanted[topic] if not 0 <= index < len(layout)]:
                    missing[topic] = _no_such_partition(topic, layout, absent[0])
                else:
                    chosen[topic] = tuple(layout[index] for index in wanted[topic])
            return missing | await self.gather(chosen, ask, batch_size)

        return await self.follow([topic for topic in wanted if wanted[topic]], attempt)

    async def on_partition(self, topic: str, index: int, work: Callable[[int], Awaitable[T]]) -> T:
        """Runs `work` with the partition's leader id, and again if it has moved. Raises on failure."""
        key = (topic, index)
        if (leader := self._leaders.get(key)) is not None:
            try:
                return await work(leader)
            except KafkaError as error:
                self._leaders.pop(key, None)
                self.forget([topic])
                if error.code not in _LEADER_MOVING and not isinstance(error, Unreachable):
                    raise

        async def attempt(layouts: dict[str, Layout]) -> dict[str, T | KafkaError]:
            if not layouts:
                return {}
            try:
                leader = leader_of(topic, layouts[topic], index)
                result = await work(leader)
            except KafkaError as error:
                return {topic: error}
            if len(self._leaders) >= _MAX_CACHED_LEADERS:
                self._leaders.clear()
            self._leaders[key] = leader
            return {topic: result}

        results: dict[str, T | KafkaError] = await self.follow([topic], attempt)
        return answered(results[topic])

    async def gather(
        self,
        layouts: dict[str, Layout],
        ask: Callable[[int, LedPartitions], Awaitable[ByPartition[T]]],
        batch_size: int,
    ) -> ByPartition[T]:
        """Asks all leaders at once, in batches of partitions. One partition's error fails its topic."""
        by_leader: dict[int, LedPartitions] = defaultdict(list)
        results: ByPartition[T] = {}

        def assign(topic: str) -> None:
            led: dict[int, list[int]] = {}
            for partition in layouts[topic]:
                if partition.leader is None:
                    results[topic] = partition_error(ErrorCode.LEADER_NOT_AVAILABLE, topic, partition.index)
                    return
                led.setdefault(partition.leader, []).append(partition.index)
            for leader, indexes in led.items():
                by_leader[leader].append((topic, indexes))

        async def ask_leader(leader: int) -> list[ByPartition[T]]:
            await self.pool.pacer.checkpoint()
            led = by_leader[leader]
            batches = list(batched_by_weight(led, lambda item: len(item[1]), batch_size, batch_size))
            try:
                return await pipelined(batches, partial(ask, leader))
            except KafkaError as error:
                return [{topic: error for topic, _ in led}]

        await self.pool.pacer.collect(map(assign, layouts))
        for answers in await pipelined(sorted(by_leader), ask_leader, len(by_leader)):
            for answer in answers:
                await self.pool.pacer.checkpoint()
                _merge(results, answer)
        return results

    def _may_settle(self, error: KafkaError, layout: Layout | KafkaError, retry: int) -> bool:
        """Whether the error may be gone in a moment."""
        if isinstance(layout, KafkaError):
            return error.code == ErrorCode.LEADER_NOT_AVAILABLE
        if isinstance(error, Unreachable | NoSuchPartition):
            return retry == 0  # The layout may have been out of date.
        if error.code == ErrorCode.REQUEST_TIMED_OUT:
            # Kafka 4 answers so at once if a search of the remote store ends just as the broker checks on it.
            return not error.sent
        # A partition that has no leader while a replica's broker is down will not get one soon.
        offline = (
            partition.leader is None and not self.pool.brokers.keys() >= set(partition.replicas)
            for partition in layout
        )
        return error.code in _LEADER_MOVING and (retry == 0 or not any(offline))


def leader_of(topic: str, layout: Layout, index: int) -> int:
    if not 0 <= index < len(layout):
        raise _no_such_partition(topic, layout, index)
    if (leader := layout[index].leader) is None:
        raise partition_error(ErrorCode.LEADER_NOT_AVAILABLE, topic, index)
    return leader


def _no_such_partition(topic: str, layout: Layout, index: int) -> NoSuchPartition:
    error = partition_error(ErrorCode.UNKNOWN_TOPIC_OR_PARTITION, topic, index)
    message = f"{error.name} for topic {topic}, partition {index}: it has only 0 to {len(layout) - 1}"
    return NoSuchPartition(error.name, message, code=error.code)


def _merge(results: ByPartition[T], answer: ByPartition[T]) -> None:
    """Adds one leader's answer. A topic keeps its first error, or else all its partitions in order."""
    for topic, part in answer.items():
        earlier = results.get(topic)
        if earlier is None or (isinstance(part, KafkaError) and isinstance(earlier, dict)):
            results[topic] = part
        elif isinstance(earlier, dict) and isinstance(part, dict):
            results[topic] = dict(sorted((earlier | part).items()))
