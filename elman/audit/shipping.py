"""Copies audit lines to `_elman.audit`, at least once. It reads the file, so an outage loses no line."""

import json
import logging
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import asdict

from elman.audit.capping import bare, capped
from elman.audit.file import AuditFile
from elman.audit.record import AuditRecord, optional_text
from elman.audit.tail import FileCursor, lines_after
from elman.cluster.admin import Admin
from elman.cluster.errors import Denied, KafkaError
from elman.cluster.model import Record
from elman.policy.retention import Retention
from elman.storage.internal_topic import InternalTopic, is_too_large
from elman.tasks import off_loop

AUDIT_TOPIC = "_elman.audit"
_LONG_LINE_BYTES = 16 * 1024
"""A longer line is capped again as it is shipped, since a release that capped none may have written it."""

log = logging.getLogger(__name__)


class Shipper:
    """Its progress is in the state folder, in one file for each cluster, which all processes share."""

    def __init__(self, admin: Admin, file: AuditFile, retention: Retention) -> None:
        config = {
            "cleanup.policy": "delete",
            "retention.ms": str(retention.to_kafka()),
            "retention.bytes": "-1",
        }
        self.topic = InternalTopic(admin, AUDIT_TOPIC, config, "audit lines stay in this node's file alone")
        self._file = file

    def cursor(self, cluster_id: str) -> FileCursor:
        return self._stored(cluster_id)[0]

    async def ship(self, cluster_id: str) -> None:
        """Send the lines about this cluster that have not been sent. Raises KafkaError or StateError."""
        await self._start_over_if_lost(cluster_id)
        while found := await off_loop(lambda: self._next_records(cluster_id)):
            records, reached = found
            if records:
                await self._append(records)
            shipped_to = self._stored(cluster_id)[1] or await self.topic.topic_id()
            await self._save(cluster_id, reached, shipped_to)
        await self.topic.check_config()

    def _stored(self, cluster_id: str) -> tuple[FileCursor, str | None]:
        """The cursor and the topic's id. If they cannot be understood, everything is sent again."""
        try:
            fields = json.loads(self._file.folder.read(_cursor_name(cluster_id)))
            return FileCursor.from_json(fields), optional_text(fields.get("topicId"))
        except (ValueError, KeyError, TypeError):
            return FileCursor(), None

    async def _start_over_if_lost(self, cluster_id: str) -> None:
        """Only another id proves the loss, since a broker that is behind also calls a topic unknown."""
        shipped_to = self._stored(cluster_id)[1]
        if shipped_to and not self.topic.refusal:
            if (current := await self.topic.topic_id()) is None:
                with suppress(Denied):
                    await self.topic.create_or_repair()
                current = await self.topic.topic_id()
            if current not in (None, shipped_to):
                log.warning("%s was deleted, so this node ships all its audit lines again", AUDIT_TOPIC)
                await self._save(cluster_id, FileCursor(), current)

    def _next_records(self, cluster_id: str) -> tuple[list[Record], FileCursor] | None:
        """The cursor is read each time, because another process may be shipping the same backlog."""
        lines, reached = lines_after(self._file, self.cursor(cluster_id))
        records = []
        for line in lines:
            if (record := AuditRecord.from_line(line)) and record.is_about(cluster_id):
                value = capped(record).to_line() if len(line) > _LONG_LINE_BYTES else line
                records.append(Record(record.id.encode(errors="replace"), value.rstrip()))
        return (records, reached) if lines else None

    async def _append(self, records: Sequence[Record]) -> None:
        """A line that is too large for the topic is sent bare, or else not at all. The others go on."""
        if await self._fits(records):
            return
        for record in records:
            if not await self._fits([record]) and (line := AuditRecord.from_line(record.value or b"")):
                is_shipped = await self._fits([Record(record.key, bare(line).to_line().rstrip())])
                log.warning(
                    "Audit line %s is too large for %s, which got %s. This node's file has all of it. "
                    "Raise that topic's max.message.bytes",
                    line.id,
                    AUDIT_TOPIC,
                    "a part of it" if is_shipped else "none of it",
                )

    async def _fits(self, records: Sequence[Record]) -> bool:
        try:
            await self.topic.append(records)
        except KafkaError as error:
            if not is_too_large(error):
                raise
            return False
        return True

    async def _save(self, cluster_id: str, cursor: FileCursor, topic_id: str | None) -> None:
        content = json.dumps({"v": 1, **asdict(cursor), "topicId": topic_id}).encode()
        async with self._file.folder.lock():
            await off_loop(lambda: self._file.folder.replace(_cursor_name(cluster_id), content))


def _cursor_name(cluster_id: str) -> str:
    return f"shipped-{cluster_id}.json"
