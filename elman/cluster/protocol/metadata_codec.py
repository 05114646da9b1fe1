"""Metadata requests and replies: versions 5 and 6, and 11 and 12 for topic ids."""

import base64
import struct
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from elman.cluster.model import Broker, Cluster, Partition
from elman.cluster.protocol.wire import NO_TAGS, Reader, array, compact_array, compact_string, string

_TOPIC = struct.Struct(">hH")  # error, length of the name
_PARTITION = struct.Struct(">hii")  # error, index, leader
_COUNT = struct.Struct(">I")  # unsigned, so that a garbled count runs off the end rather than backwards
_NO_ID = bytes(16)


class Head(NamedTuple):
    cluster: Cluster
    controller: int
    """Under KRaft this is a random broker."""


def request(topics: Sequence[str] | None) -> bytes:
    return array(None if topics is None else map(string, topics)) + b"\0"  # never create topics


ALL_TOPICS = request(None)
NO_TOPICS = request(())


def read_head(reader: Reader) -> Head:
    brokers = [
        Broker(reader.int32(), reader.string(), reader.int32(), reader.optional_string())
        for _ in reader.items()
    ]
    brokers.sort(key=lambda broker: broker.id)
    return Head(Cluster(reader.optional_string() or "", tuple(brokers)), reader.int32())


def read_names(reader: Reader) -> Iterator[str]:
    """The topics' names, stepping over their partitions."""
    topics = reader.items()
    data, at = reader.data, reader.position
    topic_at, count_at = _TOPIC.unpack_from, _COUNT.unpack_from
    for _ in topics:
        start = at + 4
        end = start + topic_at(data, at)[1]
        at = end + 5
        for _ in range(count_at(data, end + 1)[0]):
            at += 14 + 4 * count_at(data, at + 10)[0]  # replicas
            at += 4 + 4 * count_at(data, at)[0]  # in sync
            at += 4 + 4 * count_at(data, at)[0]  # offline
        yield data[start:end].decode()
    reader.position = at
    reader.end()


def read_topics(reader: Reader) -> Iterator[tuple[str, int, tuple[Partition, ...]]]:
    """Each topic's name, error code and partitions. Equal partitions are one object."""
    data, count_at = reader.data, _COUNT.unpack_from
    seen: dict[bytes, Partition] = {}
    for _ in reader.items():
        code, name = reader.int16(), reader.string()
        reader.take(1)
        partitions = []
        for _ in reader.items():
            at = reader.position
            at += 14 + 4 * count_at(data, at + 10)[0]
            at += 4 + 4 * count_at(data, at)[0]
            at += 4 + 4 * count_at(data, at)[0]
            raw = reader.take(at - reader.position)
            partitions.append(seen.get(raw) or seen.setdefault(raw, _read_partition(Reader(raw))))
        partitions.sort(key=lambda partition: partition.index)
        if any(partition.index != index for index, partition in enumerate(partitions)):
            raise ValueError("the partitions are not numbered from 0")
        yield name, code, tuple(partitions)
    reader.end()


def _read_partition(reader: Reader) -> Partition:
    _, index, leader = reader.fields(_PARTITION)
    return Partition(index, None if leader < 0 else leader, reader.int32s(), reader.int32s())


def ids_request(topics: Sequence[str]) -> bytes:
    named = compact_array(_NO_ID + compact_string(topic) + NO_TAGS for topic in topics)
    return named + b"\0\0" + NO_TAGS  # never create topics; leave out the permitted operations


def read_ids(reader: Reader) -> Iterator[tuple[str, int, str | None]]:
    """Each topic's name, error code and id. The id is written as Kafka's own tools print it."""
    for _ in reader.items():
        _skip_broker(reader)
    reader.optional_string()  # the cluster's id
    reader.int32()  # the controller
    for _ in reader.items():
        code, name, raw = reader.int16(), reader.string(), reader.take(16)
        reader.take(1)  # whether it is internal
        for _ in reader.items():
            reader.take(14)  # error, index, leader and its epoch
            for _ in ("replicas", "in sync", "offline"):
                reader.take(4 * len(reader.items()))
            reader.skip_tags()
        reader.take(4)  # the permitted operations
        reader.skip_tags()
        yield name, code, None if raw == _NO_ID else base64.urlsafe_b64encode(raw).decode().rstrip("=")
    reader.end()


def _skip_broker(reader: Reader) -> None:
    reader.int32()
    reader.string()
    reader.int32()
    reader.optional_string()
    reader.skip_tags()
