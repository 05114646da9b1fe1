"""Which topics there are, and where their partitions live."""

from collections.abc import Collection

from elman.cluster import metadata_codec
from elman.cluster.codes import LEADER_NOT_AVAILABLE, sendable, topic_error
from elman.cluster.endpoint import Endpoint
from elman.cluster.errors import KafkaError
from elman.cluster.model import Listing, Partition
from elman.cluster.pacing import batched, pipelined
from elman.cluster.pool import Pool
from elman.cluster.wire import decoding, expect

Layouts = dict[str, tuple[Partition, ...] | KafkaError]


class TopicLister:
    """Remembers the last listing, since the next is nearly always the same."""

    def __init__(self, pool: Pool) -> None:
        self._pool = pool
        self._raw: bytes | None = None
        self._topics: tuple[str, ...] = ()

    async def list_topics(self) -> Listing:
        return await self._pool.on_any(self._list_on)

    async def _list_on(self, endpoint: Endpoint) -> Listing:
        head, reply, reader = await self._pool.metadata(endpoint, metadata_codec.ALL_TOPICS)
        raw = reply.data[reader.position :]  # the head varies: KRaft names a random controller
        if raw != self._raw:
            with decoding(reply):
                names = await self._pool.pacer.collect(metadata_codec.read_names(reader))
            await self._pool.pacer.breathe()
            topics = tuple(sorted(names))
            self._raw = raw
            if topics != self._topics:
                self._topics = topics
        return Listing(head.cluster, self._topics)


async def describe_topics(pool: Pool, topics: Collection[str]) -> Layouts:
    names, refused = sendable(topics)

    async def describe_on(endpoint: Endpoint) -> list[Layouts]:
        return await pipelined(batched(names), lambda batch: _describe_batch(pool, endpoint, batch))

    layouts: Layouts = dict(refused)
    for part in await pool.on_any(describe_on) if names else ():
        layouts.update(part)
    return layouts


async def _describe_batch(pool: Pool, endpoint: Endpoint, names: list[str]) -> Layouts:
    _, reply, reader = await pool.metadata(endpoint, metadata_codec.request(names))
    with decoding(reply):
        layouts = dict(
            await pool.pacer.collect(
                (name, _layout(name, code, partitions))
                for name, code, partitions in metadata_codec.read_topics(reader)
            )
        )
        expect(layouts, names)
    return layouts


def _layout(name: str, code: int, partitions: tuple[Partition, ...]) -> tuple[Partition, ...] | KafkaError:
    if code or not partitions:
        return topic_error(code or LEADER_NOT_AVAILABLE, name, "Describe")
    return partitions
