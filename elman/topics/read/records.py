"""Reading committed records for people to look at. elman joins no group for this, and commits nothing."""

import base64
import codecs
import json
import math
import re
import time
from dataclasses import dataclass
from functools import partial
from typing import Any, Literal, NamedTuple

from elman.cluster.admin import Admin
from elman.cluster.codes import ErrorCode, partition_error
from elman.cluster.errors import answered
from elman.cluster.model import Edge, Record, Truncated
from elman.shapes import Shape, json_property
from elman.topics.errors import Invalid
from elman.topics.targets import layout_of, no_such_partition, out_of_range
from elman.workspace.workspace import Workspace

LIMIT = 50
MAX_PAYLOAD_BYTES = 4096
"""A key, a value or a header's value is truncated to this size."""
MAX_PAGE_BYTES = 2 * 2**20
MAX_PAGE_S = 10.0

_PAYLOAD_OVERHEAD = 100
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
    omitted_headers: int = 0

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
    previous: int | None = None
    """The offset before which earlier records may be, or None at the start of the partition."""
    open_transaction_offset: int | None = None
    """Set on the last page if a transaction is open. It hides the records from this offset on."""


class _Stretch(NamedTuple):
    """The committed records between two offsets."""

    items: list[RecordView]
    start: int
    end: int


async def list_records(
    workspace: Workspace,
    topic: str,
    partition: int,
    *,
    offset: int | None = None,
    timestamp_ms: int | None = None,
    before: int | Literal["end"] | None = None,
    limit: int = LIMIT,
    admin: Admin | None = None,
    is_bounded: bool = False,
) -> Records:
    """Start at `offset`, or at the first record at or after `timestamp_ms`, or else at the earliest.

    With `before`, it lists the last records before that offset instead. `admin` fetches them in place of the
    workspace's. A page that `is_bounded` may end early, at `MAX_PAGE_BYTES` or after `MAX_PAGE_S`.
    """
    if offset is not None and timestamp_ms is not None:
        raise Invalid("give an offset or a timestamp, not both")
    if before is not None and (offset, timestamp_ms) != (None, None):
        raise Invalid("give where the records start or where they end, not both")
    if min(offset or 0, timestamp_ms or 0) < 0 or limit < 1:
        raise Invalid("an offset or a timestamp cannot be negative, and the limit is at least 1")
    partitions = len(await layout_of(workspace, topic))
    if not 0 <= partition < partitions:
        raise no_such_partition(topic, partition, partitions)

    async def offset_at(place: Edge | int) -> int | None:
        found = answered((await workspace.admin.list_offsets({topic: place}, skip_offline=True))[topic])
        if partition not in found:
            raise partition_error(ErrorCode.LEADER_NOT_AVAILABLE, topic, partition)
        return found[partition]

    # The end is read before the last stable offset, so that no new record looks like an open transaction.
    first, end, stable = [
        await offset_at(edge) or 0 for edge in (Edge.EARLIEST, Edge.LATEST, Edge.LAST_STABLE)
    ]
    reader = _PageReader(admin or workspace.admin, topic, partition, is_bounded)
    if timestamp_ms is not None and (offset := await offset_at(timestamp_ms)) is None:
        offset = stable
    offset = first if offset is None else offset
    if not first <= offset <= max(end, stable) and timestamp_ms is None:
        raise out_of_range(topic, partition, offset, first, max(end, stable))
    if before is None:
        found = await reader.forwards(offset, stable, limit)
    else:
        found = await reader.backwards(first, stable if before == "end" else min(before, stable), limit)
    is_last = found.end >= stable
    return Records(
        tuple(found.items),
        next=None if is_last else max(found.end, first),
        previous=found.start if min(found.start, stable) > first else None,
        open_transaction_offset=stable if is_last and stable < end else None,
    )


class _PageReader:
    """Reads one page. It holds the bytes and the time that the page may still take."""

    def __init__(self, admin: Admin, topic: str, partition: int, is_bounded: bool) -> None:
        self._read = partial(admin.read_records, topic, partition)
        self._bytes_left = MAX_PAGE_BYTES if is_bounded else math.inf
        self._deadline = time.monotonic() + (MAX_PAGE_S if is_bounded else math.inf)

    async def forwards(self, start: int, stop: int, limit: int) -> _Stretch:
        """The first records from `start` on that are before `stop`. It ends at `stop` if those are all."""
        items: list[RecordView] = []
        offset, size = start, 0
        while offset < stop:
            page = await self._read(offset, min(limit - len(items), stop - offset))
            for record in page.records:
                if record.offset >= stop:
                    break
                if size >= self._bytes_left:
                    return _Stretch(items, start, record.offset)
                items.append(view_of(record))
                size += _size_of(items[-1])
            offset = page.next_offset if offset < page.next_offset < stop else stop
            del page  # It is freed before the next is read.
            if len(items) >= limit or time.monotonic() > self._deadline:
                break
        return _Stretch(items, start, offset)

    async def backwards(self, first: int, stop: int, limit: int) -> _Stretch:
        """The last records before `stop`.

        Kafka reads only forwards, and offsets may have no record. So this reads a stretch that ends where the
        page begins so far. The stretch doubles while it has too few records, and halves when it has too many.
        """
        items: list[RecordView] = []
        start, span = stop, limit + 1  # One more record shows that there is a page before.
        while start > first and len(items) <= limit and self._bytes_left > 0:
            if start < stop and time.monotonic() > self._deadline:
                break
            found = await self.forwards(max(first, start - span), start, limit + 1)
            if found.end >= start:
                items, start, span = found.items + items, found.start, 2 * span
                self._bytes_left -= sum(map(_size_of, found.items))
            else:
                span = (start - found.start) // 2
        if len(items) > limit:
            return _Stretch(items[-limit:], items[-limit].offset, stop)
        return _Stretch(items, start, stop)


def view_of(record: Record) -> RecordView:
    headers = tuple(Header(key, _payload(value)) for key, value in record.headers)
    key, value = _payload(record.key), _payload(record.value)
    return RecordView(record.offset, record.timestamp_ms, headers, key, value, record.omitted_headers)


def _size_of(view: RecordView) -> int:
    payloads = (view.key, view.value, *(header.value for header in view.headers))
    names = sum(len(header.key) for header in view.headers)
    return names + sum(_PAYLOAD_OVERHEAD + (len(payload.data) if payload else 0) for payload in payloads)


def _payload(raw: bytes | None) -> Payload | None:
    if raw is None:
        return None
    size = raw.size if isinstance(raw, Truncated) else len(raw)
    head, truncated = raw[:MAX_PAYLOAD_BYTES], size > MAX_PAYLOAD_BYTES
    try:
        # Truncating may have split the last character, which is then dropped.
        text = codecs.getincrementaldecoder("utf-8")().decode(head, final=not truncated)
        if not _CONTROL.search(text):
            return Payload(text, "utf-8", size, truncated)
    except UnicodeDecodeError:
        pass
    return Payload(base64.b64encode(head).decode(), "base64", size, truncated)


def _depth(node: object) -> int:
    if not isinstance(node, dict | list):
        return 0
    return 1 + max(map(_depth, node.values() if isinstance(node, dict) else node), default=0)
