"""Streams the history in the order of time, each line once, in bounded memory.

Neither source is sorted, since a node ships its backlog late and an intent's line has the intent's time. So a
first pass notes the times in each stretch of lines, and a second merges the stretches that overlap.
"""

import asyncio
import os
import re
from bisect import bisect_left
from collections.abc import AsyncGenerator, Awaitable, Callable, Iterator
from contextlib import aclosing
from dataclasses import dataclass
from functools import partial
from typing import IO

from elman.audit.file import AuditFile
from elman.audit.reading.chunks import Chunk, file_chunk, file_chunks, topic_chunks, topic_range
from elman.audit.reading.filter import AuditFilter
from elman.audit.record import AuditRecord
from elman.audit.tail import FileCursor, line_start
from elman.cluster.errors import KafkaError
from elman.policy.actions import Action
from elman.storage.internal_topic import InternalTopic
from elman.tasks import batched, off_loop

STRETCH_BYTES = 1024 * 1024
MAX_WAITING_BYTES = 16 * 1024 * 1024
"""If more lines than this wait for their turn, the later ones are dropped and read again afterwards."""
_LINES_PER_TURN = 100
_LINE_OVERHEAD = 250
_HEAD = re.compile(rb'\{"v": 1, "id": "([0-9a-z]+)", "atMs": ([0-9]{1,18}),')

Place = tuple[int, int, int]
"""A line's time, the number of its stretch, and its number in there. Lines come in this order."""
Line = tuple[Place, str, bytes]
"""With its id and its bytes."""


@dataclass(frozen=True, slots=True)
class _Stretch:
    first: Place
    last: Place
    load: Callable[[], Awaitable[list[bytes]]]


