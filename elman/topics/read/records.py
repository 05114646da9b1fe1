"""Reading committed records for people to look at. elman joins no group for this, and commits nothing."""

import base64
import json
import re
from dataclasses import dataclass
from typing import Any, Literal

from elman.cluster.errors import KafkaError, answered
from elman.cluster.model import Edge, Record
from elman.shapes import Shape, json_property
from elman.topics.errors import Invalid
from elman.topics.targets import layout_of, no_such_partition, out_of_range
from elman.workspace.workspace import Workspace

LIMIT = 50
MAX_PAYLOAD_BYTES = 4096
"""A key, a value or a header's value is truncated to this size."""

_MAX_ROW_DEPTH = 64
_CONTROL = re.compile(r"[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f]")
"""The control characters other than tab, line feed and carriage return."""


@dataclass(frozen=True, slots=True)
class Payload(Shape):
    """A key, a value or a header's value. `bytes` is its size before it was truncated."""

    data: str
    encoding: Literal["utf-8", "base64"]
    bytes: int
    truncated: bool


@dataclass(frozen=True, slots=True)
class Header(Shape):
    key: str
    value: Payload | None


@dataclass(frozen=True, slots=True)
class RecordView(Shape):
    schema_name = "Record"

    offset: int
    timestamp_at_ms: int | None
    headers: tuple[Header, ...]
    key: Payload | None
    value: Payload | None

    @json_property
    def row(self) -> Any:
        """The value parsed, if it is JSON; else null."""
        if self.value is None or self.value.truncated or self.value.encoding != "utf-8":
            return None
        try:
            row = json.loads(self.value.data)
            # Python parses NaN and lone surrogates, which a client's JSON reader may refuse.
            json.dumps(row, allow_nan=False, ensure_ascii=False).encode()
            return row if _depth(row) <= _MAX_ROW_DEPTH else None
        except (ValueError, RecursionError):
            return None


@dataclass(frozen=True, slots=True)
class Records(Shape):
    items: tuple[RecordView, ...]
    next: int | None
    """The offset to continue from, or None at the end of the partition."""


async def list_records(
    workspace: Workspace,
    topic: str,
    partition: int,
    *,
    offset: int | None = None,
    timestamp_ms: int | None = None,
    limit: int = LIMIT,
) -> Records:
    """Start at `offset`, or at the first record at or after `timestamp_ms`, or else at the earliest."""
    if offset is not None and timestamp_ms is not None:
        raise Invalid("give an offset or a timestamp, not both")
    if min(offset or 0, timestamp_ms or 0) < 0 or limit < 1:
        raise Invalid("an offset or a timestamp cannot be negative, and the limit is at least 1")
    partitions = len(await layout_of(workspace, topic))
    if not 0 <= partition < partitions:
        raise no_such_partition(topic, partition, partitions)

    async def offset_at(place: Edge | int) -> int | None:
        return answered((await workspace.admin.list_offsets({topic: place}))[topic]).get(partition)

    if offset is None:
        offset = await offset_at(Edge.EARLIEST if timestamp_ms is None else timestamp_ms)
    items: list[RecordView] = []
    while offset is not None and len(items) < limit:
        try:
            page = await workspace.admin.read_records(topic, partition, offset, limit - len(items))
        except KafkaError as error:
            if error.name != "OFFSET_OUT_OF_RANGE":
                raise
            start, end = await offset_at(Edge.EARLIEST) or 0, await offset_at(Edge.LATEST) or 0
            raise out_of_range(topic, partition, offset, start, end) from None
        items += map(view_of, page.records)
        offset = page.next_offset if offset < page.next_offset < page.end_offset else None
    return Records(tuple(items), offset)


def view_of(record: Record) -> RecordView:
    headers = tuple(Header(key, _payload(value)) for key, value in record.headers)
    key, value = _payload(record.key), _payload(record.value)
    return RecordView(record.offset, record.timestamp_ms, headers, key, value)


def _payload(raw: bytes | None) -> Payload | None:
    if raw is None:
        return None
    head, truncated = raw[:MAX_PAYLOAD_BYTES], len(raw) > MAX_PAYLOAD_BYTES
    try:
        is_text = not _CONTROL.search(raw.decode())
    except UnicodeDecodeError:
        is_text = False
    if is_text:
        # Truncating may have split the last character, which is then dropped.
        return Payload(head.decode(errors="ignore"), "utf-8", len(raw), truncated)
    return Payload(base64.b64encode(head).decode(), "base64", len(raw), truncated)


def _depth(node: object) -> int:
    if not isinstance(node, dict | list):
        return 0
    return 1 + max(map(_depth, node.values() if isinstance(node, dict) else node), default=0)
