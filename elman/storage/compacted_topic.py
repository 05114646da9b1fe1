"""One of elman's compacted topics, used as a key-value store with text keys and JSON objects as values."""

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
from elman.cluster.errors import KafkaError, UnknownTopic, answered
from elman.cluster.model import Edge, Record
from elman.policy.durations import HOUR
from elman.storage.internal_topic import InternalTopic

FORMAT_VERSION = 1
_MAX_LAST_BATCH = 100
_PAGE_RECORDS = 4000
_RECORDS_PER_TURN = 500
"""The records that are decoded before other tasks get a turn on the event loop."""
_MAX_CACHED_BYTES = 256
_READ_ATTEMPTS = 2

Entry = Mapping[str, Any]
"""A decoded value. Never change one: thousands of keys with equal values share a single object."""

_UNREADABLE: Entry = {"v": None}
"""Stands for a value that is not a JSON object."""

log = logging.getLogger(__name__)


def is_known_version(entry: Entry) -> bool:
    """Decoding removes the field `v` if it is `FORMAT_VERSION`, so only other versions still have it."""
    return "v" not in entry


@dataclass(frozen=True, slots=True)
class LogRange:
    """Which log was read, by its topic id, and from which offset to which."""

    topic_id: str | None = None
    """None if Kafka did not give the id."""
    start: int = 0
    end: int = 0


@dataclass
class _Updates:
    """What one read has found."""

    entries: dict[str, tuple[Entry | None, int]] = field(default_factory=dict)
    """Each key's latest value and timestamp, in the order in which those were written."""
    last_record: Record | None = None
    has_foreign_records: bool = False

    def add(self, record: Record) -> None:
        self.last_record = record
        try:
            key = (record.key or b"").decode()
        except ValueError:
            self.has_foreign_records = True
            return
        self.entries.pop(key, None)
        self.entries[key] = _decode(record.value), record.timestamp_ms or 0