class History:
    """One reading of the history. Its fields are final once `batches` has ended.

    When Kafka fails, it still gives this node's own lines.
    """

    def __init__(
        self,
        file: AuditFile,
        topic: InternalTopic,
        wanted: AuditFilter,
        ask_cluster_id: Callable[[], Awaitable[str]] | None,
    ) -> None:
        """Without `ask_cluster_id` Kafka is not asked, and lines about other clusters are included."""
        self.wanted = wanted
        self.cluster_id: str | None = None
        self.error: KafkaError | None = None
        """Why other nodes' lines are missing."""
        self.unreadable = 0
        self.other_clusters = 0
        self.file_end = FileCursor()
        self.topic_end: int | None = None
        """With `file_end`, it says how far the sources reached. It is None if the topic was not read."""
        self._file, self._topic, self._ask_cluster_id = file, topic, ask_cluster_id
        self._stretches: list[_Stretch] = []
        self._at_ms, self._ids_at_that_time = 0, set[str]()
        self._expiry_ids: set[str] = set()

    async def all(self) -> list[AuditRecord]:
        """For a filter that passes few lines."""
        return [record async for batch in self.batches() for record in batch]

    async def batches(self) -> AsyncGenerator[list[AuditRecord], None]:
        """Lines of equal time stay in the order in which they were written. Raises StateError."""
        await self._survey_topic()
        # The files stay open, so that a rotation takes nothing away between the two passes.
        with self._file.opened() as files:
            for file in files:
                await off_loop(partial(self._survey_file, file))
            self._stretches.sort(key=lambda stretch: stretch.first)
            async with aclosing(self._in_order()) as merged:
                async for lines in merged:
                    for some in batched(lines, _LINES_PER_TURN):
                        if records := list(self._parse(some)):
                            yield records
                        await asyncio.sleep(0)

    async def _survey_topic(self) -> None:
        if self._ask_cluster_id is None:
            return
        try:
            self.cluster_id = await self._ask_cluster_id()
            offsets = await topic_range(self._topic, self.wanted.since_ms)
            if offsets:
                async for chunk in topic_chunks(self._topic, offsets.start, offsets.stop, STRETCH_BYTES):
                    self._survey(chunk, partial(self._load_from_topic, chunk.start, chunk.end))
            self.topic_end = offsets.stop
        except KafkaError as error:
            self.error = error

    def _survey_file(self, file: IO[bytes]) -> None:
        size = file.seek(0, os.SEEK_END)
        for chunk in file_chunks(file, 0, size, STRETCH_BYTES):
            self._survey(chunk, partial(_load_from_file, file, chunk.start, chunk.end))
        if whole := line_start(file, size):
            self.file_end = FileCursor.at(file, whole)

    def _survey(self, chunk: Chunk, load: Callable[[], Awaitable[list[bytes]]]) -> None:
        lines, unreadable = self._candidates(chunk.lines, len(self._stretches))
        self.unreadable += unreadable
        if lines:
            self._stretches.append(_Stretch(min(lines)[0], max(lines)[0], load))

    def _candidates(self, lines: list[bytes], stretch: int) -> tuple[list[Line], int]:
        """The lines that may pass, and how many are unreadable. elman's own need no parsing for that."""
        found, unreadable, wanted = [], 0, self.wanted
        for number, line in enumerate(lines):
            if (head := _HEAD.match(line)) and line.endswith(b"}"):
                at_ms, line_id = int(head[2]), head[1].decode()
            elif record := AuditRecord.from_line(line):
                at_ms, line_id = record.at_ms, record.id
            else:
                unreadable += bool(line.strip())
                continue
            if wanted.may_pass_at(at_ms, line):
                found.append(((at_ms, stretch, number), line_id, line))
        return found, unreadable

    async def _load_from_topic(self, start: int, end: int) -> list[bytes]:
        if self.error is None:
            try:
                return [line async for chunk in topic_chunks(self._topic, start, end) for line in chunk.lines]
            except KafkaError as error:
                self.error = error
        return []

    async def _in_order(self) -> AsyncGenerator[list[Line], None]:
        """Each round gives the lines from `begin` on, up to the first that it has had to drop."""
        begin = self._stretches[0].first if self._stretches else None
        while begin:
            stretches = [stretch for stretch in self._stretches if stretch.last >= begin]
            waiting: list[Line] = []
            dropped: Place | None = None
            for stretch in stretches:
                if dropped and stretch.first >= dropped:
                    break
                due = bisect_left(waiting, (stretch.first,))
                yield waiting[:due]
                del waiting[:due]
                lines, _ = self._candidates(await stretch.load(), stretch.first[1])
                waiting += [one for one in lines if one[0] >= begin and not (dropped and one[0] >= dropped)]
                waiting.sort()
                if sum(len(line) + _LINE_OVERHEAD for _, _, line in waiting) > MAX_WAITING_BYTES:
                    keep = len(waiting) * 3 // 4
                    if 0 < keep < len(waiting):
                        dropped = waiting[keep][0]
                        del waiting[keep:]
            yield waiting
            begin = dropped

    def _parse(self, lines: list[Line]) -> Iterator[AuditRecord]:
        """A line can be in both a file and the topic, and in the topic twice. Its copies have one time.

        The exception is the end of an exemption, which two nodes may write under one id.
        """
        for (at_ms, _, _), line_id, line in lines:
            if at_ms != self._at_ms:
                self._at_ms, self._ids_at_that_time = at_ms, set()
            if line_id in self._ids_at_that_time or line_id in self._expiry_ids:
                continue
            if (record := AuditRecord.from_line(line)) is None:
                self.unreadable += 1
                continue
            self._ids_at_that_time.add(line_id)
            if record.action == Action.EXEMPT_EXPIRE:
                self._expiry_ids.add(line_id)
            if self.wanted.passes(record):
                if record.is_about(self.cluster_id):
                    yield record
                else:
                    self.other_clusters += 1


async def _load_from_file(file: IO[bytes], start: int, end: int) -> list[bytes]:
    return (await off_loop(partial(file_chunk, file, start, end))).lines
