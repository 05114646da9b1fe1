"""Replies about consumer groups."""

import struct
from collections.abc import Iterator
from typing import NamedTuple

from elman.cluster.protocol.wire import INT64, Reader

_INDEX_AND_OFFSET = struct.Struct(">iq")
_SHARE_OFFSET = struct.Struct(">iqi")  # partition, start offset, leader epoch
_NOBODY = ("Empty", "Dead")
_REBALANCING = ("PreparingRebalance", "CompletingRebalance")


class Listed(NamedTuple):
    name: str
    protocol: str
    live: bool


class Members(NamedTuple):
    group: str
    code: int
    known: bool
    """False for a group that does not exist, or that uses another protocol than the request describes."""
    live: bool
    topics: frozenset[str]
    pending: bool = False
    """The members have subscribed to topics, and the broker does not show which yet."""
    share: bool = False


class SharePosition(NamedTuple):
    start: int
    """The group has acknowledged every record before this offset. Kafka may store it long after the fact."""
    caught_up: bool
    """It has acknowledged every record of the partition."""


ShareOffsets = dict[str, dict[int, SharePosition]]


def read_listed(reader: Reader) -> Listed:
    listed = Listed(reader.string(), reader.string(), reader.string() not in _NOBODY)
    reader.skip_tags()
    return listed


def read_commits(reader: Reader) -> Iterator[tuple[str, dict[int, int], int]]:
    """Each topic's committed offsets, and the error of any of its partitions."""
    for _ in reader.items():
        topic, offsets, failure = reader.string(), {}, 0
        for _ in reader.items():
            index, offset = reader.fields(_INDEX_AND_OFFSET)
            reader.take(max(reader.int16(), 0))  # the consumer's own note
            failure = reader.int16() or failure
            if offset >= 0:
                offsets[index] = offset
        yield topic, offsets, failure


def read_classic_members(reader: Reader) -> Members:
    """One group of a DescribeGroups reply."""
    code, group, state, protocol = reader.int16(), reader.string(), reader.string(), reader.string()
    reader.string()
    topics: set[str] = set()
    members = reader.items()
    for _ in members:
        for _ in ("member", "client", "host"):
            reader.string()
        subscription, assignment = reader.blob(), reader.blob()
        if protocol == "consumer":
            topics.update(_topics_in(subscription, assigned=False), _topics_in(assignment, assigned=True))
    pending = protocol == "consumer" and state in _REBALANCING and bool(members) and not topics
    return Members(group, code, state != "Dead", bool(members), frozenset(topics), pending)


def _topics_in(blob: bytes, *, assigned: bool) -> list[str]:
    """Clients write these bytes and the broker does not check them, so nonsense spoils no other group."""
    reader, topics = Reader(blob, 2), []
    try:
        for _ in reader.items():
            topics.append(reader.string())
            if assigned:
                reader.int32s()
    except (struct.error, ValueError):
        return []
    return topics


def read_members(reader: Reader) -> Members:
    """One group of a ConsumerGroupDescribe reply."""
    code, group, state = _read_head(reader)
    reader.string()  # the assignor
    topics: set[str] = set()
    members = reader.items()
    for _ in members:
        _skip_texts(reader, "member", "instance", "rack")
        reader.int32()  # the member's epoch
        _skip_texts(reader, "client", "host")
        topics.update(reader.strings())
        reader.optional_string()  # a pattern, which shows in the assignments
        for _ in ("present assignment", "target assignment"):
            topics.update(_read_assignment(reader))
        reader.skip_tags()
    _skip_tail(reader)
    return Members(group, code, state != "Dead", bool(members), frozenset(topics))


def read_share_members(reader: Reader) -> Members:
    """One group of a ShareGroupDescribe reply."""
    code, group, state = _read_head(reader)
    reader.string()  # the assignor
    topics: set[str] = set()
    members = reader.items()
    for _ in members:
        _skip_texts(reader, "member", "rack")
        reader.int32()  # the member's epoch
        _skip_texts(reader, "client", "host")
        topics.update(reader.strings(), _read_assignment(reader))
        reader.skip_tags()
    _skip_tail(reader)
    return Members(group, code, state != "Dead", bool(members), frozenset(topics), share=True)


