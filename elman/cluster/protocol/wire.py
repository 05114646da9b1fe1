"""Kafka's wire format: the kinds of request that elman sends, and the primitives that they are made of."""

import struct
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, NamedTuple

from aiokafka.protocol import admin, commit, coordination, fetch, group, produce
from aiokafka.protocol.api import RequestStruct
from aiokafka.protocol.types import Schema

from elman.cluster.errors import KafkaError

INT8 = struct.Struct(">b")
INT16 = struct.Struct(">h")
INT32 = struct.Struct(">i")
INT64 = struct.Struct(">q")
MAX_INT32 = 2**31 - 1
MAX_INT64 = 2**63 - 1
NOT_A_BROKER = -1  # a client's replica id
ANY_LEADER_EPOCH = -1
FALSE = b"\0"
NO_TAGS = b"\0"
"""An empty list of tagged fields, which ends each structure of a flexible request."""

_MAX_STRING = 2**15 - 1

Versions = Mapping[int, tuple[int, int]]
"""The oldest and the newest version of each request that a broker offers, by API key."""


@dataclass(frozen=True, slots=True)
class Api:
    """A kind of request. All its `versions` share one request layout, so one encoded body suits them all."""

    name: str
    key: int
    versions: tuple[int, ...]
    layouts: tuple[type[RequestStruct], ...] = ()
    """aiokafka's declarations, oldest first, for use with `schemas`. Each holds until the next one begins."""
    flexible: bool = False
    """The request and its reply use compact lengths and tagged fields."""
    throttle_at: int | None = 0
    """The position of the throttle time in the reply. A negative position counts from the end."""

    @property
    def request_schema(self) -> Schema:
        return self.layouts[0].SCHEMA

    def version_for(self, offered: Versions) -> int | None:
        """The newest version that both elman and the broker speak."""
        oldest, newest = offered.get(self.key, (0, -1))
        return max((version for version in self.versions if oldest <= version <= newest), default=None)


PRODUCE = Api("Produce", 0, (7, 8), (produce.ProduceRequest_v7, produce.ProduceRequest_v8), throttle_at=-4)
# Reading zstd needs version 10. From version 11 on, a follower may answer, with an end offset that is behind.
FETCH = Api("Fetch", 1, (10,), (fetch.FetchRequest_v10,))
LIST_OFFSETS = Api("ListOffsets", 2, (2, 3))
LIST_TIERED_OFFSETS = Api("ListOffsets", 2, (8,), flexible=True)
METADATA = Api("Metadata", 3, (5, 6))
METADATA_WITH_IDS = Api("Metadata", 3, (11, 12), flexible=True)
# Only the reply is as in version 3. The request has lost a field, so `membership` declares its own.
OFFSET_COMMIT = Api("OffsetCommit", 8, (5,), (commit.OffsetCommitRequest_v3,))
OFFSET_FETCH = Api("OffsetFetch", 9, (3, 4))
FIND_COORDINATOR = Api("FindCoordinator", 10, (1, 2), (coordination.FindCoordinatorRequest_v1,))
JOIN_GROUP = Api("JoinGroup", 11, (4,), (group.JoinGroupRequest_v2,))
HEARTBEAT = Api("Heartbeat", 12, (1, 2), (group.HeartbeatRequest_v1,))
LEAVE_GROUP = Api("LeaveGroup", 13, (1, 2), (group.LeaveGroupRequest_v1,))
SYNC_GROUP = Api("SyncGroup", 14, (1, 2), (group.SyncGroupRequest_v1,))
DESCRIBE_GROUPS = Api("DescribeGroups", 15, (1, 2))
LIST_GROUPS = Api("ListGroups", 16, (4,), flexible=True)
API_VERSIONS = Api("ApiVersions", 18, (0,), (admin.ApiVersionRequest_v0,), throttle_at=None)
CREATE_TOPICS = Api("CreateTopics", 19, (4,), (admin.CreateTopicsRequest_v3,))
CREATE_TOPICS_WITH_DEFAULTS = Api("CreateTopics", 19, (5, 6), flexible=True)
DELETE_RECORDS = Api("DeleteRecords", 21, (0, 1), (admin.DeleteRecordsRequest_v0,))
DESCRIBE_CONFIGS = Api("DescribeConfigs", 32, (1, 2), (admin.DescribeConfigsRequest_v1,))
DESCRIBE_LOG_DIRS = Api("DescribeLogDirs", 35, (0, 1))
DESCRIBE_VOLUMES = Api("DescribeLogDirs", 35, (2, 3, 4), flexible=True)
CREATE_PARTITIONS = Api("CreatePartitions", 37, (0, 1), (admin.CreatePartitionsRequest_v0,))
INCREMENTAL_ALTER_CONFIGS = Api("IncrementalAlterConfigs", 44, (0,))
CONSUMER_GROUP_DESCRIBE = Api("ConsumerGroupDescribe", 69, (0,), flexible=True)
SHARE_GROUP_DESCRIBE = Api("ShareGroupDescribe", 77, (0, 1), flexible=True)
STREAMS_GROUP_DESCRIBE = Api("StreamsGroupDescribe", 89, (0,), flexible=True)
DESCRIBE_SHARE_GROUP_OFFSETS = Api("DescribeShareGroupOffsets", 90, (0, 1), flexible=True)


