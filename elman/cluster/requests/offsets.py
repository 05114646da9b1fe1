"""Reads partitions' offsets, for many topics at once. The codecs are hand-written, for speed."""

import struct
from collections.abc import Collection, Iterable, Mapping
from functools import partial

from elman.cluster.codes import partition_error
from elman.cluster.connection.pool import Pool
from elman.cluster.errors import KafkaError
from elman.cluster.model import Edge, Stamped
from elman.cluster.protocol import wire
from elman.cluster.protocol.metadata_codec import Layout
from elman.cluster.requests.leaders import ByPartition, Leaders, LedPartitions
from elman.tasks import DEFAULT_BATCH

Offsets = ByPartition[int | None]
Stamps = ByPartition[Stamped | None]
Row = tuple[int, ...]
"""The fields of `_OFFSET`."""

_EDGE_TIMESTAMPS = {Edge.EARLIEST: -2, Edge.LATEST: -1, Edge.LAST_STABLE: -1, Edge.EARLIEST_LOCAL: -4}
_NEWEST = -3
_TIMESTAMP_QUERY = struct.Struct(">iq")  # partition, timestamp
_OFFSET = struct.Struct(">ihqq")  # partition, error, timestamp, offset
_READ_UNCOMMITTED = b"\0"


async def list_offsets(
    leaders: Leaders, at: Mapping[str, Edge | int], *, skip_offline: bool = False
) -> Offsets:
    async def attempt(layouts: dict[str, Layout]) -> Offsets:
        if skip_offline:
            layouts = {
                topic: tuple(one for one in layout if one.leader is not None) or layout
                for topic, layout in layouts.items()
            }
        stable = {topic: layouts.pop(topic) for topic in list(layouts) if at[topic] is Edge.LAST_STABLE}
        local = {topic: layouts.pop(topic) for topic in list(layouts) if at[topic] is Edge.EARLIEST_LOCAL}
        ask = partial(_ask_offsets, leaders.pool, at)
        # The isolation level is set for a whole request, so the last stable offsets need their own.
        offsets = await leaders.gather(local, partial(_ask_local_starts, leaders.pool), DEFAULT_BATCH)
        offsets |= await leaders.gather(layouts, partial(ask, committed=False), DEFAULT_BATCH)
        offsets |= await leaders.gather(stable, partial(ask, committed=True), DEFAULT_BATCH)
        return offsets

    return await leaders.follow(at, attempt)


async def search_by_time(leaders: Leaders, at: Mapping[str, Mapping[int, int]]) -> Stamps:
    return await leaders.ask_partitions(at, partial(_ask_stamps, leaders.pool, at), DEFAULT_BATCH)


async def _ask_stamps(
    pool: Pool, at: Mapping[str, Mapping[int, int]], leader: int, led: LedPartitions
) -> Stamps:
    def encode(topic: str, indexes: list[int]) -> bytes:
        times = at[topic]
        queries = [_TIMESTAMP_QUERY.pack(index, _as_time(times[index])) for index in indexes]
        return wire.string(topic) + wire.array(queries)

    def read(reader: wire.Reader) -> tuple[str, dict[int, Stamped | None] | KafkaError]:
        topic = reader.string()
        found = _stamps(topic, _OFFSET.iter_unpack(reader.take(len(reader.items()) * _OFFSET.size)))
        if isinstance(found, dict):
            wire.expect(found, asked[topic])
        return topic, found

    await pool.pacer.checkpoint()
    asked = dict(led)
    body = wire.INT32.pack(wire.NOT_A_BROKER) + _READ_UNCOMMITTED + wire.array(encode(*item) for item in led)
    with wire.decoding(await pool.ask(leader, wire.LIST_OFFSETS, body)) as reader:
        stamps = dict(await pool.pacer.collect(read(reader) for _ in reader.items()))
        reader.end()
        wire.expect(stamps, asked)
    return stamps


def _as_time(at_ms: int) -> int:
    """Kafka reads a negative timestamp as an edge, so a time before 1970 is sent as 0."""
    return min(max(at_ms, 0), wire.MAX_INT64)


