"""The present content of one of elman's compacted topics, kept up to date by reading to its end."""

import asyncio
import json
import logging
import sys
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any

from elman.audit.own_topic import OwnTopic
from elman.cluster.admin import Admin
from elman.cluster.errors import KafkaError, UnknownTopic
from elman.cluster.model import Edge, Record
from elman.policy.durations import HOUR

FORMAT_VERSION = 1
SMALL_BATCH = 100
_PAGE = 4000
_SHARED_BYTES = 256

Entry = Mapping[str, Any]
"""Never changed once made, so that the thousands of keys with one value can share one."""

log = logging.getLogger(__name__)


@dataclass
class _News:
    entries: dict[str, tuple[Entry | None, int]] = field(default_factory=dict)
    """Each key's latest value and time, in the order in which those were written."""
    last: Record | None = None
    foreign: bool = False

    def add(self, record: Record) -> None:
        self.last, value = record, record.value
        try:
            entry = None if value is None else (_shared if len(value) <= _SHARED_BYTES else _parse)(value)
            key = (record.key or b"").decode()
            self.entries.pop(key, None)
            self.entries[key] = entry, record.timestamp_ms or 0
        except (ValueError, RecursionError):
            self.foreign = True


class Mirror:
    """Keys are text and values are JSON objects. An absent topic is an empty one."""

    def __init__(self, admin: Admin, name: str, without_it: str) -> None:
        # A segment is compacted only once it is closed, and Kafka's default leaves it open for a week.
        self.topic = OwnTopic(admin, name, {"cleanup.policy": "compact", "segment.ms": str(HOUR)}, without_it)
        self._last: Record | None = None
        """The last record read. While the topic still has it, it is the same topic and not a namesake."""
        self._has_read = self._said_foreign = False
        self._reading = asyncio.Lock()

    async def read(self, put: Callable[[str, Entry | None, int], None], clear: Callable[[], None]) -> None:
        """Pass on each changed key with its value and time. `clear` comes first when reading starts over.

        Nothing is passed on before the end is reached, so no task ever sees half of the content. `put`
        may refuse an entry with ValueError.
        """
        async with self._reading:
            try:
                news = await self._after(self._last) if self._last else None
                continues, news = news is not None, news or await self._from_start()
            except UnknownTopic:
                continues, news = False, _News()
            if not continues and (self._last or not self._has_read):
                self._last = None
                self.topic.check_soon()
                clear()
            self._has_read, self._last = True, news.last or self._last
            for key, (entry, at_ms) in news.entries.items():
                try:
                    put(key, entry, at_ms)
                except ValueError:
                    news.foreign = True
            if news.foreign and not self._said_foreign:
                self._said_foreign = True
                log.warning("%s has records that elman did not write; they are skipped", self.topic.name)

    async def _after(self, last: Record) -> _News | None:
        """None if the topic was deleted and made again, whatever offset it has grown to since."""
        try:
            return await self._news(last.offset, first=last)
        except KafkaError as error:
            if error.name != "OFFSET_OUT_OF_RANGE":
                raise
            return None

    async def _from_start(self) -> _News:
        starts = (await self.topic.admin.list_offsets({self.topic.name: Edge.EARLIEST}))[self.topic.name]
        if isinstance(starts, KafkaError):
            raise starts
        return await self._news(starts[0] or 0) or _News()

    async def _news(self, offset: int, first: Record | None = None) -> _News | None:
        """From the offset on. With `first`, what follows that record, or None if it is not there."""
        news = _News()
        async for page in self.topic.pages(offset, _PAGE):
            records = page.records
            if first:
                if records[:1] != (first,):
                    return None
                records, first = records[1:], None
            for number, record in enumerate(records, 1):
                news.add(record)
                if number % 500 == 0:
                    await asyncio.sleep(0)
        return news

    async def write(self, entries: Mapping[str, Entry | None]) -> None:
        """None deletes a key."""
        records = [
            Record(
                key.encode(), None if entry is None else json.dumps({"v": FORMAT_VERSION, **entry}).encode()
            )
            for key, entry in entries.items()
        ]
        if len(records) > SMALL_BATCH:  # every read fetches the last record's batch again
            await self.topic.append(records[:-1])
            records = records[-1:]
        await self.topic.append(records)


def _parse(value: bytes) -> Entry:
    entry = json.loads(value.decode())
    if not isinstance(entry, dict) or not isinstance(entry.pop("v", None), int):
        raise ValueError("no format version")
    return {sys.intern(key): item for key, item in entry.items()}


_shared = lru_cache(maxsize=256)(_parse)
