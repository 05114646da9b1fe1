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
SMALL_BATCH = 100

Entry = Mapping[str, Any]

log = logging.getLogger(__name__)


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

        Nothing is passed on before the end is reached, so no task ever sees half of the content.
        """
        async with self._reading:
            try:
                news = await self._after(self._last) if self._last else None
                continues = news is not None
                records = await self._from_start() if news is None else news
            except UnknownTopic:
                continues, records = False, []
            if not continues and (self._last or not self._has_read):
                self._last = None
                self.topic.check_soon()
                clear()
            self._has_read = True
            self._pass_on(records, put)

    async def _after(self, last: Record) -> list[Record] | None:
        """None if the topic was deleted and made again, whatever offset it has grown to since."""
        try:
            records = await self._latest(last.offset, first=last)
        except KafkaError as error:
            if error.name != "OFFSET_OUT_OF_RANGE":
                raise
            return None
        return None if records is None else [record for record in records if record.offset > last.offset]

    async def _from_start(self) -> list[Record]:
        starts = (await self.topic.admin.list_offsets({self.topic.name: Edge.EARLIEST}))[self.topic.name]
        if isinstance(starts, KafkaError):
            raise starts
        return await self._latest(starts[0] or 0) or []

    async def _latest(self, offset: int, first: Record | None = None) -> list[Record] | None:
        """Each key's last record from the offset on, in order. None unless they begin with `first`."""
        latest: dict[bytes | None, Record] = {}
        async for page in self.topic.pages(offset):
            if first and not latest and page.records[:1] != (first,):
                return None
            latest |= {record.key: record for record in page.records}
        return sorted(latest.values(), key=lambda record: record.offset)

    def _pass_on(self, records: list[Record], put: Callable[[str, Entry | None, int], None]) -> None:
        foreign = 0
        for record in records:
            self._last = record
            try:
                put((record.key or b"").decode(), _parse(record.value), record.timestamp_ms or 0)
            except (ValueError, RecursionError):
                foreign += 1
        if foreign and not self._said_foreign:
            self._said_foreign = True
            log.warning("%s has records that elman did not write; they are skipped", self.topic.name)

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


def _parse(value: bytes | None) -> Entry | None:
    if value is None:
        return None
    entry = json.loads(value)
    if not isinstance(entry, dict) or not isinstance(entry.pop("v", None), int):
        raise ValueError("no format version")
    return entry