def read_streams_members(reader: Reader) -> Members:
    """One group of a StreamsGroupDescribe reply. Its topics are known even while it has no member."""
    code, group, state = _read_head(reader)
    topics = _read_source_topics(reader)
    members = reader.items()
    for _ in members:
        _skip_streams_member(reader)
    _skip_tail(reader)
    pending = bool(members) and not topics
    return Members(group, code, state != "Dead", bool(members), frozenset(topics), pending)


def read_share_offsets(reader: Reader, version: int) -> tuple[str, ShareOffsets, int]:
    """One group of a DescribeShareGroupOffsets reply: its name, its positions, and any error."""
    group, failure = reader.string(), 0
    topics: ShareOffsets = {}
    for _ in reader.items():
        offsets = topics.setdefault(reader.string(), {})
        reader.take(16)  # the topic's id
        for _ in reader.items():
            index, offset, _ = reader.fields(_SHARE_OFFSET)
            lag = reader.fields(INT64)[0] if version >= 1 else None
            code = reader.int16()
            reader.optional_string()  # the error's message
            reader.skip_tags()
            failure = code or failure
            if offset >= 0:
                offsets[index] = SharePosition(offset, caught_up=lag == 0)
        reader.skip_tags()
    code, _ = reader.int16(), reader.optional_string()
    reader.skip_tags()
    return group, topics, code or failure


def _read_head(reader: Reader) -> tuple[int, str, str]:
    """The error code, name and state with which the three newer replies begin a group."""
    code, _, group, state = reader.int16(), reader.optional_string(), reader.string(), reader.string()
    reader.take(8)  # two epochs
    return code, group, state


def _skip_tail(reader: Reader) -> None:
    reader.int32()  # the permitted operations
    reader.skip_tags()


def _skip_texts(reader: Reader, *names: str) -> None:
    for _ in names:
        reader.optional_string()


def _skip_pairs(reader: Reader) -> None:
    for _ in reader.items():
        _skip_texts(reader, "key", "value")
        reader.skip_tags()


def _read_assignment(reader: Reader) -> list[str]:
    topics = []
    for _ in reader.items():
        reader.take(16)  # the topic's id
        topics.append(reader.string())
        reader.int32s()
        reader.skip_tags()
    reader.skip_tags()
    return topics


def _read_source_topics(reader: Reader) -> list[str]:
    """From a streams group's topology, which is null until the group is set up."""
    topics: list[str] = []
    if not reader.is_present():
        return topics
    reader.int32()  # the topology's epoch
    for _ in reader.items(nullable=True):
        reader.string()  # the subtopology's id
        topics += reader.strings()
        reader.strings()  # the repartition topics that it writes
        _read_internal_topics(reader)  # its changelogs
        topics += _read_internal_topics(reader)  # the repartition topics that it reads
        reader.skip_tags()
    reader.skip_tags()
    return topics


def _read_internal_topics(reader: Reader) -> list[str]:
    topics = []
    for _ in reader.items():
        topics.append(reader.string())
        reader.take(6)  # partitions and replicas
        _skip_pairs(reader)  # its config
        reader.skip_tags()
    return topics


def _skip_streams_member(reader: Reader) -> None:
    reader.string()
    reader.int32()  # the member's epoch
    _skip_texts(reader, "instance", "rack", "client", "host")
    reader.int32()  # its topology's epoch
    reader.string()  # its process
    if reader.is_present():  # the host and port of its own endpoint
        reader.string()
        reader.int16()
        reader.skip_tags()
    _skip_pairs(reader)  # its client tags
    for _ in ("task offsets", "task end offsets"):
        for _ in reader.items():
            reader.string()
            reader.fields(_INDEX_AND_OFFSET)
            reader.skip_tags()
    for _ in ("present assignment", "target assignment"):
        for _ in ("active tasks", "standby tasks", "warm-up tasks"):
            for _ in reader.items():
                reader.string()
                reader.int32s()
                reader.skip_tags()
        reader.skip_tags()
    reader.take(1)  # whether it uses the classic protocol
    reader.skip_tags()