class Reply(NamedTuple):
    api: Api
    version: int
    data: bytes
    """The body, without the response header."""


def pack(layout: str, *numbers: int) -> bytes:
    """Like `struct.pack` in network byte order, but a number that does not fit raises ValueError."""
    try:
        return struct.pack(">" + layout, *numbers)
    except struct.error:
        raise ValueError(f"a number is too large for Kafka among {', '.join(map(str, numbers))}") from None


def string(text: str | None) -> bytes:
    if text is None:
        return b"\xff\xff"
    raw = text.encode()
    if len(raw) > _MAX_STRING:
        raise ValueError(f"a text of {len(raw)} bytes is longer than the {_MAX_STRING} that Kafka takes")
    return INT16.pack(len(raw)) + raw


def array(items: Iterable[bytes] | None) -> bytes:
    if items is None:
        return b"\xff\xff\xff\xff"
    encoded = list(items)
    return INT32.pack(len(encoded)) + b"".join(encoded)


def _varint(number: int) -> bytes:
    return bytes([number]) if number < 0x80 else bytes([number & 0x7F | 0x80]) + _varint(number >> 7)


def compact_string(text: str) -> bytes:
    raw = text.encode()
    return _varint(len(raw) + 1) + raw


def compact_array(items: Iterable[bytes] | None) -> bytes:
    if items is None:
        return _varint(0)
    encoded = list(items)
    return _varint(len(encoded) + 1) + b"".join(encoded)


def compact_strings(texts: list[str]) -> bytes:
    return compact_array(map(compact_string, texts))


class Reader:
    """A position in a reply, which each read advances. Bad bytes raise errors that `decoding` handles."""

    __slots__ = ("data", "flexible", "position")

    def __init__(self, data: bytes, position: int = 0, *, flexible: bool = False) -> None:
        self.data = data
        self.position = position
        self.flexible = flexible

    def fields(self, layout: struct.Struct) -> tuple[Any, ...]:
        values = layout.unpack_from(self.data, self.position)
        self.position += layout.size
        return values

    def int16(self) -> int:
        number: int = INT16.unpack_from(self.data, self.position)[0]
        self.position += 2
        return number

    def int32(self) -> int:
        number: int = INT32.unpack_from(self.data, self.position)[0]
        self.position += 4
        return number

    def take(self, size: int) -> bytes:
        start, self.position = self.position, self.position + size
        if size < 0 or self.position > len(self.data):
            raise ValueError("a length points outside the reply")
        return self.data[start : self.position]

    def optional_string(self) -> str | None:
        size = self._varint() - 1 if self.flexible else self.int16()
        return None if size == -1 else self.take(size).decode()

    def string(self) -> str:
        """A null has the length -1, which `take` refuses."""
        return self.take(self._varint() - 1 if self.flexible else self.int16()).decode()

    def blob(self) -> bytes:
        size = self.int32()
        return b"" if size == -1 else self.take(size)

    def items(self, *, nullable: bool = False) -> range:
        """Reads an array's length. The caller reads one item for each step of the range."""
        count = self._varint() - 1 if self.flexible else self.int32()
        min_count = -1 if nullable else 0
        if not min_count <= count <= len(self.data) - self.position:
            raise ValueError("a count does not fit the reply")
        return range(count)

    def int32s(self) -> tuple[int, ...]:
        count = len(self.items())
        return struct.unpack(f">{count}i", self.take(4 * count))

    def skip_tags(self) -> None:
        for _ in range(self._varint()):
            self._varint()  # the tag
            self.take(self._varint())

    def end(self) -> None:
        if self.flexible:
            self.skip_tags()
        if self.position != len(self.data):
            raise ValueError("the reply does not end where it should")

    def _varint(self) -> int:
        number = 0
        for shift in range(0, 35, 7):
            byte = self.data[self.position]
            self.position += 1
            number |= (byte & 0x7F) << shift
            if byte < 0x80:
                return number
        raise ValueError("a number does not end")


@contextmanager
def decoding(reply: Reply, *, of_write: bool = False) -> Iterator[Reader]:
    """Gives a reader that has skipped any leading throttle time. A parsing error becomes GARBLED_REPLY.

    With `of_write` that error has `sent` set, because the broker may have carried out the write.
    """
    start = INT32.size if reply.api.throttle_at == 0 else 0
    try:
        yield Reader(reply.data, start, flexible=reply.api.flexible)
    except (struct.error, ValueError, LookupError) as error:
        raise KafkaError(
            "GARBLED_REPLY",
            f"the broker's reply to {reply.api.name} is cut short or garbled; check any proxy in between",
            temporary=True,
            sent=of_write,
        ) from error


def expect(answered: Iterable[object], asked: Iterable[object]) -> None:
    """Inside `decoding`, rejects a reply that is not about exactly what was asked."""
    if set(answered) != set(asked):
        raise ValueError("the reply does not match the request")
