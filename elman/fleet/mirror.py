"""The present content of one of elman's compacted topics, kept up to date by reading to its end."""

import asyncio
import json
import logging
from collections.abc import Callable, Mapping
from typing import Any

from elman.audit.own_topic import OwnTopic
from elman.cluster.admin import Admin
from elman.cluster.errors import KafkaError, UnknownTopic
from elman.cluster.model import Edge, Record
from elman.policy.durations import HOUR

FORMAT_VERSION = 1

Entry = Mapping[str, Any]

log = logging.getLogger(__name__)


class Mirror:
    """Keys are text and values are JSON objects. An absent topic is an empty one."""

    def __init__(self, admin: Admin, name: str, without_it: str) -> None:
        # A segment is compacted only once it is closed, and Kafka's default leaves it open for a week.
        self.topic = OwnTopic(admin, name, {"cleanup.policy": "compact", "segment.ms": str(HOUR)}, without_it)
        self._offset: int | None = None
        self._reading = asyncio.Lock()

    async def read(self, put: Callable[[str, Entry | None, int], None], clear: Callable[[], None]) -> None:
        """Pass on each new record as key, value and time. `clear` comes first when reading starts over."""
        async with self._reading:
            try:
                try:
                    await self._read(put, clear)
                except KafkaError as error:
                    if error.name != "OFFSET_OUT_OF_RANGE":
                        raise
                    self._offset = None  # the topic was deleted and made again
                    await self._read(put, clear)
            except UnknownTopic:
                if self._offset != 0:
                    clear()
                self._offset = 0

    async def _read(self, put: Callable[[str, Entry | None, int], None], clear: Callable[[], None]) -> None:
        if self._offset is None:
            starts = (await self.topic.admin.list_offsets({self.topic.name: Edge.EARLIEST}))[self.topic.name]
            if isinstance(starts, KafkaError):
                raise starts
            clear()
            self._offset = starts[0] or 0
        async for page in self.topic.pages(self._offset):
            for record in page.records:
                try:
                    put((record.key or b"").decode(), _parse(record.value), record.timestamp_ms or 0)
                except (ValueError, RecursionError):
                    log.warning(
                        "Skipped offset %d of %s: not written by elman", record.offset, self.topic.name
                    )
            self._offset = page.next_offset

    async def write(self, entries: Mapping[str, Entry | None]) -> None:
        """None deletes a key."""
        records = [
            Record(
                key.encode(), None if entry is None else json.dumps({"v": FORMAT_VERSION, **entry}).encode()
            )
            for key, entry in entries.items()
        ]
        await self.topic.append(records)


def _parse(value: bytes | None) -> Entry | None:
    if value is None:
        return None
    entry = json.loads(value)
    if not isinstance(entry, dict) or not isinstance(entry.pop("v", None), int):
        raise ValueError("no format version")
    return entry