async def _ask_offsets(
    pool: Pool, at: Mapping[str, Edge | int], leader: int, led: LedPartitions, *, committed: bool
) -> Offsets:
    def encode(topic: str, indexes: list[int]) -> bytes:
        place = at[topic]
        time = _EDGE_TIMESTAMPS[place] if isinstance(place, Edge) else _as_time(place)
        return wire.string(topic) + wire.array([_TIMESTAMP_QUERY.pack(index, time) for index in indexes])

    await pool.pacer.checkpoint()
    body = wire.pack("i?", wire.NOT_A_BROKER, committed) + wire.array(encode(*item) for item in led)
    with wire.decoding(await pool.ask(leader, wire.LIST_OFFSETS, body)) as reader:
        asked = dict(led)
        offsets = dict(await pool.pacer.collect(_read_offsets(reader, asked) for _ in reader.items()))
        reader.end()
        wire.expect(offsets, asked)
    return offsets


async def newest_records(leaders: Leaders, partitions: Mapping[str, Collection[int]]) -> Stamps:
    async def ask(leader: int, led: LedPartitions) -> Stamps:
        rows = await _ask_flexibly(leaders.pool, leader, led, _NEWEST)
        return {topic: _stamps(topic, rows[topic]) for topic in rows}

    return await leaders.ask_partitions(partitions, ask, DEFAULT_BATCH)


async def _ask_local_starts(pool: Pool, leader: int, led: LedPartitions) -> Offsets:
    rows = await _ask_flexibly(pool, leader, led, _EDGE_TIMESTAMPS[Edge.EARLIEST_LOCAL])
    return {topic: _by_partition(topic, rows[topic], indexes) for topic, indexes in led}


async def _ask_flexibly(pool: Pool, leader: int, led: LedPartitions, edge: int) -> dict[str, list[Row]]:
    """Asks for an edge that only a later version of the request knows, which has another layout."""

    def encode(topic: str, indexes: list[int]) -> bytes:
        queries = (wire.pack("iiq", index, wire.ANY_LEADER_EPOCH, edge) + wire.NO_TAGS for index in indexes)
        return wire.compact_string(topic) + wire.compact_array(queries) + wire.NO_TAGS

    topics = wire.compact_array(encode(*item) for item in led)
    body = wire.INT32.pack(wire.NOT_A_BROKER) + _READ_UNCOMMITTED + topics + wire.NO_TAGS
    by_topic: dict[str, list[Row]] = {}
    with wire.decoding(await pool.ask(leader, wire.LIST_TIERED_OFFSETS, body)) as reader:
        asked = dict(led)
        for _ in reader.items():
            await pool.pacer.checkpoint()
            topic = reader.string()
            rows = by_topic[topic] = []
            for _ in reader.items():
                rows.append(reader.fields(_OFFSET))
                reader.int32()  # the leader's epoch
                reader.skip_tags()
            reader.skip_tags()
            wire.expect((row[0] for row in rows), asked[topic])
        reader.end()
        wire.expect(by_topic, asked)
    return by_topic


def _stamps(topic: str, rows: Iterable[Row]) -> dict[int, Stamped | None] | KafkaError:
    found = {}
    for index, code, at_ms, offset in rows:
        if code:
            return partition_error(code, topic, index, "Describe")
        found[index] = None if offset < 0 else Stamped(offset, at_ms)
    return found


def _read_offsets(
    reader: wire.Reader, asked: dict[str, list[int]]
) -> tuple[str, dict[int, int | None] | KafkaError]:
    topic = reader.string()
    rows = _OFFSET.iter_unpack(reader.take(len(reader.items()) * _OFFSET.size))
    return topic, _by_partition(topic, rows, asked[topic])


def _by_partition(topic: str, rows: Iterable[Row], asked: list[int]) -> dict[int, int | None] | KafkaError:
    offsets = {}
    for index, code, _, offset in sorted(rows):
        if code:
            return partition_error(code, topic, index, "Describe")
        offsets[index] = None if offset < 0 else offset
    wire.expect(offsets, asked)
    return offsets
