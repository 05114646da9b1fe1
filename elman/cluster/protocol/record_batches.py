"""Turns records into Kafka's record batches and back.

aiokafka packs them. It would unpack a batch whole, so here it reads only the formats before Kafka 0.11.
"""

import struct
import time
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from aiokafka.record.default_records import DefaultRecordBatchBuilder
from aiokafka.record.memory_records import MemoryRecords
from aiokafka.record.util import calc_crc32c

from elman.cluster.model import Record, Truncated
from elman.cluster.protocol import unpacking
from elman.cluster.protocol.unpacking import TooLarge, Unpacked
from elman.cluster.protocol.wire import MAX_INT32, Reader

MAX_RECORD_BYTES = 8 * 2**20
"""How much is kept of a record's key, value and headers together. Each keeps its start in any case."""
MAX_HEADERS = 256

_MIN_KEPT_BYTES = 4096
_ABORT_MARKER = b"\0\0"  # the type in a control record's key, after two bytes of version
_ANY_HEAD = struct.Struct(">qi4xb")  # offset, length, magic
_HEAD = struct.Struct(">q4x4xbIhiqqq6xi")
_LENGTH_ENDS_AT, _CHECKED_FROM = 12, 21
_CODEC, _LOG_APPEND_TIME, _TRANSACTIONAL, _CONTROL_BATCH = 0x07, 0x08, 0x10, 0x20
_RECORD_OVERHEAD = 32
_HEADER_OVERHEAD = 8


class _Head(NamedTuple):
    """The fields of `_HEAD`."""

    base_offset: int
    magic: int
    checksum: int
    attributes: int
    last_offset_delta: int
    first_timestamp: int
    max_timestamp: int
    producer_id: int
    records: int


class _Batch(NamedTuple):
    records: Iterator[Record]
    """Those from the wanted offset on. Nothing is unpacked until they are asked for."""
    next_offset: int
    attributes: int = 0
    producer_id: int = -1


def size_of(record: Record) -> int:
    """An estimate of the record's bytes in a batch, before compression."""
    size = _RECORD_OVERHEAD + len(record.key or b"") + len(record.value or b"")
    for key, value in record.headers:
        size += len(key) + len(value or b"") + _HEADER_OVERHEAD
    return size


def build(records: Sequence[Record]) -> bytes:
    builder = DefaultRecordBatchBuilder(
        magic=2,
        compression_type=unpacking.GZIP,
        is_transactional=0,
        producer_id=-1,
        producer_epoch=-1,
        base_sequence=-1,
        batch_size=MAX_INT32,
    )
    now = time.time_ns() // 1_000_000
    for number, record in enumerate(records):
        stamp = now if record.timestamp_ms is None else record.timestamp_ms
        builder.append(number, stamp, record.key, record.value, list(record.headers))
    return bytes(builder.build())


def starts_with_marker(data: bytes, offset: int) -> bool:
    """Whether the fetched bytes begin with a transaction marker at the offset. No record is unpacked."""
    if len(data) < _HEAD.size:
        return False
    head = _Head(*_HEAD.unpack_from(data))
    return bool(head.base_offset == offset and head.magic == 2 and head.attributes & _CONTROL_BATCH)


def committed(
    data: bytes, aborted: Sequence[Any], offset: int, limit: int, max_bytes: int
) -> tuple[list[Record], int]:
    """The committed records from `offset` on, and the offset at which the next read starts.

    It stops at `limit` records, or once they fill `max_bytes`. `aborted` is the Fetch reply's list of aborted
    transactions. Raises TooLarge if no record can be reached without unpacking too much.
    """
    records: list[Record] = []
    size, start = 0, offset
    try:
        for batch, is_committed in _with_outcomes(_batches(data, offset), aborted):
            for record in batch.records if is_committed else ():
                if len(records) >= limit or size >= max_bytes:
                    return records, offset
                records.append(record)
                size += size_of(record)
                offset = record.offset + 1
            offset = max(offset, batch.next_offset)
    except TooLarge:
        if offset == start:
            raise
    return records, offset


