"""Turns records into Kafka's record batches and back. aiokafka does the packing and the compression."""

import struct
import time
from collections.abc import Iterator, Sequence
from typing import Any

from aiokafka.record.default_records import DefaultRecordBatchBuilder
from aiokafka.record.memory_records import MemoryRecords

from elman.cluster.model import Record
from elman.cluster.protocol.wire import MAX_INT32

_GZIP = 1
_ABORT_MARKER = b"\0\0"  # the type in a control record's key, after two bytes of version
_BATCH_HEAD = struct.Struct(">q8xb4xh")  # base offset, magic, attributes
_CONTROL_BATCH = 0x20
_RECORD_OVERHEAD = 32
_HEADER_OVERHEAD = 8


def size_of(record: Record) -> int:
    """An estimate of the record's bytes in a batch, before compression."""
    size = _RECORD_OVERHEAD + len(record.key or b"") + len(record.value or b"")
    for key, value in record.headers:
        size += len(key) + len(value or b"") + _HEADER_OVERHEAD
    return size


def build(records: Sequence[Record]) -> bytes:
    builder = DefaultRecordBatchBuilder(
        magic=2,
        compression_type=_GZIP,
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
    if len(data) < _BATCH_HEAD.size:
        return False
    base_offset, magic, attributes = _BATCH_HEAD.unpack_from(data)
    return bool(base_offset == offset and magic == 2 and attributes & _CONTROL_BATCH)


def committed(
    data: bytes, aborted: Sequence[Any], offset: int, limit: int, max_bytes: int
) -> tuple[list[Record], int]:
    """The committed records from `offset` on, and the offset at which the next read starts.

    It stops at `limit` records, or once they fill `max_bytes`. `aborted` is the Fetch reply's list of aborted
    transactions.
    """
    records: list[Record] = []
    size = 0
    for batch, is_committed in _batches(data, aborted):
        if is_committed:
            for raw in batch:
                if raw.offset < offset:  # A fetch starts with the whole batch that holds the offset.
                    continue
                if len(records) >= limit or size >= max_bytes:
                    return records, offset
                stamp = None if raw.timestamp is None or raw.timestamp < 0 else raw.timestamp
                records.append(Record(raw.key, raw.value, stamp, tuple(raw.headers), raw.offset))
                size += size_of(records[-1])
                offset = raw.offset + 1
        offset = max(offset, batch.next_offset)
    return records, offset


def _batches(data: bytes, aborted: Sequence[Any]) -> Iterator[tuple[Any, bool]]:
    """Yields each batch, and whether it holds committed data rather than a marker or aborted records."""
    upcoming = sorted(aborted, key=lambda transaction: transaction.first_offset, reverse=True)
    aborting_producers: set[int] = set()
    source: Any = MemoryRecords(data)
    while source.has_next():
        batch = source.next_batch()
        if not batch.validate_crc():
            raise ValueError("a checksum is wrong")
        while upcoming and upcoming[-1].first_offset < batch.next_offset:
            aborting_producers.add(upcoming.pop().producer_id)
        if batch.is_control_batch and any(marker.key[2:4] == _ABORT_MARKER for marker in batch):
            aborting_producers.discard(batch.producer_id)
        is_aborted = batch.is_transactional and batch.producer_id in aborting_producers
        yield batch, not (batch.is_control_batch or is_aborted)
