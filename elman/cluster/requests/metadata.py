"""Asks which topics there are, what their ids are, and where their partitions live."""

import hashlib
from collections.abc import Awaitable, Callable, Collection
from functools import partial
from typing import TypeVar

from elman.cluster.codes import sendable
from elman.cluster.connection.endpoint import Endpoint
from elman.cluster.connection.pool import Pool
from elman.cluster.errors import KafkaError, Unsupported
from elman.cluster.model import Listing
from elman.cluster.protocol import metadata_codec
from elman.cluster.protocol.metadata_codec import Layout
from elman.cluster.protocol.wire import METADATA_WITH_IDS, decoding, expect
from elman.tasks import batched, pipelined

T = TypeVar("T")
Layouts = dict[str, Layout | KafkaError]


class TopicLister:
    """Holds the last listing and a digest of its bytes, since the next is nearly always the same."""

    def __init__(self, pool: Pool) -> None:
        self._pool = pool
        self._digest: bytes | None = None
        self._topics: tuple[str, ...] = ()

    async def list_topics(self) -> Listing:
        return await self._pool.on_any(self._list_on)

    async def _list_on(self, endpoint: Endpoint) -> Listing:
        head, reply = await self._pool.metadata(endpoint, metadata_codec.ALL_TOPICS)
        # The head varies, because KRaft names a random controller.
        digest = hashlib.sha256(memoryview(reply.data)[head.topics_at :]).digest()
        if digest != self._digest:
            with decoding(reply) as reader:
                reader.position = head.topics_at
                names = await self._pool.pacer.collect(metadata_codec.read_names(reader))
            await self._pool.pacer.checkpoint()
            topics = tuple(sorted(names))
            self._digest = digest
            if topics != self._topics:  # Callers get the same tuple for as long as the names are the same.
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
    answers: dict[str, T | KafkaError] = dict(refused)
    if names:
        for part in await pool.on_any(
            lambda endpoint: pipelined(batched(names), partial(ask, pool, endpoint))
        ):
            answers.update(part)
    return answers


async def _identify_batch(pool: Pool, endpoint: Endpoint, names: list[str]) -> dict[str, str | KafkaError]:
    with decoding(await endpoint.ask(METADATA_WITH_IDS, metadata_codec.ids_request(names))) as reader:
        ids = dict(await pool.pacer.collect(metadata_codec.read_ids(reader)))
        expect(ids, names)
    return {name: ids[name] for name in names}  # Reusing the caller's strings as keys saves memory.


async def _describe_batch(pool: Pool, endpoint: Endpoint, names: list[str]) -> Layouts:
    head, reply = await pool.metadata(endpoint, metadata_codec.request(names))
    with decoding(reply) as reader:
        reader.position = head.topics_at
        layouts = dict(await pool.pacer.collect(metadata_codec.read_topics(reader)))
        expect(layouts, names)
    return layouts