class CompactedTopic:
    """Passes the topic's changes to the caller, who keeps the content. An absent topic counts as empty.

    It holds the last record that it read, and each read goes one of two ways:

    - It continues. It fetches the last record again, and finding it unchanged proves that this is the same
      log. Only the records after it are passed on.
    - It starts over from the log's start, and the caller is told to clear its content. That happens on the
      first read, and when the topic was deleted, was recreated or has lost its oldest records.
    """

    def __init__(self, admin: Admin, name: str, consequence: str) -> None:
        # Kafka compacts only closed segments, and by default a segment stays open for a week.
        config = {"cleanup.policy": "compact", "segment.ms": str(HOUR)}
        self.topic = InternalTopic(admin, name, config, consequence)
        self._range = LogRange()
        """The topic id and the start offset, as of the last read that started over."""
        self._last_record: Record | None = None
        self._has_read = False
        self._wrote_since_read = False
        self._warned_of_foreign = False
        self._check_start_at = 0.0
        self._reading = asyncio.Lock()

    @property
    def range_read(self) -> LogRange:
        return replace(self._range, end=self._last_record.offset + 1 if self._last_record else 0)

    async def read(self, put: Callable[[str, Entry | None, int], None], clear: Callable[[], None]) -> None:
        """Read to the end, and call `put` with each changed key, its value and its timestamp.

        If the read has started over, `clear` is called first. Neither is called before the end is reached,
        so no task ever sees half of the content. `put` may reject an entry by raising ValueError.
        """
        async with self._reading:
            has_written, self._wrote_since_read = self._wrote_since_read, False
            continues, updates = await self._fetch_updates()
            lost_own_write = has_written and updates.last_record is None
            # A topic that was empty at the last read has nothing to clear, unless a write has gone missing.
            if not continues and (self._last_record or lost_own_write or not self._has_read):
                self._last_record = None
                self.topic.check_soon()
                clear()
            self._has_read = True
            self._last_record = updates.last_record or self._last_record
            for key, (entry, at_ms) in updates.entries.items():
                try:
                    put(key, entry, at_ms)
                except ValueError:
                    updates.has_foreign_records = True
            if updates.has_foreign_records and not self._warned_of_foreign:
                self._warned_of_foreign = True
                log.warning("%s has records that elman did not write; they are skipped", self.topic.name)

    async def write(self, entries: Mapping[str, Entry | None]) -> None:
        """Append a record for each key. None deletes the key."""
        records = [Record(key.encode(), _encode(entry)) for key, entry in entries.items()]
        if len(records) > _MAX_LAST_BATCH:
            # Every read fetches the batch of the last record again, so that batch is kept small.
            await self.topic.append(records[:-1])
            records = records[-1:]
        await self.topic.append(records)
        self._wrote_since_read = True

    async def _fetch_updates(self) -> tuple[bool, _Updates]:
        """Return whether this read continues the last one, and what it found."""
        for _ in range(_READ_ATTEMPTS):
            try:
                if self._last_record and (updates := await self._read_after(self._last_record)):
                    return True, updates
                return False, await self._read_from_start()
            except UnknownTopic as error:
                if not await self._is_known_to_a_broker():
                    self._range = LogRange()
                    return False, _Updates()
                name = error.name
        message = f"{name}: brokers disagree on whether {self.topic.name} exists"
        raise KafkaError(name, message, temporary=True)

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

    async def _read_after(self, last: Record) -> _Updates | None:
        """Return None if the topic was recreated or has lost its oldest records."""
        # Compaction never moves the start offset, so a later one means that records were deleted.
        # Asking for it costs a request, and is done only every few minutes.
        if time.monotonic() >= self._check_start_at and await self._start_offset() > self._range.start:
            return None
        try:
            return await self._read_from(last.offset, expected_first=last)
        except KafkaError as error:
            if error.name != "OFFSET_OUT_OF_RANGE":
                raise
            return None

    async def _read_from_start(self) -> _Updates:
        start = await self._start_offset()
        log_range = LogRange(await self.topic.topic_id(), start)
        updates = await self._read_from(start) or _Updates()
        self._range = log_range
        return updates

    async def _read_from(self, offset: int, expected_first: Record | None = None) -> _Updates | None:
        """`expected_first` is skipped. If it is not the record at the offset, return None."""
        updates = _Updates()
        async for page in self.topic.pages(offset, _PAGE_RECORDS):
            records = page.records
            if expected_first:
                if records[:1] != (expected_first,):
                    return None
                records, expected_first = records[1:], None
            for number, record in enumerate(records, 1):
                updates.add(record)
                if number % _RECORDS_PER_TURN == 0:
                    await asyncio.sleep(0)
        return updates

    async def _start_offset(self) -> int:
        offsets = await self.topic.admin.list_offsets({self.topic.name: Edge.EARLIEST})
        starts = answered(offsets[self.topic.name])
        self._check_start_at = time.monotonic() + timings.CHECK_TOPIC_EVERY_S
        return starts[0] or 0


def _encode(entry: Entry | None) -> bytes | None:
    return None if entry is None else json.dumps({"v": FORMAT_VERSION, **entry}).encode()


def _decode(value: bytes | None) -> Entry | None:
    if value is None:
        return None
    return _parse_cached(value) if len(value) <= _MAX_CACHED_BYTES else _parse(value)


def _parse(value: bytes) -> Entry:
    """Strings are interned, because thousands of entries repeat the same few."""
    try:
        entry = json.loads(value.decode())
    except (ValueError, RecursionError):
        return _UNREADABLE
    if not isinstance(entry, dict):
        return _UNREADABLE
    if entry.setdefault("v", None) == FORMAT_VERSION:
        del entry["v"]
    return {sys.intern(key): sys.intern(item) if type(item) is str else item for key, item in entry.items()}


_parse_cached = lru_cache(maxsize=256)(_parse)
