"""Kafka's wire format: the requests that elman sends, and the primitives that they are made of."""

import struct
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, NamedTuple

from elman.cluster.errors import KafkaError

INT8 = struct.Struct(">b")
INT16 = struct.Struct(">h")
INT32 = struct.Struct(">i")
INT64 = struct.Struct(">q")
MAX_INT32 = 2**31 - 1
MAX_INT64 = 2**63 - 1
MAX_STRING = 2**15 - 1
NO_TAGS = b"\0"
"""Ends each structure of a flexible request."""


@dataclass(frozen=True, slots=True)
class Api:
    """A kind of request. Its versions share one request layout, so a body is encoded before one is chosen."""

    name: str
    key: int
    versions: tuple[int, ...]
    flexible: bool = False
    throttle_at: int | None = 0
    """Where in the reply the throttle time stands; negative counts from the end."""


PRODUCE = Api("Produce", 0, (7, 8), throttle_at=-4)
FETCH = Api("Fetch", 1, (10,))  # zstd needs 10; from 11 on a follower may answer, with an old end offset
LIST_OFFSETS = Api("ListOffsets", 2, (2, 3))
LIST_TIERED_OFFSETS = Api("ListOffsets", 2, (8,), flexible=True)
METADATA = Api("Metadata", 3, (5, 6))
METADATA_WITH_IDS = Api("Metadata", 3, (11, 12), flexible=True)
OFFSET_FETCH = Api("OffsetFetch", 9, (3, 4))
FIND_COORDINATOR = Api("FindCoordinator", 10, (1, 2))
DESCRIBE_GROUPS = Api("DescribeGroups", 15, (1, 2))
LIST_GROUPS = Api("ListGroups", 16, (4,), flexible=True)
API_VERSIONS = Api("ApiVersions", 18, (0,), throttle_at=None)
CREATE_TOPICS = Api("CreateTopics", 19, (4,))
DELETE_RECORDS = Api("DeleteRecords", 21, (0, 1))
DESCRIBE_CONFIGS = Api("DescribeConfigs", 32, (1, 2))
DESCRIBE_LOG_DIRS = Api("DescribeLogDirs", 35, (0, 1))
CREATE_PARTITIONS = Api("CreatePartitions", 37, (0, 1))
INCREMENTAL_ALTER_CONFIGS = Api("IncrementalAlterConfigs", 44, (0,))
CONSUMER_GROUP_DESCRIBE = Api("ConsumerGroupDescribe", 69, (0,), flexible=True)
SHARE_GROUP_DESCRIBE = Api("ShareGroupDescribe", 77, (0, 1), flexible=True)
STREAMS_GROUP_DESCRIBE = Api("StreamsGroupDescribe", 89, (0,), flexible=True)
DESCRIBE_SHARE_GROUP_OFFSETS = Api("DescribeShareGroupOffsets", 90, (0, 1), flexible=True)


class Reply(NamedTuple):
    api: Api
    version: int
    data: bytes


def pack(layout: str, *numbers: int) -> bytes:
    try:
        return struct.pack(">" + layout, *numbers)
    except struct.error:
        raise ValueError(f"a number is too large for Kafka among {', '.join(map(str, numbers))}") from None


def string(text: str | None) -> bytes:
    if text is None:
        return b"\xff\xff"
    raw = text.encode()
    if len(raw) > MAX_STRING:
        raise ValueError(f"a text of {len(raw)} bytes is longer than the {MAX_STRING} that Kafka takes")
    return INT16.pack(len(raw)) + raw


def array(items: Iterable[bytes] | None) -> bytes:
    if items is None:
        return b"\xff\xff\xff\xff"
    encoded = list(items)
    return INT32.pack(len(encoded)) + b"".join(encoded)


def varint(number: int) -> bytes:
    return bytes([number]) if number < 0x80 else bytes([number & 0x7F | 0x80]) + varint(number >> 7)


def compact_string(text: str) -> bytes:
    raw = text.encode()
    return varint(len(raw) + 1) + raw


def compact_array(items: Iterable[bytes] | None) -> bytes:
    if items is None:
        return varint(0)
    encoded = list(items)
    return varint(len(encoded) + 1) + b"".join(encoded)


def compact_strings(texts: list[str]) -> bytes:
    return compact_array(map(compact_string, texts))


class Reader:
    """Reads a reply from front to back. Whatever does not fit raises; see `decoding`."""

    __slots__ = ("_flexible", "data", "position")

    def __init__(self, data: bytes, position: int = 0, *, flexible: bool = False) -> None:
        self.data = data
        self.position = position
        self._flexible = flexible

    def fields(self, layout: struct.Struct) -> tuple[Any, ...]:
        values = layout.unpack_from(self.data, self.position)
        self.position += layout.size
        return values

    def int16(self) -> int:
        return int(self.fields(INT16)[0])

    def int32(self) -> int:
        return int(self.fields(INT32)[0])

    def take(self, size: int) -> bytes:
        start, self.position = self.position, self.position + size
        if size < 0 or self.position > len(self.data):
            raise ValueError("a length points outside the reply")
        return self.data[start : self.position]

    def optional_string(self) -> str | None:
        size = self._varint() - 1 if self._flexible else self.int16()
        return None if size == -1 else self.take(size).decode()

    def string(self) -> str:
        text = self.optional_string()
        if text is None:
            raise ValueError("a name is null")
        return text

    def blob(self) -> bytes:
        size = self.int32()
        return b"" if size == -1 else self.take(size)

    def items(self, *, nullable: bool = False) -> range:
        count = self._varint() - 1 if self._flexible else self.int32()
        if not (-1 if nullable else 0) <= count <= len(self.data) - self.position:
            raise ValueError("a count does not fit the reply")
        return range(count)

    def int32s(self) -> tuple[int, ...]:
        count = len(self.items())
        return struct.unpack(f">{count}i", self.take(4 * count))

    def strings(self) -> list[str]:
        return [self.string() for _ in self.items()]

    def is_present(self) -> bool:
        """Reads the byte that stands before a structure that may be null."""
        return bool(self.fields(INT8)[0] >= 0)

    def skip_tags(self) -> None:
        for _ in range(self._varint()):
            self._varint()
            self.take(self._varint())

    def end(self) -> None:
        if self._flexible:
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
    """A reader that stands behind the throttle time. A reply that does not parse becomes a `KafkaError`."""
    try:
        yield Reader(reply.data, 4 if reply.api.throttle_at == 0 else 0, flexible=reply.api.flexible)
    except (struct.error, ValueError, LookupError) as error:
        raise KafkaError(
            "GARBLED_REPLY",
            f"the broker's reply to {reply.api.name} is cut short or garbled; check any proxy in between",
            temporary=True,
            sent=of_write,
        ) from error


def expect(answered: Iterable[object], asked: Iterable[object]) -> None:
    """For use inside `decoding`: a reply about anything but what was asked is garbled."""
    if set(answered) != set(asked):
        raise ValueError("the reply does not match the request")
