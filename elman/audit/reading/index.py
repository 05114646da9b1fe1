"""An index of the history, by which the API finds a page's lines. It is built backwards, as far as needed.

Each audit file and the topic has one `Index`. It holds a block for each stretch of lines from its `start` to
the source's end, and an upper bound for the times of the lines before that.
"""

import asyncio
import math
import os
import sys
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import IO

from elman.audit.file import AuditFile
from elman.audit.reading.chunks import PAGE_RECORDS, Chunk, file_chunks, topic_chunks, topic_range
from elman.audit.reading.filter import AuditFilter
from elman.audit.record import AuditRecord
from elman.audit.tail import line_start
from elman.policy.actions import EXEMPTION_ACTIONS
from elman.policy.durations import SECOND
from elman.storage.internal_topic import InternalTopic
from elman.tasks import off_loop

BLOCK_BYTES = 128 * 1024
OUT_OF_ORDER_MS = 10 * SECOND
"""By how much a line's time may be later than that of the lines after it, or than its arrival in Kafka."""
_FILE_KEY_BYTES = 64

FileKey = tuple[int, bytes]
"""Identifies a file by its inode, which survives rotation, and its first bytes, since inodes are reused."""


@dataclass(frozen=True, slots=True, eq=False)
class Block:
    """Where some lines are, and enough about them to tell whether a search needs to read them."""

    index: "Index"
    start: int
    end: int
    oldest_ms: int
    newest_ms: int
    topics: tuple[str, ...]
    patterns: tuple[str, ...]
    """Those of exemptions."""
    tenants: tuple[str, ...]
    """Those of summaries."""
    labels: frozenset[str | None]
    """The actions, reasons and holds that occur in the lines. It is empty if no line could be read."""

    @classmethod
    def of(cls, index: "Index", chunk: Chunk) -> "Block":
        records = list(filter(None, map(AuditRecord.from_line, chunk.lines)))
        times = [record.at_ms for record in records] or [0]
        return cls(
            index=index,
            start=chunk.start,
            end=chunk.end,
            oldest_ms=min(times),
            newest_ms=max(times),
            topics=tuple({sys.intern(record.topic or "") for record in records}),
            patterns=tuple({one.topic or "" for one in records if one.action in EXEMPTION_ACTIONS}),
            tenants=tuple({record.tenant for record in records if record.tenant}),
            labels=frozenset(label for one in records for label in (one.action, one.reason, one.hold)),
        )

    def may_have(self, wanted: AuditFilter) -> bool:
        """Returns False only if no line of the block passes."""
        return (
            wanted.overlaps(self.oldest_ms, self.newest_ms)
            and (not wanted.reasons or not self.labels.isdisjoint(wanted.reasons))
            and (not wanted.actions or not self.labels.isdisjoint(wanted.actions))
            and (
                any(map(wanted.takes, self.topics))
                or any(wanted.takes(pattern, is_exemption=True) for pattern in self.patterns)
                or any(wanted.takes("", tenant) for tenant in self.tenants)
            )
        )


class Index(ABC):
    def __init__(self, step: int) -> None:
        """`step` is how far one `extend` goes back, in the source's own unit."""
        self.blocks: list[Block] = []
        self.start = self._end = self._earliest = 0
        self._step = step
        self._ceiling_ms = math.inf

    @property
    def ceiling_ms(self) -> float:
        """No line before `start` is later than this."""
        return self._ceiling_ms if self.start > self._earliest else -math.inf

    async def extend(self) -> list[Block]:
        """Go one step further back, and return the new blocks."""
        chunks = await self._read(max(self._earliest, self.start - self._step), self.start)
        blocks = await self._blocks_of(chunks)
        self.blocks[:0] = blocks
        self.start = blocks[0].start if blocks else self._earliest
        if blocks and blocks[0].labels:
            self._ceiling_ms = max(blocks[0].newest_ms, chunks[0].arrived_ms or 0) + OUT_OF_ORDER_MS
        return blocks

    async def load(self, block: Block) -> list[bytes]:
        chunks = await self._read(max(block.start, self._earliest), block.end)
        return [line for chunk in chunks for line in chunk.lines]

    async def follow(self, earliest: int, end: int) -> None:
        """Take in what the source has gained and lost. If it has gained much, start again from its end."""
        self._earliest = earliest
        self.blocks = [block for block in self.blocks if block.end > earliest]
        if not self.blocks or not 0 <= end - self._end <= 8 * self._step:
            self._start_over(end)
        elif end > self._end:  # The new lines first fill up the last block.
            chunks = await self._read(max(self.blocks[-1].start, earliest), end)
            self.blocks[-1:] = await self._blocks_of(chunks)
            self._end = end

    async def _blocks_of(self, chunks: list[Chunk]) -> list[Block]:
        blocks = []
        for chunk in chunks:
            blocks.append(Block.of(self, chunk))
            await asyncio.sleep(0)
        return blocks

    def _start_over(self, end: int) -> None:
        self.blocks, self.start, self._end, self._ceiling_ms = [], end, end, math.inf

    @abstractmethod
    async def _read(self, start: int, end: int) -> list[Chunk]: ...


class FileIndex(Index):
    """Its methods raise StateError."""

    def __init__(self, audit_file: AuditFile, key: FileKey) -> None:
        super().__init__(step=2 * BLOCK_BYTES)
        self._audit_file, self._key = audit_file, key

    async def _read(self, start: int, end: int) -> list[Chunk]:
        """It begins with the line that holds `start`, and finds nothing if rotation has deleted the file."""

        def read(file: IO[bytes]) -> list[Chunk]:
            return list(file_chunks(file, line_start(file, start), end, BLOCK_BYTES))

        return await off_loop(lambda: self._with_file(read))

    def _with_file(self, read: Callable[[IO[bytes]], list[Chunk]]) -> list[Chunk]:
        with self._audit_file.opened() as files:
            return next((read(file) for file in files if _key_of(file) == self._key), [])


class FileIndexes:
    """Holds an index for each audit file, as of the last `refresh`."""

    def __init__(self, audit_file: AuditFile) -> None:
        self._audit_file = audit_file
        self._indexes: dict[FileKey, FileIndex] = {}

    async def refresh(self) -> list[Index]:
        def sizes() -> dict[FileKey, int]:
            with self._audit_file.opened() as files:
                return {_key_of(file): line_start(file, file.seek(0, os.SEEK_END)) for file in files}

        found = await off_loop(sizes)
        self._indexes = {key: self._indexes.get(key) or FileIndex(self._audit_file, key) for key in found}
        for key, index in self._indexes.items():
            await index.follow(0, found[key])
        return list(self._indexes.values())


class TopicIndex(Index):
    """A topic that does not exist counts as empty. Its methods raise KafkaError."""

    def __init__(self, topic: InternalTopic) -> None:
        super().__init__(step=PAGE_RECORDS)
        self._topic = topic
        self._topic_id: str | None = None

    async def refresh(self) -> None:
        offsets, current_id = await topic_range(self._topic), await self._topic.topic_id()
        if current_id != self._topic_id:
            self._topic_id = current_id
            self._start_over(offsets.stop)
        await self.follow(offsets.start, offsets.stop)

    async def _read(self, start: int, end: int) -> list[Chunk]:
        return [chunk async for chunk in topic_chunks(self._topic, start, end, BLOCK_BYTES)]


def _key_of(file: IO[bytes]) -> FileKey:
    file.seek(0)
    return os.fstat(file.fileno()).st_ino, file.read(_FILE_KEY_BYTES)
