"""Reads audit lines from the two places that hold them: this node's files and the topic `_elman.audit`.

Both sources give their lines in chunks. `scan` passes every chunk on and keeps nothing. `refresh` keeps a
small summary of each chunk, called a block, and reads only what is new. `load` reads a block's lines again.
"""

import asyncio
import os
import sys
from collections.abc import AsyncIterator, Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice
from typing import IO

from elman.audit.file import AuditFile
from elman.audit.record import AuditRecord
from elman.cluster.errors import UnknownTopic, answered
from elman.cluster.model import Edge
from elman.policy.durations import DAY
from elman.storage.internal_topic import InternalTopic
from elman.tasks import off_loop

BLOCK_LINES = 250
SCAN_RECORDS = 1000
"""How many records a scan asks Kafka for at a time."""
CLOCK_SKEW_MS = DAY
"""How far the clock of the node that wrote a line may be ahead of the broker's."""
FILE_KEY_BYTES = 64

FileKey = tuple[int, bytes]
"""Identifies a file by its inode, which survives rotation, and its first bytes, since inodes are reused."""


@dataclass(frozen=True, slots=True)
class Chunk:
    """Consecutive lines, parsed. `start` and `end` are byte positions in a file, or offsets in the topic."""

    start: int
    end: int
    records: list[AuditRecord]
    unreadable: int
    """How many of the lines are neither audit records nor blank."""

    @classmethod
    def parse(cls, start: int, end: int, lines: Iterable[bytes]) -> "Chunk":
        records, unreadable = [], 0
        for line in lines:
            if record := AuditRecord.from_line(line):
                records.append(record)
            elif line.strip():
                unreadable += 1
        return cls(start, end, records, unreadable)


@dataclass(frozen=True, slots=True, eq=False)
class Block:
    """Where a chunk is, and enough about its lines to tell whether a search needs to read them."""

    file: FileKey | None
    """It is None for a block of the topic."""
    start: int
    end: int
    first_id: str | None
    """It is None if no line could be read."""
    oldest_ms: int
    newest_ms: int
    topics: tuple[str, ...]
    labels: frozenset[str | None]
    """The actions, reasons and holds that occur in the lines."""

    @classmethod
    def of(cls, chunk: Chunk, file: FileKey | None = None) -> "Block":
        records = chunk.records
        times = [record.at_ms for record in records] or [0]
        labels = [label for record in records for label in (record.action, record.reason, record.hold)]
        return cls(
            file=file,
            start=chunk.start,
            end=chunk.end,
            first_id=records[0].id if records else None,
            oldest_ms=min(times),
            newest_ms=max(times),
            topics=tuple({sys.intern(record.topic or "") for record in records}),
            labels=frozenset(labels),
        )


class FileSource:
    """Holds the blocks of each audit file as of the last `refresh`. Its methods raise StateError."""

    def __init__(self, audit_file: AuditFile) -> None:
        self._audit_file = audit_file
        self._blocks: dict[FileKey, list[Block]] = {}

    async def scan(self, receive: Callable[[Chunk], None]) -> None:
        def read() -> None:
            with self._audit_file.opened() as files:
                for file in files:
                    for chunk in _file_chunks(file, 0):
                        receive(chunk)

        await off_loop(read)

    async def refresh(self) -> list[Block]:
        await off_loop(self._refresh)
        return [block for blocks in self._blocks.values() for block in blocks]

    async def load(self, block: Block) -> list[AuditRecord]:
        """Returns nothing if rotation has deleted the block's file."""

        def read() -> list[AuditRecord]:
            with self._audit_file.opened() as files:
                for file in files:
                    if _key_of(file) == block.file:
                        file.seek(block.start)
                        lines = file.read(block.end - block.start).split(b"\n")
                        return Chunk.parse(block.start, block.end, lines).records
            return []

        return await off_loop(read)

    def _refresh(self) -> None:
        with self._audit_file.opened() as files:
            by_key = {_key_of(file): file for file in files}
            self._blocks = {key: self._blocks.get(key, []) for key in by_key}
            for key, file in by_key.items():
                blocks, size = self._blocks[key], file.seek(0, os.SEEK_END)
                if blocks and size < blocks[-1].end:  # Someone has truncated the file.
                    blocks.clear()
                elif blocks and size > blocks[-1].end:  # The new lines first fill up the last block.
                    blocks.pop()
                start = blocks[-1].end if blocks else 0
                blocks.extend(Block.of(chunk, key) for chunk in _file_chunks(file, start))


