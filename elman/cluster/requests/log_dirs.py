"""Reads what the brokers' disks hold. The codecs are hand-written, since a reply can name every replica."""

import struct
import sys
from collections.abc import Collection, Iterator
from functools import partial

from elman.cluster.codes import ErrorCode, broker_error, topic_error
from elman.cluster.connection.pool import Pool
from elman.cluster.errors import KafkaError
from elman.cluster.model import LogDir
from elman.cluster.protocol import wire
from elman.cluster.protocol.metadata_codec import Layout
from elman.cluster.requests.leaders import ByPartition, Leaders, LedPartitions
from elman.tasks import pipelined

Sizes = ByPartition[int]

_REPLICA = struct.Struct(">iqq?")  # partition, size, lag, whether it is a copy on its way to this disk
_VOLUME = struct.Struct(">qq")  # total bytes, usable bytes
_SIZES_BATCH = 2000  # A broker walks all its logs for each request, however few the request names.
_ALL_TOPICS = wire.compact_array(None) + wire.NO_TAGS
_NO_TOPICS = wire.compact_array([]) + wire.NO_TAGS


async def describe_log_dirs(pool: Pool, *, with_replicas: bool) -> dict[int, tuple[LogDir, ...] | KafkaError]:
    async def describe(broker: int) -> tuple[LogDir, ...] | KafkaError:
        try:
            return await _ask_log_dirs(pool, broker, _ALL_TOPICS if with_replicas else _NO_TOPICS)
        except KafkaError as error:
            return error

    brokers = [broker.id for broker in (await pool.refresh()).cluster.brokers]
    return dict(zip(brokers, await pipelined(brokers, describe, len(brokers)), strict=True))


async def _ask_log_dirs(pool: Pool, broker: int, body: bytes) -> tuple[LogDir, ...]:
    reply, found = await pool.ask(broker, wire.DESCRIBE_VOLUMES, body), []
    with wire.decoding(reply) as reader:
        code = reader.int16() if reply.version >= 3 else 0
        log_dirs = reader.items()
        if code or not log_dirs:  # Before version 3, an empty list is how a broker denies the request.
            raise broker_error(code or ErrorCode.CLUSTER_AUTHORIZATION_FAILED, "the cluster", "Describe")
        for _ in log_dirs:
            code, path = reader.int16(), reader.string()
            sizes = dict(await pool.pacer.collect(_read_replicas(reader) for _ in reader.items()))
            total, usable = reader.fields(_VOLUME) if reply.version >= 4 else (-1, -1)
            reader.skip_tags()
            error = broker_error(code, f"{path} on broker {broker}") if code else None
            found.append(
                LogDir(path, None if total < 0 else total, None if usable < 0 else usable, sizes, error)
            )
        reader.end()
    return tuple(sorted(found, key=lambda log_dir: log_dir.path))


def _read_replicas(reader: wire.Reader) -> tuple[str, tuple[tuple[int, int], ...]]:
    topic, replicas = sys.intern(reader.string()), []
    for _ in reader.items():
        replicas.append(reader.fields(_REPLICA)[:2])
        reader.skip_tags()
    reader.skip_tags()
    return topic, tuple(sorted(replicas))


async def partition_sizes(leaders: Leaders, topics: Collection[str]) -> dict[str, dict[int, int]]:
    async def attempt(layouts: dict[str, Layout]) -> Sizes:
        return await leaders.gather(layouts, partial(_ask_sizes, leaders.pool), _SIZES_BATCH)

    results: Sizes = await leaders.follow(topics, attempt)
    return {topic: sizes for topic, sizes in results.items() if isinstance(sizes, dict)}


async def _ask_sizes(pool: Pool, leader: int, led: LedPartitions) -> Sizes:
    wanted = (wire.string(topic) + wire.array(map(wire.INT32.pack, indexes)) for topic, indexes in led)
    body = wire.array(await pool.pacer.collect(wanted))
    found: dict[str, dict[int, int]] = {}
    with wire.decoding(await pool.ask(leader, wire.DESCRIBE_LOG_DIRS, body)) as reader:
        log_dirs = reader.items()
        if not log_dirs:  # In these versions of the request, that is how a broker denies it.
            raise broker_error(ErrorCode.CLUSTER_AUTHORIZATION_FAILED, "the cluster", "Describe")
        await pool.pacer.collect(_read_sizes(reader, log_dirs, found))

    def pick(topic: str, indexes: list[int]) -> tuple[str, dict[int, int] | KafkaError]:
        try:
            return topic, {index: found[topic][index] for index in indexes}
        except KeyError:
            return topic, topic_error(ErrorCode.NOT_LEADER_OR_FOLLOWER, topic)

    return dict(await pool.pacer.collect(pick(*item) for item in led))


def _read_sizes(reader: wire.Reader, log_dirs: range, into: dict[str, dict[int, int]]) -> Iterator[None]:
    """Yields after each topic, so that the caller can let other tasks run."""
    for _ in log_dirs:
        reader.int16()  # the error code; a directory that has failed lists no partitions
        reader.string()  # its path
        for _ in reader.items():
            sizes = into.setdefault(reader.string(), {})
            rows = _REPLICA.iter_unpack(reader.take(len(reader.items()) * _REPLICA.size))
            sizes.update({index: size for index, size, _, future in rows if not future})
            yield
    reader.end()