def _with_outcomes(batches: Iterator[_Batch], aborted: Sequence[Any]) -> Iterator[tuple[_Batch, bool]]:
    """Yields each batch, and whether it holds committed data rather than a marker or aborted records."""
    upcoming = sorted(aborted, key=lambda transaction: transaction.first_offset, reverse=True)
    aborting_producers: set[int] = set()
    for batch in batches:
        while upcoming and upcoming[-1].first_offset < batch.next_offset:
            aborting_producers.add(upcoming.pop().producer_id)
        is_marker = batch.attributes & _CONTROL_BATCH
        if is_marker and any((marker.key or b"")[2:4] == _ABORT_MARKER for marker in batch.records):
            aborting_producers.discard(batch.producer_id)
        is_aborted = batch.attributes & _TRANSACTIONAL and batch.producer_id in aborting_producers
        yield batch, not (is_marker or is_aborted)


def _batches(data: bytes, offset: int) -> Iterator[_Batch]:
    """A fetch starts with the whole batch that holds the offset, and may end with part of one."""
    reader = Reader(data)
    while len(data) - reader.position >= _ANY_HEAD.size:
        last_offset, length, magic = _ANY_HEAD.unpack_from(data, reader.position)
        if reader.position + _LENGTH_ENDS_AT + length > len(data):
            return
        raw = reader.take(_LENGTH_ENDS_AT + length)
        if magic < 2:
            yield _Batch(_old_records(raw, magic, offset), last_offset + 1)
            continue
        head = _Head(*_HEAD.unpack_from(raw))
        checked: Any = memoryview(raw)[_CHECKED_FROM:]
        if calc_crc32c(checked) != head.checksum:
            raise ValueError("a checksum is wrong")
        next_offset = head.base_offset + head.last_offset_delta + 1
        yield _Batch(_records(raw, head, offset), next_offset, head.attributes, head.producer_id)


def _records(raw: bytes, head: _Head, from_offset: int) -> Iterator[Record]:
    source = Unpacked(head.attributes & _CODEC, raw, _HEAD.size)
    for _ in range(head.records):
        end = source.varint() + source.position
        source.take(1)  # the attributes
        stamp, offset = head.first_timestamp + source.varint(), head.base_offset + source.varint()
        if head.attributes & _LOG_APPEND_TIME:
            stamp = head.max_timestamp
        if offset >= from_offset:
            yield _read_record(source, offset, None if stamp < 0 else stamp)
        source.take(end - source.position)


def _read_record(source: Unpacked, offset: int, stamp: int | None) -> Record:
    keep_until = source.position + MAX_RECORD_BYTES
    key, value = _read_bytes(source, keep_until), _read_bytes(source, keep_until)
    count, headers = source.varint(), []
    for _ in range(min(count, MAX_HEADERS)):
        name = source.take(source.varint(), _MIN_KEPT_BYTES).decode(errors="replace")
        headers.append((name, _read_bytes(source, keep_until)))
    return Record(key, value, stamp, tuple(headers), offset, count - len(headers))


def _read_bytes(source: Unpacked, keep_until: int) -> bytes | None:
    if (size := source.varint()) == -1:
        return None
    kept = source.take(size, max(_MIN_KEPT_BYTES, keep_until - source.position))
    return kept if len(kept) == size else Truncated(kept, size)


def _old_records(raw: bytes, magic: int, from_offset: int) -> Iterator[Record]:
    """A message of the old formats is one record, or has a compressed batch as its value."""
    reader = Reader(raw, _ANY_HEAD.size)
    codec = reader.take(1 + 8 * magic)[0] & _CODEC  # the attributes, and from version 1 on a timestamp
    _, value = reader.blob(), reader.blob()
    Unpacked(codec, value, limit=unpacking.MAX_WHOLE_BYTES).skip_to_end()
    batch: Any = MemoryRecords(raw).next_batch()
    if not batch.validate_crc():
        raise ValueError("a checksum is wrong")
    for old in batch:
        if old.offset >= from_offset:
            stamp = None if old.timestamp is None or old.timestamp < 0 else old.timestamp
            yield Record(old.key, old.value, stamp, (), old.offset)
