"""Copies audit lines to `_elman.audit`, at least once. It reads the file, so an outage loses no line."""

import hashlib
import json
from dataclasses import dataclass

from elman.audit.file import AuditFile
from elman.audit.record import AuditRecord
from elman.cluster.admin import Admin
from elman.cluster.model import Record
from elman.policy.retention import Retention
from elman.storage.internal_topic import InternalTopic
from elman.tasks import off_loop

AUDIT_TOPIC = "_elman.audit"
CHUNK_BYTES = 256 * 1024


@dataclass(frozen=True, slots=True)
class _Cursor:
    """How far the audit files have been shipped."""

    file: str = ""
    """A hash of the file's first line, which stays the same when the file is rotated or moved."""
    offset: int = 0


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

    async def ship(self, cluster_id: str) -> None:
        """Send the lines about this cluster that have not been sent. Raises KafkaError or StateError."""
        folder, name = self._file.folder, f"shipped-{cluster_id}.json"
        cursor = _parse_cursor(folder.read(name))
        while True:
            lines, reached = self._next_chunk(cursor)
            if reached == cursor:
                return
            records = [
                Record(record.id.encode(), line.rstrip())
                for line in lines
                if (record := AuditRecord.from_line(line)) and record.cluster_id in (cluster_id, None)
            ]
            if records:
                await self.topic.append(records)
            cursor = reached
            await self._save(name, cursor)

    async def _save(self, name: str, cursor: _Cursor) -> None:
        content = json.dumps({"v": 1, "file": cursor.file, "offset": cursor.offset}).encode()
        async with self._file.folder.lock():
            await off_loop(lambda: self._file.folder.replace(name, content))

    def _next_chunk(self, cursor: _Cursor) -> tuple[list[bytes], _Cursor]:
        with self._file.opened() as files:
            hashes = [hashlib.sha256(file.readline()).hexdigest()[:16] for file in files]
            first = hashes.index(cursor.file) if cursor.file in hashes else 0
            for file_hash, file in zip(hashes[first:], files[first:], strict=True):
                start = file.seek(cursor.offset if file_hash == cursor.file else 0)
                if lines := [line for line in file.readlines(CHUNK_BYTES) if line.endswith(b"\n")]:
                    return lines, _Cursor(file_hash, start + sum(map(len, lines)))
        return [], cursor


def _parse_cursor(content: bytes) -> _Cursor:
    """If the cursor cannot be read, everything is sent again. Readers drop the duplicates."""
    try:
        fields = json.loads(content)
        return _Cursor(str(fields["file"]), max(0, int(fields["offset"])))
    except (ValueError, KeyError, TypeError):
        return _Cursor()
