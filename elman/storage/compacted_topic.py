"""The present content of one of elman's compacted topics, kept up to date by reading to its end."""

import asyncio
import json
import logging
import sys
import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import lru_cache
from typing import Any

from elman import timings
from elman.cluster.admin import Admin
from elman.cluster.errors import KafkaError, UnknownTopic
from elman.cluster.model import Edge, Record
from elman.policy.durations import HOUR
from elman.storage.internal_topic import InternalTopic

FORMAT_VERSION = 1
SMALL_BATCH = 100
_PAGE = 4000
_SHARED_BYTES = 256

Entry = Mapping[str, Any]
"""Never changed once made, so that the thousands of keys with one value can share one."""

_JUNK: Entry = {"v": None}

log = logging.getLogger(__name__)


def is_known_version(entry: Entry) -> bool:
    """An entry keeps its `v` only where that is not this release's."""
    return "v" not in entry


@dataclass(frozen=True, slots=True)
class Origin:
    """The log from which a content was read."""

    topic_id: str | None = None
    """None where Kafka did not say."""
    start: int = 0
    end: int = 0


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
        except ValueError:
            self.foreign = True


class CompactedTopic:
    """Keys are text and values are JSON objects. An absent topic is an empty one."""

    def __init__(self, admin: Admin, name: str, without_it: str) -> None:
        # A segment is compacted only once it is closed, and Kafka's default leaves it open for a week.
        self.topic = InternalTopic(
            admin, name, {"cleanup.policy": "compact", "segment.ms": str(HOUR)}, without_it
        )
        self._origin = Origin()
        self._last: Record | None = None
        """The last record read. While the topic still has it, it is the same topic and not a namesake."""
        self._has_read = self._has_written = self._said_foreign = False
        self._check_start_at = 0.0
        self._reading = asyncio.Lock()

    @property
    def origin(self) -> Origin:
        return replace(self._origin, end=self._last.offset + 1 if self._last else 0)

    async def topic_id(self) -> str | None:
        found = (await self.topic.admin.topic_ids([self.topic.name]))[self.topic.name]
        return found if isinstance(found, str) else None

    async def read(self, put: Callable[[str, Entry | None, int], None], clear: Callable[[], None]) -> None:
        """Pass on each changed key with its value and time. `clear` comes first when reading starts over.

        Nothing is passed on before the end is reached, so no task ever sees half of the content. `put`
        may refuse an entry with ValueError.
        """
        async with self._reading:
            has_written, self._has_written = self._has_written, False
            continues, news = await self._read_if_there()
            is_emptied = has_written and news.last is None
            if not continues and (self._last or is_emptied or not self._has_read):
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

    async def _read_if_there(self) -> tuple[bool, _News]:
        """Whether the news continue what was read before, and the news."""
        for _ in ("first try", "second try"):
            try:
                news = await self._after(self._last) if self._last and await self._has_its_start() else None
                return news is not None, news or await self._from_start()
            except UnknownTopic as error:
                if not await self._is_known_to_a_broker():
                    self._origin = Origin()
                    return False, _News()
                name = error.name
        raise KafkaError(
            name, f"{name}: brokers disagree on whether {self.topic.name} exists", temporary=True
        )

    async def _is_known_to_a_broker(self) -> bool:
        """A broker with stale metadata calls a topic unknown, so one such answer proves nothing."""
        admin, name = self.topic.admin, self.topic.name

        async def knows(broker: int) -> bool:
            with suppress(KafkaError, TimeoutError):
                async with asyncio.timeout(timings.SECOND_OPINION_S):
                    found = await admin.describe_configs([name], ["cleanup.policy"], broker=broker)
                    return not isinstance(found[name], KafkaError)
            return False

        if not isinstance((await admin.describe_topics([name]))[name], KafkaError):
            return True
        brokers = (await admin.describe_cluster()).brokers
        return any(await asyncio.gather(*(knows(broker.id) for broker in brokers)))

    async def _after(self, last: Record) -> _News | None:
        """None if the topic was deleted and made again, whatever offset it has grown to since."""
        try:
            return await self._news(last.offset, first=last)
        except KafkaError as error:
            if error.name != "OFFSET_OUT_OF_RANGE":
                raise
            return None

    async def _has_its_start(self) -> bool:
        """False once the oldest records are seen to be cut off, which compaction never does."""
        if time.monotonic() < self._check_start_at:
            return True
        return await self._start() <= self._origin.start

    async def _start(self) -> int:
        starts = (await self.topic.admin.list_offsets({self.topic.name: Edge.EARLIEST}))[self.topic.name]
        if isinstance(starts, KafkaError):
            raise starts
        self._check_start_at = time.monotonic() + timings.CHECK_TOPIC_EVERY_S
        return starts[0] or 0

    async def _from_start(self) -> _News:
        start = await self._start()
        origin = Origin(await self.topic_id(), start)
        news = await self._news(origin.start) or _News()
        self._origin = origin
        return news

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
        self._has_written = True


def _parse(value: bytes) -> Entry:
    try:
        entry = json.loads(value.decode())
    except (ValueError, RecursionError):
        return _JUNK
    if not isinstance(entry, dict):
        return _JUNK
    if entry.setdefault("v", None) == FORMAT_VERSION:
        del entry["v"]
    return {sys.intern(key): sys.intern(item) if type(item) is str else item for key, item in entry.items()}


_shared = lru_cache(maxsize=256)(_parse)
