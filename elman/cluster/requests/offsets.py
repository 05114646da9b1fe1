"""Reads partitions' offsets and sizes, for many topics at once. The codecs are hand-written, for speed."""

import struct
from collections.abc import Collection, Iterable, Iterator, Mapping
from functools import partial

from elman.cluster.codes import ErrorCode, broker_error, partition_error, topic_error
from elman.cluster.connection.pool import Pool
from elman.cluster.errors import KafkaError
from elman.cluster.model import Edge
from elman.cluster.protocol import wire
from elman.cluster.protocol.metadata_codec import Layout
from elman.cluster.requests.leaders import ByPartition, Leaders, LedPartitions
from elman.tasks import DEFAULT_BATCH

Offsets = ByPartition[int | None]
Sizes = ByPartition[int]

_EDGE_TIMESTAMPS = {Edge.EARLIEST: -2, Edge.LATEST: -1, Edge.LAST_STABLE: -1, Edge.EARLIEST_LOCAL: -4}
_TIMESTAMP_QUERY = struct.Struct(">iq")  # partition, timestamp
_OFFSET = struct.Struct(">ihqq")  # partition, error, timestamp, offset
_REPLICA = struct.Struct(">iqq?")  # partition, size, lag, whether it is a copy on its way to this disk
_SIZES_BATCH = 2000  # A broker walks all its logs for each request, however few the request names.
_READ_UNCOMMITTED = b"\0"


async def list_offsets(leaders: Leaders, at: Mapping[str, Edge | int]) -> Offsets:
    async def attempt(layouts: dict[str, Layout]) -> Offsets:
        stable = {topic: layouts.pop(topic) for topic in list(layouts) if at[topic] is Edge.LAST_STABLE}
        local = {topic: layouts.pop(topic) for topic in list(layouts) if at[topic] is Edge.EARLIEST_LOCAL}
        ask = partial(_ask_offsets, leaders.pool, at)
        # The isolation level is set for a whole request, so the last stable offsets need their own.
        offsets = await leaders.gather(local, partial(_ask_local_starts, leaders.pool), DEFAULT_BATCH)
        offsets |= await leaders.gather(layouts, partial(ask, committed=False), DEFAULT_BATCH)
        offsets |= await leaders.gather(stable, partial(ask, committed=True), DEFAULT_BATCH)
        return offsets

    return await leaders.follow(at, attempt)


async def _ask_offsets(
    pool: Pool, at: Mapping[str, Edge | int], leader: int, led: LedPartitions, *, committed: bool
) -> Offsets:
    def encode(topic: str, indexes: list[int]) -> bytes:
        place = at[topic]
        # Kafka reads a negative timestamp as an edge, so a time before 1970 is sent as 0.
        time = _EDGE_TIMESTAMPS[place] if isinstance(place, Edge) else min(max(place, 0), wire.MAX_INT64)
        return wire.string(topic) + wire.array([_TIMESTAMP_QUERY.pack(index, time) for index in indexes])

    await pool.pacer.checkpoint()
    body = wire.pack("i?", wire.NOT_A_BROKER, committed) + wire.array(encode(*item) for item in led)
    with wire.decoding(await pool.ask(leader, wire.LIST_OFFSETS, body)) as reader:
        asked = dict(led)
        offsets = dict(await pool.pacer.collect(_read_offsets(reader, asked) for _ in reader.items()))
        reader.end()
        wire.expect(offsets, asked)
    return offsets


async def _ask_local_starts(pool: Pool, leader: int, led: LedPartitions) -> Offsets:
    """Asks for `Edge.EARLIEST_LOCAL`, which needs a later version of the request with another layout."""

    def encode(topic: str, indexes: list[int]) -> bytes:
        edge = _EDGE_TIMESTAMPS[Edge.EARLIEST_LOCAL]
        queries = (wire.pack("iiq", index, wire.ANY_LEADER_EPOCH, edge) + wire.NO_TAGS for index in indexes)
        return wire.compact_string(topic) + wire.compact_array(queries) + wire.NO_TAGS

    topics = wire.compact_array(encode(*item) for item in led)
    body = wire.INT32.pack(wire.NOT_A_BROKER) + _READ_UNCOMMITTED + topics + wire.NO_TAGS
    offsets: Offsets = {}
    with wire.decoding(await pool.ask(leader, wire.LIST_TIERED_OFFSETS, body)) as reader:
        asked = dict(led)
        for _ in reader.items():
            topic, rows = reader.string(), []
            for _ in reader.items():
                rows.append(reader.fields(_OFFSET))
                reader.int32()  # the leader's epoch
                reader.skip_tags()
            reader.skip_tags()
            offsets[topic] = _by_partition(topic, rows, asked[topic])
        reader.end()
        wire.expect(offsets, asked)
    return offsets


def _read_offsets(
    reader: wire.Reader, asked: dict[str, list[int]]
) -> tuple[str, dict[int, int | None] | KafkaError]:
    topic = reader.string()
    rows = _OFFSET.iter_unpack(reader.take(len(reader.items()) * _OFFSET.size))
    return topic, _by_partition(topic, rows, asked[topic])


def _by_partition(
    topic: str, rows: Iterable[tuple[int, ...]], asked: list[int]
) -> dict[int, int | None] | KafkaError:
    offsets = {}
    for index, code, _, offset in sorted(rows):
        if code:
            return partition_error(code, topic, index, "Describe")
        offsets[index] = None if offset < 0 else offset
    wire.expect(offsets, asked)
    return offsets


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
