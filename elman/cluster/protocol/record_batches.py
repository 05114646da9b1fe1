"""Records to batches and back. aiokafka does the packing and the compression."""

import time
from collections.abc import Iterator, Sequence
from typing import Any

from aiokafka.record.default_records import DefaultRecordBatchBuilder
from aiokafka.record.memory_records import MemoryRecords

from elman.cluster.model import Record
from elman.cluster.protocol.wire import MAX_INT32

_GZIP = 1
_ABORT_MARKER = b"\0\0"
_RECORD_OVERHEAD = 32


def size_of(record: Record) -> int:
    size = _RECORD_OVERHEAD + len(record.key or b"") + len(record.value or b"")
    for key, value in record.headers:
        size += len(key) + len(value or b"") + 8
    return size


def build(records: Sequence[Record]) -> bytes:
    builder = DefaultRecordBatchBuilder(2, _GZIP, 0, -1, -1, -1, MAX_INT32)
    now = time.time_ns() // 1_000_000
    for number, record in enumerate(records):
        stamp = now if record.timestamp_ms is None else record.timestamp_ms
        builder.append(number, stamp, record.key, record.value, list(record.headers))
    return bytes(builder.build())


def committed(
    data: bytes, aborted: list[tuple[int, int]], offset: int, limit: int, room: int
) -> tuple[list[Record], int]:
    """The committed records from `offset` on, until `limit` or `room` bytes, and the offset to go on from.

    `aborted` has the producer and first offset of each aborted transaction.
    """
    records: list[Record] = []
    for batch, wanted in _batches(data, aborted):
        for raw in batch if wanted else ():
            if raw.offset < offset:  # a fetch starts with the whole batch that holds the offset
                continue
            if len(records) >= limit or room <= 0:
                return records, offset
            stamp = None if raw.timestamp is None or raw.timestamp < 0 else raw.timestamp
            records.append(Record(raw.key, raw.value, stamp, tuple(raw.headers), raw.offset))
            room -= size_of(records[-1])
            offset = raw.offset + 1
        offset = max(offset, batch.next_offset)
    return records, offset


def _batches(data: bytes, aborted: list[tuple[int, int]]) -> Iterator[tuple[Any, bool]]:
    upcoming = sorted(aborted, key=lambda transaction: transaction[1], reverse=True)
    aborting: set[int] = set()
    source: Any = MemoryRecords(data)
    while source.has_next():
        batch = source.next_batch()
        if not batch.validate_crc():
            raise ValueError("a checksum is wrong")
        while upcoming and upcoming[-1][1] < batch.next_offset:
            aborting.add(upcoming.pop()[0])
        if batch.is_control_batch and any(marker.key[2:4] == _ABORT_MARKER for marker in batch):
            aborting.discard(batch.producer_id)
        skipped = batch.is_control_batch or (batch.is_transactional and batch.producer_id in aborting)
        yield batch, not skipped
