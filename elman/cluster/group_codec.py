"""Replies about consumer groups."""

import struct
from collections.abc import Iterator
from typing import NamedTuple

from elman.cluster.wire import Reader

_INDEX_AND_OFFSET = struct.Struct(">iq")
_NOBODY = ("Empty", "Dead")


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
    return Members(group, code, state != "Dead", bool(members), frozenset(topics))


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
    code, _, group, state = reader.int16(), reader.optional_string(), reader.string(), reader.string()
    reader.take(8)  # two epochs
    reader.string()
    topics: set[str] = set()
    members = reader.items()
    for _ in members:
        for _ in ("member", "instance", "rack"):
            reader.optional_string()
        reader.int32()
        for _ in ("client", "host"):
            reader.string()
        topics.update([reader.string() for _ in reader.items()])
        reader.optional_string()  # a pattern, which shows in the assignments
        for _ in ("present assignment", "target assignment"):
            for _ in reader.items():
                reader.take(16)
                topics.add(reader.string())
                reader.int32s()
                reader.skip_tags()
            reader.skip_tags()
        reader.skip_tags()
    reader.int32()
    reader.skip_tags()
    return Members(group, code, state != "Dead", bool(members), frozenset(topics))
