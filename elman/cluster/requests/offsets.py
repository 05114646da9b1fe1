"""Partitions' offsets and sizes, for many topics at once."""

import struct
from collections.abc import Collection, Iterable, Iterator, Mapping
from functools import partial

from elman.cluster.codes import ErrorCode, broker_error, partition_error, topic_error
from elman.cluster.connection.pool import Pool
from elman.cluster.errors import KafkaError
from elman.cluster.model import Edge
from elman.cluster.protocol.wire import (
    DESCRIBE_LOG_DIRS,
    INT32,
    LIST_OFFSETS,
    LIST_TIERED_OFFSETS,
    MAX_INT64,
    NO_TAGS,
    Reader,
    array,
    compact_array,
    compact_string,
    decoding,
    expect,
    pack,
    string,
)
from elman.cluster.requests.leaders import Layout, Leaders, Share
from elman.tasks import DEFAULT_BATCH

Offsets = dict[str, dict[int, int | None] | KafkaError]
Sizes = dict[str, dict[int, int] | KafkaError]

_EDGES = {Edge.EARLIEST: -2, Edge.LATEST: -1, Edge.LAST_STABLE: -1, Edge.EARLIEST_LOCAL: -4}
_QUESTION = struct.Struct(">iq")  # partition, time
_OFFSET = struct.Struct(">ihqq")  # partition, error, time, offset
_REPLICA = struct.Struct(">iqq?")  # partition, size, lag, whether it is a copy on its way to this disk
_SIZES_BATCH = 2000  # the broker walks all its logs for each request, however few it names


async def list_offsets(leaders: Leaders, at: Mapping[str, Edge | int]) -> Offsets:
    async def attempt(layouts: dict[str, Layout]) -> Offsets:
        stable = {topic: layouts.pop(topic) for topic in list(layouts) if at[topic] is Edge.LAST_STABLE}
        local = {topic: layouts.pop(topic) for topic in list(layouts) if at[topic] is Edge.EARLIEST_LOCAL}
        offsets = await leaders.gather(local, partial(_ask_local_starts, leaders.pool), DEFAULT_BATCH)
        for committed, part in ((False, layouts), (True, stable)):  # isolation is set for a whole request
            offsets |= await leaders.gather(
                part, partial(_ask_offsets, leaders.pool, at, committed), DEFAULT_BATCH
            )
        return offsets

    return await leaders.follow(at, attempt)


async def _ask_offsets(
    pool: Pool, at: Mapping[str, Edge | int], committed: bool, leader: int, share: Share
) -> Offsets:
    def encode(topic: str, indexes: list[int]) -> bytes:
        place = at[topic]
        # To Kafka a negative time is a command.
        time = _EDGES[place] if isinstance(place, Edge) else min(max(place, 0), MAX_INT64)
        return string(topic) + array([_QUESTION.pack(index, time) for index in indexes])

    await pool.pacer.breathe()
    body = pack("i?", -1, committed) + array(encode(*item) for item in share)
    with decoding(await pool.ask(leader, LIST_OFFSETS, body)) as reader:
        asked = dict(share)
        offsets = dict(await pool.pacer.collect(_read_offsets(reader, asked) for _ in reader.items()))
        reader.end()
        expect(offsets, asked)
    return offsets


async def _ask_local_starts(pool: Pool, leader: int, share: Share) -> Offsets:
    """Only a later version of the request, with a layout of its own, knows this edge."""

    def encode(topic: str, indexes: list[int]) -> bytes:
        any_epoch, edge = -1, _EDGES[Edge.EARLIEST_LOCAL]
        questions = (pack("iiq", index, any_epoch, edge) + NO_TAGS for index in indexes)
        return compact_string(topic) + compact_array(questions) + NO_TAGS

    body = pack("i?", -1, False) + compact_array(encode(*item) for item in share) + NO_TAGS
    offsets: Offsets = {}
    with decoding(await pool.ask(leader, LIST_TIERED_OFFSETS, body)) as reader:
        asked = dict(share)
        for _ in reader.items():
            topic, rows = reader.string(), []
            for _ in reader.items():
                rows.append(reader.fields(_OFFSET))
                reader.int32()  # the leader's epoch
                reader.skip_tags()
            reader.skip_tags()
            offsets[topic] = _by_partition(topic, rows, asked[topic])
        reader.end()
        expect(offsets, asked)
    return offsets


def _read_offsets(
    reader: Reader, asked: dict[str, list[int]]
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
    expect(offsets, asked)
    return offsets


async def partition_sizes(leaders: Leaders, topics: Collection[str]) -> dict[str, dict[int, int]]:
    async def attempt(layouts: dict[str, Layout]) -> Sizes:
        return await leaders.gather(layouts, partial(_ask_sizes, leaders.pool), _SIZES_BATCH)

    results: Sizes = await leaders.follow(topics, attempt)
    return {topic: sizes for topic, sizes in results.items() if isinstance(sizes, dict)}


async def _ask_sizes(pool: Pool, leader: int, share: Share) -> Sizes:
    wanted = (string(topic) + array(map(INT32.pack, indexes)) for topic, indexes in share)
    body = array(await pool.pacer.collect(wanted))
    found: dict[str, dict[int, int]] = {}
    with decoding(await pool.ask(leader, DESCRIBE_LOG_DIRS, body)) as reader:
        folders = reader.items()
        if not folders:  # which is how these versions say no
            raise broker_error(ErrorCode.CLUSTER_AUTHORIZATION_FAILED, "the cluster", "Describe")
        await pool.pacer.collect(_read_sizes(reader, folders, found))

    def pick(topic: str, indexes: list[int]) -> tuple[str, dict[int, int] | KafkaError]:
        try:
            return topic, {index: found[topic][index] for index in indexes}
        except KeyError:
            return topic, topic_error(ErrorCode.NOT_LEADER_OR_FOLLOWER, topic, "")

    return dict(await pool.pacer.collect(pick(*item) for item in share))


def _read_sizes(reader: Reader, folders: range, into: dict[str, dict[int, int]]) -> Iterator[None]:
    for _ in folders:
        reader.int16()  # a folder that has failed lists nothing
        reader.string()
        for _ in reader.items():
            sizes = into.setdefault(reader.string(), {})
            rows = _REPLICA.iter_unpack(reader.take(len(reader.items()) * _REPLICA.size))
            sizes.update({index: size for index, size, _, future in rows if not future})
            yield
    reader.end()
