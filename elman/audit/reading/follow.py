"""Gives the lines that are written after a history was read, as they come."""

import asyncio
from collections import OrderedDict
from collections.abc import AsyncIterator, Awaitable, Callable, Iterable
from functools import partial

from elman import timings
from elman.audit.file import AuditFile
from elman.audit.reading.chunks import topic_chunks, topic_range
from elman.audit.reading.history import History
from elman.audit.record import AuditRecord
from elman.audit.tail import lines_after
from elman.cluster.errors import KafkaError
from elman.storage.internal_topic import InternalTopic
from elman.tasks import off_loop

MAX_RECENT_IDS = 50_000


class RecentIds:
    """Remembers the last few ids, to tell a line from a copy that comes soon after it."""

    def __init__(self) -> None:
        self._ids: OrderedDict[str, None] = OrderedDict()

    def first_copies(self, records: Iterable[AuditRecord]) -> list[AuditRecord]:
        new = []
        for record in records:
            if record.id not in self._ids:
                self._ids[record.id] = None
                new.append(record)
        while len(self._ids) > MAX_RECENT_IDS:
            self._ids.popitem(last=False)
        return new


class Follower:
    """Holds how far the files and the topic have been read. It begins where the history's reading ended."""

    def __init__(
        self,
        file: AuditFile,
        topic: InternalTopic,
        history: History,
        ask_cluster_id: Callable[[], Awaitable[str]] | None,
    ) -> None:
        self._file, self._topic, self._history, self._ask_cluster_id = file, topic, history, ask_cluster_id
        self._cursor, self._offset, self._cluster_id = history.file_end, history.topic_end, history.cluster_id

    async def batches(
        self, shown: RecentIds, on_change: Callable[[KafkaError | None], None]
    ) -> AsyncIterator[list[AuditRecord]]:
        """It never ends. `on_change` is called when Kafka stops answering, and when it answers again."""
        error = self._history.error
        while True:
            while lines := await self._next_in_files():
                yield shown.first_copies(self._wanted(lines))
            was_failing = error is not None
            try:
                async for lines in self._new_in_topic():
                    yield shown.first_copies(self._wanted(lines))
                error = None
            except KafkaError as failure:
                error = failure
            if was_failing != (error is not None):
                on_change(error)
            await asyncio.sleep(timings.FOLLOW_POLL_S)

    async def _next_in_files(self) -> list[bytes]:
        lines, self._cursor = await off_loop(partial(lines_after, self._file, self._cursor))
        return lines

    async def _new_in_topic(self) -> AsyncIterator[list[bytes]]:
        if self._ask_cluster_id is None:
            return
        self._cluster_id = await self._ask_cluster_id()
        offsets = await topic_range(
            self._topic, self._history.wanted.since_ms if self._offset is None else None
        )
        if self._offset is None or not offsets.start <= self._offset <= offsets.stop:
            self._offset = offsets.start
        if self._offset < offsets.stop:
            async for chunk in topic_chunks(self._topic, self._offset, offsets.stop):
                self._offset = chunk.end
                yield chunk.lines

    def _wanted(self, lines: list[bytes]) -> list[AuditRecord]:
        return [record for record, _ in self._history.wanted.select(lines, self._cluster_id)]
