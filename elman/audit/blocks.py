"""The audit history in blocks of lines, each with a note of what it holds. Only new lines are read for it."""

import asyncio
import os
import sys
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import IO

from elman.audit.file import AuditFile
from elman.audit.history import AuditFilter
from elman.audit.record import AuditRecord
from elman.cluster.errors import KafkaError, UnknownTopic, answered
from elman.cluster.model import Edge
from elman.policy.rules import first_match, is_pattern
from elman.storage.internal_topic import InternalTopic
from elman.tasks import off_loop

LINES = 250

FileKey = tuple[int, bytes]
"""The inode, which survives rotation, and the first bytes, since inodes are used again."""


@dataclass(frozen=True, slots=True, eq=False)
class Block:
    file: FileKey | None
    """None is the topic."""
    start: int
    end: int
    full: bool
    first_id: str | None
    oldest_ms: int
    newest_ms: int
    topics: tuple[str, ...]
    words: frozenset[str | None]
    """Its actions, reasons and holds."""

    @classmethod
    def of(cls, file: FileKey | None, start: int, end: int, lines: Sequence[bytes]) -> "Block":
        records = _parsed(lines)
        times = [record.at_ms for record in records] or [0]
        topics = tuple({sys.intern(record.topic or "") for record in records})
        words = frozenset(word for one in records for word in (one.action, one.reason, one.hold))
        first_id = records[0].id if records else None
        return cls(file, start, end, len(lines) >= LINES, first_id, min(times), max(times), topics, words)

    def may_hold(self, wanted: AuditFilter) -> bool:
        return (
            self.first_id is not None
            and (wanted.since_ms is None or self.newest_ms >= wanted.since_ms)
            and all(not words or self.words.intersection(words) for words in (wanted.actions, wanted.reasons))
            and (not wanted.topics or any(map(self._names, wanted.topics)))
        )

    def _names(self, pattern: str) -> bool:
        if is_pattern(pattern):
            return any(first_match([pattern], topic) for topic in self.topics)
        return pattern in self.topics


class FileBlocks:
    def __init__(self, file: AuditFile) -> None:
        self._file = file
        self._blocks: dict[FileKey, list[Block]] = {}

    async def refresh(self) -> list[Block]:
        await off_loop(self._refresh)
        return [block for blocks in self._blocks.values() for block in blocks]

    async def load(self, block: Block) -> list[AuditRecord]:
        def read() -> list[AuditRecord]:
            with self._file.opened() as files:
                for file in files:
                    if _key_of(file) == block.file:
                        file.seek(block.start)
                        return _parsed(file.read(block.end - block.start).split(b"\n"))
            return []

        return await off_loop(read)

    def _refresh(self) -> None:
        with self._file.opened() as files:
            keyed = {_key_of(file): file for file in files}
            self._blocks = {key: self._blocks.get(key, []) for key in keyed}
            for key, file in keyed.items():
                blocks, size = self._blocks[key], file.seek(0, os.SEEK_END)
                if blocks and size < blocks[-1].end:
                    blocks.clear()
                if blocks and size > blocks[-1].end and not blocks[-1].full:
                    blocks.pop()
                start = file.seek(blocks[-1].end if blocks else 0)
                while lines := [line for line in islice(file, LINES) if line.endswith(b"\n")]:
                    blocks.append(Block.of(key, start, start := start + sum(map(len, lines)), lines))
                    if len(lines) < LINES:  # the rest is a line that is still being written
                        break


class TopicBlocks:
    """Raises KafkaError."""

    def __init__(self, topic: InternalTopic) -> None:
        self._topic = topic
        self._blocks: list[Block] = []
        self._earliest = 0

    async def refresh(self) -> list[Block]:
        try:
            self._earliest, end = await self._offset(Edge.EARLIEST), await self._offset(Edge.LAST_STABLE)
        except UnknownTopic:
            self._earliest = end = 0
        blocks = self._blocks = [block for block in self._blocks if block.end > self._earliest]
        if blocks and end != blocks[-1].end:
            last = blocks[-1]
            again = await self._read(last.start, end) if last.start >= self._earliest < end else None
            if again and end > last.end and again.first_id == last.first_id:
                blocks[-1] = again
            else:  # the topic was made anew, or nearly all of it has expired
                blocks.clear()
        while (start := blocks[-1].end if blocks else self._earliest) < end:
            blocks.append(await self._read(start, end))
        return list(blocks)

    async def load(self, block: Block) -> list[AuditRecord]:
        return _parsed((await self._lines(max(block.start, self._earliest), block.end))[0])

    async def _read(self, start: int, end: int) -> Block:
        lines, end = await self._lines(start, end)
        return Block.of(None, start, end, lines)

    async def _lines(self, offset: int, end: int) -> tuple[list[bytes], int]:
        """Up to a block of lines, and the offset after them."""
        lines: list[bytes] = []
        while offset < end and len(lines) < LINES:
            page = await self._topic.admin.read_records(self._topic.name, 0, offset, LINES - len(lines))
            if page.next_offset <= offset:
                raise KafkaError("READ_STALLED", f"{self._topic.name} gave nothing at offset {offset}")
            lines += [record.value or b"" for record in page.records if record.offset < end]
            offset = min(page.next_offset, end)
            await asyncio.sleep(0)
        return lines, offset

    async def _offset(self, edge: Edge) -> int:
        name = self._topic.name
        return answered((await self._topic.admin.list_offsets({name: edge}))[name]).get(0) or 0


def _key_of(file: IO[bytes]) -> FileKey:
    file.seek(0)
    return os.fstat(file.fileno()).st_ino, file.read(64)


def _parsed(lines: Iterable[bytes]) -> list[AuditRecord]:
    return [record for record in map(AuditRecord.from_line, lines) if record]
