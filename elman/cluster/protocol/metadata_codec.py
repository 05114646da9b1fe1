"""Encodes Metadata requests and decodes their replies, in versions 5 and 6, or 11 and 12 for topic ids.

A reply can name every topic of the cluster, so this works on the bytes directly, for speed.
"""

import base64
import struct
import sys
from collections.abc import Callable, Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

from elman.cluster.codes import ErrorCode, topic_error
from elman.cluster.errors import KafkaError, Unsupported
from elman.cluster.model import Broker, Cluster, Partition
from elman.cluster.protocol.wire import FALSE, NO_TAGS, Reader, array, compact_array, compact_string, string

_TOPIC = struct.Struct(">hH")  # error, length of the name
_PARTITION = struct.Struct(">hii")  # error, index, leader
_COUNT = struct.Struct(">I")  # unsigned, so that a garbled count runs off the end rather than backwards
_NO_ID = bytes(16)

Layout = tuple[Partition, ...]
"""A topic's partitions, in the order of their indexes."""


class Head(NamedTuple):
    """The part of a reply that comes before the topics."""

    cluster: Cluster
    controller: int
    """Under KRaft this is a random broker."""
    topics_at: int
    """The position in the reply where the topics begin."""


class _Shape(NamedTuple):
    """The lengths of the lists in a topic's partitions. Most topics of as many partitions have the same."""

    counts: tuple[int, ...]
    counts_at: Callable[[bytes, int], tuple[int, ...]]
    """Reads the places where a topic of this shape has them."""
    size: int


def request(topics: Sequence[str] | None) -> bytes:
    return array(None if topics is None else map(string, topics)) + FALSE  # allow_auto_topic_creation


ALL_TOPICS = request(None)
NO_TOPICS = request(())


def read_head(reader: Reader) -> Head:
    brokers = sorted((_read_broker(reader) for _ in reader.items()), key=lambda broker: broker.id)
    cluster_id, controller = reader.optional_string(), reader.int32()
    return Head(Cluster(cluster_id or "", tuple(brokers)), controller, reader.position)


def read_names(reader: Reader) -> Iterator[str]:
    """Yields the topics' names, and skips their partitions. They are interned, as in other large replies."""
    topics = reader.items()
    data, at = reader.data, reader.position
    topic_at, count_at = _TOPIC.unpack_from, _COUNT.unpack_from
    shapes: dict[int, _Shape] = {}
    for _ in topics:
        start = at + 4  # after the error code and the length of the name
        end = start + topic_at(data, at)[1]
        at = end + 5  # after the is_internal flag and the partition count
        (partitions,) = count_at(data, end + 1)
        shape = shapes.get(partitions)
        if not (shape and at + shape.size <= len(data) and shape.counts_at(data, at) == shape.counts):
            shape = shapes[partitions] = _shape_at(data, at, partitions)
        at += shape.size
        yield sys.intern(data[start:end].decode())
    reader.position = at
    reader.end()


def _shape_at(data: bytes, at: int, partitions: int) -> _Shape:
    counts, layout = [], [">"]
    for _ in range(partitions):
        at += _PARTITION.size
        layout.append(f"{_PARTITION.size}x")
        for _list in ("replicas", "in-sync replicas", "offline replicas"):
            (count,) = _COUNT.unpack_from(data, at)
            at += 4 + 4 * count
            counts.append(count)
            layout.append(f"I{4 * count}x")
    reader = struct.Struct("".join(layout))
    return _Shape(tuple(counts), reader.unpack_from, reader.size)


def read_topics(reader: Reader) -> Iterator[tuple[str, Layout | KafkaError]]:
    """Yields each topic's name, with its partitions or its error. Equal layouts are one object."""
    data, count_at = reader.data, _COUNT.unpack_from
    layouts: dict[bytes, Layout] = {}
    partitions: dict[bytes, Partition] = {}
    for _ in reader.items():
        code, name = reader.int16(), reader.string()
        reader.position += 1  # is_internal
        edges = [at := reader.position + 4]
        for _ in reader.items():
            at += 14 + 4 * count_at(data, at + 10)[0]  # the error, index, leader and replicas
            at += 4 + 4 * count_at(data, at)[0]  # the in-sync replicas
            at += 4 + 4 * count_at(data, at)[0]  # the offline replicas
            edges.append(at)
        raw = reader.take(at - edges[0])
        if (layout := layouts.get(raw)) is None:
            layout = layouts[raw] = _layout([data[start:end] for start, end in pairwise(edges)], partitions)
        if code or not layout:
            yield name, topic_error(code or ErrorCode.LEADER_NOT_AVAILABLE, name, "Describe")
        else:
            yield name, layout
    reader.end()


def _layout(encoded: list[bytes], seen: dict[bytes, Partition]) -> Layout:
    """Equal partitions are one object too, which `seen` holds."""
    partitions = [seen.get(raw) or seen.setdefault(raw, _read_partition(Reader(raw))) for raw in encoded]
    partitions.sort(key=lambda partition: partition.index)
    if any(partition.index != index for index, partition in enumerate(partitions)):
        raise ValueError("the partitions are not numbered from 0")
    return tuple(partitions)


def ids_request(topics: Sequence[str]) -> bytes:
    named = compact_array(_NO_ID + compact_string(topic) + NO_TAGS for topic in topics)
    return named + FALSE + FALSE + NO_TAGS  # allow_auto_topic_creation, include_topic_authorized_operations


def read_ids(reader: Reader) -> Iterator[tuple[str, str | KafkaError]]:
    """Yields each topic's name, with its id or its error."""
    for _ in reader.items():
        _read_broker(reader)
        reader.skip_tags()
    reader.optional_string()  # the cluster's id
    reader.int32()  # the controller
    for _ in reader.items():
        code, name, raw_id = reader.int16(), reader.string(), reader.take(len(_NO_ID))
        reader.take(1)  # is_internal
        for _ in reader.items():
            reader.take(14)  # the error, index, leader and leader epoch
            reader.take(4 * len(reader.items()))  # the replicas
            reader.take(4 * len(reader.items()))  # the in-sync replicas
            reader.take(4 * len(reader.items()))  # the offline replicas
            reader.skip_tags()
        reader.take(4)  # the authorized operations
        reader.skip_tags()
        yield name, topic_error(code, name, "Describe") if code else _topic_id(name, raw_id)
    reader.end()


def _topic_id(name: str, raw_id: bytes) -> str | KafkaError:
    """The id as Kafka's own tools print it. It is interned, since the shared state holds the same text."""
    if raw_id == _NO_ID:
        message = f"the broker has no id for topic {name}; inter.broker.protocol.version must be 2.8 or newer"
        return Unsupported("UNSUPPORTED_VERSION", message)
    return sys.intern(base64.urlsafe_b64encode(raw_id).decode().rstrip("="))


def _read_broker(reader: Reader) -> Broker:
    return Broker(id=reader.int32(), host=reader.string(), port=reader.int32(), rack=reader.optional_string())


def _read_partition(reader: Reader) -> Partition:
    _, index, leader = reader.fields(_PARTITION)
    return Partition(index, None if leader < 0 else leader, replicas=reader.int32s(), in_sync=reader.int32s())
