"""Which topics there are, their ids, and where their partitions live."""

import sys
from collections.abc import Awaitable, Callable, Collection
from typing import TypeVar

from elman.cluster.codes import ErrorCode, sendable, topic_error
from elman.cluster.connection.endpoint import Endpoint
from elman.cluster.connection.pool import Pool
from elman.cluster.errors import KafkaError, Unsupported
from elman.cluster.model import Listing, Partition
from elman.cluster.protocol import metadata_codec
from elman.cluster.protocol.wire import METADATA_WITH_IDS, decoding, expect
from elman.tasks import batched, pipelined

T = TypeVar("T")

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
    return await _ask_by_name(pool, topics, _describe_batch)


async def topic_ids(pool: Pool, topics: Collection[str]) -> dict[str, str | KafkaError]:
    try:
        return await _ask_by_name(pool, topics, _identify_batch)
    except Unsupported as error:
        return dict.fromkeys(topics, error)


async def _ask_by_name(
    pool: Pool,
    topics: Collection[str],
    ask: Callable[[Pool, Endpoint, list[str]], Awaitable[dict[str, T | KafkaError]]],
) -> dict[str, T | KafkaError]:
    names, refused = sendable(topics)

    async def ask_on(endpoint: Endpoint) -> list[dict[str, T | KafkaError]]:
        return await pipelined(batched(names), lambda batch: ask(pool, endpoint, batch))

    answers: dict[str, T | KafkaError] = dict(refused)
    for part in await pool.on_any(ask_on) if names else ():
        answers.update(part)
    return answers


async def _identify_batch(pool: Pool, endpoint: Endpoint, names: list[str]) -> dict[str, str | KafkaError]:
    with decoding(await endpoint.ask(METADATA_WITH_IDS, metadata_codec.ids_request(names))) as reader:
        rows = await pool.pacer.collect(metadata_codec.read_ids(reader))
        ids = {name: _id(name, code, topic_id) for name, code, topic_id in rows}
        expect(ids, names)
    return {name: ids[name] for name in names}  # under the caller's strings, which it holds anyway


def _id(name: str, code: int, topic_id: str | None) -> str | KafkaError:
    if code:
        return topic_error(code, name, "Describe")
    if topic_id is None:
        words = f"the broker has no id for topic {name}; inter.broker.protocol.version must be 2.8 or newer"
        return Unsupported("UNSUPPORTED_VERSION", words)
    return sys.intern(topic_id)  # the shared state has the same text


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
        return topic_error(code or ErrorCode.LEADER_NOT_AVAILABLE, name, "Describe")
    return partitions