class TopicSource:
    """Holds the topic's blocks and its first offset as of the last `refresh`. Its methods raise KafkaError.

    A topic that does not exist counts as empty.
    """

    def __init__(self, topic: InternalTopic) -> None:
        self._topic = topic
        self._blocks: list[Block] = []
        self._earliest = 0

    async def scan(self, receive: Callable[[Chunk], None], since_ms: int | None) -> None:
        """With `since_ms`, skip the records that reached the broker too early to hold such a line."""
        position = Edge.EARLIEST if since_ms is None else max(0, since_ms - CLOCK_SKEW_MS)
        with suppress(UnknownTopic):
            start = await self._offset(position)
            if start is not None:
                async for chunk in self._chunks(start, size=SCAN_RECORDS):
                    receive(chunk)

    async def refresh(self) -> list[Block]:
        try:
            earliest = await self._offset(Edge.EARLIEST) or 0
            end = await self._offset(Edge.LAST_STABLE) or 0
        except UnknownTopic:
            earliest = end = 0
        self._earliest = earliest
        self._blocks = [block for block in self._blocks if block.end > earliest]
        if self._blocks and end != self._blocks[-1].end:
            await self._reread_last_block(end)
        start = self._blocks[-1].end if self._blocks else earliest
        if start < end:
            async for chunk in self._chunks(start, end):
                self._blocks.append(Block.of(chunk))
        return list(self._blocks)

    async def load(self, block: Block) -> list[AuditRecord]:
        chunks = self._chunks(max(block.start, self._earliest), block.end)
        return [record async for chunk in chunks for record in chunk.records]

    async def _reread_last_block(self, end: int) -> None:
        """Fill up the last block with new lines.

        If it no longer starts with the same line, the topic was recreated or has nearly all expired, and
        every block is forgotten.
        """
        last = self._blocks[-1]
        if self._earliest <= last.start and last.end < end:
            reread = Block.of(await anext(self._chunks(last.start, end)))
            if reread.first_id == last.first_id:
                self._blocks[-1] = reread
                return
        self._blocks.clear()

    async def _chunks(
        self, start: int, end: int = sys.maxsize, size: int = BLOCK_LINES
    ) -> AsyncIterator[Chunk]:
        async for page in self._topic.pages(start, size):
            lines = [record.value or b"" for record in page.records if record.offset < end]
            yield Chunk.parse(start, min(page.next_offset, end), lines)
            await asyncio.sleep(0)
            start = page.next_offset
            if start >= end:
                return

    async def _offset(self, position: Edge | int) -> int | None:
        """The offset at an edge or a time. It is None for a time after the last record."""
        name = self._topic.name
        offsets = await self._topic.admin.list_offsets({name: position})
        return answered(offsets[name]).get(0)


def _file_chunks(file: IO[bytes], start: int) -> Iterator[Chunk]:
    """A last line with no newline is torn or still being written. It is parsed, but lies after `end`."""
    file.seek(start)
    while lines := list(islice(file, BLOCK_LINES)):
        end = start + sum(map(len, lines))
        if not lines[-1].endswith(b"\n"):
            yield Chunk.parse(start, end - len(lines[-1]), lines)
            return
        yield Chunk.parse(start, end, lines)
        start = end


def _key_of(file: IO[bytes]) -> FileKey:
    file.seek(0)
    return os.fstat(file.fileno()).st_ino, file.read(FILE_KEY_BYTES)
