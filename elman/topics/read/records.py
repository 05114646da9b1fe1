"""Reading committed records for people to look at. It joins no group and commits nothing."""

import base64
import json
import re
from dataclasses import dataclass
from typing import Any

from elman.cluster.errors import KafkaError, answered
from elman.cluster.model import Edge, Record
from elman.topics.errors import Invalid
from elman.topics.targets import layout_of, no_such_partition, out_of_range
from elman.workspace.workspace import Workspace

LIMIT = 50
MAX_PAYLOAD_BYTES = 4096
"""Of each key, value and header value."""

_DEEPEST_ROW = 64
_CONTROL = re.compile(r"[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f]")


@dataclass(frozen=True, slots=True)
class Payload:
    data: str
    encoding: str
    """`utf-8` or `base64`."""
    bytes: int
    """The size before it was cut."""
    truncated: bool

    def to_json(self) -> dict[str, Any]:
        return {
            "data": self.data,
            "encoding": self.encoding,
            "bytes": self.bytes,
            "truncated": self.truncated,
        }


@dataclass(frozen=True, slots=True)
class RecordView:
    offset: int
    timestamp_ms: int | None
    headers: tuple[tuple[str, Payload | None], ...]
    key: Payload | None
    value: Payload | None

    def to_json(self) -> dict[str, Any]:
        return {
            "offset": self.offset,
            "timestampAtMs": self.timestamp_ms,
            "headers": [{"key": key, "value": value and value.to_json()} for key, value in self.headers],
            "key": self.key and self.key.to_json(),
            "value": self.value and self.value.to_json(),
            "row": _row(self.value),
        }


@dataclass(frozen=True, slots=True)
class Records:
    items: tuple[RecordView, ...]
    next: int | None
    """The offset to go on from, or None at the end."""

    def to_json(self) -> dict[str, Any]:
        return {"items": [item.to_json() for item in self.items], "next": self.next}


async def list_records(
    workspace: Workspace,
    topic: str,
    partition: int,
    *,
    offset: int | None = None,
    timestamp_ms: int | None = None,
    limit: int = LIMIT,
) -> Records:
    """From an offset, from the first record at or after a time, or else from the earliest."""
    if offset is not None and timestamp_ms is not None:
        raise Invalid("give an offset or a timestamp, not both")
    if min(offset or 0, timestamp_ms or 0) < 0 or limit < 1:
        raise Invalid("an offset or a timestamp cannot be negative, and the limit is at least 1")
    partitions = len(await layout_of(workspace, topic))
    if not 0 <= partition < partitions:
        raise no_such_partition(topic, partition, partitions)

    async def at(place: Edge | int) -> int | None:
        return answered((await workspace.admin.list_offsets({topic: place}))[topic]).get(partition)

    if offset is None:
        offset = await at(Edge.EARLIEST if timestamp_ms is None else timestamp_ms)
    items: list[RecordView] = []
    while offset is not None and len(items) < limit:
        try:
            page = await workspace.admin.read_records(topic, partition, offset, limit - len(items))
        except KafkaError as error:
            if error.name != "OFFSET_OUT_OF_RANGE":
                raise
            start, end = await at(Edge.EARLIEST) or 0, await at(Edge.LATEST) or 0
            raise out_of_range(topic, partition, offset, start, end) from None
        items += map(view_of, page.records)
        offset = page.next_offset if offset < page.next_offset < page.end_offset else None
    return Records(tuple(items), offset)


def view_of(record: Record) -> RecordView:
    headers = tuple((key, _payload(value)) for key, value in record.headers)
    return RecordView(
        record.offset, record.timestamp_ms, headers, _payload(record.key), _payload(record.value)
    )


def _payload(raw: bytes | None) -> Payload | None:
    if raw is None:
        return None
    head, truncated = raw[:MAX_PAYLOAD_BYTES], len(raw) > MAX_PAYLOAD_BYTES
    try:
        is_text = not _CONTROL.search(raw.decode())
    except UnicodeDecodeError:
        is_text = False
    if is_text:  # the cut may fall inside a character
        return Payload(head.decode(errors="ignore"), "utf-8", len(raw), truncated)
    return Payload(base64.b64encode(head).decode(), "base64", len(raw), truncated)


def _row(value: Payload | None) -> object:
    """The value parsed, if it is whole and any JSON reader could take it back: no NaN, no half character."""
    if value is None or value.truncated or value.encoding != "utf-8":
        return None
    try:
        row = json.loads(value.data)
        json.dumps(row, allow_nan=False, ensure_ascii=False).encode()
        return row if _depth(row) <= _DEEPEST_ROW else None
    except (ValueError, RecursionError):
        return None


def _depth(node: object) -> int:
    if not isinstance(node, dict | list):
        return 0
    return 1 + max(map(_depth, node.values() if isinstance(node, dict) else node), default=0)
