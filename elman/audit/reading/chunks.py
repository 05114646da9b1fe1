"""Reads stretches of unparsed lines from the two places that hold them: a file, and `_elman.audit`."""

import asyncio
import sys
from collections.abc import AsyncIterator, Iterator
from dataclasses import dataclass
from typing import IO

from elman.audit.record import AuditRecord
from elman.cluster.errors import UnknownTopic, answered
from elman.cluster.model import Edge
from elman.policy.durations import DAY
from elman.storage.internal_topic import InternalTopic
from elman.tasks import batched_by_weight

CLOCK_SKEW_MS = DAY
"""How far the clock of the node that wrote a line may be ahead of the broker's."""
PAGE_RECORDS = 2000


@dataclass(frozen=True, slots=True)
class Chunk:
    """Consecutive lines. `start` and `end` are byte positions in a file, or offsets in the topic."""

    start: int
    end: int
    lines: list[bytes]
    arrived_ms: int | None = None
    """When the first line reached the broker."""


def file_chunk(file: IO[bytes], start: int, end: int, max_bytes: int = sys.maxsize) -> Chunk:
    """The lines from `start` on, up to `end` or the first line that ends past `max_bytes`."""
    file.seek(start)
    data = file.read(min(max_bytes, end - start))
    if data and not data.endswith(b"\n"):
        data += file.readline(end - start - len(data))
    return Chunk(start, start + len(data), data.removesuffix(b"\n").split(b"\n"))


def file_chunks(file: IO[bytes], start: int, end: int, max_bytes: int) -> Iterator[Chunk]:
    """One chunk after another, up to `end`, or to the end of the file if that comes first."""
    while start < end and (chunk := file_chunk(file, start, end, max_bytes)).end > start:
        yield chunk
        start = chunk.end


async def topic_chunks(
    topic: InternalTopic, start: int, end: int = sys.maxsize, max_bytes: int = sys.maxsize
) -> AsyncIterator[Chunk]:
    """The chunks leave no offset out, so one may have no line. Raises KafkaError."""
    async for page in topic.pages(start, min(PAGE_RECORDS, end - start)):
        records = [record for record in page.records if record.offset < end]
        for batch in batched_by_weight(records, lambda one: len(one.value or b""), max_bytes, PAGE_RECORDS):
            lines = [record.value or b"" for record in batch]
            yield Chunk(start, batch[-1].offset + 1, lines, batch[0].timestamp_ms)
            start = batch[-1].offset + 1
            await asyncio.sleep(0)
        if start < (reached := min(page.next_offset, end)):
            yield Chunk(start, reached, [])
            start = reached
        if start >= end:
            return


async def topic_range(topic: InternalTopic, since_ms: int | None = None) -> range:
    """The offsets that may hold a line of this time or later. A topic that does not exist has none."""
    end = await topic_end(topic)
    if end is None:
        return range(0)
    start = await _offset(topic, Edge.EARLIEST if since_ms is None else max(0, since_ms - CLOCK_SKEW_MS))
    return range(end if start is None else min(start, end), end)


async def topic_end(topic: InternalTopic) -> int | None:
    """None if the topic does not exist."""
    try:
        return await _offset(topic, Edge.LAST_STABLE)
    except UnknownTopic:
        return None


async def topic_beginning_ms(topic: InternalTopic) -> int | None:
    """The time of the topic's first line, or of its arrival if that is earlier. None if it has none."""
    offsets = await topic_range(topic)
    if offsets:
        for record in (await topic.admin.read_records(topic.name, 0, offsets.start, 1)).records:
            line = AuditRecord.from_line(record.value or b"")
            return min(filter(None, (record.timestamp_ms, line.at_ms if line else None)), default=None)
    return None


async def _offset(topic: InternalTopic, position: Edge | int) -> int | None:
    return answered((await topic.admin.list_offsets({topic.name: position}))[topic.name]).get(0)
