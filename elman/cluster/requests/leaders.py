"""Taking requests to partitions' leaders, and following them when they move."""

import time
from collections import defaultdict
from collections.abc import Awaitable, Callable, Collection, Iterable, Mapping
from typing import TypeVar

from elman.cluster.codes import ErrorCode, partition_error
from elman.cluster.connection.pool import Pool
from elman.cluster.errors import KafkaError, UnknownTopic, Unreachable
from elman.cluster.model import Partition
from elman.cluster.requests.metadata import Layouts, describe_topics
from elman.cluster.requests.retries import brief_retries
from elman.tasks import batched_by_weight, pipelined

T = TypeVar("T")
Layout = tuple[Partition, ...]
Share = list[tuple[str, list[int]]]
"""Topics with those of their partitions that one broker leads."""

_FRESH_SECONDS = 1.0
_REMEMBERED_PARTITIONS = 256
# Each says that the broker did nothing, because its idea of the leader differs from that in the metadata.
_MOVING = frozenset({3, 5, 6, 9, 74, 75, 78})


class NoSuchPartition(UnknownTopic):
    """By the metadata, as opposed to a leader that has yet to hear of its new partition."""


class Leaders:
    def __init__(self, pool: Pool) -> None:
        self.pool = pool
        self._layouts: dict[str, Layout] = {}
        self._expires_at = 0.0
        self._of_partition: dict[tuple[str, int], int] = {}

    def forget(self, topics: Iterable[str]) -> None:
        for topic in topics:
            self._layouts.pop(topic, None)

    async def layouts(self, topics: Collection[str]) -> Layouts:
        """No older than a second, so that calls in a row share one Metadata request."""
        if time.monotonic() >= self._expires_at:
            self._layouts, self._expires_at = {}, time.monotonic() + _FRESH_SECONDS
        cache = self._layouts
        known: Layouts = {topic: cache[topic] for topic in topics if topic in cache}
        fresh = await describe_topics(self.pool, [topic for topic in topics if topic not in known])
        cache.update((topic, layout) for topic, layout in fresh.items() if isinstance(layout, tuple))
        return known | fresh

    async def follow(
        self,
        topics: Collection[str],
        attempt: Callable[[dict[str, Layout]], Awaitable[Mapping[str, T | KafkaError]]],
    ) -> dict[str, T | KafkaError]:
        """Runs `attempt`, and briefly again for the topics whose leaders are moving or not yet in office."""
        results: dict[str, T | KafkaError] = {}
        async for number in brief_retries():
            layouts = await self.layouts(topics)
            await self.pool.pacer.breathe()
            results.update((name, error) for name, error in layouts.items() if isinstance(error, KafkaError))
            results.update(await attempt({name: it for name, it in layouts.items() if isinstance(it, tuple)}))
            await self.pool.pacer.breathe()
            failed = {name: error for name in layouts if isinstance(error := results[name], KafkaError)}
            self.forget(failed)
            topics = [name for name in failed if self._may_settle(failed[name], layouts[name], number)]
            if not topics:
                break
        return results

    async def on_partition(self, topic: str, index: int, work: Callable[[int], Awaitable[T]]) -> T:
        """Runs `work` with the leader's id. That is remembered until it fails: a follower would refuse."""
        key = (topic, index)
        if (leader := self._of_partition.get(key)) is not None:
            try:
                return await work(leader)
            except KafkaError as error:
                self._of_partition.pop(key, None)
                self.forget([topic])
                if error.code not in _MOVING and not isinstance(error, Unreachable):
                    raise

        async def attempt(layouts: dict[str, Layout]) -> dict[str, T | KafkaError]:
            if not layouts:
                return {}
            try:
                leader = leader_of(topic, layouts[topic], index)
                result = await work(leader)
            except KafkaError as error:
                return {topic: error}
            if len(self._of_partition) >= _REMEMBERED_PARTITIONS:
                self._of_partition.clear()
            self._of_partition[key] = leader
            return {topic: result}

        result = (await self.follow([topic], attempt))[topic]
        if isinstance(result, KafkaError):
            raise result
        return result

    async def gather(
        self,
        layouts: dict[str, Layout],
        ask: Callable[[int, Share], Awaitable[Mapping[str, dict[int, T] | KafkaError]]],
        batch: int,
    ) -> dict[str, dict[int, T] | KafkaError]:
        """Asks all leaders side by side, `batch` partitions at a time. A partition fails its topic."""
        shares: dict[int, Share] = defaultdict(list)
        results: dict[str, dict[int, T] | KafkaError] = {}

        def assign(topic: str) -> None:
            led: dict[int, list[int]] = {}
            for partition in layouts[topic]:
                if partition.leader is None:
                    results[topic] = partition_error(
                        ErrorCode.LEADER_NOT_AVAILABLE, topic, partition.index, ""
                    )
                    return
                led.setdefault(partition.leader, []).append(partition.index)
            for leader, indexes in led.items():
                shares[leader].append((topic, indexes))

        async def ask_leader(leader: int) -> list[Mapping[str, dict[int, T] | KafkaError]]:
            await self.pool.pacer.breathe()
            batches = list(batched_by_weight(shares[leader], lambda item: len(item[1]), batch, batch))
            try:
                return await pipelined(batches, lambda share: ask(leader, share))
            except KafkaError as error:
                return [{topic: error for topic, _ in shares[leader]}]

        await self.pool.pacer.collect(map(assign, layouts))
        for answers in await pipelined(sorted(shares), ask_leader, len(shares)):
            for answer in answers:
                await self.pool.pacer.breathe()
                _merge(results, answer)
        return results

    def _may_settle(self, error: KafkaError, layout: Layout | KafkaError, tries: int) -> bool:
        if isinstance(layout, KafkaError):
            return error.code == ErrorCode.LEADER_NOT_AVAILABLE
        if isinstance(error, Unreachable | NoSuchPartition):
            return tries == 0  # the layout may have been an old one
        offline = (
            partition.leader is None and not self.pool.brokers.keys() >= set(partition.replicas)
            for partition in layout
        )
        return error.code in _MOVING and (tries == 0 or not any(offline))


def leader_of(topic: str, layout: Layout, index: int) -> int:
    if not 0 <= index < len(layout):
        error = partition_error(ErrorCode.UNKNOWN_TOPIC_OR_PARTITION, topic, index, "")
        message = f"{error.name} for topic {topic}, partition {index}: it has only 0 to {len(layout) - 1}"
        raise NoSuchPartition(error.name, message, code=error.code)
    if (leader := layout[index].leader) is None:
        raise partition_error(ErrorCode.LEADER_NOT_AVAILABLE, topic, index, "")
    return leader


def _merge(
    results: dict[str, dict[int, T] | KafkaError], answer: Mapping[str, dict[int, T] | KafkaError]
) -> None:
    for topic, part in answer.items():
        earlier = results.get(topic)
        if earlier is None or (isinstance(part, KafkaError) and isinstance(earlier, dict)):
            results[topic] = part
        elif isinstance(earlier, dict) and isinstance(part, dict):
            results[topic] = dict(sorted((earlier | part).items()))
